"""Scans of Dask arrays: each block starts from the merged states of the blocks before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array
import numpy as np

from axisfold.api.lazy.graphs import Index, Key, Layer, block_shape, in_blocks
from axisfold.api.lazy.reduction_tasks import Block, BlockTasks
from axisfold.api.lazy.workers import Worker
from axisfold.engine.memory.host import HostData
from axisfold.operations.definition import X
from axisfold.operations.inputs import Input
from axisfold.operations.named import NAMED
from axisfold.operations.scans import STARTS, Scan
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


@in_blocks.register(Scan)
def _scan_in_blocks(whole: Scan, arrays: Sequence[Any], worker: Worker) -> list[Any]:
    (x,), dtype = arrays, whole.results[0].dtype
    if not whole.source.size:
        chunks = -1 if whole.axis is None else x.chunks
        return [dask.array.empty(whole.results[0].shape, dtype=dtype.numpy, chunks=chunks)]
    if whole.axis is None:
        x = x.rechunk([tuple(filter(None, sizes)) for sizes in x.chunks])  # for ravel's sake
        x, flat = x.ravel(), Tensor.whole(whole.results[0].shape, whole.source.dtype)
        flags = {"reverse": whole.reverse, "exclusive": whole.exclusive}
        posed = NAMED[whole.name].pose(flat, 0, dtype=dtype, **flags)
        assert isinstance(posed, Scan)
        whole = posed
    layer, tasks = (
        Layer(worker.name_for(whole, [x])),
        _Tasks(whole, BlockTasks(whole.totals, worker)),
    )
    axis, lines = whole.axis or 0, dict[Index, list[Index]]()
    for index in np.ndindex(*x.numblocks):
        if 0 in (shape := block_shape(x.chunks, index)):
            layer.tasks[layer.name, *index] = (partial(np.empty, shape, dtype.numpy),)
        else:
            lines.setdefault(index[:axis] + index[axis + 1 :], []).append(index)
    for line in lines.values():
        _add_line(layer, x, tasks, line[::-1] if whole.reverse else line)
    return [layer.array([x], x.chunks, dtype)]


@dataclass(frozen=True, eq=False)
class _Tasks:
    whole: Scan
    totals: BlockTasks

    def scan(self, block: Block, x: Any, *earlier: Values) -> Values:
        totals, dtype = self.totals, self.whole.results[0].dtype
        given = {X: totals.checked(block, [x])[0]}
        if earlier:
            given[STARTS] = totals.merge(*earlier) if earlier[1:] else earlier[0]
        inputs = tuple(Input.of(name, HostData.of(each).tensor) for name, each in given.items())
        scan = replace(self.whole, inputs=inputs, results=(Tensor.whole(block.shape, dtype),))
        return totals.worker.run(scan, list(given.values()))[0]


def _add_line(layer: Layer, x: Any, tasks: _Tasks, line: Sequence[Index]) -> None:
    """The states of a line of blocks merge in a Fenwick tree, so no chain of sums is long."""
    earlier: list[Key] = []  # a state for each bit of the number of blocks so far
    for count, index in enumerate(line, 1):
        shape, key = block_shape(x.chunks, index), (x.name, *index)
        block = Block(shape, (0,) * len(shape), (shape,))  # A sum does not ask where it lies.
        layer.tasks[layer.name, *index] = (partial(tasks.scan, block), key, *earlier)
        if count < len(line):
            earlier.append(layer.add("states", (partial(tasks.totals.states, block), key)))
            if (merged := (count & -count).bit_length()) > 1:
                earlier[-merged:] = [layer.add("merge", (tasks.totals.merge, *earlier[-merged:]))]
