"""The schedules of a scan that are worth comparing.

many rows         few long rows            columns
a team for each   splits, each of which    teams side by side, with their
                  starts from the totals   threads one below the other
0 1 2 3 0 1 2 3   of those before it       0 0 0 0
0 1 2 3 0 1 2 3   0 1 2 3 | 0 1 2 3 | ..   1 1 1 1
"""

import math
from collections.abc import Iterator

from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.powers import floor_power, powers_up_to
from axisfold.planning.schedule.options import room_for_splits
from axisfold.planning.schedule.scan_spec import cluster_of, shared_states
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule, Strategy
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tile_shapes import MAX_BAKED_ELEMENTS
from axisfold.planning.space.tiling import VECTOR_BITS, WORD_BITS, Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import TEXEL_COMPONENTS, WORD_BYTES, ceil_div

#: A thread holds a state for each element of a trip. These are the words in all of them. A
#: software driver takes seconds to compile more, and Mali's spills.
HELD_WORDS = {"discrete": 32, "cpu": 64, "software": 8, "mobile": 8}
HELD_WORDS_ELSEWHERE = 16
MOST_UNROLLED = 8
#: A CPU's tile is a cache line, and the one thread of a workgroup takes a long stretch.
CPU_TILE_BITS = 512
CPU_SIZES = (1, 64)
#: The numbers of workgroups to split into, for each unit of the device.
SPLITS_PER_UNIT = (1, 4, 16, 32)
#: The totals of a split are scanned in turn, so they must be fewer than its tiles.
LEAST_SPLIT_STEPS = 4


def scan_tilings(job: Job, on_cpu: bool) -> list[Tiling]:
    """Of a job in scan order. A tile's elements for one output follow one another in it."""
    axes = job.box.axes
    least = [min(axis.extent, TEXEL_COMPONENTS) if axis.is_packed else 1 for axis in axes]
    if any(each.packed for each in job.operands) or not axes:
        return [Tiling(job, tuple(least))]
    bits = sorted(each.element_bits for each in (job.lead, job.outputs[0]))
    in_a_word = max(WORD_BITS // bits[0], 1)
    widest = max((CPU_TILE_BITS if on_cpu else VECTOR_BITS) // bits[1], in_a_word)
    widest = floor_power(widest)
    wanted = [{0: widest}] if on_cpu else [{0: widest}, {0: in_a_word}]
    if len(axes) > 1 and not (axes[0].reduced and axes[1].reduced):
        if axes[0].extent <= MAX_BAKED_ELEMENTS:
            # Whole short rows. Four rows of 7 floats in a thread ran 4 times slower on an H100.
            filled = widest if on_cpu else in_a_word
            rows = min(filled // math.gcd(filled, axes[0].extent), TEXEL_COMPONENTS)
            wanted.insert(0, {0: axes[0].extent, 1: rows})
        # Where the result's order is not the input's, a tile spans the first axis of each.
        steps = [abs(axis.strides[len(job.inputs)].step) for axis in axes]
        if across := steps.index(min(steps)):
            side = min(widest, TEXEL_COMPONENTS)
            wanted.append({0: side, across: side})
    tiles = (
        tuple(min(each.get(n, 1), axis.extent) for n, axis in enumerate(axes)) for each in wanted
    )
    return [Tiling(job, tile) for tile in dict.fromkeys(tiles)]


def scan_schedules(
    tiling: Tiling, reducers: FusedReducers, limits: Limits, strategy: Strategy | None
) -> Iterator[Schedule]:
    room = room_for_splits(tiling.job, reducers, limits)
    for unsplit in _unsplit(tiling, reducers, limits, strategy):
        for splits in _splits(tiling, unsplit, limits, strategy, room):
            schedule = unsplit._replace(splits=splits, merge="second pass" if splits > 1 else None)
            if (
                strategy in (None, schedule.strategy)
                and schedule.trips(tiling.steps) <= MAX_TRIPS
                and schedule.groups(tiling) <= limits.groups_per_dimension**3
            ):
                yield schedule


def _unsplit(
    tiling: Tiling, reducers: FusedReducers, limits: Limits, strategy: Strategy | None
) -> Iterator[Schedule]:
    is_shared = strategy in ("workgroup", "subgroup")
    on_cpu = limits.device_class == "cpu" and not is_shared
    held = HELD_WORDS.get(limits.device_class, HELD_WORDS_ELSEWHERE)
    most_unrolled = min(held // (tiling.elements * reducers.state_words), MOST_UNROLLED)
    if on_cpu and tiling.is_row_walk:
        most_unrolled = 1  # Two tiles a trip ran 40% slower than one.
    may_shuffle = limits.subgroup_shuffle and strategy != "workgroup"
    entry_bytes = tiling.slots * reducers.state_words * WORD_BYTES
    for size in _sizes(limits, on_cpu, entry_bytes):
        for threads in powers_up_to(1 if on_cpu else min(size, max(2 * tiling.steps - 1, 2))):
            enough = min(most_unrolled, 2 * ceil_div(tiling.steps, threads) - 1)
            for unroll in powers_up_to(max(enough, 1)):
                schedule = Schedule(tiling.tile, size, threads, unroll, 1, may_shuffle)
                cluster = cluster_of(tiling, schedule, limits)
                shared = shared_states(schedule, cluster) * schedule.teams * entry_bytes
                if shared <= limits.shared_bytes:
                    yield schedule._replace(subgroups=may_shuffle and cluster > 1)


def _sizes(limits: Limits, on_cpu: bool, entry_bytes: int) -> list[int]:
    largest = floor_power(limits.workgroup_size)
    usual = CPU_SIZES if on_cpu else MACHINES[limits.device_class].workgroup_sizes
    sizes = {min(size, largest) for size in usual}
    # One whose states fit in shared memory, should none of those.
    roomy = limits.shared_bytes // (2 * entry_bytes)
    if not on_cpu and 2 <= roomy < min(sizes):
        sizes.add(floor_power(roomy))
    return sorted(sizes)


def _splits(
    tiling: Tiling, unsplit: Schedule, limits: Limits, strategy: Strategy | None, room: int
) -> list[int]:
    if strategy not in (None, "split"):
        return [1]
    groups, trips = unsplit.groups(tiling), unsplit.trips(tiling.steps)
    most = min(room, trips, tiling.steps // LEAST_SPLIT_STEPS)
    units = int(MACHINES[limits.device_class].units)
    wanted = [units * each // groups for each in SPLITS_PER_UNIT] + [ceil_div(trips, MAX_TRIPS)]
    counts = {ceil_div(trips, ceil_div(trips, max(min(each, most), 1))) for each in wanted}
    return sorted({max(each, 2) for each in counts} if strategy else counts | {1})
