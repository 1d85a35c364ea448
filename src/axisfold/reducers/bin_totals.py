"""A bin's total as one long integer, which atomics on its digits add to in any order.

    counts, integers     two unsigned digits, low first: an int64 as it lies in memory
    floats               signed digits from the least subnormal to far past the greatest float,
                         then a word that notes infinities

So adding a float is exact, whatever its size, and only the total is rounded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from axisfold.reducers.numbers import Number, infinity_bits, sign_bit
from axisfold.syntax.exponents import FORMATS, high_word, times_two_to
from axisfold.syntax.expressions import (
    F32,
    F64,
    U32,
    U64,
    Expr,
    Type,
    constant,
    from_bits,
    from_words,
    intrinsic,
    maximum,
    pairwise,
    select,
    shift_right_signed,
    to_bits,
    to_words,
    vector,
)
from axisfold.syntax.floats import is_finite, opaque
from axisfold.syntax.integers import is_negative
from axisfold.tensors.dtypes import FLOAT32, FLOAT64, INT64, UINT64, DType
from axisfold.tensors.storage import ceil_div

DIGIT_BITS = 32
#: A total holds the greatest float two to this power of times.
HEADROOM_BITS = 42
#: A NaN sets both, as it is their sum.
PLUS_INFINITY, MINUS_INFINITY = 1, 2


class Addend(NamedTuple):
    """A float in two's complement, from the digit at `place` up. Only its last word is signed."""

    place: Expr
    words: Sequence[Expr]


@dataclass(frozen=True)
class BinTotal:
    weight: DType | None  # with none, each element adds 1

    @property
    def is_float(self) -> bool:
        return self.weight is not None and self.weight.is_float

    @property
    def real(self) -> Type:
        return F64 if self.weight is FLOAT64 else F32

    @property
    def digits(self) -> int:
        if not self.is_float:
            return 2
        return ceil_div(
            self._lowest_power + FORMATS[self.real].bias + 2 + HEADROOM_BITS, DIGIT_BITS
        )

    @property
    def words(self) -> int:
        return self.digits + self.is_float

    @property
    def shared_words(self) -> int:
        """In a workgroup's memory, where no count outgrows a word. An odd pitch uses all banks."""
        return 1 if self.weight is None else self.words | self.is_float

    @property
    def bias(self) -> int:
        """What makes a digit unsigned. Signed ones let a total cross zero with no long carry."""
        return sign_bit(U32) * self.is_float

    @property
    def _real_dtype(self) -> DType:
        return FLOAT64 if self.real is F64 else FLOAT32

    @property
    def _lowest_power(self) -> int:
        """The least subnormal is two to minus this."""
        return FORMATS[self.real].bias - 1 + self._real_dtype.mantissa_bits

    def amount(self, weight: Number | None) -> Expr:
        """What an element adds, in a form that a thread can add to its neighbours' first."""
        if weight is None:
            return constant(1)
        return weight.to_real(self.real) if self.is_float else weight.to_wide()

    def addend(self, amount: Expr) -> Addend:
        """Of a finite float."""
        format, (*low, high) = FORMATS[self.real], to_words(amount)
        biased = ((high & format.mask) >> format.shift).named("biased")
        leading = high & (1 << format.shift) - 1 | select(biased > 0, 1 << format.shift, 0)
        size = vector([*low, leading]).named("significand")
        words = to_words(select(is_negative(high), -size, size).named("signed_significand"))
        lowest = (maximum(biased, 1) - 1).named("lowest_bit")
        up = (lowest % DIGIT_BITS).named("up")
        down = (DIGIT_BITS - 1 - up).named("down")  # and one more: a shift by 32 is undefined
        carried = [constant(0), *(word >> 1 >> down for word in words[:-1])]
        top = intrinsic("shift_right_signed", shift_right_signed(words[-1], 1), down)
        shifted = [word << up | below for word, below in zip(words, carried, strict=True)]
        return Addend(lowest // DIGIT_BITS, [*shifted, top])

    def infinities(self, amount: Expr) -> Expr:
        """The note for a float that is not finite."""
        infinity = select(is_negative(high_word(amount)), MINUS_INFINITY, PLUS_INFINITY)
        return select(Number.real(amount).is_nan(), PLUS_INFINITY | MINUS_INFINITY, infinity)

    def finish(self, words: Sequence[Expr]) -> Number:
        if not self.is_float:
            is_unsigned = self.weight is None or self.weight.kind == "unsigned"
            return Number(UINT64 if is_unsigned else INT64, vector(words[:2]))
        # No digit is past half of the next one's unit, so these hold more than a float's bits.
        kept = self.real.words + 1
        digits = [*[constant(0)] * (kept - 1), *words[: self.digits]]
        leading, place = digits[:kept], constant(0)
        for at in range(1, self.digits):
            counts = words[at].differs(0).named("is_in_use")
            pairs = zip(digits[at : at + kept], leading, strict=True)
            leading = [select(counts, new, old).named("digit") for new, old in pairs]
            place = select(counts, at, place).named("place")
        terms = [
            intrinsic("convert_signed", digit, type=self.real)
            * 2.0 ** (DIGIT_BITS * (n + 1 - kept))
            for n, digit in enumerate(leading)
        ]
        rounded = reduce(lambda total, term: opaque(total + term), reversed(terms))
        total = times_two_to(rounded, place * DIGIT_BITS - self._lowest_power)
        noted, dtype = words[self.digits], self._real_dtype
        infinity, sign = infinity_bits(dtype), sign_bit(to_bits(total).type)
        special = select(
            noted.equals(MINUS_INFINITY), constant(infinity | sign, to_bits(total).type), infinity
        )
        number = Number(dtype, select(noted.equals(0), to_bits(total), special))
        return number.or_nan(noted.equals(PLUS_INFINITY | MINUS_INFINITY))


@dataclass(frozen=True)
class PlainTotal(BinTotal):
    """One that a single thread adds to, in the order of the plan, and so may be a float.

    It is a 64-bit integer or a float64. float64 weights have a second, for the rounding errors.
    """

    @property
    def real(self) -> Type:
        return F64

    @property
    def words(self) -> int:
        return 4 if self.weight is FLOAT64 else 2

    def amount(self, weight: Number | None) -> Expr:
        return constant(1, U64) if weight is None else super().amount(weight)

    def plus(self, parts: Sequence[Expr], amount: Expr) -> list[Expr]:
        """`parts` are its pairs of words."""
        before = from_bits(parts[0], amount.type)
        after = (before + amount).named("after")
        if len(parts) == 1:
            return [to_bits(after)]
        # Guards would triple the time. OpenCL does not reassociate, and one that did would
        # leave a plain float64 sum.
        taken = (after - before).named("taken")
        lost = (before - (after - taken)) + (amount - taken)
        return [to_bits(after), to_bits(from_bits(parts[1], F64) + lost)]

    def finish(self, words: Sequence[Expr]) -> Number:
        """From several, end to end."""
        type = F64 if self.is_float else U64
        parts = [from_words(words[n : n + 2], type) for n in range(0, len(words), 2)]
        total = pairwise(Expr.__add__, parts[:: self.words // 2]).named("total")
        if not self.is_float:
            return super().finish(to_words(total))
        if self.weight is FLOAT64:
            total = select(is_finite(total), total + pairwise(Expr.__add__, parts[1::2]), total)
        return Number.real(total)
