"""Sums of squares, and their roots."""

from collections.abc import Sequence
from dataclasses import dataclass

from axisfold.reducers.base import Reducer
from axisfold.reducers.items import Field, Item, State, masked_products
from axisfold.reducers.numbers import Number
from axisfold.syntax.exponents import Unit, times_two_to
from axisfold.syntax.expressions import F32, U32, argument, constant, maximum
from axisfold.syntax.floats import opaque, quotient_of, square_root


@dataclass(frozen=True)
class SumOfSquares(Reducer):
    """Where a square could be out of range, elements count in a unit near the largest so far."""

    takes_root: bool = False
    averages: bool = False

    @property
    def _has_unit(self) -> bool:
        return self.spans_the_range or (self.source.bits == 64 and self.real is F32)

    @property
    def neutral(self) -> int:
        return 0

    @property
    def fields(self) -> tuple[Field, ...]:
        if self._has_unit:
            return Field("total", self.real), Field("unit", U32)
        return (Field("total", self.real, "add"),)

    def identity(self) -> State:
        return tuple(constant(0, field.type) for field in self.fields)

    def fold(self, items: Sequence[Item]) -> State:
        values = [item.number.to_real(self.real) for item in items]
        if not self._has_unit:
            return (masked_products(items, [x * x for x in values]),)
        unit = Unit.of([(item.valid, x) for item, x in zip(items, values, strict=True)])
        scaled = [opaque(x * unit.inverse).named("scaled") for x in values]
        return masked_products(items, [x * x for x in scaled]), unit.word

    def combine(self, a: State, b: State) -> State:
        if not self._has_unit:
            return (a[0] + b[0],)
        unit = Unit(maximum(a[1], b[1]).named("unit"), self.real)
        first, second = (total * unit.ratio(word) * unit.ratio(word) for total, word in (a, b))
        return first + second, unit.word

    def finish(self, state: State) -> Number:
        total = quotient_of(state[0], argument("count", self.real)) if self.averages else state[0]
        value = square_root(total) if self.takes_root else total
        if self._has_unit:
            value = times_two_to(value, Unit(state[1], self.real).exponent * (2 - self.takes_root))
        return Number.real(value)
