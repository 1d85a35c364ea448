"""Keys for selecting by rank, the place of a quantile among them, and its value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from axisfold.reducers.extremes import Order
from axisfold.reducers.numbers import (
    Number,
    bits_type,
    infinity_bits,
    sign_bit,
)
from axisfold.syntax.expressions import (
    F32,
    F64,
    FALSE,
    U32,
    Expr,
    Type,
    constant,
    convert,
    minimum,
    select,
    to_bits,
    to_words,
    vector,
)
from axisfold.syntax.functions import function
from axisfold.syntax.integers import is_negative
from axisfold.syntax.products import FRACTION_WORDS, rounded_product
from axisfold.syntax.reals import unsigned_to_real
from axisfold.syntax.wide import widen
from axisfold.tensors.dtypes import FLOAT64, DType

Method = Literal["linear", "lower", "higher", "nearest", "midpoint"]
METHODS: tuple[Method, ...] = ("linear", "lower", "higher", "nearest", "midpoint")
INTERPOLATING = ("linear", "midpoint")


@dataclass(frozen=True)
class Keys:
    """Unsigned integers of the dtype's own width that sort as its values do, with NaN last."""

    dtype: DType

    @property
    def type(self) -> Type:
        return bits_type(self.dtype)

    @property
    def word_bits(self) -> list[int]:
        """Those in use in each word, from the most significant."""
        return [min(self.dtype.bits, 32)] * self.type.words

    @property
    def _spare_bits(self) -> int:
        return max(32 - self.dtype.bits, 0)

    def of(self, bits: Expr) -> Expr:
        """From a `Number`'s bits."""
        if self.dtype.is_float:
            return _shifted(Order(self.dtype).key(bits), -self._spare_bits)
        return bits - self.dtype.bounds[0] if self._spare_bits else Order(self.dtype).key(bits)

    def best_first(self, bits: Expr, largest: bool) -> Expr:
        """Equal values have one key: both zeros do, and so do all NaNs."""
        if self.dtype.is_float:
            key = self.of(select(bits.equals(sign_bit(self.type)), 0, bits))
            infinity = 2 * infinity_bits(self.dtype) >> self._spare_bits
            key = minimum(key, infinity + 2)
        else:
            key = self.of(bits)
        return key ^ (1 << self.dtype.bits) - 1 if largest else key

    def number(self, key: Expr) -> Number:
        return Order(self.dtype).number(_shifted(key, self._spare_bits))


def _shifted(key: Expr, left: int) -> Expr:
    return key if not left else key << left if left > 0 else key >> -left


def high_first(key: Expr) -> list[Expr]:
    return to_words(key)[::-1]


def precedes(a: Sequence[Expr], b: Sequence[Expr], or_equals: bool = False) -> Expr:
    """For words from the most significant."""
    if len(a) == 1:
        return a[0] <= b[0] if or_equals else a[0] < b[0]
    return (a[0] < b[0]) | a[0].equals(b[0]) & precedes(a[1:], b[1:], or_equals)


class Fraction(NamedTuple):
    """A quantile's q: in fixed point, lowest word first, and as a float."""

    words: Sequence[Expr]
    real: Expr


def fraction_words(q: float) -> list[int]:
    """1 is the greatest fraction, whose products round as its own do. Only 0 is 0."""
    top, bottom = q.as_integer_ratio()
    one = 1 << 32 * FRACTION_WORDS
    fixed = min(-(-top * one // bottom), one - 1)
    return [fixed >> 32 * word & U32.mask for word in range(FRACTION_WORDS)]


class Place(NamedTuple):
    """Where a quantile lies: at a rank, or else between that and the next."""

    rank: Expr
    is_between: Expr
    weight: Expr  # of the next
    own_weight: Expr  # 1 - weight, which may be far smaller than a rounding of that


@dataclass(frozen=True)
class Quantiles:
    """How quantiles follow from the elements that are there, in order."""

    keys: Keys
    result: DType
    method: Method
    skips_nan: bool

    @property
    def real(self) -> Type:
        return F64 if self.result is FLOAT64 else F32

    @property
    def sides(self) -> int:
        """The order statistics that each needs."""
        return 2 if self.method in INTERPOLATING else 1

    @property
    def spreads_nan(self) -> bool:
        return self.keys.dtype.is_float and not self.skips_nan

    def place(self, count: Expr, q: Fraction) -> Place:
        """As q * (count - 1) gives it in float64. With no elements, the rank is 0."""
        last = select(count.equals(0), 0, count - 1).named("last_rank")
        product = rounded_product(widen(last) if last.type is U32 else last, vector(q.words))
        position = product.named("position")
        low, high, half = position[0], position[1], 1 << 31
        rank = vector([position[2 + word] for word in range(count.type.words)])
        is_between, one = (low | high).differs(0), constant(1, count.type)
        halves = constant(0.5, self.real), constant(0.5, self.real)
        if self.method == "midpoint":
            return Place(rank, is_between, *halves)
        if self.method == "linear":
            below_one = unsigned_to_real(last, self.real) * q.real
            weight = select(rank.equals(0), below_one, self._share(vector([low, high])))
            return Place(rank, is_between, weight, self._share(-vector([low, high])))
        is_odd = (rank[0] & 1).differs(0)
        is_nearer = (high > half) | high.equals(half) & (low.differs(0) | is_odd)
        goes_up = {"lower": FALSE, "higher": is_between, "nearest": is_nearer}[self.method]
        return Place(rank + select(goes_up, one, 0), FALSE, *halves)

    def value(self, keys: Sequence[Expr], place: Place, is_undefined: Expr = FALSE) -> Number:
        """From the key of each side. An undefined one is NaN, or else 0."""
        low, high = self.keys.number(keys[0]), self.keys.number(keys[-1])
        result = low.cast(self.result)
        if not place.is_between.is_constant(False):
            ends = low.to_real(self.real), high.to_real(self.real)
            blend = _between(*ends, place.weight, place.own_weight)
            mixed = Number.real(blend).cast(self.result)
            if low.dtype.is_float:
                mixed = self._with_infinities(mixed, low, high)
            differ = place.is_between & keys[0].differs(keys[-1])
            result = Number(self.result, select(differ, mixed.bits, result.bits))
        if self.result.is_float:
            return result.or_nan(is_undefined)
        return Number(self.result, select(is_undefined, 0, result.bits))

    def _with_infinities(self, mixed: Number, low: Number, high: Number) -> Number:
        """By their bits, since a compiler may assume that there are none."""
        infinity = infinity_bits(low.dtype)
        is_low, is_high = (each.magnitude().bits.equals(infinity) for each in (low, high))
        end = Number(low.dtype, select(is_low, low.bits, high.bits)).cast(self.result)
        chosen = Number(self.result, select(is_low | is_high, end.bits, mixed.bits))
        return chosen.or_nan(is_low & is_high)

    def _share(self, fraction: Expr) -> Expr:
        return (convert(fraction[1], self.real) + convert(fraction[0], self.real) * 2.0**-32) * (
            2.0**-32
        )


@function
def _between(low: Expr, high: Expr, weight: Expr, own_weight: Expr) -> Expr:
    """A step from the nearer end, unless the ends' signs differ and their gap may overflow."""
    gap = (high - low).named("gap")
    stepped = select(weight < 0.5, low + gap * weight, high - gap * own_weight)
    crosses = is_negative(to_bits(low)) & ~is_negative(to_bits(high))
    return select(crosses, low * own_weight + high * weight, stepped)
