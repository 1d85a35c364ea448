"""Float arithmetic that is the same on every API.

Shader compilers may assume that NaN and infinity never occur, so those are found by their bits.
"""

import math
import operator
from collections.abc import Sequence
from functools import reduce

from axisfold.syntax.exponents import FORMATS, high_word, with_high_word
from axisfold.syntax.expressions import (
    F32,
    F64,
    Expr,
    argument,
    constant,
    from_bits,
    from_words,
    intrinsic,
    pairwise,
    select,
    to_bits,
    to_words,
    vector,
)
from axisfold.syntax.functions import function
from axisfold.tensors.storage import ceil_div

_F64_BIAS, _F64_EXPONENT_SHIFT = FORMATS[F64]
#: ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
#: Adding this leaves the nearest integer in the low word, with no slow conversion.
_ROUNDER = 1.5 * 2**52
#: That of -708, below which exp is no normal float64.
_VANISHING_HIGH_WORD = 0xC0862000
CHAINED_PRODUCTS = 8
#: No compiler can know that the host always makes it 0.
ZERO = argument("zero")


@function
def is_finite(x: Expr) -> Expr:
    mask = FORMATS[x.type].mask
    return (high_word(x) & mask).differs(mask)


def opaque(x: Expr, zero: Expr = ZERO) -> Expr:
    """The same value, with its origin hidden from a compiler that would reassociate around it."""
    low, *high = to_words(x)
    return from_words([low ^ zero, *high], x.type)


def chained_total(terms: Sequence[Expr], guarded: bool = False) -> Expr:
    """A sum of products, in chains that become fused multiply-adds.

    Unless it is `guarded`, a compiler may take a shared factor out of the sum, as Mesa's does.
    """

    def guard(total: Expr) -> Expr:
        return opaque(total) if guarded else total

    count = ceil_div(len(terms), CHAINED_PRODUCTS)
    chains = (terms[n::count] for n in range(count))
    totals = (
        reduce(lambda total, term: guard(total + term), rest, guard(first))
        for first, *rest in chains
    )
    return pairwise(operator.add, list(totals))


def quotient_of(a: Expr, b: Expr) -> Expr:
    return _corrected_quotient(a, b, ZERO)


@function
def _corrected_quotient(a: Expr, b: Expr, zero: Expr) -> Expr:
    """a / b with one correction: a GPU's own quotient can make the mean of ones 0.99999994."""
    rough = opaque(a / b, zero).named("rough")
    refined = (rough + opaque(a - rough * b, zero) / b).named("refined")
    return select(is_finite(refined), refined, rough)


def square_root(x: Expr, zero: Expr = ZERO) -> Expr:
    return _corrected_root(x, zero)


@function
def _corrected_root(x: Expr, zero: Expr) -> Expr:
    """For x >= 0. Some GPUs multiply x by its inverse root, which fails at 0 and infinity."""
    rough = opaque(intrinsic("sqrt", x), zero).named("rough")
    refined = rough + opaque(x - rough * rough, zero) / (rough + rough)
    return select(is_finite(x) & (x > 0), refined, x)


def exp(x: Expr, zero: Expr = ZERO) -> Expr:
    """For an x whose result is finite."""
    return intrinsic("exp", x) if x.type is F32 else _exp(x, zero)


def log(x: Expr) -> Expr:
    """For a positive, finite x."""
    return intrinsic("log", x) if x.type is F32 else _log(x)


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    total = constant(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = (total * x + coefficient).named("series")
    return total


@function
def _exp(x: Expr, zero: Expr) -> Expr:
    """GLSL and WGSL have no float64 exp."""
    rounded = opaque(x * (1 / math.log(2)) + _ROUNDER, zero).named("rounded")
    doublings = opaque(rounded - _ROUNDER, zero).named("doublings")
    rest = (opaque(x - doublings * _LN2_HIGH, zero) - doublings * _LN2_LOW).named("rest")
    series = polynomial(rest, [1 / math.factorial(n) for n in range(13)])
    scaled = high_word(series) + (to_words(rounded)[0] << _F64_EXPONENT_SHIFT)
    return select(high_word(x) >= _VANISHING_HIGH_WORD, 0, with_high_word(series, scaled))


@function
def _log(x: Expr) -> Expr:
    """GLSL and WGSL have no float64 log."""
    bits = to_bits(x).named("bits")
    root_half = 0x3FE6A09E  # the high word of sqrt(1/2): the fraction lands within 1/2 bit of 1
    one = _F64_BIAS << _F64_EXPONENT_SHIFT
    biased = (bits[1] + (one - root_half) >> _F64_EXPONENT_SHIFT).named("biased")
    high = bits[1] + one - (biased << _F64_EXPONENT_SHIFT)
    fraction = from_bits(vector([bits[0], high]), F64).named("fraction")
    ratio = ((fraction - 1) / (fraction + 1)).named("ratio")
    series = polynomial((ratio * ratio).named("squared"), [2 / (2 * n + 1) for n in range(12)])
    return intrinsic("convert_signed", biased - _F64_BIAS, type=F64) * math.log(2) + ratio * series
