"""Least and greatest values, by comparing integer keys.

No API's float `max` has NumPy's rule for NaN, and float comparisons may flush subnormals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from axisfold.reducers.base import ElementwiseReducer
from axisfold.reducers.items import Field, Item, Operator, State
from axisfold.reducers.numbers import Number, bits_type, infinity_bits, sign_bit
from axisfold.reducers.quantized import in_result_steps, quantize, steps_from_zero
from axisfold.syntax.expressions import (
    Expr,
    constant,
    maximum,
    minimum,
    select,
    shift_right_signed,
    to_words,
    vector,
)
from axisfold.syntax.functions import function
from axisfold.syntax.integers import is_negative
from axisfold.tensors.dtypes import BOOL, UINT32, DType


@function
def _ordered_key(bits: Expr) -> Expr:
    """A float's bits as an unsigned integer of the same order."""
    words = bits.type.words
    return bits ^ (vector([shift_right_signed(bits[words - 1], 31)] * words) | sign_bit(bits.type))


@function
def _bits_of_key(key: Expr) -> Expr:
    return select(is_negative(key), key ^ sign_bit(key.type), ~key)


@dataclass(frozen=True)
class Order:
    """Keys that sort as the numbers do.

    NaNs lie beyond both infinities, so a turn of the keys that puts one infinity at the very end
    wraps all NaNs round to the other end, with no test for them. A narrow number's key is in the
    top bits of a word, and the rest may hold anything: they only order numbers that are equal.
    """

    dtype: DType
    nan_on_top: bool = True

    @property
    def _spare_bits(self) -> int:
        return max(32 - self.dtype.bits, 0)

    @property
    def _turn(self) -> int:
        nan_patterns = sign_bit(bits_type(self.dtype)) - 1 - infinity_bits(self.dtype)
        nan_patterns = nan_patterns >> self._spare_bits << self._spare_bits
        return -nan_patterns if self.nan_on_top else nan_patterns

    def key(self, bits: Expr) -> Expr:
        """For a number in the top of `bits`."""
        if not self.dtype.is_float:
            return bits ^ sign_bit(bits.type) if self.dtype.kind == "signed" else bits
        key = _ordered_key(bits)
        return key - -self._turn if self.nan_on_top else key + self._turn

    def key_of(self, number: Number) -> Expr:
        if number.place is None:
            return self.key(number.bits)
        word, shift = number.place
        if self.dtype.kind != "signed":
            return self.key(word << self._spare_bits - shift)
        # The compiler then flips the signs of a word's elements once for them all.
        signs = sum(1 << top for top in range(31, 0, -self.dtype.bits))
        return (word ^ signs) << self._spare_bits - shift

    def number(self, key: Expr) -> Number:
        bits = _bits_of_key(key - self._turn) if self.dtype.is_float else self.key(key)
        return Number.unpack(self.dtype, to_words(bits), self._spare_bits // self.dtype.bits)


@dataclass(frozen=True)
class Extreme(ElementwiseReducer):
    greatest: bool = True

    @property
    def order(self) -> Order:
        return Order(self.source, nan_on_top=self.greatest != self.skips_nan)

    @property
    def fields(self) -> tuple[Field, ...]:
        merge: Operator = "maximum" if self.greatest else "minimum"
        return (Field("best", bits_type(self.order.dtype), merge),)

    @property
    def neutral(self) -> int | None:
        dtype = self.source
        if not dtype.is_float:
            return dtype.bounds[not self.greatest] & (1 << dtype.bits) - 1
        worst = math.nan if self.skips_nan else -math.inf if self.greatest else math.inf
        return int.from_bytes(dtype.numpy.type(worst).tobytes(), "little")

    def identity(self) -> State:
        return (constant(0 if self.greatest else -1, self.fields[0].type),)

    def present(self, items: Sequence[Item]) -> Sequence[Item]:
        return items  # The order already makes skipped NaNs lose.

    def lift(self, item: Item) -> State:
        return (self.order.key_of(item.number),)

    def combine(self, a: State, b: State) -> State:
        return ((maximum if self.greatest else minimum)(a[0], b[0]),)

    def finish(self, state: State) -> Number:
        if self.initial:
            state = self.combine(state, (self.order.key_of(self.initial_as(self.source)),))
        number = self.order.number(state[0])
        if self.quantized:
            return quantize(in_result_steps(steps_from_zero(number, self.real)), self.result)
        # A float16 from a texture is a float32 here, whose lowest NaN bit a store would drop.
        return number.or_nan(number.is_nan()) if number.dtype.is_float else number


class ExtremeMagnitude(Extreme):
    """The norms of order inf and -inf."""

    @property
    def order(self) -> Order:
        return Order(self.real_dtype, nan_on_top=self.greatest)

    @property
    def neutral(self) -> int | None:
        return 0 if self.greatest else None

    def identity(self) -> State:
        zero = constant(0, self.fields[0].type)
        return (self.order.key(zero),) if self.greatest else super().identity()

    def lift(self, item: Item) -> State:
        return (self.order.key(Number.real(item.number.to_real(self.real)).magnitude().bits),)


class Truth(Extreme):
    """`any` is the greatest truth value, and `all` the least."""

    @property
    def order(self) -> Order:
        return Order(UINT32)

    @property
    def neutral(self) -> int:
        return int(not self.greatest)

    def lift(self, item: Item) -> State:
        truth = (
            item.number.is_nonzero() & ~item.number.is_nan()
            if self.skips_nan
            else item.number.is_nonzero()
        )
        return (select(truth, 1, 0),)

    def finish(self, state: State) -> Number:
        if self.initial:
            state = self.combine(state, (self.initial_as(BOOL).bits,))
        return Number(BOOL, minimum(state[0], 1))
