"""Exact quantiles of a Dask array, which never gather a long row. A block's rows are last."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.delayed import Delayed
from dask.graph_manipulation import bind

from axisfold.api.inputs import host_values
from axisfold.api.lazy.graphs import Index, Layer, block_shape, in_blocks
from axisfold.api.lazy.workers import Worker, checked_block
from axisfold.engine.memory.host import HostData
from axisfold.operations.definition import WHERE, X
from axisfold.operations.digits import BINS, PREFIXES, DigitCounts, shifts_of
from axisfold.operations.inputs import Input
from axisfold.operations.quantiles import Quantile, Search
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import UINT64
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: Rows up to this long are brought into one block. Longer ones stay, and are read for each digit.
GATHERED_ROW = 1 << 16
#: Of one block's histograms.
MOST_COUNT_BYTES = 16 << 20


@in_blocks.register(Quantile)
def _quantiles_in_blocks(whole: Quantile, arrays: Sequence[Any], worker: Worker) -> list[Any]:
    shape, (result,) = whole.source.shape, whole.results
    if not whole.source.size or not result.size:
        undefined = np.nan if result.size else 0
        chunks = "auto" if result.size else -1  # Dask cannot choose those of an empty array.
        return [dask.array.full(result.shape, undefined, dtype=result.dtype.numpy, chunks=chunks)]
    kept = [axis for axis in range(len(shape)) if axis not in whole.axes]
    inputs = [_broadcast(each, shape).transpose(*kept, *whole.axes) for each in arrays]
    x = _in_suitable_blocks(whole, max(inputs, key=lambda each: each.npartitions), len(kept))
    inputs = [each.rechunk(x.chunks) for each in inputs]
    layer = Layer(worker.name_for(whole, inputs))
    places = list(np.ndindex(*x.numblocks[: len(kept)]))
    if x.npartitions == len(places):
        for place in places:
            index = (*place, *[0] * len(whole.axes))
            task = partial(_of_whole_rows, worker, whole, block_shape(x.chunks, index))
            layer.tasks[layer.name, 0, *place] = (task, *((each.name, *index) for each in inputs))
    else:
        searches, done = _search(whole, worker, inputs, places, layer.name)
        inputs = [done]
        for place, search in searches.items():
            finish = partial(_finish, whole, block_shape(x.chunks, place))
            layer.tasks[layer.name, 0, *place] = (finish, search)
    found = layer.array(inputs, ((len(whole.q),), *x.chunks[: len(kept)]), result.dtype)
    spread = (
        slice(None) if axis in kept else None
        for axis in range(len(shape))
        if whole.keepdims or axis in kept
    )
    return [found[(slice(None) if whole.q_shape else 0, *spread)]]


def _broadcast(given: Any, shape: Shape) -> Any:
    """Dask repeats the first block along an axis of one element, even if that block is empty."""
    x = dask.array.asarray(given)
    ones = {axis: -1 for axis, extent in enumerate(x.shape) if extent == 1}
    return dask.array.broadcast_to(x.rechunk(ones), shape)


def _in_suitable_blocks(whole: Quantile, x: Any, kept: int) -> Any:
    """With whole rows if they are short, and else with few enough rows for their histograms."""
    if math.prod(x.numblocks[kept:]) == 1:
        return x
    if whole.count <= GATHERED_ROW:
        most = max(math.prod(x.chunksize), GATHERED_ROW) // whole.count
        lengths = dict.fromkeys(range(kept, x.ndim), -1)
    else:
        most, lengths = MOST_COUNT_BYTES // _row_count_bytes(whole), {}
    for axis in reversed(range(kept)):
        if x.chunksize[axis] > most:
            lengths[axis] = max(most, 1)
        most //= x.chunksize[axis]
    return x.rechunk(lengths)


def _row_count_bytes(whole: Quantile) -> int:
    return 2 * len(whole.q) * BINS * UINT64.itemsize


def _search(
    whole: Quantile, worker: Worker, inputs: Sequence[Any], places: Sequence[Index], name: str
) -> tuple[dict[Index, Any], Any]:
    """The keys of the finished searches, and a collection whose graph has them."""
    x, done = inputs[0], list[Any]()
    searches: dict[Index, Any] = {
        place: (Search.start, math.prod(block_shape(x.chunks, place))) for place in places
    }
    for shift in shifts_of(whole.source.dtype):
        layer = Layer(f"digit{shift}-{name}")
        # Each digit makes the blocks anew, or Dask would hold them all until the last.
        read = bind(inputs, done[0], seed=layer.name) if done else inputs
        for place in places:
            counts = []
            for rest in np.ndindex(*x.numblocks[len(place) :]):
                if 0 not in (shape := block_shape(x.chunks, place + rest)):
                    count = partial(_count_digit, worker, whole, shift, shape)
                    blocks = ((each.name, *place, *rest) for each in read)
                    counts.append(layer.add("counts", (count, searches[place], *blocks)))
            nbytes = math.prod(block_shape(x.chunks, place)) * _row_count_bytes(whole)
            for total in layer.merged(_total, counts, nbytes):
                advance = partial(_advance, whole, shift)
                searches[place] = layer.add("search", (advance, searches[place], total))
        layer.tasks[layer.name] = (len, list(searches.values()))
        done = [Delayed(layer.name, layer.graph([*read, *done]))]
    return searches, done[0]


def _of_whole_rows(worker: Worker, whole: Quantile, shape: Shape, x: Any, where: Any = None) -> Any:
    name, axes = "nan" * whole.skips_nan + "quantile", tuple(range(-len(whole.axes), 0))
    options = {"q": whole.q, "method": whole.method, WHERE: where}
    return worker.call(name, checked_block(x, whole.source.dtype, shape), axes, options)[0]


def _count_digit(
    worker: Worker,
    whole: Quantile,
    shift: int,
    shape: Shape,
    search: Search,
    x: Any,
    where: Any = None,
) -> Values:
    given = {X: checked_block(x, whole.source.dtype, shape)}
    if where is not None:
        given[WHERE] = host_values(where)
    given[PREFIXES] = search.prefixes
    inputs = tuple(Input.of(name, HostData.of(each).tensor) for name, each in given.items())
    rows, searches = search.prefixes.shape
    result = Tensor.whole((rows, searches * BINS + 1), UINT64)
    axes = tuple(range(len(shape) - len(whole.axes), len(shape)))
    task = DigitCounts(inputs, (result,), axes, whole.skips_nan, shift)
    return worker.run(task, list(given.values()))[0]


def _total(*counts: Values) -> Values:
    return sum(counts[1:], counts[0])


def _advance(whole: Quantile, shift: int, search: Search, counts: Values) -> Search:
    return search.advanced(whole, counts, shift)


def _finish(whole: Quantile, shape: Shape, search: Search) -> Values:
    if 0 in shape:
        return np.empty((len(whole.q), *shape), whole.results[0].dtype.numpy)
    return whole.finish(search.neighbours(whole)).reshape(len(whole.q), *shape)
