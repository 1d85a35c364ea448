"""How the elements of a count are spread over threads, and its bins over shared memory.

The times beside the constants are an H100's, under Vulkan.
"""

import math
from typing import NamedTuple

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import highest
from axisfold.planning.counts.specs import MERGED_ELEMENTS, Keeping
from axisfold.planning.device.limits import KIB, Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.powers import ceil_power, floor_power
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule, Strategy
from axisfold.planning.schedule.stretching import stretched, typical_job
from axisfold.planning.schedule.walk import Walk, walk_of
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tile_shapes import tilings
from axisfold.planning.space.tiling import VECTOR_BITS, Tiling
from axisfold.reducers.bin_totals import BinTotal
from axisfold.tensors.storage import WORD_BYTES, ceil_div

#: What a GPU gives one workgroup and still runs several on a unit.
MOST_SHARED_BYTES = 48 * KIB
#: Copies stop here: 2^26 floats went into 1,024 bins in 93 us with 20 KiB, and 102 with 36.
COPIED_BYTES = 33 * KIB
#: Past this a unit gets one workgroup: a 4K frame with 32 copies then took 14.9 us, not 15.6.
ROOMY_BYTES = 32 * KIB
#: With a copy of the bins for each, a frame of random bytes took 15.6 us, and 16.9 with one.
BANKS = 32
MOST_WEIGHTED_COPIES = 8
#: More equal elements than this on one word are merged first. Random ones collide half as much.
MOST_COLLIDING = 8
LOADED_ELEMENTS = 16
MOST_UNROLLED = 4
MOST_TILE_ELEMENTS = 48
MOST_SLOTS = 4
#: Large workgroups have fewer bins to clear and to hand on: with 512, that frame took 21.5 us.
COUNTING_WORKGROUP = 1024
#: Those that merge hold more registers, and start half the threads that the device can hold.
MERGING_WORKGROUP = 512
USUAL_WORKGROUP = 256
MOST_GROUPS_ON_A_UNIT = 8
#: A thread of a smaller job is given at least this many elements, or else this many bins.
LEAST_THREAD_ELEMENTS = 16
#: Mesa's limit on trips counts those of the loops that carry, a few for each element.
MOST_THREAD_ELEMENTS = 4096
#: Enough for the cores of a CPU, each with far more work than it takes to start.
CPU_WORKGROUPS = 16
CPU_THREAD_ELEMENTS = 1 << 16


class CountSchedule(NamedTuple):
    schedule: Schedule
    keeping: Keeping

    def walk(self, tiling: Tiling, limits: Limits) -> Walk:
        """Where it merges, each split takes a stretch of its own, and so meets fewer bins."""
        walk = walk_of(tiling, self.schedule, limits)
        assert not walk.blocked
        return walk.in_stretches() if self.keeping.merges else walk


def row_pitch(bins: int, total: BinTotal) -> int:
    """In words of one copy. Rows that start in different banks collide less."""
    return bins * total.shared_words | 1


