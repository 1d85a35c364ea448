"""Reductions of Dask arrays: a graph that reduces each block, and merges the states in a tree."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.tokenize import tokenize

from axisfold.api.dask_tasks import BlockTasks
from axisfold.api.inputs import host_values
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.planning.device.fitting import check_fits, pose_problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.planner import check_strategy
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.problem import Problem
from axisfold.tensors.tensor import Tensor

#: A merge holds this many blocks' states at once.
STATES_PER_MERGE = 8

#: A block's number along each axis.
Index = tuple[int, ...]
Key = tuple[Any, ...]


def reduce_lazily(
    names: tuple[str, ...],
    x: Any,
    axis: Any,
    options: dict[str, Any],
    device: Device | str | None,
    outs: Sequence[Any] | None,
) -> list[Any]:
    """Every argument is checked now, without a driver: this process may have none."""
    if outs is not None:
        raise InvalidValueError("a lazy result takes no out; use dask.array.store(result, out)")
    strategy = options.pop("strategy", None)
    check_strategy(strategy)
    whole = pose_problem(names, _describe(x), axis, Limits(), **options)
    if any(result.layout for result in whole.results):
        raise UnsupportedError("the blocks of a Dask array are NumPy arrays; drop out_layout")
    if isinstance(device, Device):
        for tensor in (whole.source, *whole.results):
            check_fits(tensor, device.limits)
    elif device is not None:
        discovery.parse_name(device)
    tasks = BlockTasks(whole, options, device, strategy)
    token = tokenize(x.name, repr((whole, device, getattr(device, "limits", None), strategy)))
    graph = _Graph(x, tasks, f"axisfold-{'-'.join(names)}-{token}")
    return [graph.result(number) for number in range(len(names))]


def _describe(x: Any) -> Tensor:
    if any(math.isnan(extent) for extent in x.shape):
        raise InvalidValueError(
            f"this Dask array's shape {x.shape} is not known; call its compute_chunk_sizes() first"
        )
    host_values(x._meta)  # An empty sample of a block: this refuses masked and device arrays.
    return Tensor.whole(tuple(map(int, x.shape)), as_dtype(x.dtype))


class _Graph:
    """For each block of the results, it has one task that returns all of them."""

    def __init__(self, x: Any, tasks: BlockTasks, name: str) -> None:
        self._x, self._tasks, self._name = x, tasks, name
        self._whole: Problem = tasks.whole
        self._starts = [[0, *itertools.accumulate(sizes)] for sizes in x.chunks]
        self._layer: dict[Key, Any] = {}
        self._ends: dict[Index, Key] = {}
        groups: dict[Index, list[Index]] = {}
        for index in np.ndindex(*x.numblocks):
            groups.setdefault(self._in_result(index, reduced=0), []).append(index)
        for place, blocks in groups.items():
            self._ends[place] = self._add("results", self._results_task(blocks))
        self._graph = HighLevelGraph.from_collections(name, self._layer, dependencies=[x])

    def result(self, number: int) -> Any:
        tensor, name = self._whole.results[number], f"{self._name}-{number}"
        pick = operator.itemgetter(number)
        layer = {(name, *place): (pick, key) for place, key in self._ends.items()}
        graph = HighLevelGraph(
            {**self._graph.layers, name: layer}, {**self._graph.dependencies, name: {self._name}}
        )
        chunks = self._in_result(self._x.chunks, reduced=(1,))
        meta = np.empty((0,) * len(chunks), tensor.dtype.numpy)
        return dask.array.Array(graph, name, chunks, meta=meta)

    def _results_task(self, blocks: Sequence[Index]) -> tuple[Any, ...]:
        tasks, source = self._tasks, self._x.name
        shape = reduced_shape(self._shape(blocks[0]), self._whole.axes, self._whole.keepdims)
        if 0 in shape:
            return (partial(tasks.no_results, shape),)
        # Empty blocks add nothing. Where all are, one of them gives the result for no elements.
        blocks = [index for index in blocks if 0 not in self._shape(index)] or blocks[:1]
        if math.prod(self._shape(blocks[0])) == self._whole.count * math.prod(shape):
            return partial(tasks.reduce, self._shape(blocks[0])), (source, *blocks[0])
        states = [
            self._add("states", (partial(tasks.states, *self._place(index)), (source, *index)))
            for index in blocks
        ]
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
        return tuple(int(sizes[at]) for sizes, at in zip(self._x.chunks, index, strict=True))

    def _place(self, index: Index) -> tuple[Shape, Index]:
        origin = tuple(int(starts[at]) for starts, at in zip(self._starts, index, strict=True))
        return self._shape(index), origin

    def _in_result(self, by_axis: Sequence[Any], reduced: Any) -> tuple[Any, ...]:
        """What each axis has, with `reduced` for the reduced ones if the result keeps them."""
        axes, keepdims = self._whole.axes, self._whole.keepdims
        return tuple(
            reduced if axis in axes else each
            for axis, each in enumerate(by_axis)
            if keepdims or axis not in axes
        )
