"""Reductions of Dask arrays: a graph that reduces each block, and merges the states in a tree."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from axisfold.api.lazy.graphs import (
    BLOCKS_PER_MERGE,
    Chunks,
    Index,
    Key,
    Layer,
    block_shape,
    in_blocks,
    in_common_blocks,
)
from axisfold.api.lazy.reduction_tasks import Block, BlockTasks
from axisfold.api.lazy.workers import Worker
from axisfold.operations.problem import Problem
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.storage import WORD_BYTES


@in_blocks.register(Problem)
def _reduce_in_blocks(whole: Problem, arrays: Sequence[Any], worker: Worker) -> list[Any]:
    chunks, inputs = in_common_blocks(whole, whole.shape, arrays)
    graph = _Graph(inputs, chunks, BlockTasks(whole, worker), worker.name_for(whole, inputs))
    return [graph.result(number) for number in range(len(whole.results))]


class _Graph:
    """For each block of the results, it has one task that returns all of them."""

    def __init__(self, inputs: Sequence[Any], chunks: Chunks, tasks: BlockTasks, name: str) -> None:
        self._inputs, self._chunks, self._tasks, self._name = inputs, chunks, tasks, name
        self._whole: Problem = tasks.whole
        self._starts = [[0, *itertools.accumulate(sizes)] for sizes in chunks]
        self._layer = Layer(name)
        self._ends: dict[Index, Key] = {}
        groups: dict[Index, list[Index]] = {}
        for index in np.ndindex(*map(len, chunks)):
            groups.setdefault(self._in_result(index, reduced=0), []).append(index)
        for place, blocks in groups.items():
            self._ends[place] = self._layer.add("results", self._results_task(blocks))
        self._graph = self._layer.graph(inputs)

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
        states = [
            self._layer.add("states", self._on_block(tasks.states, index)) for index in blocks
        ]
        nbytes = math.prod(shape) * self._whole.reducers.state_words * WORD_BYTES
        last = self._layer.merged(tasks.merge, states, nbytes, BLOCKS_PER_MERGE)
        return partial(tasks.finish, shape), *last

    def _shape(self, index: Index) -> Shape:
        return block_shape(self._chunks, index)

    def _on_block(self, task: Callable[..., Any], index: Index) -> tuple[Any, ...]:
        origin = tuple(int(starts[at]) for starts, at in zip(self._starts, index, strict=True))
        keys, shapes = [], []
        for each in self._inputs:
            own = [min(at, count - 1) for at, count in zip(index, each.numblocks, strict=True)]
            keys.append((each.name, *own))
            shapes.append(block_shape(each.chunks, own))
        return partial(task, Block(self._shape(index), origin, tuple(shapes))), *keys

    def _in_result(self, by_axis: Sequence[Any], reduced: Any) -> tuple[Any, ...]:
        """What each axis has, with `reduced` for the reduced ones if the result keeps them."""
        axes, keepdims = self._whole.axes, self._whole.keepdims
        return tuple(
            reduced if axis in axes else each
            for axis, each in enumerate(by_axis)
            if keepdims or axis not in axes
        )
