"""Sums of floats."""

from collections.abc import Sequence

from axisfold.reducers.base import ElementwiseReducer
from axisfold.reducers.items import Field, Item, State, masked_products
from axisfold.reducers.numbers import Number, infinity_bits, sign_bit
from axisfold.reducers.quantized import initial_steps
from axisfold.syntax.expressions import Expr, constant, from_bits, select, to_bits
from axisfold.syntax.floats import is_finite, log
from axisfold.syntax.integers import is_negative


def without_negative_zero(total: Expr) -> Expr:
    """NumPy's sums start from +0, an addition that compilers leave out."""
    bits = to_bits(total)
    return from_bits(select(bits.equals(sign_bit(bits.type)), 0, bits), total.type)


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
        return Number.real(self.plus_initial(without_negative_zero(state[0])))


class Dot(Sum):
    """The sum of the products with one further input."""

    def fold(self, items: Sequence[Item]) -> State:
        ((name, _),), real = self.others, self.real
        products = [item.number.to_real(real) * item.others[name].to_real(real) for item in items]
        return (masked_products(items, products),)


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
