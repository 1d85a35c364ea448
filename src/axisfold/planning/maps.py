"""Jobs that reduce nothing, such as copies: a thread for each tile."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from axisfold.formulas.formula import Formula, Load, Step
from axisfold.formulas.stages import instructions
from axisfold.operations.copying import Copy
from axisfold.planning.device.limits import Limits
from axisfold.planning.passes import Pass
from axisfold.planning.recipe import RecipeBuilder, launched
from axisfold.planning.schedule.options import CPU_WORKGROUP_SIZES, MAX_TRIP_INSTRUCTIONS
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.spec import MapSpec
from axisfold.planning.schedule.staging import is_staged, staged
from axisfold.planning.schedule.stretching import typical_job
from axisfold.planning.schedule.walk import walk_of
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride, box_of
from axisfold.planning.space.chunks import check_chunk_count, cut, fits
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
from axisfold.planning.space.tile_shapes import tilings
from axisfold.planning.space.tiling import VECTOR_BITS, Access, Tiling
from axisfold.planning.tasks import add_passes
from axisfold.reducers.numbers import loaded_dtype
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import padded_bytes

GPU_WORKGROUP_SIZE = 256
#: A store to part of a word is two atomics and a branch, about as much as this many plain ones.
PARTIAL_STORE_COST = 8
#: Where a thread moves more than one vector in a row, each instruction uses parts of sectors.
SCATTERED_COST = 2
#: Of an element that is stored through shared memory, and of finding a thread's place.
STAGED_COST, THREAD_COST = 0.75, 2


@add_passes.register
def add_copy(copy: Copy, builder: RecipeBuilder) -> None:
    (source,), (result,) = copy.inputs, copy.results
    reads, writes = Operand.of(SOURCE, 0, source.tensor), Operand.of(SINK, 1, result)
    placed = [(source.tensor, source.places), (result, range(len(result.shape)))]
    if result.size:
        add_map(builder, Job(box_of(result.shape, {}, placed), (reads,), (writes,)).canonical())


def add_map(
    builder: RecipeBuilder,
    job: Job,
    formula: Formula | None = None,
    arguments: Mapping[str, int | float] | None = None,
) -> None:
    """In as many passes as the bindings need. With no formula, it copies and casts."""
    if formula is None:
        formula, job = _casting(job), replace(job, outputs=(replace(job.outputs[0], result=0),))
    limits, arguments = builder.limits, arguments or {"zero": 0}
    if fits(job, limits):
        builder.add_pass(job, partial(_map_pass, formula, arguments, limits))
    else:
        check_chunk_count(job, limits)
        add = partial(add_map, builder, formula=formula, arguments=arguments)
        builder.add_slices(job, *cut(job, limits), add)


def constant_operand(builder: RecipeBuilder, name: str, data: bytes, dtype: DType) -> Operand:
    return Operand(name, builder.add_constant(data), dtype, dtype.bits, padded_bytes(len(data)))


def add_fill(builder: RecipeBuilder, sink: Operand, box: Box, value: float = 0) -> None:
    """The box's last strides are the sink's."""
    assert sink.dtype
    data = np.array(value, sink.dtype.numpy).tobytes()
    source = constant_operand(builder, SOURCE, data, sink.dtype)
    axes = tuple(replace(axis, strides=(STILL, axis.strides[-1])) for axis in box.axes)
    filling = Job(Box(axes, (0, box.bases[-1])), (source,), (replace(sink, name=SINK),))
    add_map(builder, filling.canonical())


def stretch_of(length: int, start: int = 0) -> Box:
    return Box((Axis(length, False, (Stride(1),)),), (start,))


def _casting(job: Job) -> Formula:
    (reads,), (writes,) = job.inputs, job.outputs
    assert reads.dtype and writes.dtype
    load = Step("load", (), loaded_dtype(reads.dtype, reads.storage), Load(reads.name))
    return Formula("copy", (load, Step("cast", (0,), writes.dtype)), (1,))


def _map_pass(
    formula: Formula, arguments: Mapping[str, int | float], limits: Limits, job: Job
) -> Pass:
    each, _ = instructions(formula, formula.outputs, frozenset(x.name for x in job.inputs))
    least, *wider = tilings(typical_job(job), 0, VECTOR_BITS, followed=(0, -1))
    short = (tiling for tiling in wider if tiling.elements * each <= MAX_TRIP_INSTRUCTIONS)
    usual = CPU_WORKGROUP_SIZES[-1] if limits.device_class == "cpu" else GPU_WORKGROUP_SIZE
    size = min(usual, limits.workgroup_size)
    found = [Tiling(job, x.tile) if job.is_open else x for x in (least, *short)]
    stages = {each.tile: bool(is_staged(each, size, 1, 1, limits)) for each in found}
    tiling = min(found, key=lambda each: _cost_of_an_element(each, stages[each.tile]))
    schedule = Schedule(tiling.tile, size, threads=1, unroll=1, splits=1, subgroups=False)
    walk = walk_of(tiling, schedule, limits)
    spec = MapSpec(staged(walk) if stages[tiling.tile] else walk, formula)
    return launched(tiling, schedule, spec, job.windows(limits.offset_alignment), arguments, limits)


def _cost_of_an_element(tiling: Tiling, stages: bool) -> float:
    def cost(access: Access) -> float:
        if stages and access in tiling.outputs:
            return STAGED_COST * tiling.elements
        is_scattered = tiling.run_elements(access) * access.element_bits > VECTOR_BITS
        is_scattered |= access.halves and tiling.run_elements(access) > 2
        is_partial = access in tiling.outputs and access.shares_words
        each = PARTIAL_STORE_COST if is_partial else SCATTERED_COST if is_scattered else 1
        return tiling.transfers(access) * each

    return (THREAD_COST + sum(map(cost, tiling.inputs + tiling.outputs))) / tiling.elements
