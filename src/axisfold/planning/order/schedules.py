"""How a selection is spread over threads, and its passes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from axisfold.errors import UnsupportedError
from axisfold.extents.guards import guard
from axisfold.extents.symbolic import highest, is_open, lowest, typical
from axisfold.planning.device.limits import Limits
from axisfold.planning.order.specs import team_words
from axisfold.planning.powers import ceil_power, floor_power
from axisfold.planning.recipe import RecipeBuilder, launched
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.planning.schedule.stretching import typical_job
from axisfold.planning.schedule.walk import BRANCHING_TILE, Walk, walk_of, without_blocking
from axisfold.planning.space.jobs import Job, Window
from axisfold.planning.space.tiling import VECTOR_BITS, Tiling
from axisfold.tensors.storage import TEXEL_COMPONENTS, ceil_div

#: The figures here are an H100's. With 128, the top 50 of 128,256 took 19.5 us, and not 14.
WORKGROUP_SIZE = 256
#: Fewer teams wait for one another: the top 8 of 65,536 rows of 128 took 48 us, and 53 with 256.
SMALL_TEAMS_WORKGROUP_SIZE = 128
#: A thread sorts a row of up to this many words by itself.
SORTED_WORDS = 32
#: The keys that a thread of a team keeps in registers. 32 gained 4% at best, and lost up to 28%.
HELD_KEYS = 16
#: With 16, Mali's compiler spills.
MOBILE_HELD_KEYS = 8
#: With fewer threads than this in all, a GPU is better used by giving each less to do.
BUSY_THREADS = 1 << 15
#: Along columns, so many teams side by side read a whole sector of 32-bit elements.
COLUMN_TEAMS = 8
MOST_TILE_ELEMENTS = 8
#: 11 bits save rounds, but were 6 to 14% slower.
TEAM_DIGIT_BITS = 8
#: Three reads of 32-bit keys, where reading is what takes the time.
WIDEST_DIGIT_BITS = 11
#: Fewer bins are quicker to search and to clear, and more need fewer rounds.
KEYS_PER_BIN = 2
LEAST_DIGIT_BITS = 2


def check_strategy_serves(builder: RecipeBuilder, name: str) -> None:
    if builder.strategy == "subgroup":
        raise UnsupportedError(f"{name} uses no subgroups; use strategy 'workgroup' or None")


def works_alone(builder: RecipeBuilder) -> bool:
    """Whether a workgroup is one thread, which needs neither barriers nor atomics."""
    is_cpu = builder.limits.device_class == "cpu" and builder.strategy != "workgroup"
    return is_cpu or builder.strategy == "serial" or builder.limits.workgroup_size == 1


def workgroup_size(limits: Limits) -> int:
    return floor_power(min(WORKGROUP_SIZE, limits.workgroup_size))


def is_sorted_in_registers(builder: RecipeBuilder, count: int, words: int) -> bool:
    return (
        builder.strategy in (None, "serial")
        and not is_open(count)
        and count * words <= SORTED_WORDS
    )


def by_threads(builder: RecipeBuilder, job: Job, tile: tuple[int, ...] | None = None) -> Schedule:
    """A thread for each tile, which is a whole row unless told."""
    tile = tile or tuple(axis.extent if axis.reduced else 1 for axis in job.box.axes)
    return Schedule(tile, workgroup_size(builder.limits), 1, unroll=1, splits=1, subgroups=False)


def row_tiling(job: Job, length: int | None = None) -> Tiling:
    """A tile of one row: a texel where that is packed, else `length` or any contiguous vector."""

    def along(number: int) -> int:
        axis = job.box.axes[number]
        longest = highest(axis.extent)
        if axis.reduced and axis.is_packed:
            return TEXEL_COMPONENTS if is_open(axis.extent) else min(TEXEL_COMPONENTS, longest)
        if axis.reduced and length:
            return min(length, longest)
        if axis.reduced and axis.lead.step == 1:
            wanted = floor_power(VECTOR_BITS // job.lead.element_bits)
            return min(wanted, MOST_TILE_ELEMENTS, longest)
        return 1

    return Tiling(job, tuple(map(along, range(len(job.box.axes)))))


def most_threads(builder: RecipeBuilder, tiling: Tiling) -> int:
    """In a team."""
    if works_alone(builder):
        return 1
    side_by_side = 1 if tiling.is_row_walk else min(ceil_power(typical(tiling.teams)), COLUMN_TEAMS)
    return max(workgroup_size(builder.limits) // side_by_side, 2)


def held_tiles(limits: Limits, tiling: Tiling, words: int) -> int:
    """Those that a thread can keep in registers, at so many words for each key."""
    keys = MOBILE_HELD_KEYS if limits.device_class == "mobile" else HELD_KEYS
    return floor_power(keys // words // tiling.depth)


def by_teams(
    builder: RecipeBuilder, tiling: Tiling, words: int, splits: int = 1
) -> tuple[Schedule, int]:
    """A team for each split of each row, and the bits of its digits."""
    if tiling.job.is_open:  # Its longest rows have so many splits, and shorter ones fewer.
        longest = Tiling(typical_job(tiling.job, longest=True), tiling.tile)
        schedule, bits = by_teams(builder, longest, words, splits)
        if schedule.splits > 1:
            trips = schedule.trips(longest.steps)
            stretch = trips * schedule.threads * schedule.unroll
            schedule = schedule._replace(splits=ceil_div(tiling.steps, stretch))
            guard(schedule.trips(tiling.steps), trips)
        return schedule, bits
    steps, unroll = ceil_div(tiling.steps, splits), held_tiles(builder.limits, tiling, words)
    if works_alone(builder):
        size = threads = unroll = 1
    else:
        size, most = workgroup_size(builder.limits), most_threads(builder, tiling)
        wanted = max(ceil_div(steps, unroll), min(BUSY_THREADS // (tiling.teams * splits), steps))
        threads = max(min(ceil_power(wanted), most), 2)
        unroll = min(unroll, ceil_power(ceil_div(steps, threads)))
        size = min(size, threads * ceil_power(tiling.teams))
        if tiling.is_row_walk:
            size = min(size, max(threads, SMALL_TEAMS_WORKGROUP_SIZE))
    bins = ceil_power(steps * tiling.depth // KEYS_PER_BIN)
    bits = max(min(bins.bit_length() - 1, TEAM_DIGIT_BITS), LEAST_DIGIT_BITS)
    if size == 1 and bins >= 2 << WIDEST_DIGIT_BITS:
        bits = WIDEST_DIGIT_BITS
    while 4 * team_words(bits, size // threads) > builder.limits.shared_bytes:
        if size > threads and (size > 64 or bits == LEAST_DIGIT_BITS):
            size //= 2
        elif bits > LEAST_DIGIT_BITS:
            bits -= 1
        else:
            raise too_little_shared_memory(builder.limits)
    return with_full_splits(
        tiling, Schedule(tiling.tile, size, threads, unroll, splits, False)
    ), bits


def with_full_splits(tiling: Tiling, schedule: Schedule) -> Schedule:
    """Less any that would have nothing to read."""
    stretch = schedule.trips(tiling.steps) * schedule.threads * schedule.unroll
    return schedule._replace(splits=ceil_div(tiling.steps, stretch))


def too_little_shared_memory(limits: Limits) -> UnsupportedError:
    return UnsupportedError(
        f"shared_bytes is {limits.shared_bytes}, too little for the histograms that select from "
        f"rows of more than {SORTED_WORDS} elements; raise the limit"
    )


def launch(
    builder: RecipeBuilder,
    job: Job,
    schedule: Schedule,
    spec_for: Callable[[Walk], KernelSpec],
    arguments: Mapping[str, int | float],
    streams: bool = False,
) -> None:
    """Results and scratch are bound whole. Unless it `streams`, each split has a stretch."""
    limits, tiling = builder.limits, Tiling(job, schedule.tile)
    is_cpu = limits.device_class == "cpu"
    if lowest(schedule.groups(tiling)) > math.pow(limits.groups_per_dimension, 3):
        raise UnsupportedError(
            f"groups_per_dimension is {limits.groups_per_dimension}, too few for selecting from "
            "even one row; raise the limit"
        )
    walk = walk_of(tiling, schedule, without_blocking(limits))
    if is_cpu or not streams:
        walk = walk.in_stretches()
    if is_cpu and walk.loops and tiling.has_ragged_rows and tiling.depth >= BRANCHING_TILE:
        walk = replace(walk, branches_on_edges=True)
    pairs = zip(job.operands, job.windows(limits.offset_alignment), strict=True)
    windows = [
        own
        if builder.resources[each.resource].role == "input"
        else Window(each.resource, 0, each.nbytes)
        for each, own in pairs
    ]
    step = launched(tiling, schedule, spec_for(walk), windows, arguments, limits)
    builder.add_pass(job, lambda _: step)
