"""Every reduction in NumPy, in float64 or exact integers: the oracle and the last resort."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axisfold.engine.numpy.blockwise import Region, fold
from axisfold.tensors.axes import dense_strides, reduced_shape
from axisfold.tensors.dtypes import BOOL, UINT64, as_dtype
from axisfold.tensors.operations import Operation
from axisfold.tensors.quant import Quant

Values = NDArray[Any]

#: What nanargmin and nanargmax give for a slice of nothing but NaN.
NO_INDEX = -1


def evaluate(
    operation: Operation, values: Values, quant: Quant | None, axes: tuple[int, ...], keepdims: bool
) -> Values:
    """The result that every device is held to, in the operation's dtype."""
    exact = Reference(operation, values, quant, axes).unrounded()
    return rounded(operation, exact).reshape(reduced_shape(values.shape, axes, keepdims))


def rounded(operation: Operation, exact: Values) -> Values:
    """An unrounded result as the operation stores it."""
    with np.errstate(all="ignore"):
        if operation.quant:
            steps = np.where(np.isnan(exact), 0, np.copysign(np.floor(abs(exact) + 0.5), exact))
            exact = np.clip(steps + operation.quant.zero_point, *operation.dtype.bounds)
        return exact.astype(operation.dtype.numpy)


@dataclass
class Reference:
    """One operation on one array. Methods keep the reduced axes, and treat rank 0 as rank 1."""

    operation: Operation
    values: Values
    quant: Quant | None
    axes: tuple[int, ...]

    def __post_init__(self) -> None:
        self.values = np.atleast_1d(np.asarray(self.values))
        self.axes = tuple(sorted(self.axes))
        self.dtype = as_dtype(self.values.dtype)
        self.count = math.prod(self.values.shape[axis] for axis in self.axes)
        self.skips_nan = self.operation.skips_nan and self.dtype.is_float
        self.zero_point = self.quant.zero_point if self.quant else 0
        self.scale = self.quant.scale if self.quant else 1.0
        self.out_scale = self.operation.quant.scale if self.operation.quant else 1.0

    def unrounded(self) -> Values:
        """The result before its one rounding. A quantized one counts steps from the zero point."""
        methods: dict[str, Callable[[], Values]] = {
            "sum": self._sum,
            "mean": self._mean,
            "prod": self._product,
            "min": self._extreme,
            "max": self._extreme,
            "argmin": self._position,
            "argmax": self._position,
            "var": self._variance,
            "std": lambda: np.sqrt(self._variance()),
            "any": lambda: self._nonzero_count() > 0,
            "all": lambda: self._nonzero_count() == self.count,
            "count_nonzero": self._nonzero_count,
            "logsumexp": self._logsumexp,
            "log_sum": lambda: np.log(self.real_total()),
            "sum_of_squares": lambda: self._sum(np.square),
            "vector_norm": self._norm,
        }
        with np.errstate(all="ignore"):
            return methods[self.operation.base_name]()

    def real_total(self, term: Callable[[Values], Values] | None = None) -> Values:
        """The float64 sum of the real values, or of a function of them, in result units."""

        def terms(block: Region, _: Region) -> Values:
            reals = self._reals(block)
            return term(reals) if term else reals

        return self._fold(np.add, np.float64(0), terms) * (self.scale / self.out_scale)

    def counts(self) -> Values:
        """The elements that go into each output, less any NaN that is skipped."""
        if not self.skips_nan:
            return np.array(self.count)
        return self._fold(np.add, np.int64(0), lambda block, _: ~np.isnan(self.values[block]))

    def _fold(
        self, combine: np.ufunc, start: np.generic, terms: Callable[[Region, Region], Values]
    ) -> Values:
        return fold(self.values, self.axes, combine, start, terms)

    @property
    def _is_integral(self) -> bool:
        return not (self.operation.dtype.is_float or self.quant)

    def _reals(self, block: Region) -> Values:
        """A block in float64, in steps from its zero point, with zero for a skipped NaN."""
        reals = self.values[block].astype(np.float64)
        if self.zero_point:
            reals -= self.zero_point
        if self.skips_nan:
            reals[np.isnan(reals)] = 0
        return reals

    def _integers(self, block: Region) -> Values:
        """A block cast as NumPy's `dtype=` casts it: each element before any arithmetic."""
        values = self._reals(block) if self.dtype.is_float else self.values[block]
        if self.dtype.is_float and self.operation.dtype not in (BOOL, UINT64):
            values = values.astype(np.int64)
        return values.astype(self.operation.dtype.numpy)

    def _comparable(self, block: Region) -> Values:
        return self.values[block].astype(np.float64) if self.dtype.is_float else self.values[block]

    def _sum(self, term: Callable[[Values], Values] | None = None) -> Values:
        if not self._is_integral:
            return self.real_total(term)

        def terms(block: Region, _: Region) -> Values:
            integers = self._integers(block)
            return term(integers) if term else integers

        return self._fold(np.add, self.operation.dtype.numpy.type(0), terms)

    def _mean(self) -> Values:
        total = self._sum()
        if not self._is_integral:
            return np.asarray(total / self.counts())
        # Divide magnitudes, since floor division would round a negative mean away from zero.
        bits = total.astype(np.uint64)
        quotient = np.where(total < 0, -bits, bits) // self.counts().astype(np.uint64)
        return np.where(total < 0, -quotient, quotient).astype(total.dtype)

    def _product(self) -> Values:
        if self._is_integral:
            one = self.operation.dtype.numpy.type(1)
            return self._fold(np.multiply, one, lambda block, _: self._integers(block))
        product = self._fold(
            np.multiply, np.float64(1), lambda block, _: self._reals(block) * self.scale
        )
        return product / self.out_scale

    def _stored_extreme(self, is_max: bool) -> Values:
        combine: np.ufunc
        start: np.generic
        if self.skips_nan:
            combine, start = np.fmax if is_max else np.fmin, np.float64(math.nan)
        else:
            combine = np.maximum if is_max else np.minimum
            if self.dtype.is_float:
                start = np.float64(-math.inf if is_max else math.inf)
            else:
                start = self.dtype.numpy.type(self.dtype.bounds[0 if is_max else 1])
        if self.operation.initial is not None:
            start = np.frombuffer(self.operation.initial, self.dtype.numpy).astype(start.dtype)[0]
        return self._fold(combine, start, lambda block, _: self._comparable(block))

    def _extreme(self) -> Values:
        stored = self._stored_extreme(self.operation.base_name == "max")
        if self.quant is None:
            return stored
        return (stored.astype(np.float64) - self.zero_point) * (self.scale / self.out_scale)

    def _position(self) -> Values:
        is_max = self.operation.base_name == "argmax"
        best = self._stored_extreme(is_max)
        weights = dense_strides(tuple(self.values.shape[axis] for axis in self.axes))
        loser = np.int64(NO_INDEX if self.operation.last else self.count)

        def winning_indices(block: Region, outputs: Region) -> Values:
            values = self._comparable(block)
            if self.skips_nan:
                # As in NumPy, a NaN stands as the worst value, and so ties with that infinity.
                values[np.isnan(values)] = -math.inf if is_max else math.inf
            # A NaN that remains has made `best` NaN, which equals nothing.
            wins = (values == best[outputs]) | (values != values)
            grids = np.ogrid[block]
            index = sum(grids[axis] * step for axis, step in zip(self.axes, weights, strict=True))
            return np.where(wins, index, loser)

        combine = np.maximum if self.operation.last else np.minimum
        indices = self._fold(combine, loser, winning_indices)
        return np.where(indices == loser, NO_INDEX, indices)

    def _variance(self) -> Values:
        counts = self.counts()
        mean = self.real_total() / counts

        def squares(block: Region, outputs: Region) -> Values:
            deviations = self._reals(block) - mean[outputs]
            if self.skips_nan:
                deviations[np.isnan(self.values[block])] = 0
            return np.square(deviations)

        freedom = counts - self.operation.ddof
        variance = self._fold(np.add, np.float64(0), squares) / np.maximum(freedom, 0)
        return np.where(self.skips_nan & (freedom <= 0), math.nan, variance)

    def _nonzero_count(self) -> Values:
        return self._fold(np.add, np.int64(0), lambda block, _: self._comparable(block) != 0)

    def _logsumexp(self) -> Values:
        peak = self._stored_extreme(is_max=True).astype(np.float64)
        shift = np.where(np.isfinite(peak), peak, 0)
        total = self._fold(
            np.add, np.float64(0), lambda block, at: np.exp(self._reals(block) - shift[at])
        )
        return np.asarray(np.log(total) + shift)

    def _norm(self) -> Values:
        if self._is_integral:
            zero = self.operation.dtype.numpy.type(0)
            return self._fold(
                np.add,
                zero,
                lambda block, _: (
                    abs(self.values[block]).view(f"u{self.dtype.itemsize}").astype(zero.dtype)
                ),
            )
        order = self.operation.ord
        if math.isfinite(order):
            return np.power(self.real_total(lambda reals: abs(reals) ** order), 1 / order)
        combine, start = (np.maximum, 0.0) if order > 0 else (np.minimum, math.inf)
        return self._fold(combine, np.float64(start), lambda block, _: abs(self._reals(block)))
