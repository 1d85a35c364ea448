"""Quantiles, percentiles and medians."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from axisfold.errors import InvalidValueError, OptionError, UnsupportedError
from axisfold.operations.blockwise import PIECE_ELEMENTS, pieces, regions
from axisfold.operations.definition import WHERE, X, floating
from axisfold.operations.digits import (
    BINS,
    count_digits,
    keyed_rows,
    narrowed,
    shifts_of,
    values_of,
)
from axisfold.operations.inputs import lay_out
from axisfold.operations.named import Named, define_named
from axisfold.operations.task import Expected, Task
from axisfold.reducers.ranks import INTERPOLATING, METHODS, Method
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import FLOAT32, FLOAT64
from axisfold.tensors.flags import as_flag
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: In units of the last place, of the weighted magnitudes of the two neighbours.
INTERPOLATION_ERROR = 4


class Neighbours(NamedTuple):
    """What selecting finds, for each row."""

    keys: Values  # for each q, one for each side
    counts: Values
    has_nan: Values


@dataclass(frozen=True)
class Quantile(Task):
    """The result has a leading axis for `q` if that was given as a sequence."""

    function: str
    axes: tuple[int, ...]
    keepdims: bool
    q: tuple[float, ...]
    method: Method

    @property
    def name(self) -> str:
        return self.function

    @property
    def settings(self) -> Mapping[str, object]:
        return {"axes": self.axes, "keepdims": self.keepdims, "q": self.q, "method": self.method}

    @property
    def skips_nan(self) -> bool:
        return self.function.startswith("nan")

    @property
    def count(self) -> int:
        return math.prod(self.source.shape[axis] for axis in self.axes)

    @property
    def q_shape(self) -> Shape:
        rank = len(reduced_shape(self.source.shape, self.axes, self.keepdims))
        return self.results[0].shape[: len(self.results[0].shape) - rank]

    def places(self, counts: Values) -> tuple[Values, Values]:
        """For each count and q: the rank of each side, and the weight of the second."""
        positions = np.maximum(counts.astype(np.float64) - 1, 0)[:, None] * np.array(self.q)
        rounding = {"higher": np.ceil, "nearest": np.rint}.get(self.method, np.floor)
        low = rounding(positions)
        if self.method not in INTERPOLATING:
            return low.astype(np.int64)[..., None], np.zeros_like(low)
        weights = positions - low if self.method == "linear" else (positions > low) / 2
        return np.stack([low, low + (weights > 0)], axis=2).astype(np.int64), weights

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        return [self._over_rows(values, self.finish)]

    def expected(self, values: Sequence[Values]) -> list[Expected]:
        found = (self._over_rows(values, partial(self.finish, lean=lean)) for lean in (0, -1, 1))
        return [Expected(self.name, *found)]

    def finish(self, found: Neighbours, lean: int = 0) -> Values:
        """Of shape (q, rows). `lean` moves it to either end of the allowed error."""
        dtype = self.results[0].dtype
        ends = values_of(found.keys, self.source.dtype)
        result = ends[..., 0]
        with np.errstate(all="ignore"):
            if self.method in INTERPOLATING:
                low, high = np.moveaxis(ends.astype(np.float64), 2, 0)
                weights = self.places(found.counts)[1]
                parts = low * (1 - weights), high * weights
                real = np.finfo((FLOAT64 if dtype is FLOAT64 else FLOAT32).numpy)
                # A device may flush subnormals, and each integer is rounded to a float first.
                unit = abs(parts[0]) * float(real.eps) + abs(parts[1]) * float(real.eps)
                unit += float(real.tiny) * np.maximum(abs(low), abs(high)).clip(1)
                error = np.where(np.isfinite(unit), lean * INTERPOLATION_ERROR * unit, 0)
                is_exact = (weights == 0) | (low == high)
                blend = np.clip(parts[0] + parts[1], low, high) + error
                is_rounded = not self.source.dtype.is_float and self.source.dtype.bits == 64
                result = np.where(is_exact, low + error * is_rounded, blend)
            result = result.astype(dtype.numpy)
        result[found.has_nan | (found.counts == 0)] = np.nan if dtype.is_float else 0
        return result.T

    def _over_rows(
        self, values: Sequence[Values], finish: Callable[[Neighbours], Values]
    ) -> Values:
        """A bounded piece at a time, so that the input may be larger than memory."""
        shape, (result,) = self.source.shape, self.results
        kept = [axis for axis in range(len(shape)) if axis not in self.axes]
        views = [np.broadcast_to(each, shape).transpose(*kept, *self.axes) for each in values]
        kept_shape = views[0].shape[: len(kept)]
        results = np.empty((len(self.q), *kept_shape), result.dtype.numpy)
        rows_at_once = PIECE_ELEMENTS // max(self.count, len(self.q), 1)
        for index in pieces(kept_shape, rows_at_once) if results.size else ():
            own = [each[index] if index else each for each in views]
            found = self._sorted(own) if self.count <= PIECE_ELEMENTS else self._searched(own)
            place = (slice(None), *index)
            results[place] = finish(found).reshape(results[place].shape)
        return results.reshape(result.shape)

    def _keyed(self, views: Sequence[Values]) -> tuple[Values, Values, Values]:
        x, where = (*views, None)[:2]
        assert x is not None
        return keyed_rows(x, where, range(x.ndim - len(self.axes), x.ndim), self.skips_nan)

    def _sorted(self, views: Sequence[Values]) -> Neighbours:
        keys, present, has_nan = self._keyed(views)
        keys[~present] = np.iinfo(keys.dtype).max
        keys = np.sort(keys, axis=1) if self.count else np.zeros((len(keys), 1), keys.dtype)
        counts = present.sum(axis=1)
        rows = np.arange(len(keys))[:, None, None]
        return Neighbours(keys[rows, self.places(counts)[0]], counts, has_nan)

    def _searched(self, views: Sequence[Values]) -> Neighbours:
        """One long row."""

        def keyed_pieces() -> Iterator[tuple[Values, Values, Values]]:
            for index in regions(views[0]):
                yield self._keyed([each[index] for each in views])

        search = Search.start(rows=1)
        for shift in shifts_of(self.source.dtype):
            counts = (count_digits(each, search.prefixes, shift) for each in keyed_pieces())
            search = search.advanced(self, sum(counts, next(counts)), shift)
        return search.neighbours(self)


class Search(NamedTuple):
    """A radix select between two digits. Before the first, all of a row's searches are one."""

    prefixes: Values
    ranks: Values | None
    counts: Values
    has_nan: Values

    @staticmethod
    def start(rows: int) -> "Search":
        return Search(np.zeros((rows, 1), np.uint64), None, np.zeros(rows), np.zeros(rows, bool))

    def advanced(self, task: Quantile, digit_counts: Values, shift: int) -> "Search":
        prefixes, ranks, counts, has_nan = self
        if ranks is None:
            counts, has_nan = digit_counts[:, :BINS].sum(axis=1), digit_counts[:, -1] > 0
            ranks = task.places(counts)[0].reshape(len(counts), -1)
        return Search(*narrowed(digit_counts, prefixes, ranks, shift), counts, has_nan)

    def neighbours(self, task: Quantile) -> Neighbours:
        keys = self.prefixes.reshape(len(self.counts), len(task.q), -1)
        return Neighbours(keys, self.counts, self.has_nan)


