"""Floats with their powers of two kept apart, which is exact and extends their range."""

from collections.abc import Sequence
from typing import NamedTuple

from axisfold.syntax.expressions import (
    F32,
    F64,
    Expr,
    Type,
    constant,
    from_words,
    maximum,
    minimum,
    pairwise,
    select,
    to_words,
)
from axisfold.syntax.functions import function


class Format(NamedTuple):
    bias: int
    shift: int  # of the exponent within the highest word

    @property
    def mask(self) -> int:
        return 2 * self.bias + 1 << self.shift


FORMATS = {F32: Format(127, 23), F64: Format(1023, 20)}
#: Far beyond any finite float's exponent, and far within a word's range.
EXPONENT_REACH = 1 << 14


def high_word(x: Expr) -> Expr:
    return to_words(x)[-1]


def with_high_word(x: Expr, word: Expr) -> Expr:
    return from_words([*to_words(x)[:-1], word], x.type)


def power_of_two(high: Expr, type: Type) -> Expr:
    """From its highest word."""
    return from_words([constant(0)] * (type.words - 1) + [high], type)


def frexp(x: Expr) -> tuple[Expr, Expr]:
    """A factor from 1 to 2, and a signed exponent. Any but a normal number stays as it is."""
    format, high = FORMATS[x.type], high_word(x)
    biased = ((high & format.mask) >> format.shift).named("biased")
    is_normal = (biased - 1 < 2 * format.bias).named("is_normal")
    exponent = select(is_normal, biased - format.bias, 0).named("exponent")
    return with_high_word(x, high - (exponent << format.shift)).named("factor"), exponent


@function
def times_two_to(x: Expr, exponent: Expr) -> Expr:
    """x times two to a signed exponent. Two steps, since that power itself may be out of range."""
    bias, shift = FORMATS[x.type]
    factor, own = frexp(x)
    lifted = own + exponent + (4 * EXPONENT_REACH + 2 * bias)
    bounded = minimum(maximum(lifted, 4 * EXPONENT_REACH + 2), 4 * EXPONENT_REACH + 4 * bias)
    both = (bounded - 4 * EXPONENT_REACH).named("both_biased")
    first, second = (both >> 1).named("first_biased"), both - (both >> 1)
    return factor * power_of_two(first << shift, x.type) * power_of_two(second << shift, x.type)


class Unit(NamedTuple):
    """A power of two about as large as some values, in which their squares and sums stay in range.

    It is held as its highest word, so the greater of two is an integer maximum.
    """

    word: Expr
    type: Type

    @staticmethod
    def of(values: Sequence[tuple[Expr, Expr]], least: Expr | None = None) -> "Unit":
        """For each of these values whose condition holds."""
        type = values[0][1].type
        format = FORMATS[type]
        words = [select(counts, high_word(value) & format.mask, 0) for counts, value in values]
        floor = constant(1 << format.shift) if least is None else maximum(least, 1 << format.shift)
        word = minimum(
            maximum(pairwise(maximum, words), floor), 2 * format.bias - 1 << format.shift
        )
        return Unit(word.named("unit"), type)

    @property
    def inverse(self) -> Expr:
        bias, shift = FORMATS[self.type]
        return power_of_two((2 * bias << shift) - self.word, self.type).named("per_unit")

    @property
    def exponent(self) -> Expr:
        bias, shift = FORMATS[self.type]
        return (self.word >> shift) - bias

    def ratio(self, smaller: Expr) -> Expr:
        """What converts from the unit with that word to this one."""
        bias, shift = FORMATS[self.type]
        word = maximum(smaller + (bias << shift), self.word) - self.word
        return power_of_two(word, self.type).named("rescaling")
