"""`astype`, with one answer on every device where C leaves it open."""

from axisfold.reducers.numbers import Number
from axisfold.syntax.expressions import (
    F32,
    F64,
    U32,
    Expr,
    convert,
    from_bits,
    intrinsic,
    select,
    to_bits,
    to_words,
)
from axisfold.syntax.floats import is_finite, opaque
from axisfold.syntax.functions import function
from axisfold.syntax.reals import choose, exceeds, has_sign, magnitude
from axisfold.tensors.dtypes import BOOL, FLOAT16, FLOAT64, UINT32, UINT64, DType


def passing_bits(dtype: DType) -> int:
    """A float becomes a signed integer of so many bits, the least if it is too large, and wraps."""
    return 64 if dtype.bits == 64 or dtype is UINT32 else 32


def cast(number: Number, dtype: DType, native: bool) -> Number:
    """`native` says that the device's own rounding to float16 follows IEEE."""
    if number.dtype is dtype or dtype is BOOL:
        return number.cast(dtype)
    real = F64 if number.dtype is FLOAT64 else F32
    if dtype.is_float and dtype.bits == 16:
        value = _rounded_to_odd(number.to_real(F64)) if real is F64 else number.to_real(F32)
        if native and dtype is FLOAT16:
            # NVIDIA's compiler drops a rounding that is widened again.
            return Number(dtype, opaque(intrinsic("to_high_half", value, type=U32)))
        return Number.real(value).cast(dtype)
    if dtype.is_float or not number.dtype.is_float:
        return number.cast(dtype)
    value = number.to_real(real)
    if passing_bits(dtype) == 32:
        return Number.unpack(dtype, [_cut_to_word(value)], 0)
    fits = _is_below(value, 2.0**63)
    if dtype is UINT64:
        fits |= _is_below(value, 2.0**64) & ~has_sign(value)
    wide = Number.real(choose(~fits, 0.0, value)).to_wide()
    return Number.unpack(dtype, to_words(select(fits, wide, 1 << 63)), 0)


def _is_below(x: Expr, size: float) -> Expr:
    return ~exceeds(x, size * (1 - 2.0 ** -(24 if x.type is F32 else 53)))


@function
def _cut_to_word(x: Expr) -> Expr:
    fits = _is_below(x, 2.0**31).named("fits")
    size = convert(choose(~fits, 0.0, magnitude(x)), U32).named("size")
    return select(fits, select(has_sign(x), -size, size), 1 << 31)


@function
def _rounded_to_odd(x: Expr) -> Expr:
    """A float32 that rounds to the same 16-bit float as x does."""
    near = convert(x, F32).named("nearest")
    own, other = (to_bits(magnitude(each)) for each in (x, convert(near, F64)))
    toward_zero = to_bits(near) - select(other > own, 1, 0)
    return from_bits(
        select(is_finite(near) & own.differs(other), toward_zero | 1, to_bits(near)), F32
    )
