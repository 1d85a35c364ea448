"""Variance and standard deviation from one read, by merging moments."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

from axisfold.reducers.accumulators import Accumulator, Origin
from axisfold.reducers.base import Reducer
from axisfold.reducers.extremes import Order
from axisfold.reducers.integers import WORD_SUM_BITS, IntegerSum, Series, as_wide
from axisfold.reducers.items import Field, Item, State
from axisfold.reducers.numbers import Number, bits_type, is_negative, unsigned_to_real
from axisfold.syntax.expressions import (
    Expr,
    argument,
    constant,
    intrinsic,
    maximum,
    pairwise,
    select,
    to_bits,
)
from axisfold.syntax.floats import is_finite, quotient_of, square_root
from axisfold.syntax.wide import widen
from axisfold.tensors.dtypes import INT64

#: Integers of more bits are subtracted before they become floats, which would round them.
EXACT_IN_FLOAT_BITS = 24
#: Squares are summed in chains of this many, which become fused multiply-adds.
CHAINED_SQUARES = 8
#: With more elements, a 64-bit sum of squares could overflow.
EXACT_VARIANCE_COUNTS = range(1, 1 << 32)


@dataclass(frozen=True)
class Variance(Reducer):
    """The mean is kept as an offset from a pivot, which is one of the data.

    A mean held as one float is only good to 1e-7 of its size: too coarse for data whose spread
    is 1e-4 of it. Differences from a pivot are exact for such data.
    """

    takes_root: bool = False

    @property
    def _has_integer_pivot(self) -> bool:
        return not self.source.is_float and self.source.bits > EXACT_IN_FLOAT_BITS

    @property
    def fields(self) -> tuple[Field, ...]:
        return (
            Field("count", self.real),
            Field("pivot", bits_type(self.source) if self._has_integer_pivot else self.real),
            Field("mean", self.real),
            Field("squares", self.real),
        )

    def identity(self) -> State:
        return tuple(constant(0, field.type) for field in self.fields)

    def sample(self, number: Number) -> Expr:
        if self._has_integer_pivot:
            return Order(self.source).key(number.bits)
        return number.to_real(self.real)

    def difference(self, a: Expr, b: Expr) -> Expr:
        if not self._has_integer_pivot:
            return a - b
        size = unsigned_to_real(select(a < b, b - a, a - b), self.real)
        return select(a < b, -size, size)

    def accumulator(self, in_order: bool) -> Accumulator:
        return PivotedSums(self)

    def fold(self, items: Sequence[Item]) -> State:
        return PivotedSums(self).fold(items)

    def combine(self, a: State, b: State) -> State:
        a_count, a_pivot, a_mean, a_squares = a
        b_count, b_pivot, b_mean, b_squares = b
        count = (a_count + b_count).named("both")
        pivot = select(a_count > 0, a_pivot, b_pivot).named("shared_pivot")
        gap = select(b_count > 0, self.difference(b_pivot, pivot) + (b_mean - a_mean), 0)
        gap = gap.named("gap")
        moved = (gap * (b_count / maximum(count, 1))).named("moved")
        return count, pivot, a_mean + moved, a_squares + b_squares + moved * (gap * a_count)

    def finish(self, state: State) -> Number:
        count, pivot, mean, squares = state
        finite = is_finite(mean) if self._has_integer_pivot else is_finite(mean) & is_finite(pivot)
        if self.masked:  # With no elements, the pivot is one that was masked out.
            finite |= count.equals(0)
        return _spread(self, squares, count).or_nan(~finite)


class PivotedSums(Accumulator):
    """The sums of the offsets from a thread's first element, and of their squares."""

    #: Should the pivot be an outlier, settling multiplies the sums' rounding errors by their
    #: count. For this many, that is at most 5e-4.
    capacity = 128

    def __init__(self, reducer: Variance) -> None:
        self._reducer = reducer

    @property
    def fields(self) -> tuple[Field, ...]:
        count, pivot, *_ = self._reducer.fields
        return count, pivot, Field("offsets", count.type), Field("offset_squares", count.type)

    def add(self, accumulator: State | None, items: Sequence[Item], seen: Expr) -> State:
        reducer = self._reducer
        items = reducer.present(items)
        samples = [(item.valid, reducer.sample(item.number)) for item in items]
        _, pivot = pairwise(lambda a, b: (a[0] | b[0], select(a[0], a[1], b[1])), samples)
        count = accumulator[0] if accumulator else constant(0, reducer.real)
        pivot = (select(count > 0, accumulator[1], pivot) if accumulator else pivot).named("first")
        for valid, group in groupby(items, key=lambda item: item.valid):
            count = select(valid, count + len(list(group)), count)
        offsets = [
            select(valid, reducer.difference(sample, pivot), 0).named("offset")
            for valid, sample in samples
        ]
        chains = [
            reduce(operator.add, (each * each for each in offsets[n : n + CHAINED_SQUARES]))
            for n in range(0, len(offsets), CHAINED_SQUARES)
        ]
        total, squares = pairwise(operator.add, offsets), pairwise(operator.add, chains)
        if accumulator:
            total, squares = accumulator[2] + total, accumulator[3] + squares
        return count, pivot, total, squares

    def settle(self, accumulator: State, origin: Origin | None = None) -> State:
        count, pivot, total, squares = accumulator
        mean = (total / maximum(count, 1)).named("centre")
        return count, pivot, mean, squares - total * mean


