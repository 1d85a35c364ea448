"""Reductions of Dask arrays: a graph that reduces each block, and merges the states in a tree."""

import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.tokenize import tokenize

from axisfold.api import dask_fused  # noqa: F401
from axisfold.api.dask_tasks import Block, BlockTasks, Chunks, in_blocks
from axisfold.api.inputs import host_values, is_dask_array
from axisfold.api.requests import Request
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.operations.problem import Problem
from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.schedule import Strategy
from axisfold.planning.tasks import check_strategy
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.tensor import Tensor

#: A merge holds this many blocks' states at once.
STATES_PER_MERGE = 8

#: A block's number along each axis.
Index = tuple[int, ...]
Key = tuple[Any, ...]


def run_lazily(request: Request, given: Mapping[str, Any], options: dict[str, Any]) -> list[Any]:
    """Every argument is checked now, without a driver: this process may have none."""
    if options.pop("out", None) is not None:
        raise InvalidValueError("a lazy result takes no out; use dask.array.store(result, out)")
    device, strategy = options.pop("device", None), options.pop("strategy", None)
    check_strategy(strategy)
    arrays = {name: _checked(each, request.name, name) for name, each in given.items()}
    tensors = {
        name: Tensor.whole(tuple(map(int, each.shape)), as_dtype(each.dtype))
        for name, each in arrays.items()
    }
    whole = request.pose(tensors, Limits(), options)
    if any(result.layout for result in whole.results):
        raise UnsupportedError("the blocks of a Dask array are NumPy arrays; drop out_layout")
    if isinstance(device, Device):
        for tensor in whole.tensors:
            check_fits(tensor, device.limits)
    elif device is not None:
        discovery.parse_name(device)
    return in_blocks(whole, [arrays[each.name] for each in whole.inputs], device, strategy)


@in_blocks.register(Problem)
def _reduce_in_blocks(
    whole: Problem, arrays: Sequence[Any], device: Device | str | None, strategy: Strategy | None
) -> list[Any]:
    tasks, names = BlockTasks(whole, device, strategy), [each.name for each in whole.operations]
    chunks, inputs = _in_common_blocks(whole, arrays)
    settings = repr((whole, device, getattr(device, "limits", None), strategy))
    token = tokenize([each.name for each in inputs], settings)
    graph = _Graph(inputs, chunks, tasks, f"axisfold-{'-'.join(names)}-{token}")
    return [graph.result(number) for number in range(len(names))]


def _checked(x: Any, function: str, name: str) -> Any:
    if not is_dask_array(x):
        return host_values(x, function, name)
    if any(math.isnan(extent) for extent in x.shape):
        raise InvalidValueError(
            f"this Dask array's shape {x.shape} is not known; call its compute_chunk_sizes() first"
        )
    host_values(x._meta, function, name)  # An empty sample of a block, which may be masked.
    return x


def _in_common_blocks(whole: Problem, arrays: Sequence[Any]) -> tuple[Chunks, list[Any]]:
    """Each axis is cut as in the first Dask array that spans it. A broadcast one has one block."""
    rank = len(whole.shape)
    views = [each.aligned(array, rank) for each, array in zip(whole.inputs, arrays, strict=True)]
    lazy = list(filter(is_dask_array, views))
    chunks = tuple(
        next((each.chunks[axis] for each in lazy if each.shape[axis] == extent), (extent,))
        for axis, extent in enumerate(whole.shape)
    )

    def cut(view: Any) -> Any:
        if not is_dask_array(view):
            # Dask copies what it is given, which would expand a broadcast view.
            steps = zip(view.strides, view.shape, strict=True)
            view = view[(*(slice(None if step or not n else 1) for step, n in steps), ...)]
        spans = zip(view.shape, whole.shape, chunks, strict=True)
        own = tuple(sizes if n == extent else (1,) for n, extent, sizes in spans)
        return view.rechunk(own) if is_dask_array(view) else dask.array.from_array(view, own)

    return chunks, list(map(cut, views))


