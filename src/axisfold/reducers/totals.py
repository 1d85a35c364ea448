"""Sums and means of floats, and products."""

from axisfold.reducers.base import ElementwiseReducer
from axisfold.reducers.items import Field, Item, State
from axisfold.reducers.numbers import Number, infinity_bits, is_negative, sign_bit
from axisfold.reducers.quantized import initial_steps, quantize, steps_from_zero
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

    def lift(self, item: Item) -> State:
        return (item.number.to_real(self.real),)

    def combine(self, a: State, b: State) -> State:
        return tuple(x + y for x, y in zip(a, b, strict=True))

    def plus_initial(self, total: Expr) -> Expr:
        return total + initial_steps(self) if self.initial else total

    def finish(self, state: State) -> Number:
        return Number.real(self.plus_initial(state[0]))


class Mean(Sum):
    def finish(self, state: State) -> Number:
        return mean_of(state[0], argument("count", self.real))


class CountedMean(Sum):
    """For outputs that differ in how many elements they get."""

    @property
    def fields(self) -> tuple[Field, ...]:
        return (*super().fields, Field("count", self.real, "add"))

    @property
    def neutral(self) -> None:
        return None

    def lift(self, item: Item) -> State:
        return (*super().lift(item), constant(1, self.real))

    def finish(self, state: State) -> Number:
        return mean_of(*state)


class Dot(Sum):
    """The sum of the products with one further input."""

    def factor(self, item: Item) -> Expr:
        ((name, _),) = self.others
        return item.others[name].to_real(self.real)

    def lift(self, item: Item) -> State:
        return (item.number.to_real(self.real) * self.factor(item),)


class WeightedMean(Dot):
    @property
    def fields(self) -> tuple[Field, ...]:
        return (*super().fields, Field("total_weight", self.real, "add"))

    def lift(self, item: Item) -> State:
        return (*super().lift(item), self.factor(item))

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
    def lift(self, item: Item) -> State:
        return (Number.real(item.number.to_real(self.real)).magnitude().to_real(self.real),)


class SumOfSquares(Sum):
    def lift(self, item: Item) -> State:
        value = item.number.to_real(self.real)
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

    def lift(self, item: Item) -> State:
        if self.quantized:
            return (steps_from_zero(item.number, self.real) * argument("scale", self.real),)
        return (item.number.to_real(self.real),)

    def combine(self, a: State, b: State) -> State:
        return (a[0] * b[0],)

    def finish(self, state: State) -> Number:
        (product,) = state
        if self.initial:
            product *= initial_steps(self)
        elif self.quantized:
            product *= argument("result_steps_per_unit", self.real)
        return quantize(product, self.result) if self.quantized else Number.real(product)


class IntegerProduct(Product):
    @property
    def fields(self) -> tuple[Field, ...]:
        return (Field("product", U64),)

    def lift(self, item: Item) -> State:
        return (item.number.to_wide(),)

    def finish(self, state: State) -> Number:
        initial = self.initial_as(self.result).to_wide() if self.initial else 1
        return Number(INT64, state[0] * initial)
