"""The arg functions, which compare integer ranks and break ties by position."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from axisfold.reducers.accumulators import Accumulator, Origin
from axisfold.reducers.base import Folding, Reducer
from axisfold.reducers.extremes import Order
from axisfold.reducers.items import Field, Item, State, masked_join, select_state
from axisfold.reducers.numbers import Number, bits_type, infinity_bits, sign_bit
from axisfold.syntax.expressions import (
    TRUE,
    U32,
    U64,
    Expr,
    Type,
    constant,
    maximum,
    minimum,
    pairwise,
    select,
)
from axisfold.syntax.functions import function
from axisfold.tensors.dtypes import INT64, UINT32


@function
def _float_place(bits: Expr) -> Expr:
    """The middle of the unsigned integers, plus the float's signed magnitude. Both zeros tie."""
    return minimum(bits, -bits) | ~bits & sign_bit(bits.type)


@dataclass(frozen=True)
class Position(Reducer):
    """The arg functions. The highest rank wins; of equals, the first or last position."""

    greatest: bool = True
    last: bool = False
    position_type: Type = U32

    @property
    def fields(self) -> tuple[Field, ...]:
        return Field("best", bits_type(self.source)), Field("best_position", self.position_type)

    @property
    def most_elements(self) -> float:
        return self.position_type.mask

    @property
    def _no_position(self) -> Expr:
        return constant(0 if self.last else -1, self.position_type)

    def identity(self) -> State:
        return constant(0, bits_type(self.source)), self._no_position

    def rank(self, number: Number) -> Expr:
        """Higher is better. A narrow element's is in the top bits, with zeros below."""
        bits = number.bits
        if not self.source.is_float and self.source.bits < 32:
            low, high = self.source.bounds
            return (bits - low if self.greatest else high - bits) * (self.low_bits + 1)
        if not self.source.is_float:
            key = Order(self.source).key(bits)
            return key if self.greatest else ~key
        # Ranks start from the worst infinity, so the NaNs of both signs land past the best.
        middle, infinity = sign_bit(bits.type), infinity_bits(self.source)
        place = _float_place(bits)
        rank = place - (middle - infinity) if self.greatest else middle + infinity - place
        if self.skips_nan:  # NumPy's nanargmax reads NaN as -inf.
            return select(rank > 2 * infinity, 0, rank)
        return minimum(rank, 2 * infinity + (1 << max(32 - self.source.bits, 0)))

    def combine(self, a: State, b: State) -> State:
        a_is_preferred = a[1] > b[1] if self.last else a[1] < b[1]
        a_wins = ((a[0] > b[0]) | (a[0].equals(b[0]) & a_is_preferred)).named("keeps")
        return select(a_wins, a[0], b[0]), select(a_wins, a[1], b[1])

    @property
    def low_bits(self) -> int:
        """Those that a narrow element's rank leaves free."""
        return (1 << 32 - self.source.bits) - 1

    def preference(self, position: Expr) -> Expr:
        """Higher for the position that wins a tie. It is its own inverse."""
        return position if self.last else self.low_bits - position

    def best_packed(self, items: Sequence[Item], positions: Sequence[Expr]) -> Expr:
        """With rank and position in one word, one max finds both."""
        pairs = zip(items, positions, strict=True)
        keys = [self.rank(item.number) + self.preference(position) for item, position in pairs]
        return masked_join(maximum, items, keys).named("top")

    def state_of(self, rank: Expr, position: Expr) -> State:
        return rank, position

    def accumulator(self, in_order: bool) -> Accumulator:
        is_narrow = self.source.bits < 32 and not self.skips_nan
        return NumberedBest(self) if in_order and is_narrow else super().accumulator(in_order)

    def fold(self, items: Sequence[Item]) -> State:
        ranks = [self.rank(item.number).named("rank") for item in items]
        pairs = list(zip(items, ranks, strict=True))
        best = pairwise(maximum, [select(item.valid, rank, 0) for item, rank in pairs]).named("top")
        holders = [
            select(
                item.valid & (rank.equals(best) if len(items) > 1 else TRUE),
                item.position,
                self._no_position,
            )
            for item, rank in pairs
        ]
        return best, pairwise(maximum if self.last else minimum, holders)

    def finish(self, state: State) -> Number:
        return Number(INT64 if self.position_type is U64 else UINT32, state[1])


class NanPosition(Position):
    """Gives -1 where every element is NaN, for the host to raise on."""

    @property
    def fields(self) -> tuple[Field, ...]:
        return (*super().fields, Field("any_number", U32))

    def identity(self) -> State:
        return (*super().identity(), constant(0))

    def combine(self, a: State, b: State) -> State:
        return (*super().combine(a, b), a[2] | b[2])

    def fold(self, items: Sequence[Item]) -> State:
        found = pairwise(operator.or_, [item.valid for item in self.present(items)])
        return (*super().fold(items), select(found, 1, 0))

    def finish(self, state: State) -> Number:
        return Number(INT64, select(state[2].equals(0), -1, super().finish(state).to_wide()))


class LastNanPosition(Position):
    """The first of equal numbers, but the last NaN: its position is held inverted."""

    def accumulator(self, in_order: bool) -> Accumulator:
        return Folding(self)

    def fold(self, items: Sequence[Item]) -> State:
        positions = (select(item.number.is_nan(), ~item.position, item.position) for item in items)
        pairs = zip(items, positions, strict=True)
        return super().fold([item._replace(position=position) for item, position in pairs])

    def finish(self, state: State) -> Number:
        is_nan = state[0] > 2 * infinity_bits(self.source)
        return super().finish((state[0], select(is_nan, ~state[1], state[1])))


class PackedPosition(Position):
    """For narrow elements and short axes: the whole state fits in one word."""

    @property
    def most_elements(self) -> float:
        return self.low_bits + 1

    @property
    def fields(self) -> tuple[Field, ...]:
        return (Field("best", U32, "maximum"),)

    def identity(self) -> State:
        return (constant(0),)

    def combine(self, a: State, b: State) -> State:
        return (maximum(a[0], b[0]),)

    def state_of(self, rank: Expr, position: Expr) -> State:
        return (rank + self.preference(position),)

    def fold(self, items: Sequence[Item]) -> State:
        return (self.best_packed(items, [item.position for item in items]),)

    def finish(self, state: State) -> Number:
        return Number(UINT32, self.preference(state[0] & self.low_bits))


class NumberedBest(Accumulator):
    """A narrow element's rank, packed with its number among the thread's own elements.

    Those numbers are constants in the loop, and only the winner's becomes a position.
    """

    def __init__(self, reducer: Position) -> None:
        self._reducer = reducer
        self.capacity = reducer.low_bits + 1

    @property
    def fields(self) -> tuple[Field, ...]:
        return (Field("numbered_best", U32),)

    def add(self, accumulator: State | None, items: Sequence[Item], seen: Expr) -> State:
        top = self._reducer.best_packed(items, [constant(n) for n in range(len(items))])
        top = top + seen if self._reducer.last else top - seen
        return (maximum(accumulator[0], top) if accumulator else top,)

    def settle(self, accumulator: State, origin: Origin | None = None) -> State:
        assert origin is not None
        reducer, (best,) = self._reducer, accumulator
        position = origin.position_of(reducer.preference(best & reducer.low_bits))
        state = reducer.state_of(best & ~reducer.low_bits, position)
        return select_state(origin.has_any, state, reducer.identity())
