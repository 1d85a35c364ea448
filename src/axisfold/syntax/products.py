"""A count times a fraction, rounded as float64 rounds it, from 32-bit integers alone."""

import operator
from collections.abc import Sequence
from itertools import accumulate

from axisfold.syntax.expressions import Expr, constant, intrinsic, minimum, select, vector
from axisfold.syntax.functions import function
from axisfold.syntax.wide import multiply_high

#: They hold every float64 from 2^-75 exactly, and no count times a smaller one reaches a half.
FRACTION_WORDS = 4
_SIGNIFICAND_BITS = 53

#: A long integer, lowest word first.
Words = Sequence[Expr]


@function
def rounded_product(count: Expr, fraction: Expr) -> Expr:
    """count * fraction / 2^128 to 53 bits: two words after the point, then two before it."""
    zero, digits = constant(0), [fraction[word] for word in range(FRACTION_WORDS)]
    product: Words = [zero] * (FRACTION_WORDS + 2)
    for shift in range(2):
        lows = [count[shift] * digit for digit in digits]
        highs = [multiply_high(count[shift], digit) for digit in digits]
        product = _sum(product, [*[zero] * shift, *lows, zero, zero])
        product = _sum(product, [*[zero] * (shift + 1), *highs, zero])
    used = _up_to_highest_bit(product)
    dropped = _shifted_right(used, _SIGNIFICAND_BITS)
    with_last_kept = _shifted_right(used, _SIGNIFICAND_BITS - 1)
    is_odd = zero
    for word, wider, own in zip(product, with_last_kept, dropped, strict=True):
        is_odd |= word & (wider ^ own)
    to_even = minimum(is_odd, 1) & dropped[0]
    raised = _sum(product, _shifted_right(dropped, 1), to_even)
    kept = [word & ~mask for word, mask in zip(raised, dropped, strict=True)]
    # Only a product below 2^-11 has bits so low, and all that matters of them is that it is not 0.
    return vector([kept[2] | minimum(kept[0] | kept[1], 1), *kept[3:]])


def _sum(a: Words, b: Words, carry: Expr | None = None) -> Words:
    """As long as `a`."""
    words = []
    for own, other in zip(a, b, strict=False):
        total, carries = (own + other).named("partial_sum"), _carry(own, other)
        if carry is not None:
            total, carries = total + carry, carries | _carry(total, carry)
        words.append(total.named("total"))
        carry = carries.named("carried")
    return words


def _carry(a: Expr, b: Expr) -> Expr:
    return constant(0) if a.is_constant(0) or b.is_constant(0) else intrinsic("carry", a, b)


@function
def _fill_below(word: Expr) -> Expr:
    for shift in (1, 2, 4, 8, 16):
        word = (word | word >> shift).named("filled")
    return word


def _up_to_highest_bit(words: Words) -> Words:
    higher = [*accumulate(words[:0:-1], operator.or_)][::-1]
    pairs = zip(words, [*higher, constant(0)], strict=True)
    return [select(above.differs(0), -1, _fill_below(word)).named("used") for word, above in pairs]


def _shifted_right(words: Words, bits: int) -> Words:
    skipped, shift = divmod(bits, 32)
    padded = [*words[skipped:], *[constant(0)] * (skipped + 1)]
    return [padded[n] >> shift | padded[n + 1] << 32 - shift for n in range(len(words))]
