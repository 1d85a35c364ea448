"""Scans of Dask arrays: each block starts from the merged states of the blocks before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.tokenize import tokenize

from axisfold.api.dask_tasks import Block, BlockTasks
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.memory.host import HostData
from axisfold.engine.run.prepared import prepared_for
from axisfold.operations.definition import X
from axisfold.operations.inputs import Input
from axisfold.operations.named import NAMED
from axisfold.operations.scans import STARTS, Scan
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.axes import Shape
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

Key = tuple[Any, ...]


def scan_in_blocks(
    whole: Scan, arrays: Sequence[Any], device: Device | str | None, strategy: Strategy | None
) -> list[Any]:
    (x,), dtype = arrays, whole.results[0].dtype
    if not whole.source.size:
        return [dask.array.empty(whole.results[0].shape, dtype=dtype.numpy)]
    if whole.axis is None:
        x, flat = x.ravel(), Tensor.whole(whole.results[0].shape, whole.source.dtype)
        flags = {"reverse": whole.reverse, "exclusive": whole.exclusive}
        posed = NAMED[whole.name].pose(flat, 0, dtype=dtype, **flags)
        assert isinstance(posed, Scan)
        whole = posed
    settings = repr((whole, device, getattr(device, "limits", None), strategy))
    name = f"axisfold-{whole.name}-{tokenize(x.name, settings)}"
    layer = _Layer(x, _ScanTasks(whole, BlockTasks(whole.totals, device, strategy)), name)
    graph = HighLevelGraph.from_collections(name, layer.tasks, dependencies=[x])
    return [dask.array.Array(graph, name, x.chunks, meta=np.empty((0,) * x.ndim, dtype.numpy))]


@dataclass(frozen=True, eq=False)
class _ScanTasks:
    whole: Scan
    totals: BlockTasks

    def scan(self, block: Block, x: Any, *earlier: Values) -> Values:
        totals, dtype = self.totals, self.whole.results[0].dtype
        data = {X: HostData.of(totals.checked(block, [x])[0])}
        if earlier:
            data[STARTS] = HostData.of(totals.merge(*earlier) if earlier[1:] else earlier[0])
        inputs = tuple(Input.of(name, each.tensor) for name, each in data.items())
        scan = replace(self.whole, inputs=inputs, results=(Tensor.whole(block.shape, dtype),))
        prepared = prepared_for(discovery.device(totals.device), scan, totals.strategy)
        return prepared.evaluate(list(data.values()))[0]


class _Layer:
    """The states of a line of blocks merge in a Fenwick tree, so no chain of sums is long."""

    def __init__(self, x: Any, work: _ScanTasks, name: str) -> None:
        self._x, self._work, self._name = x, work, name
        self.tasks: dict[Key, Any] = {}
        axis, lines = work.whole.axis or 0, dict[Shape, list[Shape]]()
        for index in np.ndindex(*x.numblocks):
            shape = self._block(index).shape
            if 0 in shape:
                self.tasks[name, *index] = (
                    partial(np.empty, shape, work.whole.operation.dtype.numpy),
                )
            else:
                lines.setdefault(index[:axis] + index[axis + 1 :], []).append(index)
        for line in lines.values():
            self._add_line(line[::-1] if work.whole.reverse else line)

    def _add_line(self, line: Sequence[Shape]) -> None:
        totals = self._work.totals
        earlier: list[Key] = []  # a state for each bit of the number of blocks so far
        for count, index in enumerate(line, 1):
            block, key = self._block(index), (self._x.name, *index)
            self.tasks[self._name, *index] = (partial(self._work.scan, block), key, *earlier)
            if count < len(line):
                earlier.append(self._add("states", (partial(totals.states, block), key)))
                if (merged := (count & -count).bit_length()) > 1:
                    earlier[-merged:] = [self._add("merge", (totals.merge, *earlier[-merged:]))]

    def _add(self, stage: str, task: tuple[Any, ...]) -> Key:
        key = f"{stage}-{self._name}", len(self.tasks)
        self.tasks[key] = task
        return key

    def _block(self, index: Shape) -> Block:
        shape = tuple(int(sizes[at]) for sizes, at in zip(self._x.chunks, index, strict=True))
        return Block(shape, (0,) * len(shape), (shape,))  # A sum does not ask where it lies.
