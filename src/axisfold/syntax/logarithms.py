"""Exponentials, logarithms and powers of any float, with IEEE's answers at the edges."""

import math

from axisfold.syntax.builder import Body
from axisfold.syntax.exponents import (
    EXPONENT_REACH,
    FORMATS,
    high_word,
    times_two_to,
    with_high_word,
)
from axisfold.syntax.expressions import (
    F32,
    F64,
    U32,
    Expr,
    constant,
    convert,
    from_bits,
    intrinsic,
    select,
    to_bits,
    vector,
)
from axisfold.syntax.floats import exp, is_finite, opaque, polynomial, square_root
from axisfold.syntax.functions import function
from axisfold.syntax.reals import (
    bits_of,
    choose,
    clamped,
    exceeds,
    has_sign,
    is_infinite,
    is_nan,
    is_odd,
    is_zero,
    magnitude,
    mantissa_bits,
    negated,
    quotient,
    real_equal,
    real_less,
    real_rint,
    real_trunc,
    unsigned_to_real,
    with_sign_of,
)

LN2 = math.log(2)
#: The greatest argument whose exponential is finite.
_EXP_REACH = {F32: 88.72283, F64: 709.782712893384}
#: Of each series, so that the first term left out is below the last place.
_LOG_TERMS = {F32: 5, F64: 11}
_EXPM1_TERMS = {F32: 9, F64: 17}
#: From here on, subtracting 1 from an exponential cancels no more than a bit.
_EXPM1_SERIES_REACH = 0.7
#: From here on tanh rounds to 1.
_TANH_REACH = 20.0
#: Whole powers up to this are products, which are exact where the result is.
MOST_MULTIPLIED = 15
#: Any number but 1 to this power is out of range.
_POWER_REACH = 2.0**70


@function
def real_exp(x: Expr, zero: Expr) -> Expr:
    reach = _EXP_REACH[x.type]
    beyond = choose(has_sign(x), 0.0, choose(~is_nan(x), math.inf, x))
    return choose(is_nan(x), x, choose(exceeds(x, reach), beyond, exp(clamped(x, reach), zero)))


def _two_to(whole: Expr, rest: Expr, zero: Expr) -> Expr:
    """`whole` is an integer, and `rest` at most a half."""
    doublings = convert(clamped(whole, EXPONENT_REACH) + EXPONENT_REACH, U32) - EXPONENT_REACH
    return times_two_to(choose(is_zero(rest), 1.0, exp(rest * LN2, zero)), doublings)


@function
def real_exp2(x: Expr, zero: Expr) -> Expr:
    bounded = clamped(x, EXPONENT_REACH).named("bounded")
    whole = real_rint(bounded).named("whole")
    return choose(is_nan(x), x, _two_to(whole, opaque(bounded - whole, zero), zero))


@function
def real_expm1(x: Expr, zero: Expr) -> Expr:
    terms = [1 / math.factorial(n + 1) for n in range(_EXPM1_TERMS[x.type])]
    return choose(exceeds(x, _EXPM1_SERIES_REACH), real_exp(x, zero) - 1, x * polynomial(x, terms))


@function
def real_tanh(x: Expr, zero: Expr) -> Expr:
    grown = opaque(real_expm1(magnitude(clamped(x, _TANH_REACH)) * 2, zero), zero).named("grown")
    return choose(is_nan(x), x, with_sign_of(quotient(grown, grown + 2, zero), x))


def _log_parts(x: Expr, zero: Expr) -> tuple[Expr, Expr]:
    """A positive x is two to the first, an integer, times e to the second, which is small.

    The built-in is only good to 2^-21 near 1, where the logarithm itself may be as small.
    """
    type, (bias, shift) = x.type, FORMATS[x.type]
    is_subnormal = (high_word(x) < 1 << shift).named("is_subnormal")
    normal = choose(is_subnormal, unsigned_to_real(to_bits(x), type), x).named("normal")
    one, root_half = bias << shift, bits_of(math.sqrt(0.5), type) >> 32 * (type.words - 1)
    biased = (high_word(normal) + (one - root_half) >> shift).named("biased")
    fraction = with_high_word(normal, high_word(normal) + one - (biased << shift)).named("fraction")
    excess = opaque(fraction - 1, zero).named("excess")
    ratio = opaque(excess / (fraction + 1), zero).named("ratio")
    squared = (ratio * ratio).named("squared")
    series = polynomial(squared, [2 / (2 * n + 3) for n in range(_LOG_TERMS[type])])
    # Twice the ratio is `excess - ratio * excess`, whose first term is exact.
    logarithm = opaque(excess - ratio * opaque(excess - squared * series, zero), zero)
    lowest = select(is_subnormal, 2 * bias + mantissa_bits(type) - 1, bias)
    return intrinsic("convert_signed", biased - lowest, type=type).named("doublings"), logarithm


