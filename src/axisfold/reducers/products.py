"""Products."""

import operator
from collections.abc import Sequence

from axisfold.reducers.base import ElementwiseReducer, Reducer
from axisfold.reducers.items import Field, Item, State
from axisfold.reducers.numbers import Number
from axisfold.reducers.quantized import initial_steps, quantize, steps_from_zero
from axisfold.syntax.exponents import EXPONENT_REACH, frexp, times_two_to
from axisfold.syntax.expressions import (
    U64,
    Expr,
    argument,
    constant,
    maximum,
    minimum,
    pairwise,
    select,
)
from axisfold.syntax.wide import widen
from axisfold.tensors.dtypes import INT64

#: Factors from 1 to 2 that can be multiplied with no overflow.
FACTORS_AT_ONCE = 64


class Product(Reducer):
    """A factor from 1 to 2, and an exponent apart, so that no partial product is out of range."""

    @property
    def fields(self) -> tuple[Field, ...]:
        return Field("product", self.real), Field("exponent", U64)

    def identity(self) -> State:
        return constant(1, self.real), constant(0, U64)

    def fold(self, items: Sequence[Item]) -> State:
        parts = [frexp(select(item.valid, self._value(item), 1)) for item in self.present(items)]
        states = []
        for start in range(0, len(parts), FACTORS_AT_ONCE):
            factors, exponents = zip(*parts[start : start + FACTORS_AT_ONCE], strict=True)
            product, carried = frexp(pairwise(operator.mul, factors))
            states.append(
                (product, widen(pairwise(operator.add, exponents) + carried, signed=True))
            )
        return pairwise(self.combine, list[State](states))

    def combine(self, a: State, b: State) -> State:
        product, carried = frexp(a[0] * b[0])
        return product, a[1] + b[1] + widen(carried, signed=True)

    def finish(self, state: State) -> Number:
        if self.initial or self.quantized:
            per_unit = argument("result_steps_per_unit", self.real)
            factor, exponent = frexp(initial_steps(self) if self.initial else per_unit)
            state = self.combine(state, (factor, widen(exponent, signed=True)))
        middle = 1 << 62  # which makes the exponent an unsigned number
        near = minimum(maximum(state[1] + middle, middle - EXPONENT_REACH), middle + EXPONENT_REACH)
        product = times_two_to(state[0], near[0])
        return quantize(product, self.result) if self.quantized else Number.real(product)

    def _value(self, item: Item) -> Expr:
        if self.quantized:
            return steps_from_zero(item.number, self.real) * argument("scale", self.real)
        return item.number.to_real(self.real)


class IntegerProduct(ElementwiseReducer):
    @property
    def fields(self) -> tuple[Field, ...]:
        return (Field("product", U64),)

    def identity(self) -> State:
        return (constant(1, U64),)

    def lift(self, item: Item) -> State:
        return (item.number.to_wide(),)

    def combine(self, a: State, b: State) -> State:
        return (a[0] * b[0],)

    def finish(self, state: State) -> Number:
        initial = self.initial_as(self.result).to_wide() if self.initial else 1
        return Number(INT64, state[0] * initial)
