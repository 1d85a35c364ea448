"""Variance and standard deviation from one read, by merging moments."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from axisfold.reducers.accumulators import Accumulator, Origin
from axisfold.reducers.base import Reducer
from axisfold.reducers.extremes import Order
from axisfold.reducers.integers import WORD_SUM_BITS, IntegerSum, Series, as_wide
from axisfold.reducers.items import Field, Item, State, masked_count
from axisfold.reducers.numbers import Number, bits_type
from axisfold.syntax.exponents import Unit, times_two_to
from axisfold.syntax.expressions import (
    U32,
    U64,
    Expr,
    argument,
    constant,
    intrinsic,
    maximum,
    pairwise,
    select,
    to_bits,
)
from axisfold.syntax.floats import chained_total, is_finite, opaque, quotient_of, square_root
from axisfold.syntax.integers import is_negative
from axisfold.syntax.reals import unsigned_to_real
from axisfold.syntax.wide import widen
from axisfold.tensors.dtypes import INT64

#: Integers of more bits are subtracted before they become floats, which would round them.
EXACT_IN_FLOAT_BITS = 24
#: Differences of 64-bit integers count in two to this power, so that their squares fit a float32.
WIDE_INTEGER_EXPONENT = 32
#: With more elements, a 64-bit sum of squares could overflow.
EXACT_VARIANCE_COUNTS = range(1, 1 << 32)


@dataclass(frozen=True)
class Variance(Reducer):
    """The mean is kept as an offset from a pivot, which is one of the data.

    A mean held as one float is only good to 1e-7 of its size: too coarse for data whose spread
    is 1e-4 of it. Differences from a pivot are exact for such data. Where their squares could be
    out of range, they count in a unit near the largest element so far.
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
            *[Field("unit", U32)] * self.spans_the_range,
        )

    def identity(self) -> State:
        return tuple(constant(0, field.type) for field in self.fields)

    def sample(self, number: Number) -> Expr:
        if self._has_integer_pivot:
            return Order(self.source).key(number.bits)
        return number.to_real(self.real)

    def difference(self, a: Expr, b: Expr, unit: Unit | None) -> Expr:
        if not self._has_integer_pivot:
            return opaque(a * unit.inverse - opaque(b * unit.inverse) if unit else a - b)
        size = unsigned_to_real(select(a < b, b - a, a - b), self.real)
        if a.type is U64:
            size = opaque(size * 2.0**-WIDE_INTEGER_EXPONENT)
        return select(a < b, -size, size)

    def accumulator(self, in_order: bool) -> Accumulator:
        return PivotedSums(self)

    def fold(self, items: Sequence[Item]) -> State:
        return PivotedSums(self).fold(items)

    def combine(self, a: State, b: State) -> State:
        unit = Unit(maximum(a[4], b[4]).named("unit"), self.real) if self.spans_the_range else None
        a_count, a_pivot, a_mean, a_squares = _in_unit(a, unit)
        b_count, b_pivot, b_mean, b_squares = _in_unit(b, unit)
        count = (a_count + b_count).named("both")
        pivot = select(a_count > 0, a_pivot, b_pivot).named("shared_pivot")
        gap = select(b_count > 0, self.difference(b_pivot, pivot, unit) + (b_mean - a_mean), 0)
        gap = gap.named("gap")
        moved = (gap * (b_count / maximum(count, 1))).named("moved")
        squares = a_squares + b_squares + moved * (gap * a_count)
        return count, pivot, a_mean + moved, squares, *([unit.word] if unit else [])

    def finish(self, state: State) -> Number:
        count, pivot, mean, squares = state[:4]
        finite = is_finite(mean) if self._has_integer_pivot else is_finite(mean) & is_finite(pivot)
        if self.masked:  # With no elements, the pivot is one that was masked out.
            finite |= count.equals(0)
        exponent = constant(WIDE_INTEGER_EXPONENT) if pivot.type is U64 else None
        if self.spans_the_range:
            exponent = Unit(state[4], self.real).exponent
        return _spread(self, squares, count, exponent).or_nan(~finite)


def _in_unit(state: State, unit: Unit | None) -> State:
    """The count, the pivot, and the first and second moments about it."""
    if unit is None:
        return state
    count, pivot, first, second, own = state
    ratio = unit.ratio(own)
    return count, pivot, first * ratio, second * ratio * ratio


class PivotedSums(Accumulator):
    """The sums of the offsets from a thread's first element, and of their squares."""

    #: Should the pivot be an outlier, settling multiplies the sums' rounding errors by their
    #: count. For this many, that is at most 5e-4.
    capacity = 128

    def __init__(self, reducer: Variance) -> None:
        self._reducer = reducer

    @property
    def fields(self) -> tuple[Field, ...]:
        count, pivot, _, _, *unit = self._reducer.fields
        return (
            count,
            pivot,
            Field("offsets", count.type),
            Field("offset_squares", count.type),
            *unit,
        )

    def add(self, accumulator: State | None, items: Sequence[Item], seen: Expr) -> State:
        reducer, unit = self._reducer, None
        items = reducer.present(items)
        samples = [(item.valid, reducer.sample(item.number)) for item in items]
        if reducer.spans_the_range:
            unit = Unit.of(samples, accumulator[4] if accumulator else None)
        so_far = accumulator and _in_unit(accumulator, unit)
        _, pivot = pairwise(lambda a, b: (a[0] | b[0], select(a[0], a[1], b[1])), samples)
        count = so_far[0] if so_far else constant(0, reducer.real)
        pivot = (select(count > 0, so_far[1], pivot) if so_far else pivot).named("first")
        offsets = [
            select(valid, reducer.difference(sample, pivot, unit), 0).named("offset")
            for valid, sample in samples
        ]
        total, squares = pairwise(operator.add, offsets), chained_total([x * x for x in offsets])
        if so_far:
            total, squares = so_far[2] + total, so_far[3] + squares
        return masked_count(items, count), pivot, total, squares, *([unit.word] if unit else [])

    def settle(self, accumulator: State, origin: Origin | None = None) -> State:
        count, pivot, total, squares, *unit = accumulator
        mean = (total / maximum(count, 1)).named("centre")
        return count, pivot, mean, squares - total * mean, *unit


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


def _spread(
    reducer: Variance | IntegerVariance, squares: Expr, count: Expr, exponent: Expr | None = None
) -> Number:
    """The variance, or its root, from the sum of squared deviations in units of 2^`exponent`."""
    freedom = (count - argument("ddof", reducer.real)).named("freedom")
    no_freedom = freedom <= 0
    # Rounding can leave less than the mean's share that was taken from them.
    squares = select(is_negative(to_bits(squares)) & is_finite(squares), 0, squares)
    variance = quotient_of(squares, freedom)
    value = square_root(variance) if reducer.takes_root else variance
    spread = Number.real(
        value if exponent is None else times_two_to(value, exponent * (2 - reducer.takes_root))
    )
    # With no degrees of freedom, NumPy's var divides by zero, and its nanvar gives NaN.
    undefined = no_freedom if reducer.skips_nan else no_freedom & squares.equals(0)
    return spread.or_infinity(no_freedom).or_nan(undefined)
