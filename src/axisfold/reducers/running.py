"""The state that a scan carries along its axis."""

from collections.abc import Sequence
from dataclasses import dataclass

from axisfold.reducers.fused import FusedReducers
from axisfold.reducers.items import Field, State
from axisfold.syntax.expressions import Expr, constant, from_words, select
from axisfold.syntax.floats import is_finite, opaque


@dataclass(frozen=True)
class Running:
    """The reducers' state, then for a sum of floats what its last addition lost.

    A carry cannot be a tree, so that sum is compensated. No other state needs it: a product
    rounds once for each factor in any order.
    """

    reducers: FusedReducers

    @property
    def is_compensated(self) -> bool:
        first, *rest = self.reducers.fields
        return not rest and first.type.is_float and first.operator == "add"

    @property
    def fields(self) -> tuple[Field, ...]:
        own = self.reducers.fields
        return (*own, Field("lost", own[0].type)) if self.is_compensated else own

    @property
    def words(self) -> int:
        return sum(field.type.words for field in self.fields)

    def of(self, state: State) -> State:
        return (*state, constant(0, state[0].type)) if self.is_compensated else state

    def state(self, running: State) -> State:
        return running[: len(self.reducers.fields)]

    def from_words(self, words: Sequence[Expr]) -> State:
        """From its own words, or from those of a plain state."""
        state, rest = self.reducers.from_words(words), words[self.reducers.state_words :]
        return (*state, from_words(rest, state[0].type)) if rest else self.of(state)

    def add(self, running: State, more: State) -> State:
        if not self.is_compensated:
            return self.reducers.combine(running, more)
        before, lost = running
        term = opaque(more[0] + lost).named("term")
        total = opaque(before + term).named("total")
        lost = (term - opaque(total - before)).named("lost")
        return total, select(is_finite(lost), lost, 0)
