"""Exact sums of integers, and what is made from them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

from axisfold.reducers.accumulators import Accumulator, Origin
from axisfold.reducers.items import Field, Item, State, masked_total, select_state
from axisfold.reducers.means import mean_of
from axisfold.reducers.numbers import Number
from axisfold.reducers.quantized import in_result_steps, quantize
from axisfold.reducers.totals import Sum
from axisfold.syntax.expressions import (
    FALSE,
    U32,
    U64,
    Expr,
    argument,
    constant,
    maximum,
    select,
    shift_right_signed,
    vector,
)
from axisfold.syntax.integers import is_negative
from axisfold.syntax.reals import unsigned_to_real
from axisfold.syntax.wide import long_divide, widen
from axisfold.tensors.dtypes import INT64, UINT64

#: The terms and their count may have so many bits between them, and still add up within a word.
WORD_SUM_BITS = 31
NARROW_TERM_BITS = 16


class Series(NamedTuple):
    """A sum with a term of up to a word for each element."""

    name: str
    term: Callable[[Item], Expr]
    bits: int
    signed: bool

    @property
    def is_narrow(self) -> bool:
        return self.bits <= NARROW_TERM_BITS

    def field(self, count_bits: int) -> Field:
        is_word = self.bits + count_bits <= WORD_SUM_BITS
        return Field(self.name, U32, "add") if is_word else Field(self.name, U64)


class WordSums(Accumulator):
    """Sums with no carry to test for. Wider terms wrap, so their top halves are summed as well."""

    capacity = 1 << WORD_SUM_BITS - NARROW_TERM_BITS

    def __init__(self, series: Sequence[Series], count_bits: int) -> None:
        self._series, self._count_bits = series, count_bits

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(
            Field(f"{each.name}_{part}", U32)
            for each in self._series
            for part in ("wrapped", "halves")[: 2 - each.is_narrow]
        )

    def add(self, accumulator: State | None, items: Sequence[Item], seen: Expr) -> State:
        sums = []
        for each in self._series:
            terms = [each.term(item) for item in items]
            sums.append(masked_total(items, terms))
            if not each.is_narrow:
                halves = [shift_right_signed(t, 16) if each.signed else t >> 16 for t in terms]
                sums.append(masked_total(items, halves))
        return tuple(a + b for a, b in zip(accumulator or self.empty(), sums, strict=True))

    def settle(self, accumulator: State, origin: Origin | None = None) -> State:
        words, totals = iter(accumulator), []
        for each, wrapped in zip(self._series, words, strict=False):
            if each.is_narrow:
                is_word = each.field(self._count_bits).type is U32
                totals.append(wrapped if is_word else widen(wrapped, each.signed))
            else:
                halves = next(words)
                shifted = vector([halves << 16, shift_right_signed(halves, 16)])
                totals.append(shifted + widen(wrapped - shifted[0]))
        return tuple(totals)


def as_wide(total: Expr, signed: bool) -> Expr:
    return total if total.type is U64 else widen(total, signed)


@dataclass(frozen=True)
class IntegerSum(Sum):
    """Exact in 64 bits, and then wrapped or rounded to the result's dtype."""

    #: An output has at most two to this power of elements.
    count_bits: int = 64

    needs_count: ClassVar[bool] = False

    def for_count(self, count: int) -> Self:
        """With the sums that so few elements cannot overflow kept in one word."""
        bounds = [WORD_SUM_BITS - max(each.bits, 8) for each in self.series if each.is_narrow]
        return replace(self, count_bits=min((n for n in bounds if count <= 1 << n), default=64))

    @property
    def most_elements(self) -> float:
        return 1 << self.count_bits if self.count_bits < 64 else math.inf

    @property
    def counts(self) -> bool:
        """Whether the last of its sums is the number of elements."""
        return self.has_gaps and (self.needs_count or self.quantized)

    @property
    def term_bits(self) -> int:
        return 64 if self.source.is_float else self.source.bits

    @property
    def has_signed_terms(self) -> bool:
        return self.source.kind == "signed"

    def narrow_term(self, item: Item) -> Expr:
        return item.number.bits

    @property
    def totals(self) -> list[Series]:
        return [Series("total", self.narrow_term, self.term_bits, self.has_signed_terms)]

    @property
    def series(self) -> list[Series]:
        return self.totals + [Series("count", lambda _: constant(1), 1, signed=False)] * self.counts

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(each.field(self.count_bits) for each in self.series)

    def wide_term(self, item: Item) -> Expr:
        return item.number.to_wide()

    def lift(self, item: Item) -> State:
        return (self.wide_term(item), *(constant(1, field.type) for field in self.fields[1:]))

    def accumulator(self, in_order: bool) -> Accumulator:
        if self.term_bits > 32:
            return super().accumulator(in_order)
        return WordSums(self.series, self.count_bits)

    def fold(self, items: Sequence[Item]) -> State:
        return super().fold(items) if self.term_bits > 32 else self.accumulator(False).fold(items)

    def real_count(self, state: State) -> Expr:
        if self.counts:
            return unsigned_to_real(state[-1], self.real)
        return argument("count", self.real)

    def divisor(self, state: State) -> Expr:
        """The count in 64 bits, or 1 for no elements."""
        if self.counts:
            return as_wide(maximum(state[-1], 1), signed=False)
        return argument("divisor", U64)

    def total(self, state: State) -> Number:
        total = as_wide(state[0], self.has_signed_terms)
        if self.quantized and self.counts:
            zero_point = widen(argument("zero_point"), signed=True)
            return Number(INT64, total - zero_point * as_wide(state[-1], signed=False))
        if self.quantized:
            return Number(INT64, total - argument("zero_point_total", U64))
        return Number(UINT64 if self.source.kind == "unsigned" else INT64, total)

    def finish(self, state: State) -> Number:
        total = self.total(state)
        if self.quantized:
            steps = in_result_steps(total.to_real(self.real))
            return quantize(self.plus_initial(steps), self.result)
        if not self.initial:
            return total
        if self.result.is_float:
            return Number.real(self.plus_initial(total.to_real(self.real)))
        return Number(total.dtype, total.bits + self.initial_as(self.result).to_wide())


