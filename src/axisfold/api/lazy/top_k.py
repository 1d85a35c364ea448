"""Top-k of a Dask array: each block's best, and then the best of those in a tree."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.delayed import Delayed

from axisfold.api.lazy.graphs import Layer, block_shape, in_blocks
from axisfold.api.lazy.workers import Worker, checked_block
from axisfold.operations.top_k import TopK
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values

#: Values and their indices, along the last axis.
Best = Sequence[Values]


@in_blocks.register(TopK)
def _top_k_in_blocks(whole: TopK, arrays: Sequence[Any], worker: Worker) -> list[Any]:
    x = dask.array.moveaxis(arrays[0], whole.axis, -1)
    layer, starts = Layer(worker.name_for(whole, [x])), [0, *itertools.accumulate(x.chunks[-1])]
    ends = {}
    for place in np.ndindex(*x.numblocks[:-1]):
        parts = []
        for n in range(x.numblocks[-1]):
            best = partial(_best, worker, whole, block_shape(x.chunks, (*place, n)), int(starts[n]))
            parts.append(layer.add("best", (best, (x.name, *place, n))))
        found = math.prod(block_shape(x.chunks, place)) * whole.k
        nbytes = found * sum(each.dtype.itemsize for each in whole.results)
        (ends[place],) = layer.merged(partial(_best_of, worker, whole), parts, nbytes)
    layer.tasks[layer.name] = None
    both, results = Delayed(layer.name, layer.graph([x])), []
    for number, tensor in enumerate(whole.results):
        own, pick = Layer(f"{layer.name}-{number}"), operator.itemgetter(number)
        own.tasks = {(own.name, *place, 0): (pick, end) for place, end in ends.items()}
        picked = own.array([both], (*x.chunks[:-1], (whole.k,)), tensor.dtype)
        results.append(dask.array.moveaxis(picked, -1, whole.axis))
    return results


def _best(worker: Worker, whole: TopK, shape: Shape, start: int, x: Any) -> Best:
    values, indices = _top(worker, whole, checked_block(x, whole.source.dtype, shape))
    return values, indices + start


def _best_of(worker: Worker, whole: TopK, *parts: Best) -> Best:
    """The parts come in their order along the axis, so ties still go to the lower index."""
    values, indices = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    values, chosen = _top(worker, whole, values)
    return values, np.take_along_axis(indices, chosen, -1)


def _top(worker: Worker, whole: TopK, x: Values) -> Best:
    options = {"k": min(whole.k, x.shape[-1]), "largest": whole.largest}
    return worker.call(whole.name, x, -1, options)
