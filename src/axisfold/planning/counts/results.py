"""The passes around a count: those that clear its totals, and those that make results of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from axisfold.operations.counts import Count, widths
from axisfold.planning.counts.specs import TOTALS, WIDTHS, BinResultSpec
from axisfold.planning.maps import (
    GPU_WORKGROUP_SIZE,
    add_fill,
    add_map,
    constant_operand,
    stretch_of,
)
from axisfold.planning.passes import Pass
from axisfold.planning.planner import Planner
from axisfold.planning.recipe import RecipeBuilder, launched
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.stretching import typical_job
from axisfold.planning.schedule.walk import walk_of
from axisfold.planning.space.canonical import Axis, Box, Stride, box_of
from axisfold.planning.space.chunks import cut, fits
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
from axisfold.planning.space.tile_shapes import tilings
from axisfold.planning.space.tiling import VECTOR_BITS, Tiling
from axisfold.reducers.bin_totals import BinTotal
from axisfold.reducers.fused import FusedReducers
from axisfold.reducers.totals import Sum
from axisfold.tensors.dtypes import FLOAT32, FLOAT64, UINT64
from axisfold.tensors.storage import padded_bytes
from axisfold.tensors.tensor import Tensor


def add_table(builder: RecipeBuilder, resource: int, nbytes: int, table: bytes) -> None:
    """Fill a scratch buffer with a table, which may be empty, and then with zeros."""
    size = UINT64.itemsize
    sink = Operand(SINK, resource, UINT64, UINT64.bits, nbytes)
    first = padded_bytes(len(table)) // size * bool(table)
    if table:
        box = Box((Axis(first, False, (Stride(1), Stride(1))),), (0, 0))
        add_map(builder, Job(box, (constant_operand(builder, SOURCE, table, UINT64),), (sink,)))
    add_fill(builder, sink, stretch_of(nbytes // size - first, first))


def add_results(builder: RecipeBuilder, job: Job, total: BinTotal | None) -> None:
    """A thread for each bin, or for each texel of them. A reduced axis is that of a few planes."""
    limits = builder.limits

    def plan(job: Job) -> Pass:
        smallest = tilings(typical_job(job), 0, VECTOR_BITS)[0]
        tiling = Tiling(job, tuple(a.extent if a.reduced else tile for a, tile in smallest.axes))
        size = min(GPU_WORKGROUP_SIZE, limits.workgroup_size)
        schedule = Schedule(tiling.tile, size, threads=1, unroll=1, splits=1, subgroups=False)
        spec = BinResultSpec(walk_of(tiling, schedule, limits), total)
        windows = job.windows(limits.offset_alignment)
        return launched(tiling, schedule, spec, windows, {"zero": 0}, limits)

    if fits(job, limits):
        builder.add_pass(job, plan)
    else:
        rows = [axis for axis in job.box.axes if not axis.reduced]
        number, length = cut(replace(job, box=replace(job.box, axes=tuple(rows))), limits)
        number = job.box.axes.index(rows[number])
        builder.add_slices(job, number, length, partial(add_results, builder, total=total))


def sums_before_densities(count: Count, builder: RecipeBuilder) -> tuple[Tensor, Operand]:
    """Scratch memory for what would be the result without `density`, as floats."""
    (result,) = count.results
    sums = Tensor.whole(result.shape, FLOAT64 if result.dtype is FLOAT64 else FLOAT32)
    return sums, Operand.of(SINK, builder.add_scratch(sums.bindable_bytes), sums)


def add_densities(count: Count, builder: RecipeBuilder, sums: Operand) -> None:
    assert count.edges and sums.dtype
    (result,), real, source = count.results, sums.dtype, replace(sums, name=SOURCE)
    shape, last = result.shape, len(result.shape) - 1
    every, rows = (Tensor.whole(shape, real), range(last + 1)), Tensor.whole(shape[:-1], real)
    totals = Operand.of(SINK, builder.add_scratch(rows.bindable_bytes), rows)
    box = box_of(shape, {last: 0}, [every, (rows, range(last))])
    planner = _Follower(
        builder, FusedReducers((Sum("sum", real, real),)), {"zero": 0, "count": float(count.bins)}
    )
    planner.strategy = None
    planner.solve(Job(box, (source,), (totals,)).canonical(), depth=0)

    with np.errstate(over="ignore"):
        each_width = constant_operand(
            builder, WIDTHS, widths(count.edges).astype(real.numpy).tobytes(), real
        )
    placed = [every, (Tensor.whole(shape[-1:], real), [last]), (rows, range(last))]
    box = box_of(shape, {}, [*placed, (result, range(last + 1))])
    inputs = source, each_width, replace(totals, name=TOTALS)
    job = Job(box, inputs, (Operand.of(SINK, len(count.inputs), result),))
    add_results(builder, job.canonical(), None)


class _Follower(Planner):
    """Its reduction is a small part of the recipe, and not the one to explain or to tune."""

    def lead_with(self, job: Job) -> None:
        return None
