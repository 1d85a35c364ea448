"""Sine and cosine of any float. The built-ins promise 2^-11, and that only up to pi."""

import math
import operator
from functools import cache, reduce

from axisfold.syntax.exponents import FORMATS
from axisfold.syntax.expressions import (
    F32,
    F64,
    Expr,
    Type,
    constant,
    convert,
    intrinsic,
    select,
    to_words,
)
from axisfold.syntax.floats import is_finite, polynomial
from axisfold.syntax.functions import function
from axisfold.syntax.reals import (
    choose,
    exceeds,
    has_sign,
    magnitude,
    mantissa_bits,
    negated,
    significand,
)
from axisfold.syntax.wide import multiply_high

#: Room for a float's digits, for those that can cancel near a zero, and for the result's.
_WINDOW_WORDS = {F32: 3, F64: 6}
#: Of each series, so that up to pi/4 the first term left out is below the last place.
_TERMS = {F32: 6, F64: 10}
#: The zeros before the binary point of 1/(2 pi), which numbers near 1 reach into.
_LEADING_WORDS = 2
_TABLE_WORDS = 40


@cache
def _inverse_turn() -> list[int]:
    """The words of 1/(2 pi), highest first, by Machin's formula."""
    bits = 32 * (_TABLE_WORDS - _LEADING_WORDS)
    one = 1 << bits + 64

    def arctangent(inverse: int) -> int:
        terms = (one // inverse ** (2 * n + 1) // (2 * n + 1) for n in range(bits // 4))
        return sum(-term if n % 2 else term for n, term in enumerate(terms))

    digits = (one << bits) // (32 * arctangent(5) - 8 * arctangent(239))
    return [digits >> 32 * n & 0xFFFFFFFF for n in reversed(range(_TABLE_WORDS))]


def _table_word(index: Expr, type: Type) -> Expr:
    most = FORMATS[type].bias - mantissa_bits(type) + 32 * _LEADING_WORDS
    words = list(enumerate(_inverse_turn()[: most // 32 + _WINDOW_WORDS[type] + 1]))
    return reduce(operator.or_, (select(index.equals(n), word, 0) for n, word in words if word))


@function
def _near_turn_word(index: Expr) -> Expr:
    return _table_word(index, F32)


@function
def _far_turn_word(index: Expr) -> Expr:
    return _table_word(index, F64)


def _turns(x: Expr) -> list[Expr]:
    """What is left of x / (2 pi) beyond its whole turns, as fixed-point words, lowest first."""
    type, count = x.type, _WINDOW_WORDS[x.type]
    digits, biased = significand(x)
    start = biased + (32 * _LEADING_WORDS - FORMATS[type].bias - mantissa_bits(type))
    first, shift = (start >> 5).named("first_word"), (start & 31).named("shift")
    look_up = _near_turn_word if type is F32 else _far_turn_word
    table = [look_up(first + n).named("table_word") for n in range(count + 1)]
    window = [table[n] << shift | table[n + 1] >> 1 >> 31 - shift for n in reversed(range(count))]
    total = [constant(0)] * count
    for place, digit in enumerate(to_words(digits)):
        carried = constant(0)
        for n in range(place, count):
            word = window[n - place].named("window")
            low = (digit * word + carried).named("low")
            high = multiply_high(digit, word) + intrinsic("carry", digit * word, carried)
            carried = (high + (intrinsic("carry", total[n], low) if place else 0)).named("carried")
            total[n] = (total[n] + low).named("turn_word")
    return total


@function
def _sine_after(x: Expr, quarters: Expr) -> Expr:
    """The sine of a positive x plus so many quarter turns."""
    *lower, top = _turns(x)
    nearest = (top + (1 << 29) >> 30).named("nearest_quarter")
    top = (top - (nearest << 30)).named("past_quarter")
    is_before = (top >= 1 << 31).named("is_before")
    size = constant(0, x.type)
    for word in (*lower, top):
        size = ((size + convert(select(is_before, ~word, word), x.type)) * 2.0**-32).named("size")
    is_reduced = exceeds(x, math.pi / 4).named("is_reduced")
    angle = choose(is_reduced, select(is_before, -size, size) * math.tau, x).named("angle")
    quarter = (select(is_reduced, nearest, 0) + quarters).named("quarter")
    squared, terms = (angle * angle).named("squared"), range(1, _TERMS[x.type])
    odd = polynomial(squared, [(-1) ** n / math.factorial(2 * n + 1) for n in terms])
    even = polynomial(squared, [(-1) ** n / math.factorial(2 * n) for n in terms])
    value = select((quarter & 1).equals(0), angle + angle * (squared * odd), 1 + squared * even)
    return choose(~is_finite(x), math.nan, choose((quarter & 2).equals(0), value, negated(value)))


@function
def real_sin(x: Expr) -> Expr:
    value = _sine_after(magnitude(x), constant(0)).named("value")
    return choose(has_sign(x), negated(value), value)


def real_cos(x: Expr) -> Expr:
    return _sine_after(magnitude(x), constant(1))
