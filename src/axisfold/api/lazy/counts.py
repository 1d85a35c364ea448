"""Counts of Dask arrays: each block's own, and then their sum in a tree."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from axisfold.api.inputs import further_inputs
from axisfold.api.lazy.calls import posed_lazily
from axisfold.api.lazy.graphs import BLOCKS_PER_MERGE, in_blocks, in_common_blocks
from axisfold.api.lazy.workers import Worker, checked_block
from axisfold.api.requests import NamedRequest
from axisfold.operations.counts import Count, widths
from axisfold.operations.definition import X, widened
from axisfold.operations.edges import Edges
from axisfold.tensors.dtypes import FLOAT32, FLOAT64, INT64, DType
from axisfold.tensors.values import Values


@dataclass(frozen=True)
class _Tasks:
    """What a worker does. `bins` are edges or a length, which may be known only by then."""

    whole: Count
    worker: Worker

    def __dask_tokenize__(self) -> object:
        return self.worker.name_for(self.whole, []), self.whole.edges and (*self.whole.edges,)

    @property
    def partial_dtype(self) -> DType:
        """That of a block's sums, which are not yet rounded to 16 bits."""
        own = widened(self.whole.weights.dtype) if self.whole.weights else INT64
        if own.is_float:
            return FLOAT64 if FLOAT64 in (own, self.whole.results[0].dtype) else FLOAT32
        return own

    def count(self, bins: "_Bins", *blocks: Any) -> Values:
        """With an axis of one for each that it reduces."""
        whole, dtype = self.whole, self.partial_dtype
        pairs = zip(whole.inputs, blocks, strict=True)
        given = {each.name: checked_block(own, each.tensor.dtype) for each, own in pairs}
        x = given.pop(X)
        options = given | {
            "bins" if whole.edges else "length": bins.value,
            "dtype": dtype if dtype.is_float else None,
        }
        (counts,) = self.worker.call(whole.name, x, whole.axes, options)
        return np.expand_dims(counts, whole.axes)

    def merge(
        self, counts: Values, axis: tuple[int, ...], keepdims: bool, computing_meta: bool = False
    ) -> Any:
        if computing_meta:  # while the graph is made, by a process that may have no driver
            return counts.sum(axis, keepdims=keepdims)
        return self.worker.call("sum", counts, axis, {"keepdims": keepdims, "strategy": None})[0]

    def finish(self, bins: "_Bins", sums: Values) -> Values:
        with np.errstate(all="ignore"):
            if self.whole.density:
                assert isinstance(bins.value, Edges)
                sums = sums / widths(bins.value) / sums.sum(-1, np.float64, keepdims=True)
            return sums.astype(self.whole.results[0].dtype.numpy)


class _Bins:
    """Dask would take edges apart, as it does any tuple."""

    def __init__(self, value: Edges | int) -> None:
        self.value = value

    def __dask_tokenize__(self) -> object:
        return (*self.value,) if isinstance(self.value, Edges) else self.value


@in_blocks.register(Count)
def _count_in_blocks(whole: Count, arrays: Sequence[Any], worker: Worker) -> list[Any]:
    bins = _Bins(whole.edges or whole.bins)
    return [_counts(_Tasks(whole, worker), arrays, bins, whole.bins)]


def histogram_of_unknown_range(
    x: Any,
    axis: Any,
    extremes: Sequence[Any],
    edges_from: Callable[..., Edges],
    options: dict[str, Any],
) -> tuple[Any, Any]:
    """Both are lazy: the edges follow from a first pass over the blocks."""
    like = edges_from(0, 1)
    tasks, arrays = _posed("histogram", x, axis, {**options, "bins": like})
    bins = _found(edges_from, extremes)
    edges = delayed(_edge_values, pure=True)(bins)
    counts = _counts(tasks, arrays, bins, like.bins)
    return counts, dask.array.from_delayed(edges, (like.bins + 1,), like.dtype)


def bincount_of_unknown_length(
    labels: Any, extremes: Sequence[Any], length_from: Callable[..., int], options: dict[str, Any]
) -> Any:
    """Its shape is not known until it is computed, like that of Dask's own."""
    tasks, arrays = _posed("bincount", labels, None, {**options, "length": 1})
    return _counts(tasks, arrays, _found(length_from, extremes), math.nan)


def _posed(name: str, x: Any, axis: Any, options: dict[str, Any]) -> tuple[_Tasks, list[Any]]:
    given = {X: x, **further_inputs(options)}
    whole, arrays, worker = posed_lazily(NamedRequest((name,), axis), given, options)
    assert isinstance(whole, Count)
    return _Tasks(whole, worker), arrays


def _found(bins_from: Callable[..., Edges | int], extremes: Sequence[Any]) -> Any:
    return delayed(_bins_of, pure=True)(bins_from, *extremes)


def _bins_of(bins_from: Callable[..., Edges | int], least: Any, greatest: Any) -> _Bins:
    return _Bins(bins_from(least, greatest))


def _edge_values(bins: Any) -> Any:
    return bins.value.values.copy()


def _counts(tasks: _Tasks, arrays: Sequence[Any], bins: Any, length: float) -> Any:
    whole, dtype = tasks.whole, tasks.partial_dtype.numpy
    (_, inputs), rank = in_common_blocks(whole, whole.shape, arrays), len(whole.shape)
    blocks = dask.array.blockwise(
        tasks.count,
        tuple(range(rank + 1)),
        *(bins, None),
        *(each for array in inputs for each in (array, tuple(range(rank)))),
        new_axes={rank: length},
        adjust_chunks=dict.fromkeys(whole.axes, 1),
        align_arrays=False,  # Dask would take an axis of one element, or none, for one block.
        meta=np.empty((0,) * (rank + 1), dtype),
    )
    rows = tuple(range(rank + 1 - len(whole.axes)))
    sums = dask.array.reduction(
        blocks,
        _unchanged,
        tasks.merge,
        whole.axes,
        dtype=dtype,
        split_every=BLOCKS_PER_MERGE,
        meta=np.empty((0,) * len(rows), dtype),
    )
    meta = np.empty((0,) * len(rows), whole.results[0].dtype.numpy)
    pairs = bins, None, sums, rows
    return dask.array.blockwise(tasks.finish, rows, *pairs, align_arrays=False, meta=meta)


def _unchanged(counts: Values, axis: object, keepdims: bool) -> Values:
    return counts
