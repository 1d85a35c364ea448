"""A call with a large array on disk: the graph that Dask arrays get, run at once into NumPy's."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import dask
import numpy as np

from axisfold.api import disk_arrays
from axisfold.api.disk_arrays import DiskArray, in_regions
from axisfold.api.lazy.calls import posed
from axisfold.api.lazy.fused import fuse_in_passes
from axisfold.api.lazy.graphs import in_blocks
from axisfold.api.lazy.grids import block_of, grown, in_blocks_near, lengths_of
from axisfold.api.lazy.passes import run_pass
from axisfold.api.lazy.spill import spilled
from axisfold.api.outputs import adopt_out_options, check_out, filled
from axisfold.api.requests import Request
from axisfold.engine.devices import discovery
from axisfold.engine.memory.capacity import check_host_holds
from axisfold.operations.problem import Problem
from axisfold.operations.quantiles import Quantile
from axisfold.operations.task import Task
from axisfold.tensors.axes import Shape
from axisfold.tensors.storage import WORD_BYTES, ceil_div
from axisfold.tensors.values import Values
from axisfold.tracing.task import FusedTask

#: A merge has several copies of its states in memory, so they are at most a block over this.
STATES_PER_BLOCK = 4


def run_on_disk(
    request: Request, given: Mapping[str, Values | DiskArray], options: dict[str, Any]
) -> Sequence[Any]:
    out = options.pop("out", None)
    outs = () if out is None else adopt_out_options(out, request.results, options)
    device = options["device"] = discovery.device(options.get("device"))
    whole, inputs, worker = posed(request, given, options)
    if outs:
        check_out(outs, whole.results, inputs, device)
    else:
        for result in whole.results:
            check_host_holds(result, "a result")
    compute = partial(_computed, [each for each in inputs if isinstance(each, DiskArray)])
    with ExitStack() as files:
        arrays = _as_dask_arrays(whole, list(map(in_regions, inputs)), files)
        if isinstance(whole, FusedTask):
            lazy = fuse_in_passes(whole, arrays, worker, compute)
        else:
            lazy = in_blocks(whole, arrays, worker)
        if not outs:
            return [result if result.ndim else result[()] for result in compute(lazy)]
        # An error leaves `out` alone.
        return filled(outs, compute(lazy)) if whole.unanswerable else compute(lazy, outs)


def _computed(
    sources: Sequence[DiskArray], arrays: Sequence[Any], outs: Sequence[Values] = ()
) -> Sequence[Values]:
    outs = outs or [np.empty(each.shape, each.dtype) for each in arrays]
    if _is_for_their_scheduler(sources):
        return filled(outs, dask.compute(*arrays))
    run_pass(arrays, [out.__setitem__ for out in outs], sum(each.nbytes for each in sources))
    return outs


def _is_for_their_scheduler(sources: Sequence[DiskArray]) -> bool:
    """A cluster's blocks may be nowhere else, while an open file cannot be sent to it."""
    is_chosen = dask.config.get("scheduler", None) is not None
    return is_chosen and all(each.dask is not None for each in sources)


def _as_dask_arrays(whole: Task, inputs: Sequence[DiskArray], files: ExitStack) -> list[Any]:
    """The largest sets the blocks, and the others follow it as far as their own chunks allow."""
    places = [each.places for each in whole.inputs]
    if isinstance(whole, FusedTask):  # Its inputs broadcast by their last axes.
        places = [tuple(range(-len(each), 0)) for each in places]
    pairs = list(zip(inputs, places, strict=True))
    lead, along = max(pairs, key=lambda pair: (pair[0].size, bool(pair[0].chunks)))
    rows = [axis for axis, place in enumerate(along) if place in _reduced(whole, lead.shape)]
    most = max(disk_arrays.BLOCK_BYTES // _element_bytes(whole, lead.size), 1)
    # A quantile's state is no smaller than a short row, so those must be read whole.
    needs_rows = isinstance(whole, Quantile) and whole.count <= most
    block = block_of(lead, most, rows)
    if needs_rows and any(block[axis] < lead.shape[axis] for axis in rows):
        block = grown(lead.shape, (1,) * len(along), most, rows)
    sizes = dict(zip(zip(along, lead.shape, strict=True), block, strict=True))

    @cache  # An array that is given twice is read once.
    def cut(x: DiskArray, own: Sequence[int]) -> Any:
        axes = list(zip(own, x.shape, strict=True))
        if any(axis not in sizes and axis[1] != 1 for axis in axes):
            return in_blocks_near(x, block_of(x, most))
        wanted = tuple(sizes.get(axis, 1) for axis in axes)
        blocks = in_blocks_near(x, wanted)
        is_too_large = math.prod(blocks.chunksize) > 2 * max(most, math.prod(x.chunks or ()))
        if needs_rows and is_too_large and not _is_for_their_scheduler([x]):
            copy = files.enter_context(spilled(in_blocks_near(x, block_of(x, most))))
            return in_blocks_near(copy, wanted)
        return blocks

    arrays = [cut(*pair) for pair in pairs]
    if isinstance(whole, Problem):
        arrays[0] = _with_small_states(whole, arrays[0])
    return arrays


def _reduced(whole: Task, shape: Shape) -> Sequence[int]:
    """Blocks that are long in these axes leave the fewest states."""
    if not isinstance(whole, FusedTask):
        axes = whole.settings["axes"]
        assert isinstance(axes, tuple)
        return axes
    nodes = whole.graph.nodes
    own = (x for x in nodes if x.op == "reduce" and nodes[x.operands[0]].shape == shape)
    return [axis - len(shape) for node in own for axis in node.detail.axes]


def _element_bytes(whole: Task, size: int) -> int:
    """The most that an element of the lead takes in any input, result or intermediate."""
    widths = [ceil_div(each.nbytes, size) for each in whole.tensors]
    if isinstance(whole, FusedTask):
        widths += [node.dtype.itemsize for node in whole.graph.nodes if node.shape]
    return max(widths)


def _with_small_states(whole: Problem, x: Any) -> Any:
    """The states of a few large planes outweigh them, so such a block is reduced in strips."""
    reduced = [axis for axis, place in enumerate(whole.inputs[0].places) if place in whole.axes]
    if all(x.numblocks[axis] == 1 for axis in reduced):
        return x
    state_bytes = whole.reducers.state_words * WORD_BYTES
    outputs = tuple(1 if axis in reduced else n for axis, n in enumerate(x.chunksize))
    most = disk_arrays.BLOCK_BYTES // STATES_PER_BLOCK // state_bytes
    strip = grown(outputs, (1,) * x.ndim, most)
    strips = {
        axis: tuple(length for n in x.chunks[axis] for length in lengths_of(n, size))
        for axis, size in enumerate(strip)
        if size < outputs[axis]
    }
    return x.rechunk(strips, method="tasks")