@dataclass(frozen=True)
class IntegerVariance(IntegerSum):
    """For 8- and 16-bit integers, whose sums and sums of squares are exact and cheap."""

    takes_root: bool = False

    needs_count = True

    @property
    def most_elements(self) -> float:
        return min(super().most_elements, EXACT_VARIANCE_COUNTS[-1])

    @property
    def totals(self) -> list[Series]:
        def square(item: Item) -> Expr:
            return item.number.bits * item.number.bits

        return [*super().totals, Series("squares", square, 2 * self.term_bits, signed=False)]

    def finish(self, state: State) -> Number:
        total, squares = as_wide(state[0], self.has_signed_terms), as_wide(state[1], signed=False)
        count = self.real_count(state)
        divisor = maximum(count, 1) if self.counts else count
        whole_divisor = widen(self.divisor(state)[0])
        if self.term_bits + self.count_bits <= WORD_SUM_BITS:  # so these products fit
            scaled = unsigned_to_real(squares * whole_divisor - total * total, self.real)
            return _spread(self, quotient_of(scaled, divisor), count)
        # Move the sums, exactly, to the integer nearest the mean: then nothing cancels.
        nearest = intrinsic("floor", Number(INT64, total).to_real(self.real) / divisor + 0.5)
        pivot = Number.real(nearest).to_wide().named("pivot")
        rest = (total - pivot * whole_divisor).named("rest")
        about_pivot = unsigned_to_real(squares - pivot * (total + rest), self.real)
        offset = Number(INT64, rest).to_real(self.real).named("offset")
        return _spread(self, about_pivot - offset * (offset / divisor), count)


def _spread(reducer: Variance | IntegerVariance, squares: Expr, count: Expr) -> Number:
    """The variance, or its root, from the sum of squared deviations."""
    freedom = (count - argument("ddof", reducer.real)).named("freedom")
    no_freedom = freedom <= 0
    # Squares that underflow can leave less than the mean's share that was taken from them.
    squares = select(is_negative(to_bits(squares)) & is_finite(squares), 0, squares)
    variance = quotient_of(squares, freedom)
    spread = Number.real(square_root(variance) if reducer.takes_root else variance)
    # With no degrees of freedom, NumPy's var divides by zero, and its nanvar gives NaN.
    undefined = no_freedom if reducer.skips_nan else no_freedom & squares.equals(0)
    return spread.or_infinity(no_freedom).or_nan(undefined)
