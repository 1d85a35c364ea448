"""Comparing, rounding and dividing floats, with IEEE's answers at the edges on every API."""

import math
import struct

from axisfold.syntax.builder import Body
from axisfold.syntax.exponents import (
    FORMATS,
    Unit,
    high_word,
    power_of_two,
    times_two_to,
    with_high_word,
)
from axisfold.syntax.expressions import (
    F32,
    F64,
    TRUE,
    Expr,
    Type,
    constant,
    convert,
    from_bits,
    intrinsic,
    maximum,
    minimum,
    select,
    to_bits,
    vector,
)
from axisfold.syntax.floats import is_finite, opaque, square_root
from axisfold.syntax.functions import function

SIGN = 1 << 31
#: From here on a reciprocal is subnormal, and GPUs divide by multiplying with it.
_HUGE_DIVISOR = 2.0**125
#: Below this, the terms of a quotient's residual may be flushed to zero.
_TINY_DIVIDEND = 2.0**-100
#: Halves of so many bits multiply without rounding.
_UPPER_HALF = 0xFFFFF000
_REMAINDER_BITS_A_TRIP = 8
#: A divisor below the first may have subnormal remainders, so it is lifted by the second's bits.
_TINY_DIVISORS = {F32: (2.0**-80, 64), F64: (2.0**-900, 128)}
#: Of the loop in `_lifted_remainder`.
REMAINDER_TRIPS = {type: 2 * FORMATS[type].bias // _REMAINDER_BITS_A_TRIP + 1 for type in FORMATS}


def mantissa_bits(type: Type) -> int:
    return FORMATS[type].shift + 32 * (type.words - 1)


def bits_of(value: float, type: Type) -> int:
    return int.from_bytes(struct.pack("<f" if type is F32 else "<d", value), "little")


def choose(condition: Expr, if_true: Expr | float, if_false: Expr) -> Expr:
    """`select` by bits, so that NaN and infinity are never constants of a float type."""
    type = if_false.type
    yes = to_bits(if_true) if isinstance(if_true, Expr) else bits_of(if_true, type)
    return from_bits(select(condition, yes, to_bits(if_false)), type)


def magnitude(x: Expr) -> Expr:
    return with_high_word(x, high_word(x) & SIGN - 1)


def negated(x: Expr) -> Expr:
    return with_high_word(x, high_word(x) ^ SIGN)


def has_sign(x: Expr) -> Expr:
    return high_word(x) >= SIGN


def with_sign_of(x: Expr, other: Expr) -> Expr:
    return with_high_word(x, high_word(x) & SIGN - 1 | high_word(other) & SIGN)


def exceeds(x: Expr, size: float) -> Expr:
    """Whether its magnitude is greater, or it is NaN."""
    return to_bits(magnitude(x)) > bits_of(size, x.type)


def is_nan(x: Expr) -> Expr:
    return exceeds(x, math.inf)


def is_infinite(x: Expr) -> Expr:
    return to_bits(magnitude(x)).equals(bits_of(math.inf, x.type))


def is_zero(x: Expr) -> Expr:
    return to_bits(magnitude(x)).equals(0)


def clamped(x: Expr, size: float) -> Expr:
    """NaN counts as large."""
    return with_sign_of(from_bits(minimum(to_bits(magnitude(x)), bits_of(size, x.type)), x.type), x)


@function
def _rank(x: Expr) -> Expr:
    """An integer of the same order, which is the same for both zeros."""
    size, middle = to_bits(magnitude(x)).named("size"), 1 << 32 * x.type.words - 1
    return select(has_sign(x), middle - size, size + middle)


@function
def real_less(a: Expr, b: Expr) -> Expr:
    return (_rank(a) < _rank(b)) & ~is_nan(a) & ~is_nan(b)


@function
def real_at_most(a: Expr, b: Expr) -> Expr:
    return (_rank(a) <= _rank(b)) & ~is_nan(a) & ~is_nan(b)


@function
def real_equal(a: Expr, b: Expr) -> Expr:
    return _rank(a).equals(_rank(b)) & ~is_nan(a)


@function
def real_trunc(x: Expr) -> Expr:
    whole = with_sign_of(intrinsic("floor", magnitude(x)), x)
    return choose(exceeds(x, 2.0 ** mantissa_bits(x.type)), x, whole)


@function
def real_floor(x: Expr) -> Expr:
    whole = real_trunc(x).named("whole")
    return choose(has_sign(x) & to_bits(whole).differs(to_bits(x)), whole - 1, whole)


def is_odd(whole: Expr) -> Expr:
    return to_bits(real_trunc(whole * 0.5)).differs(to_bits(whole * 0.5))


@function
def real_rint(x: Expr) -> Expr:
    """To the nearest integer, and from a tie to the even one."""
    whole = real_trunc(magnitude(x)).named("whole")
    rest = (magnitude(x) - whole).named("rest")
    goes_up = is_finite(x) & ((rest > 0.5) | rest.equals(0.5) & is_odd(whole))
    return with_sign_of(choose(goes_up, whole + 1, whole), x)


def _in_range(a: Expr, b: Expr, zero: Expr) -> tuple[Expr, Expr]:
    shrink = select(exceeds(b, _HUGE_DIVISOR), constant(0.125, F32), 1).named("shrink")
    return opaque(a * shrink, zero).named("dividend"), opaque(b * shrink, zero).named("divisor")


@function
def rough_quotient(a: Expr, b: Expr, zero: Expr) -> Expr:
    """Within 2.5 units in the last place."""
    dividend, divisor = _in_range(a, b, zero)
    return dividend / divisor


def _corrected(rough: Expr, residual: Expr, dividend: Expr, divisor: Expr) -> Expr:
    refined = (rough + residual / divisor).named("refined")
    is_sound = is_finite(refined) & exceeds(dividend, _TINY_DIVIDEND) & ~is_zero(rough)
    return choose(is_sound, refined, rough)


@function
def fused_quotient(a: Expr, b: Expr, zero: Expr) -> Expr:
    """Rounded to nearest, where the compiler fuses a product with its sum."""
    dividend, divisor = _in_range(a, b, zero)
    rough = opaque(dividend / divisor, zero).named("rough")
    return _corrected(rough, opaque(dividend - rough * divisor, zero), dividend, divisor)


@function
def _split_quotient(a: Expr, b: Expr, zero: Expr) -> Expr:
    """Rounded to nearest, by a residual made of exact products."""
    dividend, divisor = _in_range(a, b, zero)
    rough = opaque(dividend / divisor, zero).named("rough")

    def halves(x: Expr) -> tuple[Expr, Expr]:
        upper = from_bits(to_bits(x) & _UPPER_HALF, F32).named("upper")
        return upper, opaque(x - upper, zero).named("lower")

    residual = dividend
    for left in halves(rough):
        for right in halves(divisor):
            residual = opaque(residual - left * right, zero).named("residual")
    return _corrected(rough, residual, dividend, divisor)


def quotient(a: Expr, b: Expr, zero: Expr) -> Expr:
    """Every GPU that has float64 rounds its quotients to nearest."""
    return opaque(a, zero) / opaque(b, zero) if a.type is F64 else _split_quotient(a, b, zero)


@function
def real_sqrt(x: Expr, zero: Expr) -> Expr:
    root = square_root(x, zero).named("root")
    root = choose(is_finite(x) & ~is_finite(root), intrinsic("sqrt", x), root)
    return choose(has_sign(x) & ~is_zero(x), math.nan, root)


@function
def real_hypot(a: Expr, b: Expr, zero: Expr) -> Expr:
    unit = Unit.of([(TRUE, a), (TRUE, b)])
    x, y = (opaque(each * unit.inverse, zero).named("scaled") for each in (a, b))
    size = opaque(square_root(x * x + y * y, zero), zero) * power_of_two(unit.word, a.type)
    return choose(is_infinite(a) | is_infinite(b), math.inf, size)


def significand(x: Expr) -> tuple[Expr, Expr]:
    """Its digits as an integer, and its biased exponent, which is 1 for a subnormal."""
    format = FORMATS[x.type]
    biased = ((high_word(x) & format.mask) >> format.shift).named("biased")
    high = high_word(x) & (1 << format.shift) - 1 | minimum(biased, 1) << format.shift
    return to_bits(with_high_word(x, high)).named("digits"), maximum(biased, 1)


def unsigned_to_real(bits: Expr, type: Type) -> Expr:
    """Of an unsigned word, or a pair of them."""
    if bits.type.words == 1:
        return convert(bits, type)
    return convert(bits[1], type) * 2.0**32 + convert(bits[0], type)


@function
def _lifted_remainder(body: Body, a: Expr, b: Expr, lift: Expr) -> Expr:
    """Exact, by long division of the digits, and times two to `lift`. It has the sign of a."""
    (digits, exponent), (divisor, least) = significand(a), significand(b)
    is_defined = body.let("is_defined", is_finite(a) & ~is_nan(b) & ~is_zero(b))
    is_smaller = body.let("is_smaller", to_bits(magnitude(a)) < to_bits(magnitude(b)))
    one = constant(1) if a.type is F32 else vector([constant(1), constant(0)])
    divisor = body.let("divisor", maximum(divisor, one))
    is_subnormal = divisor < 1 << mantissa_bits(a.type)
    rest = body.variable("rest", select(digits >= divisor, digits - divisor, digits))
    if a.type is F32:
        body.assign(rest, select(is_subnormal, rest % divisor, rest))
    else:
        with body.when(is_subnormal):
            body.assign(rest, rest - rest // divisor * divisor)
    left = body.variable("bits_left", select(is_defined & ~is_smaller, exponent - least, 0))
    with body.while_(left > 0):
        for bit in range(_REMAINDER_BITS_A_TRIP):
            doubled = body.let("doubled", select(left > bit, rest + rest, rest))
            body.assign(rest, select(doubled >= divisor, doubled - divisor, doubled))
        body.assign(left, left - minimum(left, _REMAINDER_BITS_A_TRIP))
    shift = least + lift - (FORMATS[a.type].bias + mantissa_bits(a.type))
    size = times_two_to(unsigned_to_real(rest, a.type), shift)
    return choose(
        ~is_defined, math.nan, choose(is_smaller, _lifted(a, lift), with_sign_of(size, a))
    )


def truncated_remainder(a: Expr, b: Expr) -> Expr:
    return _lifted_remainder(a, b, constant(0))


def _lift_for(divisor: Expr) -> Expr:
    size, lift = _TINY_DIVISORS[divisor.type]
    return select(exceeds(divisor, size), 0, lift).named("lift")


def _lifted(x: Expr, lift: Expr) -> Expr:
    bias, shift = FORMATS[x.type]
    return choose(lift.equals(0), x, x * power_of_two(lift + bias << shift, x.type)).named("lifted")


def _wraps(rest: Expr, b: Expr) -> Expr:
    return ~is_zero(rest) & ((high_word(rest) ^ high_word(b)) >= SIGN)


@function
def floored_remainder(a: Expr, b: Expr, zero: Expr) -> Expr:
    """It has the sign of b."""
    rest = _lifted_remainder(a, b, lift := _lift_for(b)).named("rest")
    wrapped = choose(_wraps(rest, b), rest + _lifted(b, lift), with_sign_of(rest, b))
    return _lifted(opaque(wrapped, zero), -lift)


@function
def floored_quotient(a: Expr, b: Expr, zero: Expr) -> Expr:
    """The one that goes with that remainder, so 1 // 0.1 is 9."""
    rest = _lifted_remainder(a, b, lift := _lift_for(b)).named("rest")
    near = quotient(opaque(_lifted(a, lift) - rest, zero), _lifted(b, lift), zero)
    near = choose(_wraps(rest, b), near - 1, near).named("lowered")
    whole = real_floor(near).named("whole")
    whole = choose(is_finite(near) & (near - whole > 0.5), whole + 1, whole)
    signed = with_high_word(whole, high_word(a) ^ high_word(b))
    return choose(is_zero(b), a / b, with_sign_of(whole, signed))
