"""Fused functions of Dask arrays.

Between its views, and any reductions across blocks, a function runs on each block as it stands.
Dask makes those views, and those reductions merge their blocks' states as any other does.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import dask.array
import numpy as np

from axisfold.api.lazy.graphs import Chunks, Layer, in_blocks
from axisfold.api.lazy.workers import Worker, checked_block
from axisfold.errors import UnsupportedError
from axisfold.operations.inputs import Input
from axisfold.planning.fusion.frames import Frame, indices_along
from axisfold.tensors.axes import Shape, dense_strides
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values
from axisfold.tracing.graph import Graph, Node, View
from axisfold.tracing.task import FusedTask


@in_blocks.register(FusedTask)
def fuse_in_blocks(whole: FusedTask, arrays: Sequence[Any], worker: Worker) -> list[Any]:
    lazy = _Lazy(whole, worker, {})
    for number, node in enumerate(whole.graph.nodes):
        lazy.add(number, node, arrays)
    for number in whole.graph.outputs:
        if number in lazy.spread:
            name, axes = lazy.spread[number]
            raise UnsupportedError(
                f"{whole.name} uses its {name} for each element, but that reduces axes {axes} of a "
                f"Dask array across blocks; rechunk({dict.fromkeys(axes, -1)}), or compute the "
                f"{name} first and pass it in"
            )
    return list(map(lazy.array, whole.graph.outputs))


def fuse_in_passes(
    whole: FusedTask,
    arrays: Sequence[Any],
    worker: Worker,
    compute: Callable[[Sequence[Any]], Sequence[Values]],
) -> list[Any]:
    """Reductions across blocks that each element needs are computed now, in passes of their own."""
    known: dict[int, Any] = {}
    while True:
        lazy = _Lazy(whole, worker, known)
        for number, node in enumerate(whole.graph.nodes):
            lazy.add(number, node, arrays)
        if not lazy.spread:
            return list(map(lazy.array, whole.graph.outputs))
        ready = {
            number: each
            for number, each in lazy.pending.items()
            if lazy.spread.keys().isdisjoint(whole.graph.needed([number]))
        }
        found = compute(list(ready.values()))
        for (number, each), values in zip(ready.items(), found, strict=True):
            known[number] = dask.array.from_array(values, each.chunks, name=False)


def _run(worker: Worker, task: FusedTask, *blocks: Any) -> Values:
    tensors = zip(blocks, task.tensors, strict=False)
    return worker.run(task, [checked_block(x, own.dtype, own.shape) for x, own in tensors])[0]


class _Lazy:
    def __init__(self, whole: FusedTask, worker: Worker, known: Mapping[int, Any]) -> None:
        self._whole, self._nodes, self._worker = whole, whole.graph.nodes, worker
        self._known = known
        self.pending: dict[int, Any] = {}  # the reductions across blocks that are not known
        self._chunks: list[Chunks] = []
        self._cuts: dict[int, Any] = {}  # the nodes at which a block's kernel starts
        self._merged: dict[int, tuple[str, tuple[int, ...]]] = {}  # from a reduction across blocks
        #: The nodes that need such a reduction for each of the blocks that it came from.
        self.spread: dict[int, tuple[str, tuple[int, ...]]] = {}
        self.array = cache(self._array)

    def add(self, number: int, node: Node, inputs: Sequence[Any]) -> None:
        chunks = self._common([self._chunks[each] for each in node.operands], node.shape)
        for marks in (self._merged, self.spread):
            marks.update((number, marks[each]) for each in node.operands if each in marks)
        if number in self._known:
            self._cuts[number] = self._known[number]
        elif node.op == "input":
            self._cuts[number] = dask.array.asarray(inputs[node.detail])
        elif node.op == "view" and not self._broadcasts(node):
            self._cuts[number] = _viewed(self.array(node.operands[0]), node)
        elif node.op == "reduce" and any(
            len(self._chunks[each][axis]) > 1 for each in node.operands for axis in node.detail.axes
        ):
            operands = list(map(self.array, node.operands))
            problem = node.detail.problem(operands[0].shape, [as_dtype(x.dtype) for x in operands])
            (self._cuts[number],) = in_blocks(problem, operands, self._worker)
            self.pending[number] = self._cuts[number]
            self._merged[number] = problem.name, problem.axes
            self.spread.pop(number, None)
        elif node.op != "view":
            for each in (n for n in node.operands if n in self._merged):
                strides = self._nodes[each].detail.strides if self._nodes[each].op == "view" else ()
                if any(
                    len(own) > 1 and not step for own, step in zip(chunks, strides, strict=False)
                ):
                    self.spread[number] = self._merged[each]
        self._chunks.append(self._cuts[number].chunks if number in self._cuts else chunks)

    def _array(self, number: int) -> Any:
        node = self._nodes[number]
        if number in self._cuts:
            return self._cuts[number]
        if node.op == "view":
            return dask.array.broadcast_to(self.array(node.operands[0]), node.shape)
        region = self._whole.graph.needed([number], given=self._cuts)
        leaves = [each for each in region if each in self._cuts]
        inner = (self._nodes[each] for each in region if each not in self._cuts)
        whole = {axis - len(x.shape) for x in inner if x.op == "reduce" for axis in x.detail.axes}
        common = self._common([self._cuts[each].chunks for each in leaves], node.shape)
        cut = {n - len(common): own for n, own in enumerate(common) if len(own) > 1}
        cut = {axis: own for axis, own in cut.items() if axis not in whole}
        arrays = [self._cuts[n].rechunk(_in_blocks(self._nodes[n].shape, cut)) for n in leaves]
        # A task has an input, even if it reads none.
        arrays = arrays or [dask.array.zeros((), bool)]
        chunks, task_for = _in_blocks(node.shape, cut), cache(partial(self._task, number, region))
        layer = Layer(self._worker.name_for(self._whole, arrays, number))
        for index in np.ndindex(*map(len, chunks)):
            task = task_for(tuple((axis, own[index[axis]]) for axis, own in cut.items()))
            places = (zip(index[::-1], x.numblocks[::-1], strict=False) for x in arrays)
            blocks = ([min(at, count - 1) for at, count in place][::-1] for place in places)
            keys = [(x.name, *block) for x, block in zip(arrays, blocks, strict=True)]
            layer.tasks[layer.name, *index] = (partial(_run, self._worker, task), *keys)
        return layer.array(arrays, chunks, node.dtype)

    def _task(
        self, output: int, region: Sequence[int], cut: Sequence[tuple[int, int]]
    ) -> FusedTask:
        """For one block, with these extents along the axes that are cut, counted from the last."""
        numbers, sizes = {old: new for new, old in enumerate(region)}, dict(cut)
        nodes, inputs = list[Node](), list[Input]()
        for number in region:
            node = self._nodes[number]
            axes = enumerate(node.shape, -len(node.shape))
            shape = tuple(int(sizes.get(axis, n)) if n > 1 else n for axis, n in axes)
            if number in self._cuts:
                nodes.append(Node("input", (), shape, node.dtype, len(inputs)))
                inputs.append(Input.of(f"block{len(inputs)}", Tensor.whole(shape, node.dtype)))
                continue
            node = node._replace(shape=shape, operands=tuple(numbers[x] for x in node.operands))
            if node.op == "view":
                node = node._replace(detail=_broadcast(nodes[node.operands[0]].shape, len(shape)))
            nodes.append(node)
        result, graph = (
            Tensor.whole(nodes[-1].shape, nodes[-1].dtype),
            Graph(tuple(nodes), (numbers[output],)),
        )
        inputs = inputs or [Input.of("unused", Tensor.whole((), as_dtype(bool)))]
        return replace(self._whole, inputs=tuple(inputs), results=(result,), graph=graph)

    def _broadcasts(self, view: Node) -> bool:
        own = self._nodes[view.operands[0]].shape
        pairs = zip(own[::-1], view.shape[::-1], strict=False)
        fits = len(own) <= len(view.shape) and all(n in (1, wanted) for n, wanted in pairs)
        return fits and view.detail == _broadcast(own, len(view.shape))

    @staticmethod
    def _common(every: Sequence[Chunks], shape: Shape) -> Chunks:
        """Along each axis, the blocks of the first that has several and the whole extent."""

        def along(axis: int) -> tuple[int, ...]:
            own = (x[axis] for x in every if len(x) >= -axis and sum(x[axis]) == shape[axis] > 1)
            return next((sizes for sizes in own if len(sizes) > 1), (shape[axis],))

        return tuple(map(along, range(-len(shape), 0)))


def _broadcast(own: Shape, rank: int) -> View:
    steps = (step * (n > 1) for n, step in zip(own, dense_strides(own), strict=True))
    return View((*[0] * (rank - len(own)), *steps), 0)


def _in_blocks(shape: Shape, cut: dict[int, tuple[int, ...]]) -> Chunks:
    axes = enumerate(shape, -len(shape))
    return tuple(cut.get(axis, (n,)) if n > 1 else (n,) for axis, n in axes)


def _viewed(array: Any, view: Node) -> Any:
    """A view reshapes, or else it slices, transposes and broadcasts."""
    if 0 in view.shape:
        return dask.array.empty(view.shape, dtype=array.dtype)
    if np.prod(view.shape) == array.size and view.detail == _broadcast(view.shape, len(view.shape)):
        try:
            return array.reshape(view.shape)
        except NotImplementedError:  # Dask only splits or merges axes in one step.
            return array.reshape(-1).reshape(view.shape)
    key, places = list[int | slice](), []
    for start, steps in indices_along(
        Frame(view.detail.offset, view.detail.strides), view.shape, array.shape
    ):
        places += (moving := [axis for axis, step in enumerate(steps) if step])
        stops = (start + steps[axis] * view.shape[axis] for axis in moving)
        slices = (slice(start, None if x < 0 else x, steps[moving[0]]) for x in stops)
        key.append(next(slices, start))
    ordered = array[tuple(key)].transpose(sorted(range(len(places)), key=places.__getitem__))
    spread = ordered[tuple(slice(None) if n in places else None for n in range(len(view.shape)))]
    return dask.array.broadcast_to(spread, view.shape)
