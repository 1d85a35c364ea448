"""The parts of which every kind of task makes its Dask graph."""

import itertools
from collections.abc import Callable, Sequence
from functools import reduce, singledispatch
from typing import Any

import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from axisfold.api.inputs import is_dask_array
from axisfold.api.lazy.workers import Worker
from axisfold.operations.task import Task
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import ceil_div

#: A merge holds what this many blocks gave at once.
BLOCKS_PER_MERGE = 8
#: Larger parts are merged one by one as they come, so that few wait in memory.
WAITING_BYTES = 256 << 10
#: So many of those in a row, as a kernel's thread adds. One waits for each level of the tree.
BLOCKS_PER_CHAIN = 32

Chunks = tuple[tuple[int, ...], ...]
#: A block's number along each axis.
Index = tuple[int, ...]
Key = tuple[Any, ...]


@singledispatch
def in_blocks(whole: Task, arrays: Sequence[Any], worker: Worker) -> list[Any]:
    """A Dask array for each result. Some of the inputs may be NumPy arrays."""
    raise TypeError(f"no graph is registered for {type(whole).__name__}")


class Layer:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tasks: dict[Any, Any] = {}

    def add(self, stage: str, task: tuple[Any, ...]) -> Key:
        key = f"{stage}-{self.name}", len(self.tasks)
        self.tasks[key] = task
        return key

    def merged(
        self, merge: Callable[..., Any], keys: list[Key], nbytes: int, most: int = 1
    ) -> list[Key]:
        """Parts of `nbytes` each, down to so many at most, in a tree that keeps their order."""

        def joined(*parts: Key) -> Key:
            return self.add("merge", (merge, *parts))

        is_large = nbytes > WAITING_BYTES
        while len(keys) > (1 if is_large else most):
            merges = ceil_div(len(keys), BLOCKS_PER_CHAIN if is_large else BLOCKS_PER_MERGE)
            cuts = itertools.pairwise(len(keys) * n // merges for n in range(merges + 1))
            groups = [keys[start:stop] for start, stop in cuts]
            keys = [reduce(joined, each) if is_large else joined(*each) for each in groups]
        return keys

    def graph(self, inputs: Sequence[Any]) -> Any:
        return HighLevelGraph.from_collections(self.name, self.tasks, dependencies=inputs)

    def array(self, inputs: Sequence[Any], chunks: Chunks, dtype: DType) -> Any:
        """Of the tasks whose keys are its name and a block's index."""
        meta = np.empty((0,) * len(chunks), dtype.numpy)
        return dask.array.Array(self.graph(inputs), self.name, chunks, meta=meta)


def block_shape(chunks: Chunks, index: Sequence[int]) -> Shape:
    """Along the first axes, as many as the index has."""
    return tuple(int(sizes[at]) for sizes, at in zip(chunks, index, strict=False))


def in_common_blocks(whole: Task, shape: Shape, arrays: Sequence[Any]) -> tuple[Chunks, list[Any]]:
    """Each axis is cut as in the first Dask array that spans it. A broadcast one has one block."""
    views = [x.aligned(array, len(shape)) for x, array in zip(whole.inputs, arrays, strict=True)]
    lazy = list(filter(is_dask_array, views))
    chunks = tuple(
        next((each.chunks[axis] for each in lazy if each.shape[axis] == extent), (extent,))
        for axis, extent in enumerate(shape)
    )

    def cut(view: Any) -> Any:
        if not is_dask_array(view):
            # Dask copies what it is given, which would expand a broadcast view.
            steps = zip(view.strides, view.shape, strict=True)
            view = view[(*(slice(None if step or not n else 1) for step, n in steps), ...)]
        spans = zip(view.shape, shape, chunks, strict=True)
        own = tuple(sizes if n == extent else (1,) for n, extent, sizes in spans)
        return view.rechunk(own) if is_dask_array(view) else dask.array.from_array(view, own)

    return chunks, list(map(cut, views))
