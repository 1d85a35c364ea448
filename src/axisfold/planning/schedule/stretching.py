"""From the schedule of a job's typical extents to one that is right for all its extents."""

from dataclasses import replace

from axisfold.extents.evaluation import typically
from axisfold.extents.guards import guard
from axisfold.extents.symbolic import (
    Symbolic,
    common_factor,
    highest,
    is_open,
    larger,
    smaller,
    typical,
)
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule
from axisfold.planning.space.canonical import Axis
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tiling import Tiling
from axisfold.tensors.storage import TEXEL_COMPONENTS, VECTOR_BYTES, ceil_div, round_up

#: Even for one output, as they fill a large GPU, and one workgroup can still merge them.
ENOUGH_SPLITS = 1024
#: A thread's loop may be this many times as long as typical, or else the job is split.
TRIP_GROWTH = 8


def typical_job(job: Job, longest: bool = False) -> Job:
    """One to choose a schedule for, which is never run. Its rows may be the `longest` instead.

    Its operands start as badly aligned as the strides may leave a row.
    """
    if not job.is_open:
        return job
    axes, bases = job.box.axes, []
    is_longest = longest and sum(axis.reduced for axis in axes) == 1

    def extent(axis: Axis) -> int:
        usual = highest(axis.extent) if is_longest and axis.reduced else typical(axis.extent)
        # A tile of another length would not be whole texels.
        is_cut = axis.is_packed and is_open(axis.extent)
        return round_up(usual, TEXEL_COMPONENTS) if is_cut else usual

    for number, (operand, base) in enumerate(zip(job.operands, job.box.bases, strict=True)):
        places = (base, *(axis.strides[number].step for axis in axes))
        unit = common_factor(*(each for each in places if isinstance(each, Symbolic)))
        bases.append(typical(base) + unit * bool(unit * operand.element_bytes % VECTOR_BYTES))
    usual = typically(job)
    pairs = zip(usual.box.axes, axes, strict=True)
    own = tuple(replace(plain, extent=extent(axis)) for plain, axis in pairs)
    return replace(usual, box=replace(usual.box, axes=own, bases=tuple(bases)))


def stretched(
    job: Job, schedule: Schedule, most_splits: int, most_trips: int = MAX_TRIPS
) -> Schedule | None:
    """Its splits follow the extents, so as to start about as many workgroups as are typical."""
    if not job.is_open:
        return schedule
    if job.reads_states:  # A merge is short, and one after another would bloat a bundle.
        most_splits = 1
    tiling, block = Tiling(job, schedule.tile), schedule.threads * schedule.unroll
    usual_trips = typical(schedule.trips(tiling.steps))
    blocks = ceil_div(tiling.steps, block)
    unsplit = TRIP_GROWTH * max(usual_trips, TRIP_GROWTH) if most_splits > 1 else most_trips
    if schedule.splits == 1 and highest(blocks) <= min(unsplit, most_trips):
        return schedule
    wanted = max(ENOUGH_SPLITS, schedule.splits, ceil_div(highest(blocks), most_trips))
    most = min(wanted, most_splits, max(highest(blocks), 2))
    trips = max(usual_trips, ceil_div(highest(blocks), most))
    if most < 2 or trips > most_trips:
        return None
    groups = ceil_div(tiling.teams, schedule.teams)
    filling = smaller(smaller(typical(groups) * schedule.splits // groups, most), blocks)
    splits = larger(larger(filling, ceil_div(blocks, trips)), 2)
    schedule = schedule._replace(splits=splits, merge=schedule.merge or "second pass")
    guard(schedule.trips(tiling.steps), trips)  # True by the line above, but too subtle to prove.
    return schedule
