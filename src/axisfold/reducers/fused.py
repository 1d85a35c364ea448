"""Several reducers that share one read of the input."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from axisfold.reducers.accumulators import Accumulator, Origin
from axisfold.reducers.base import Folding, Reducer
from axisfold.reducers.costs import Costs, costs_of
from axisfold.reducers.items import Field, Item, State
from axisfold.reducers.numbers import Number
from axisfold.reducers.positions import Position
from axisfold.syntax.expressions import U32, Expr, Type, from_words, to_words

Owner = TypeVar("Owner", Reducer, Accumulator)

#: What a shader calls the input that its walk follows, and the option that masks elements.
SOURCE, MASK_OPTION = "source", "where"


@dataclass(frozen=True)
class FusedReducers:
    """Its state is its reducers' states, end to end. A single reduction has one member."""

    members: tuple[Reducer, ...]

    @property
    def title(self) -> str:
        return ", ".join(reducer.name for reducer in self.members)

    @property
    def inner_trips(self) -> int:
        """Those of any loops that run for each element."""
        return 0

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        return tuple(field for reducer in self.members for field in reducer.fields)

    @cached_property
    def state_words(self) -> int:
        return sum(field.type.words for field in self.fields)

    @cached_property
    def merges_by_operators(self) -> bool:
        """Whether the subgroup arithmetic built-ins can stand in for `combine`."""
        return all(field.operator and field.type.words == 1 for field in self.fields)

    @cached_property
    def positions(self) -> list[Position]:
        """Its reducers that care where an element is."""
        return [reducer for reducer in self.members if isinstance(reducer, Position)]

    @property
    def position_type(self) -> Type:
        return self.positions[0].position_type if self.positions else U32

    @cached_property
    def neutral(self) -> int | None:
        if any(reducer.masked or reducer.others for reducer in self.members):
            return None
        first, *rest = (reducer.neutral for reducer in self.members)
        return first if all(each == first for each in rest) else None

    @cached_property
    def rounds(self) -> bool:
        """Whether a long chain of combines loses accuracy."""
        return any(field.type.is_float for field in self.fields)

    @property
    def most_elements(self) -> float:
        return min(reducer.most_elements for reducer in self.members)

    def costs(self, in_order: bool = False) -> Costs:
        return costs_of(self.members, in_order)

    def accumulator(self, in_order: bool) -> Accumulator:
        return Accumulators([each.accumulator(in_order) for each in self.members], self.items_for)

    def folding(self) -> Accumulator:
        """An accumulator that is the state itself, and so has no capacity to exceed."""
        return Accumulators([Folding(reducer) for reducer in self.members], self.items_for)

    def identity(self) -> State:
        return tuple(part for reducer in self.members for part in reducer.identity())

    def fold(self, items: Sequence[Item]) -> State:
        pairs = zip(self.members, self.items_for(items), strict=True)
        return tuple(part for reducer, own in pairs for part in reducer.fold(own))

    def items_for(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        """What each member is given."""
        return [items] * len(self.members)

    def combine(self, a: State, b: State) -> State:
        shares = _shares(self.members)
        return tuple(part for reducer, own in shares for part in reducer.combine(a[own], b[own]))

    def finish(self, state: State, position: int, closing: Mapping[str, Number]) -> Number:
        """`closing` has an element of each operand that is read for the result."""
        reducer, own = list(_shares(self.members))[position]
        return reducer.finish(state[own]).cast(reducer.result)

    def to_words(self, state: State) -> list[Expr]:
        return [word for part in state for word in to_words(part)]

    def from_words(self, words: Sequence[Expr]) -> State:
        remaining = iter(words)
        return tuple(
            from_words([next(remaining) for _ in range(field.type.words)], field.type)
            for field in self.fields
        )


class Accumulators(Accumulator):
    """Fused reducers' accumulators, end to end."""

    def __init__(
        self,
        accumulators: Sequence[Accumulator],
        items_for: Callable[[Sequence[Item]], list[Sequence[Item]]],
    ) -> None:
        self._accumulators, self._items_for = accumulators, items_for
        self.capacity = min(each.capacity for each in accumulators)

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(field for each in self._accumulators for field in each.fields)

    def empty(self) -> State:
        return tuple(part for each in self._accumulators for part in each.empty())

    def add(self, accumulator: State | None, items: Sequence[Item], seen: Expr) -> State:
        pairs = zip(_shares(self._accumulators), self._items_for(items), strict=True)
        return tuple(
            part
            for (each, own), given in pairs
            for part in each.add(accumulator and accumulator[own], given, seen)
        )

    def settle(self, accumulator: State, origin: Origin | None = None) -> State:
        shares = _shares(self._accumulators)
        return tuple(part for each, own in shares for part in each.settle(accumulator[own], origin))


def _shares(owners: Sequence[Owner]) -> Iterator[tuple[Owner, slice]]:
    start = 0
    for owner in owners:
        yield owner, slice(start, start := start + len(owner.fields))