class _Graph:
    """For each block of the results, it has one task that returns all of them."""

    def __init__(self, inputs: Sequence[Any], chunks: Chunks, tasks: BlockTasks, name: str) -> None:
        self._inputs, self._chunks, self._tasks, self._name = inputs, chunks, tasks, name
        self._whole: Problem = tasks.whole
        self._starts = [[0, *itertools.accumulate(sizes)] for sizes in chunks]
        self._layer: dict[Key, Any] = {}
        self._ends: dict[Index, Key] = {}
        groups: dict[Index, list[Index]] = {}
        for index in np.ndindex(*map(len, chunks)):
            groups.setdefault(self._in_result(index, reduced=0), []).append(index)
        for place, blocks in groups.items():
            self._ends[place] = self._add("results", self._results_task(blocks))
        self._graph = HighLevelGraph.from_collections(name, self._layer, dependencies=inputs)

    def result(self, number: int) -> Any:
        tensor, name = self._whole.results[number], f"{self._name}-{number}"
        pick = operator.itemgetter(number)
        layer = {(name, *place): (pick, key) for place, key in self._ends.items()}
        graph = HighLevelGraph(
            {**self._graph.layers, name: layer}, {**self._graph.dependencies, name: {self._name}}
        )
        chunks = self._in_result(self._chunks, reduced=(1,))
        meta = np.empty((0,) * len(chunks), tensor.dtype.numpy)
        return dask.array.Array(graph, name, chunks, meta=meta)

    def _results_task(self, blocks: Sequence[Index]) -> tuple[Any, ...]:
        tasks = self._tasks
        shape = reduced_shape(self._shape(blocks[0]), self._whole.axes, self._whole.keepdims)
        if 0 in shape:
            return (partial(tasks.no_results, shape),)
        # Empty blocks add nothing. Where all are, one of them gives the result for no elements.
        blocks = [index for index in blocks if 0 not in self._shape(index)] or blocks[:1]
        if math.prod(self._shape(blocks[0])) == self._whole.count * math.prod(shape):
            return self._on_block(tasks.reduce, blocks[0])
        states = [self._add("states", self._on_block(tasks.states, index)) for index in blocks]
        while len(states) > STATES_PER_MERGE:
            merges = math.ceil(len(states) / STATES_PER_MERGE)
            cuts = [len(states) * number // merges for number in range(merges + 1)]
            states = [
                self._add("merge", (tasks.merge, *states[start:stop]))
                for start, stop in itertools.pairwise(cuts)
            ]
        return partial(tasks.finish, shape), *states

    def _add(self, stage: str, task: tuple[Any, ...]) -> Key:
        key = f"{stage}-{self._name}", len(self._layer)
        self._layer[key] = task
        return key

    def _shape(self, index: Index) -> Shape:
        return tuple(int(sizes[at]) for sizes, at in zip(self._chunks, index, strict=True))

    def _on_block(self, task: Callable[..., Any], index: Index) -> tuple[Any, ...]:
        origin = tuple(int(starts[at]) for starts, at in zip(self._starts, index, strict=True))
        keys, shapes = [], []
        for each in self._inputs:
            own = [min(at, count - 1) for at, count in zip(index, each.numblocks, strict=True)]
            keys.append((each.name, *own))
            shapes.append(tuple(int(each.chunks[axis][at]) for axis, at in enumerate(own)))
        return partial(task, Block(self._shape(index), origin, tuple(shapes))), *keys

    def _in_result(self, by_axis: Sequence[Any], reduced: Any) -> tuple[Any, ...]:
        """What each axis has, with `reduced` for the reduced ones if the result keeps them."""
        axes, keepdims = self._whole.axes, self._whole.keepdims
        return tuple(
            reduced if axis in axes else each
            for axis, each in enumerate(by_axis)
            if keepdims or axis not in axes
        )