def count_schedule(
    job: Job,
    bins: int,
    total: BinTotal,
    table_bytes: int,
    limits: Limits,
    strategy: Strategy | None,
) -> CountSchedule:
    job, own = typical_job(job), job
    on_cpu, pitch = limits.device_class == "cpu", row_pitch(bins, total)
    room = limits.shared_bytes if on_cpu else min(limits.shared_bytes, MOST_SHARED_BYTES)
    room //= WORD_BYTES
    table_words = ceil_power(table_bytes // WORD_BYTES) * (table_bytes > 0 and not on_cpu)
    if table_words > room // 3 or pitch < room <= pitch + table_words:
        table_words = 0
    room -= table_words
    for_copies = min(room, COPIED_BYTES // WORD_BYTES - table_words)
    rows = room // (pitch + 1)  # Each has a word for its place in the sink.
    is_crowded = for_copies // pitch * MOST_COLLIDING < BANKS
    may_merge = not on_cpu and (total.weight is not None or is_crowded)
    tiling = _tiling(job, min(rows or MOST_SLOTS, MOST_SLOTS), may_merge)
    most_teams = floor_power(rows // tiling.slots) * (rows >= tiling.slots)
    held_bins = bins * bool(most_teams)

    size, threads = 1, 1
    if not on_cpu or strategy == "workgroup":
        size, threads = _team(tiling, held_bins, most_teams, may_merge, limits, strategy)
    loaded = 0 if on_cpu else MERGED_ELEMENTS if may_merge else LOADED_ELEMENTS
    unroll = floor_power(min(loaded // tiling.elements, MOST_UNROLLED, tiling.steps))
    schedule = Schedule(tiling.tile, size, threads, unroll, 1, subgroups=False)
    rows = schedule.teams * tiling.slots
    most_copies = min(floor_power(max(for_copies - rows, 0) // (rows * pitch)), BANKS)
    is_roomy = WORD_BYTES * (rows * pitch * most_copies + table_words) > ROOMY_BYTES
    share = 0.5 if may_merge or is_roomy else 1
    schedule = schedule._replace(
        splits=_splits(tiling, schedule, held_bins, share, limits, strategy)
    )

    usual, schedule = schedule, _for_all_extents(own, schedule, limits, strategy)
    if not most_teams:
        lines = floor_power(room // (total.shared_words + 1))
        if on_cpu or lines < 2:
            return CountSchedule(schedule, Keeping("sink", table_words=table_words, merges=True))
        words = lines * total.shared_words
        return CountSchedule(schedule, Keeping("cache", words, 1, lines, table_words, merges=True))
    neighbours = min(threads, BANKS if tiling.is_row_walk else max(BANKS // schedule.teams, 1))
    copies = _copies(tiling, usual, total, pitch, min(most_copies, neighbours))
    # Rounded up, so that many numbers of bins share a program.
    words = min(row_pitch(ceil_power(bins), total) * rows * copies, room - rows)
    merges = may_merge and (total.weight is not None or neighbours > copies * MOST_COLLIDING)
    tags, width = rows * (schedule.teams > 1), min(ceil_power(bins), size)
    return CountSchedule(schedule, Keeping("rows", words, copies, tags, table_words, merges, width))


def _for_all_extents(
    job: Job, schedule: Schedule, limits: Limits, strategy: Strategy | None
) -> Schedule:
    most_splits = 1 if strategy in ("serial", "workgroup") else limits.groups_per_dimension**3
    if serving := stretched(job, schedule, most_splits, _most_trips(schedule, limits)):
        return serving
    raise _too_long(job, strategy)


def _too_long(job: Job, strategy: Strategy | None) -> UnsupportedError:
    return UnsupportedError(
        f"strategy {strategy!r} cannot count {highest(job.box.count)} elements for each row "
        "in one workgroup; leave the strategy to the planner"
    )


def _most_trips(schedule: Schedule, limits: Limits) -> int:
    if limits.device_class == "cpu":
        return MAX_TRIPS
    return MOST_THREAD_ELEMENTS // (schedule.unroll * math.prod(schedule.tile))


def needs_planes(bins: int, total: BinTotal, limits: Limits, strategy: Strategy | None) -> bool:
    """On a CPU, an atomic or a float's digits cost several times a plain addition."""
    if limits.device_class != "cpu" or strategy == "workgroup":
        return False
    if total.is_float:
        return limits.float64
    return WORD_BYTES * row_pitch(bins, total) >= limits.shared_bytes


def plane_count(job: Job, bins: int, most: int, limits: Limits, strategy: Strategy | None) -> int:
    """As many as are worth clearing, up to `most`."""
    rows = job.box.outputs
    worth = min(CPU_WORKGROUPS // rows, job.box.count // max(CPU_THREAD_ELEMENTS, 4 * bins))
    wanted = {"serial": 1, "split": max(worth, 2)}.get(strategy or "", worth)
    return floor_power(min(wanted, most, limits.groups_per_dimension**3 // rows))


def plane_schedule(job: Job, planes: int) -> CountSchedule:
    schedule = Schedule(_tiling(job, MOST_SLOTS, False).tile, 1, 1, 1, planes, subgroups=False)
    return CountSchedule(schedule, Keeping("planes"))


def _tiling(job: Job, most_slots: int, may_merge: bool) -> Tiling:
    """The one with the fewest instructions, counting those for its absent elements too."""

    def instructions(tiling: Tiling) -> int:
        loads = sum(map(tiling.transfers, tiling.inputs))
        return tiling.teams * tiling.steps * (2 * loads + tiling.elements + 1)

    found = tilings(job, 0, max(MERGED_ELEMENTS * job.lead.element_bits * may_merge, VECTOR_BITS))
    allowed = [x for x in found if x.slots <= most_slots and x.elements <= MOST_TILE_ELEMENTS]
    return min(allowed or found[:1], key=instructions)


def _team(
    tiling: Tiling,
    bins: int,
    most_teams: int,
    may_merge: bool,
    limits: Limits,
    strategy: Strategy | None,
) -> tuple[int, int]:
    """The size of a workgroup, and the threads that share a tile of rows."""
    machine = MACHINES[limits.device_class]
    work = max(tiling.steps * tiling.depth, bins) * tiling.slots
    wanted = ceil_power(ceil_div(work, LEAST_THREAD_ELEMENTS))
    is_long = wanted * (1 if tiling.is_row_walk else BANKS) >= 4 * COUNTING_WORKGROUP
    largest = MERGING_WORKGROUP if may_merge else COUNTING_WORKGROUP
    size = min(largest if is_long else USUAL_WORKGROUP, machine.workgroup_sizes[-1])
    size = floor_power(min(size, limits.workgroup_size))
    most_teams = min(most_teams or size, ceil_power(tiling.teams))
    threads = min(max(wanted, size // 2 // most_teams), size)
    if not tiling.is_row_walk:  # Neighbouring threads then belong to different teams.
        threads = min(threads, max(size // min(most_teams, machine.simd_width), 1))
    if strategy == "serial":
        threads = 1
    elif strategy == "workgroup":
        threads = min(max(threads, 2), size)
    return min(size // threads, most_teams) * threads, threads


def _splits(
    tiling: Tiling,
    schedule: Schedule,
    bins: int,
    share: float,
    limits: Limits,
    strategy: Strategy | None,
) -> int:
    """A large job starts that `share` of the threads that the device can hold."""
    machine, groups = MACHINES[limits.device_class], schedule.groups(tiling)
    if limits.device_class == "cpu":
        wanted, least = CPU_WORKGROUPS, CPU_THREAD_ELEMENTS
    else:
        held = share * machine.resident_threads // schedule.workgroup_size
        wanted = int(machine.units * min(max(held, 1), MOST_GROUPS_ON_A_UNIT))
        least = LEAST_THREAD_ELEMENTS
    needed = ceil_div(schedule.trips(tiling.steps), _most_trips(schedule, limits))
    if strategy in ("serial", "workgroup"):
        if needed > 1:
            raise _too_long(tiling.job, strategy)
        return 1
    elements = tiling.steps * tiling.elements
    worth = elements // max(least * schedule.threads, 2 * bins * tiling.slots)
    splits = max(min(wanted // groups, worth), 1 + (strategy == "split"))
    splits *= ceil_div(needed, splits)  # in whole waves
    return max(min(splits, limits.groups_per_dimension**3 // groups), 1)


def _copies(tiling: Tiling, schedule: Schedule, total: BinTotal, pitch: int, most: int) -> int:
    """As many as have enough elements each."""
    if total.is_float and schedule.splits == 1:
        return 1  # Only the sink can add their copies up.
    worth = tiling.steps * tiling.depth // (schedule.splits * pitch)
    return floor_power(min(most, worth, MOST_WEIGHTED_COPIES if total.weight else most))
