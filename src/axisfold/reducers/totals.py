"""Sums and means of floats, and products."""

from axisfold.reducers.base import ElementwiseReducer
from axisfold.reducers.items import Field, State
from axisfold.reducers.numbers import Number, infinity_bits, is_negative, sign_bit
from axisfold.reducers.quantized import quantize, steps_from_zero
from axisfold.syntax.expressions import U64, Expr, argument, constant, select, to_bits
from axisfold.syntax.floats import is_finite, log, quotient_of, square_root
from axisfold.tensors.dtypes import INT64


def mean_of(total: Expr, count: Expr) -> Number:
    return Number.real(quotient_of(total, count)).or_nan(count.equals(0))


class Sum(ElementwiseReducer):
    @property
    def fields(self) -> tuple[Field, ...]:
        return (Field("total", self.real, "add"),)

    @property
    def neutral(self) -> int | None:
        return 0

    def identity(self) -> State:
        return tuple(constant(0, field.type) for field in self.fields)

    def lift(self, number: Number) -> State:
        return (number.to_real(self.real),)

    def combine(self, a: State, b: State) -> State:
        return tuple(x + y for x, y in zip(a, b, strict=True))

    def finish(self, state: State) -> Number:
        return Number.real(state[0])


class Mean(Sum):
    finish_cost = 10

    def finish(self, state: State) -> Number:
        return mean_of(state[0], argument("count", self.real))


class NanMean(Sum):
    @property
    def fields(self) -> tuple[Field, ...]:
        return (*super().fields, Field("count", self.real, "add"))

    @property
    def neutral(self) -> None:
        return None

    def lift(self, number: Number) -> State:
        return (*super().lift(number), constant(1, self.real))

    def finish(self, state: State) -> Number:
        return mean_of(*state)


class LogSum(Sum):
    def finish(self, state: State) -> Number:
        total = Number.real(state[0])
        is_zero, sign = ~total.is_nonzero(), sign_bit(total.bits.type)
        bits = select(is_finite(state[0]), to_bits(log(state[0])), total.bits)
        bits = select(is_zero, sign | infinity_bits(total.dtype), bits)
        return Number(total.dtype, bits).or_nan(is_negative(total.bits) & ~is_zero)


class SumOfMagnitudes(Sum):
    def lift(self, number: Number) -> State:
        return (Number.real(number.to_real(self.real)).magnitude().to_real(self.real),)


class SumOfSquares(Sum):
    def lift(self, number: Number) -> State:
        value = number.to_real(self.real)
        return (value * value,)


class EuclideanNorm(SumOfSquares):
    def finish(self, state: State) -> Number:
        return Number.real(square_root(state[0]))


class Product(ElementwiseReducer):
    @property
    def fields(self) -> tuple[Field, ...]:
        return (Field("product", self.real, "multiply"),)

    def identity(self) -> State:
        return (constant(1, self.fields[0].type),)

    def lift(self, number: Number) -> State:
        if self.quantized:
            return (steps_from_zero(number, self.real) * argument("scale", self.real),)
        return (number.to_real(self.real),)

    def combine(self, a: State, b: State) -> State:
        return (a[0] * b[0],)

    def finish(self, state: State) -> Number:
        if self.quantized:
            return quantize(state[0] * argument("result_steps_per_unit", self.real), self.result)
        return Number.real(state[0])


class IntegerProduct(Product):
    element_cost = combine_cost = 6

    @property
    def fields(self) -> tuple[Field, ...]:
        return (Field("product", U64),)

    def lift(self, number: Number) -> State:
        return (number.to_wide(),)

    def finish(self, state: State) -> Number:
        return Number(INT64, state[0])
