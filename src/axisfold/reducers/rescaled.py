"""Sums that would overflow unless their terms are taken relative to the greatest element."""

import math
from abc import abstractmethod
from collections.abc import Sequence

from axisfold.reducers.base import Reducer
from axisfold.reducers.extremes import Order
from axisfold.reducers.items import Field, Item, State, masked_total
from axisfold.reducers.numbers import Number, bits_type
from axisfold.syntax.exponents import EXPONENT_REACH, frexp, times_two_to
from axisfold.syntax.expressions import (
    U32,
    Expr,
    argument,
    constant,
    convert,
    intrinsic,
    maximum,
    minimum,
    pairwise,
    select,
    to_bits,
)
from axisfold.syntax.floats import exp, is_finite, log


class Rescaled(Reducer):
    """The state is the peak so far and a total relative to it, so one read is enough.

    Once the peak is infinite or NaN it is the result, whatever the total holds.
    """

    @abstractmethod
    def _value(self, number: Number) -> Expr: ...

    @abstractmethod
    def _term(self, value: Expr, peak: Expr) -> Expr:
        """What `value` adds to a total that is relative to `peak`."""

    @abstractmethod
    def _result(self, peak: Expr, total: Expr) -> Expr: ...

    @property
    def _order(self) -> Order:
        return Order(self.real_dtype)

    @property
    def fields(self) -> tuple[Field, ...]:
        return Field("peak", bits_type(self._order.dtype)), Field("total", self.real)

    def _peak(self, key: Expr) -> Expr:
        return self._order.number(key).to_real(self.real)

    def _level(self, key: Expr) -> Expr:
        peak = self._peak(key)
        return select(is_finite(peak), peak, 0).named("level")

    def fold(self, items: Sequence[Item]) -> State:
        values = [self._value(item.number) for item in items]
        least = self.identity()[0]
        keys = [
            select(item.valid, self._order.key(to_bits(value)), least)
            for item, value in zip(items, values, strict=True)
        ]
        peak = pairwise(maximum, keys).named("top")
        level = self._level(peak)
        return peak, masked_total(items, [self._term(value, level) for value in values])

    def combine(self, a: State, b: State) -> State:
        peak = maximum(a[0], b[0]).named("higher")
        level = self._level(peak)
        # The higher side's total stays as it is, so no error builds up in it.
        a_leads = (a[0] >= b[0]).named("leads")
        factor = self._term(self._peak(select(a_leads, b[0], a[0])), level)
        return peak, select(a_leads, a[1], b[1]) + select(a_leads, b[1], a[1]) * factor

    def finish(self, state: State) -> Number:
        peak = self._peak(state[0]).named("peak_value")
        has_terms = is_finite(peak) & (state[1] > 0)
        return Number.real(select(has_terms, self._result(peak, state[1]), peak))


class LogSumExp(Rescaled):
    def identity(self) -> State:
        return constant(0, self.fields[0].type), constant(0, self.real)

    def _value(self, number: Number) -> Expr:
        return number.to_real(self.real)

    def _term(self, value: Expr, peak: Expr) -> Expr:
        return exp(value - peak)

    def _result(self, peak: Expr, total: Expr) -> Expr:
        return peak + log(total)


class PowerNorm(Rescaled):
    def identity(self) -> State:
        return self._order.key(constant(0, self.fields[0].type)), constant(0, self.real)

    def _value(self, number: Number) -> Expr:
        return Number.real(number.to_real(self.real)).magnitude().to_real(self.real)

    def _term(self, value: Expr, peak: Expr) -> Expr:
        """Their ratio may be out of range where its power is not."""
        (factor, exponent), (peak_factor, peak_exponent) = frexp(value), frexp(peak)
        halvings = intrinsic("convert_signed", peak_exponent - exponent, type=self.real)
        logarithm = (log(factor / peak_factor) - halvings * math.log(2)).named("log_ratio")
        term = exp(minimum(logarithm, 0) * argument("power", self.real))
        return select(value > 0, select(value < peak, term, 1), 0)

    def _result(self, peak: Expr, total: Expr) -> Expr:
        growth = select(total > 1, log(total) / argument("power", self.real), 0)
        growth = minimum(maximum(growth, 0), EXPONENT_REACH * math.log(2)).named("log_growth")
        doublings = intrinsic("floor", growth * (1 / math.log(2))).named("doublings")
        factor, exponent = frexp(peak)
        rest = select(growth > 0, exp(growth - doublings * math.log(2)), 1)
        return times_two_to(factor * rest, exponent + convert(doublings, U32))
