"""Elements as raw bits, and their conversions."""

from collections.abc import Sequence
from dataclasses import dataclass

from axisfold.syntax.expressions import (
    F32,
    F64,
    FALSE,
    U32,
    U64,
    Expr,
    Type,
    constant,
    convert,
    from_bits,
    intrinsic,
    minimum,
    select,
    shift_right_signed,
    to_bits,
    to_words,
    vector,
)
from axisfold.syntax.functions import function
from axisfold.syntax.integers import is_negative
from axisfold.syntax.reals import unsigned_to_real
from axisfold.syntax.wide import widen
from axisfold.tensors.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, DType
from axisfold.tensors.storage import Storage

_WORD = float(1 << 32)


def bits_type(dtype: DType) -> Type:
    return U64 if dtype.bits == 64 else U32


def loaded_dtype(dtype: DType, storage: Storage) -> DType:
    """What a kernel sees: the texture unit turns float16 into float32."""
    return FLOAT32 if dtype is FLOAT16 and storage is not Storage.BUFFER else dtype


def sign_bit(type: Type) -> int:
    return 1 << 32 * type.words - 1


def infinity_bits(dtype: DType) -> int:
    sign = sign_bit(bits_type(dtype))
    return sign - (sign >> dtype.bits - dtype.mantissa_bits - 1)


@dataclass(frozen=True)
class Number:
    """A value of `dtype` in a word, or in a pair of words.

    Narrow integers are extended. 16-bit floats fill the top half, where their sign and order
    work as float32's do.
    """

    dtype: DType
    bits: Expr
    #: The word that a narrow value came from and its shift there, for uses that need no unpacking.
    place: tuple[Expr, int] | None = None

    @staticmethod
    def real(value: Expr) -> "Number":
        return Number(FLOAT32 if value.type is F32 else FLOAT64, to_bits(value))

    @staticmethod
    def unpack(dtype: DType, words: Sequence[Expr], position: int) -> "Number":
        """Element `position` of tightly packed words."""
        first, shift = divmod(position * dtype.bits, 32)
        if dtype.bits >= 32:
            return Number(dtype, vector(words[first : first + dtype.bits // 32]))
        word, spare = words[first], 32 - dtype.bits
        if dtype.is_float:
            value = word & 0xFFFF0000 if shift else word << spare
        elif dtype.kind == "signed":
            value = shift_right_signed(word << spare - shift, spare)
        else:
            value = word >> shift if shift == spare else word >> shift & (1 << dtype.bits) - 1
        return Number(dtype, minimum(value, 1) if dtype is BOOL else value, (word, shift))

    def stored(self) -> list[Expr]:
        """Its words in memory. A narrow value is in the low bits, with zeros above."""
        if self.dtype.bits >= 32:
            return to_words(self.bits)
        return [self.bits >> 16 if self.dtype.is_float else self.bits & (1 << self.dtype.bits) - 1]

    def magnitude(self) -> "Number":
        """Of a float."""
        return Number(self.dtype, self.bits & sign_bit(self.bits.type) - 1)

    def is_nan(self) -> Expr:
        return self.magnitude().bits > infinity_bits(self.dtype) if self.dtype.is_float else FALSE

    def is_nonzero(self) -> Expr:
        return (self.magnitude() if self.dtype.is_float else self).bits.differs(0)

    def or_nan(self, condition: Expr) -> "Number":
        """This float, or NaN where `condition` holds."""
        infinity = infinity_bits(self.dtype)
        return Number(self.dtype, select(condition, infinity | infinity >> 1, self.bits))

    def or_infinity(self, condition: Expr) -> "Number":
        return Number(self.dtype, select(condition, infinity_bits(self.dtype), self.bits))

    def to_real(self, type: Type) -> Expr:
        if self.dtype is FLOAT16:
            word, shift = self.place or (self.bits, 16)
            half = "from_high_half" if shift else "from_low_half"
            return convert(intrinsic(half, word, type=F32), type)
        if self.dtype.is_float:
            return convert(from_bits(self.bits, F64 if self.dtype is FLOAT64 else F32), type)
        if self.dtype.kind != "signed":
            return unsigned_to_real(self.bits, type)
        if self.bits.type is U32:
            return intrinsic("convert_signed", self.bits, type=type)
        negative = is_negative(self.bits)
        size = unsigned_to_real(select(negative, -self.bits, self.bits), type)
        return select(negative, -size, size)

    def to_wide(self) -> Expr:
        """A 64-bit integer. Floats are cut toward zero."""
        if self.dtype.is_float:
            return _cut_to_integer(self.to_real(F64 if self.dtype is FLOAT64 else F32))
        return self.bits if self.dtype.bits == 64 else widen(self.bits, self.dtype.kind == "signed")

    def cast(self, dtype: DType) -> "Number":
        """Floats round to nearest even, and integers wrap."""
        if dtype is self.dtype:
            return self
        if dtype is BOOL:
            return Number(dtype, select(self.is_nonzero(), 1, 0))
        if not dtype.is_float:
            return Number.unpack(dtype, to_words(self.to_wide()), 0)
        bits = to_bits(self.to_real(F64 if dtype is FLOAT64 else F32))
        narrowing = {FLOAT16: _round_to_float16, BFLOAT16: _round_to_bfloat16}.get(dtype)
        return Number(dtype, narrowing(bits) if narrowing else bits)


@function
def _cut_to_integer(x: Expr) -> Expr:
    size = select(x < 0, -x, x).named("size")
    high = intrinsic("floor", size * (1 / _WORD)).named("high")
    whole = vector([convert(size - high * _WORD, U32), convert(high, U32)]).named("whole")
    return select(x < 0, -whole, whole)


@function
def _shift_to_nearest_even(bits: Expr, amount: Expr) -> Expr:
    return bits + ((1 << amount - 1) - 1) + (bits >> amount & 1) >> amount


@function
def _round_to_float16(bits: Expr) -> Expr:
    """From float32 bits to the top half. The built-ins do not fix their rounding or overflow."""
    size = (bits & 0x7FFFFFFF).named("size")
    rebiased = size - (127 - 15 << 23)
    normal = minimum(_shift_to_nearest_even(rebiased, constant(13)), 0x7C00).named("normal")
    significand = size & 0x7FFFFF | 0x800000
    tiny = _shift_to_nearest_even(significand, minimum(126 - (size >> 23), 31)).named("tiny")
    rounded = select(size > 0x7F800000, 0x7E00, select(size < 127 - 14 << 23, tiny, normal))
    return rounded << 16 | bits & 0x80000000


@function
def _round_to_bfloat16(bits: Expr) -> Expr:
    """From float32 bits to the top half."""
    rounded = _shift_to_nearest_even(bits, constant(16)) << 16
    return select((bits & 0x7FFFFFFF) > 0x7F800000, 0x7FC00000, rounded)