def as_q(function: str, q: Any) -> float | tuple[float, ...]:
    """Checked, as a constant that a plan can be found by."""
    most = 100 if function.endswith("percentile") else 1
    if type(q) is float and 0 <= q <= most:
        return q
    try:
        given = np.asarray(q)
        if q is None or given.dtype.kind in "SUcMm" or given.ndim > 1:
            raise TypeError(q)
        given = given.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InvalidValueError(
            f"q must be a number or a flat sequence of numbers, not {q!r}"
        ) from None
    if (outside := given[~((given >= 0) & (given <= most))]).size:
        hint = "; percentile takes 0 to 100" * (most == 1 and 1 < float(outside[0]) <= 100)
        raise InvalidValueError(f"{function} takes q from 0 to {most}, not {outside[0]}{hint}")
    return tuple(given.tolist()) if given.ndim else float(given)


def _pose(
    function: str,
    source: Tensor,
    axis: object,
    q: object = None,
    method: object = "linear",
    keepdims: object = False,
    where: Tensor | None = None,
    out_quant: object = None,
) -> Quantile:
    if q is None and not function.endswith("median"):
        raise OptionError(f"{function} needs q=")
    if not isinstance(method, str) or method not in METHODS:
        raise InvalidValueError(f"unknown method {method!r}; use one of {', '.join(METHODS)}")
    if source.quant and method in INTERPOLATING:
        raise UnsupportedError(
            f"{function} cannot interpolate quantized values; use quantile with method 'lower', "
            "'higher' or 'nearest', or max(x, axis=(), dtype='float32') for the real values"
        )
    if out_quant not in (None, source.quant):
        raise OptionError(f"{function} keeps its input's quantization, and takes no other")
    given = np.array(0.5 if q is None else as_q(function, q))
    fractions = given / 100 if function.endswith("percentile") else given
    shape, listed, inputs = lay_out({X: source} | ({WHERE: where} if where else {}), axis)
    axes, keeps = tuple(sorted(listed)), as_flag("keepdims", keepdims)
    dtype = floating(source.dtype) if method in INTERPOLATING else source.dtype
    result_shape = (*given.shape, *reduced_shape(shape, axes, keeps))
    result = Tensor.whole(result_shape, dtype, quant=source.quant)
    if result.size and not source.size and not dtype.is_float:
        raise InvalidValueError(
            f"{function} of no elements has no {dtype} value: shape {shape} is empty over axes "
            f"{axes}; use method 'linear', which gives NaN, or other axes"
        )
    return Quantile(
        inputs, (result,), function, axes, keeps, tuple(fractions.reshape(-1).tolist()), method
    )


for _name in ("quantile", "percentile", "median"):
    _options = ("keepdims", WHERE, "out_quant", *(() if _name == "median" else ("q", "method")))
    for _function in (_name, f"nan{_name}"):
        define_named(Named(_function, partial(_pose, _function), _options))
