"""Means of floats, whose sums may be out of range where they themselves are not."""

from collections.abc import Sequence

from axisfold.reducers.items import Field, Item, State, masked_count, masked_products, masked_total
from axisfold.reducers.numbers import Number, bits_type
from axisfold.reducers.totals import Sum, without_negative_zero
from axisfold.syntax.expressions import Expr, argument, constant, select, to_bits
from axisfold.syntax.floats import is_finite, opaque, quotient_of

#: No sum of elements overflows at this scale, and none that needs it loses anything by it.
SHRUNK = 2.0**-64


def mean_of(total: Expr, count: Expr) -> Number:
    return Number.real(quotient_of(total, count)).or_nan(count.equals(0))


class Mean(Sum):
    """It sums at two scales, and takes the larger unless that has overflowed.

    Unlike a running exponent, that costs one multiply-add, and sums still merge by adding.
    """

    @property
    def scales(self) -> tuple[float, ...]:
        """At the first, not even the difference of two normal numbers is subnormal."""
        return (2.0 ** (self.real_dtype.mantissa_bits + 1), SHRUNK) if self.spans_the_range else ()

    @property
    def sums_its_divisor(self) -> bool:
        return self.has_gaps

    @property
    def fields(self) -> tuple[Field, ...]:
        names = [
            "total",
            *["shrunk_total"] * bool(self.scales),
            *["divisor"] * self.sums_its_divisor,
        ]
        return tuple(Field(name, self.real, "add") for name in names)

    @property
    def neutral(self) -> int | None:
        return None if self.sums_its_divisor else 0

    def fold(self, items: Sequence[Item]) -> State:
        items = self.present(items)
        values = [item.number.to_real(self.real) for item in items]
        totals = [
            masked_products(items, [x * scale for x in values], guarded=True)
            for scale in self.scales
        ]
        count = masked_count(items, constant(0, self.real))
        return (*(totals or [masked_total(items, values)]), *[count] * self.sums_its_divisor)

    def finish(self, state: State) -> Number:
        divisor = state[-1] if self.sums_its_divisor else argument("count", self.real)
        if not self.scales:
            return mean_of(without_negative_zero(state[0]), divisor)
        fits = is_finite(opaque(state[0])).named("fits")
        total = without_negative_zero(select(fits, state[0], state[1])).named("scaled_total")
        mean = quotient_of(total, divisor).named("scaled_mean")
        first, second = (constant(1 / scale, self.real) for scale in self.scales)
        bits = self._within_range(mean, (mean * select(fits, first, second)).named("unscaled_mean"))
        return Number(self.real_dtype, bits).or_nan(divisor.equals(0))

    def _within_range(self, scaled: Expr, mean: Expr) -> Expr:
        """Rounding must not lift the mean of finite numbers past the greatest, a step below."""
        step = constant(1, bits_type(self.real_dtype))
        return to_bits(mean) - select(is_finite(scaled) & ~is_finite(mean), step, 0)


class WeightedMean(Mean):
    @property
    def scales(self) -> tuple[float, ...]:
        return (1, SHRUNK) if self.spans_the_range else ()

    @property
    def sums_its_divisor(self) -> bool:
        return True

    def fold(self, items: Sequence[Item]) -> State:
        ((name, _),), real = self.others, self.real
        values = [item.number.to_real(real) for item in items]
        weights = [item.others[name].to_real(real) for item in items]
        factors = [
            weights,
            *([opaque(each * scale) for each in weights] for scale in self.scales[1:]),
        ]
        totals = (masked_products(items, list(map(Expr.__mul__, values, own))) for own in factors)
        return *totals, masked_total(items, weights)

    def _within_range(self, scaled: Expr, mean: Expr) -> Expr:
        return to_bits(mean)  # Negative weights can truly take it there.
