"""`histogram` and `bincount`: each element adds one, or its weight, to the bin that it falls in."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from axisfold.errors import DTypeError, InvalidValueError, UnsupportedError
from axisfold.operations.blockwise import BLOCK_ELEMENTS
from axisfold.operations.definition import WEIGHTS, WHERE, X, widened
from axisfold.operations.edges import Edges, as_bin_count, as_edges, check_bin_count, counted_dtype
from axisfold.operations.inputs import Input, lay_out
from axisfold.operations.named import Named, define_named
from axisfold.operations.reference import SMALLEST_NORMAL
from axisfold.operations.sums import SUM_ERROR
from axisfold.operations.task import Expected, Task
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import FLOAT32, FLOAT64, INT64, DType, as_dtype
from axisfold.tensors.flags import as_flag
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: Drawn elements reach this share of the range past each of its ends.
DRAWN_MARGIN = 0.05


@dataclass(frozen=True)
class Count(Task):
    """A row of bins for each index along the axes that are not in `axes`."""

    axes: tuple[int, ...]
    edges: Edges | None  # with none, each element is the number of its bin
    density: bool

    @property
    def name(self) -> str:
        return "histogram" if self.edges else "bincount"

    @property
    def bins(self) -> int:
        return self.results[0].shape[-1]

    @property
    def shape(self) -> Shape:
        return self.source.shape

    @property
    def weights(self) -> Tensor | None:
        return next((each.tensor for each in self.inputs if each.name == WEIGHTS), None)

    @property
    def settings(self) -> Mapping[str, object]:
        if self.edges is None:
            return {"axes": self.axes, "length": self.bins}
        density = {"density": True} if self.density else {}
        return {"axes": self.axes, "bins": self.bins, "edges": self.edges, **density}

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        totals = self._totals(values)
        return [self._rounded(self._per_width(totals, totals) if self.density else totals)]

    def expected(self, values: Sequence[Values]) -> list[Expected]:
        if not self.results[0].dtype.is_float:
            return super().expected(values)
        exact = totals = self._totals(values)
        with np.errstate(all="ignore"):
            error = SUM_ERROR * self._totals(values, lambda each: abs(each.astype(np.float64)))
            error += self.source.size * SMALLEST_NORMAL
            if self.density:
                exact = self._per_width(totals, totals)
                share = abs(error.sum(-1, keepdims=True) / totals.sum(-1, keepdims=True))
                error = abs(self._per_width(error, totals)) + 2 * share * abs(exact)
            error = np.where(np.isfinite(exact), error, 0)
        return [Expected(self.name, *map(self._rounded, (exact, exact - error, exact + error)))]

    def draw(
        self, input: Input, generator: np.random.Generator, size: int, extreme: bool
    ) -> Values:
        dtype = input.tensor.dtype
        if input.name != X or extreme:
            return super().draw(input, generator, size, extreme)
        if self.edges is None:
            places = np.array([0.0, self.bins])
        else:
            places = np.nan_to_num(self.edges.values.astype(np.float64))
        last = len(places) - 1
        at = generator.uniform(-DRAWN_MARGIN, 1 + DRAWN_MARGIN, size) * last
        below = at.clip(0, last - 1).astype(np.intp)
        with np.errstate(all="ignore"):
            drawn = places[below] * (below + 1 - at) + places[below + 1] * (at - below)
            return np.asarray((drawn if dtype.is_float else np.floor(drawn)).astype(dtype.numpy))

    def _totals(
        self, values: Sequence[Values], term: Callable[[Values], Values] = np.asarray
    ) -> Values:
        weight = term(np.empty(0, widened(self.weights.dtype if self.weights else INT64).numpy))
        # A chain of additions is as long as its bin is full, so it needs the wider type.
        wider = {"float64": np.longdouble, "int64": np.int64, "uint64": np.uint64}
        totals = np.zeros(self.results[0].size, wider.get(weight.dtype.name, np.float64))
        with np.errstate(all="ignore"):
            for cells, weights in self._blocks(values):
                np.add.at(totals, cells, term(weights).astype(totals.dtype))
        return totals.reshape(self.results[0].shape)

    def _blocks(self, values: Sequence[Values]) -> Iterator[tuple[Values, Values]]:
        """The elements that count, as their flat places in the result, and their weights."""
        rows = reduced_shape(self.shape, self.axes, keepdims=True)
        given = {WHERE: np.True_, WEIGHTS: np.int64(1)} | {
            each.name: each.aligned(np.asarray(own), len(self.shape))
            for each, own in zip(self.inputs, values, strict=True)
        }
        starts = np.arange(math.prod(rows)).reshape(rows) * self.bins
        operands: Any = [given[X], given[WHERE], given[WEIGHTS], starts]
        flags: Any = ["external_loop", "buffered", "zerosize_ok"]
        for x, mask, weights, start in np.nditer(operands, flags, buffersize=BLOCK_ELEMENTS):
            x = x.astype(counted_dtype(self.source.dtype).numpy)
            if self.edges is None:
                counts = mask & (x >= 0) & (x < self.bins)
                bins = x[counts].astype(np.intp)
            else:
                counts = mask & self.edges.reaches_first(x) & ~self.edges.exceeds_last(x)
                bins = self.edges.bins_of(x[counts])
            yield start[counts] + bins, weights[counts]

    def _per_width(self, amounts: Values, totals: Values) -> Values:
        assert self.edges
        with np.errstate(all="ignore"):
            return np.asarray(amounts / widths(self.edges) / totals.sum(-1, keepdims=True))

    def _rounded(self, totals: Values) -> Values:
        dtype = self.results[0].dtype
        with np.errstate(all="ignore"):
            return (totals.astype(np.float64) if dtype.is_float else totals).astype(dtype.numpy)


def widths(edges: Edges) -> Values:
    """In a type that holds them, as that of the edges may not."""
    values = edges.values
    with np.errstate(all="ignore"):
        gaps = np.diff(values.astype(np.float64 if values.dtype.kind == "f" else np.uint64))
    return gaps.astype(np.float64)


def pose_histogram(
    source: Tensor,
    axis: object,
    *,
    bins: object = 10,
    range: object = None,
    density: object = False,
    **further: Any,
) -> Count:
    edges = as_edges(bins, range, source.dtype)
    return _posed(source, axis, edges.bins, edges, as_flag("density", density), **further)


def pose_bincount(
    source: Tensor, axis: object, *, length: object = None, minlength: object = 0, **further: Any
) -> Count:
    check_labels(source.dtype)
    if length is None:
        raise InvalidValueError("a plan's length cannot follow the data; pass length=")
    bins, least = as_bin_count("length", length, 0), as_bin_count("minlength", minlength, 0)
    if least > bins:
        raise InvalidValueError(f"minlength is {least}, but length is only {bins}; give one")
    return _posed(source, axis, bins, None, False, **further)


def check_labels(dtype: DType) -> None:
    if dtype.is_float:
        raise DTypeError(f"labels must be integers or bool, not {dtype}; use histogram for floats")


def check_not_quantized(quant: object) -> None:
    if quant:
        raise UnsupportedError(
            "a quantized array cannot be counted; max(x, axis=(), dtype='float32') gives its real "
            "values"
        )


def length_for(least: int, greatest: int, minlength: int) -> int:
    """From the extremes of the labels."""
    if least < 0:
        raise InvalidValueError(
            f"labels must not be negative, but one is {least}; length= leaves such labels out"
        )
    check_bin_count(greatest + 1, f"a label of {greatest}")
    return max(greatest + 1, minlength)


def _posed(
    source: Tensor,
    axis: object,
    bins: int,
    edges: Edges | None,
    density: bool,
    dtype: object = None,
    **further: Tensor,
) -> Count:
    check_not_quantized(source.quant)
    shape, axes, inputs = lay_out({X: source, **further}, axis)
    result = widened(further[WEIGHTS].dtype) if WEIGHTS in further else INT64
    if density:
        result = FLOAT64 if FLOAT64 in (source.dtype, result) else FLOAT32
    if dtype is not None and (result := as_dtype(dtype)).kind != "float":
        raise DTypeError(f"dtype= must be a float dtype, not {result}")
    rows = reduced_shape(shape, axes, keepdims=False)
    return Count(
        inputs, (Tensor.whole((*rows, bins), result),), tuple(sorted(axes)), edges, density
    )


_SHARED_OPTIONS = ("dtype", WHERE, WEIGHTS)
define_named(Named("histogram", pose_histogram, ("bins", "range", "density", *_SHARED_OPTIONS)))
define_named(Named("bincount", pose_bincount, ("length", "minlength", *_SHARED_OPTIONS)))
