"""From a copy to a recipe."""

from functools import partial

from axisfold.operations.copying import Copy
from axisfold.planning.device.limits import Limits
from axisfold.planning.passes import Pass
from axisfold.planning.recipe import RecipeBuilder, launched
from axisfold.planning.schedule.options import CPU_WORKGROUP_SIZES
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.spec import MapSpec
from axisfold.planning.schedule.walk import walk_of
from axisfold.planning.space.canonical import box_of
from axisfold.planning.space.chunks import check_chunk_count, cut, fits
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
from axisfold.planning.space.tile_shapes import tilings
from axisfold.planning.space.tiling import VECTOR_BITS, WORD_BITS, Tiling
from axisfold.planning.tasks import add_passes

GPU_WORKGROUP_SIZE = 256
#: A store to part of a word is two atomics and a branch, about as much as this many plain ones.
PARTIAL_STORE_COST = 8


@add_passes.register
def add_copy(copy: Copy, builder: RecipeBuilder) -> None:
    (source,), (result,) = copy.inputs, copy.results
    reads, writes = Operand.of(SOURCE, 0, source.tensor), Operand.of(SINK, 1, result)
    placed = [(source.tensor, source.places), (result, range(len(result.shape)))]
    if result.size:
        add_map(builder, Job(box_of(result.shape, {}, placed), (reads,), (writes,)).canonical())


def add_map(builder: RecipeBuilder, job: Job) -> None:
    """A thread for each tile, in as many passes as the bindings need."""
    limits = builder.limits
    if fits(job, limits):
        builder.add_pass(job, partial(_map_pass, limits=limits))
    else:
        check_chunk_count(job, limits)
        builder.add_slices(job, *cut(job, limits), partial(add_map, builder))


def _map_pass(job: Job, limits: Limits) -> Pass:
    tiling = min(tilings(job, 0, VECTOR_BITS), key=_transfers_per_element)
    usual = CPU_WORKGROUP_SIZES[-1] if limits.device_class == "cpu" else GPU_WORKGROUP_SIZE
    size = min(usual, limits.workgroup_size)
    schedule = Schedule(tiling.tile, size, threads=1, unroll=1, splits=1, subgroups=False)
    spec = MapSpec(walk_of(tiling, schedule, limits))
    return launched(tiling, schedule, spec, job.windows(limits.offset_alignment), {}, limits)


def _transfers_per_element(tiling: Tiling) -> float:
    (reads,), (writes,) = tiling.inputs, tiling.outputs
    per_store = PARTIAL_STORE_COST if writes.granule_bits < WORD_BITS else 1
    return (tiling.transfers(reads) + tiling.transfers(writes) * per_store) / tiling.elements