class IntegerMean(IntegerSum):
    needs_count = True

    def finish(self, state: State) -> Number:
        total, count = self.total(state).to_real(self.real), self.real_count(state)
        if self.quantized:
            return quantize(mean_of(in_result_steps(total), count).to_real(self.real), self.result)
        return mean_of(total, count)


class TruncatedMean(IntegerSum):
    """The mean in an integer dtype. As in NumPy, the sum wraps in that dtype first."""

    needs_count = True

    def finish(self, state: State) -> Number:
        total, count = self.total(state).cast(self.result).to_wide(), self.divisor(state)
        if self.result.kind == "unsigned":
            return Number(UINT64, total // count)
        negative = is_negative(total)
        size = select(negative, -total, total) // count
        return Number(INT64, select(negative, -size, size))


class ExactMean(Sum):
    """The same in the input's own dtype, from a sum of 128 bits, which never wraps."""

    @property
    def fields(self) -> tuple[Field, ...]:
        return Field("total_low", U64), Field("total_high", U64)

    def lift(self, item: Item) -> State:
        low = item.number.to_wide()
        is_below_zero = is_negative(low) if self.source.kind == "signed" else FALSE
        return low, select(is_below_zero, constant(-1, U64), 0)

    def combine(self, a: State, b: State) -> State:
        low = (a[0] + b[0]).named("low")
        return low, a[1] + b[1] + widen(select(low < a[0], 1, 0))

    def finish(self, state: State) -> Number:
        negative = is_negative(state[1]).named("negative")
        negated = self.combine((~state[0], ~state[1]), (constant(1, U64), constant(0, U64)))
        low, high = select_state(negative, negated, state)
        size = long_divide(high, low, argument("divisor", U64))
        return Number(INT64, select(negative, -size, size))


class IntegerDot(IntegerSum):
    """The sum of the products with one further input."""

    @property
    def term_bits(self) -> int:
        return self.source.bits + self.others[0][1].bits

    @property
    def has_signed_terms(self) -> bool:
        return "signed" in (self.source.kind, self.others[0][1].kind)

    def narrow_term(self, item: Item) -> Expr:
        return item.number.bits * item.others[self.others[0][0]].bits

    def wide_term(self, item: Item) -> Expr:
        return item.number.to_wide() * item.others[self.others[0][0]].to_wide()


class IntegerSumOfSquares(IntegerSum):
    @property
    def term_bits(self) -> int:
        return 2 * super().term_bits

    @property
    def has_signed_terms(self) -> bool:
        return False

    def narrow_term(self, item: Item) -> Expr:
        return item.number.bits * item.number.bits

    def wide_term(self, item: Item) -> Expr:
        value = item.number.to_wide()
        return value * value


class IntegerSumOfMagnitudes(IntegerSum):
    @property
    def term_bits(self) -> int:
        return 64

    def wide_term(self, item: Item) -> Expr:
        value = item.number.to_wide()
        return select(is_negative(value), -value, value) if self.has_signed_terms else value


class CountNonzero(IntegerSum):
    @property
    def term_bits(self) -> int:
        return 1

    def narrow_term(self, item: Item) -> Expr:
        return select(item.number.is_nonzero(), 1, 0)