def _logarithm(x: Expr, base: float, zero: Expr) -> Expr:
    doublings, rest = _log_parts(x, zero)
    per_doubling = LN2 / math.log(base)
    upper = math.floor(per_doubling * 4096) / 4096  # so that its product is exact
    small = opaque(doublings * (per_doubling - upper) + rest * (1 / math.log(base)), zero)
    value = choose(is_finite(x), doublings * upper + small, x)
    return choose(is_zero(x), -math.inf, choose(has_sign(x), math.nan, value))


@function
def real_log(x: Expr, zero: Expr) -> Expr:
    return _logarithm(x, math.e, zero)


@function
def real_log2(x: Expr, zero: Expr) -> Expr:
    return _logarithm(x, 2, zero)


@function
def real_log10(x: Expr, zero: Expr) -> Expr:
    return _logarithm(x, 10, zero)


@function
def real_log1p(x: Expr, zero: Expr) -> Expr:
    rounded = opaque(x + 1, zero).named("rounded")
    plain = real_log(rounded, zero).named("plain")
    lost = opaque(x - opaque(rounded - 1, zero), zero).named("lost")
    is_corrected = is_finite(plain) & ~exceeds(x, 2.0 ** mantissa_bits(x.type))
    return choose(
        real_equal(rounded, constant(1, x.type)),
        x,
        choose(is_corrected, plain + lost / rounded, plain),
    )


def log_of_sum(a: Expr, b: Expr, base: float, zero: Expr) -> Expr:
    """The logarithm of the sum of `base` to the power of each."""
    gap = choose(real_equal(a, b), 0.0, negated(magnitude(a - b)))
    growth = real_log1p(real_exp(gap * math.log(base), zero), zero)
    return choose(real_less(a, b), b, a) + growth * (1 / math.log(base))


@function
def real_power(body: Body, x: Expr, y: Expr, zero: Expr) -> Expr:
    one = constant(1, x.type)
    is_whole = body.let("is_whole", real_equal(real_trunc(y), y))
    result = body.variable("result", one)
    is_product = body.let("is_product", is_whole & ~exceeds(y, MOST_MULTIPLIED) & ~has_sign(y))
    with body.when(is_product):
        times, factor = body.let("times", convert(y, U32)), x
        for bit in range(MOST_MULTIPLIED.bit_length()):
            body.assign(result, choose((times >> bit & 1).equals(1), result * factor, result))
            factor = body.let("factor", opaque(factor * factor, zero))
    with body.when(~is_product):
        size = _positive_power(magnitude(x), y, zero)
        size = choose(is_zero(x) | is_infinite(x), _power_of_an_end(x, y), size)
        signed = choose(is_whole & is_finite(y) & is_odd(y), with_sign_of(size, x), size)
        is_complex = has_sign(x) & ~is_whole & is_finite(x) & ~is_zero(x)
        signed = choose(is_complex | is_nan(x) | is_nan(y), math.nan, signed)
        body.assign(result, choose(real_equal(x, one) | is_zero(y), one, signed))
        with body.when(y.equals(-1) & is_finite(y)):
            body.assign(result, quotient(one, x, zero))
        with body.when(y.equals(0.5) & is_finite(y) & is_finite(x) & ~has_sign(x)):
            body.assign(result, square_root(x, zero))
    return result


def _power_of_an_end(x: Expr, y: Expr) -> Expr:
    """Of zero or infinity."""
    grows = select(is_zero(x), 1, 0).equals(select(has_sign(y), 1, 0))
    infinity = select(grows, FORMATS[x.type].mask, 0)
    return from_bits(vector([constant(0)] * (x.type.words - 1) + [infinity]), x.type)


def _positive_power(x: Expr, y: Expr, zero: Expr) -> Expr:
    """The large part of its logarithm is an exact product, so only the small part's error grows."""
    doublings, rest = _log_parts(x, zero)
    y = clamped(y, _POWER_REACH).named("bounded")
    upper = from_bits(to_bits(y) & -1 << 12, y.type).named("upper")
    large = opaque(upper * doublings, zero).named("large")
    whole = real_rint(large).named("whole")
    small = opaque(y - upper, zero) * doublings + y * opaque(rest * (1 / LN2), zero)
    small = opaque(opaque(large - whole, zero) + opaque(small, zero), zero).named("small")
    more = real_rint(small).named("more")
    return _two_to(whole + more, opaque(small - more, zero), zero)
