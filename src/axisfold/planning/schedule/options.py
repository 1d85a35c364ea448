"""The schedules of one tiling that are worth comparing, a NumPy column for each field."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES, Machine
from axisfold.planning.powers import floor_power, powers_up_to
from axisfold.planning.schedule.lanes import BLOCKED_ROWS
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule, Strategy
from axisfold.planning.schedule.workspace import can_collect
from axisfold.planning.space.chunks import most_states_merged
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tiling import Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import ceil_div, round_up

Column = NDArray[Any]

CPU_WORKGROUP_SIZES = (1, 16)
#: More loads before the first use would not fit in registers, and compile slowly.
MAX_LOADS_IN_FLIGHT = 16
MAX_BITS_IN_FLIGHT = 1024
MAX_ELEMENTS_IN_FLIGHT = 64
#: A long formula is written out for each element of a trip, and compiles ever more slowly.
MAX_TRIP_INSTRUCTIONS = 6000
#: Reducers of more instructions, for an element or a merge, get half the loads: with 16, argmax
#: and var ran 20 to 40% slower than with 8, and a float32 mean 7%.
LIGHT_COST = 3
#: Those with a longer merge keep a whole trip in registers, and get half the bits: a float32 var
#: ran 3% slower with eight vectors than with four.
HEAVY_MERGE = 24
#: For a forced strategy that is otherwise over `MAX_TRIPS`.
LAST_RESORT_UNROLL = 32
MAX_SPLITS = 1 << 14
#: A merge may be split in turn, so each must have less to do than the pass before.
LEAST_STEPS_IN_A_SPLIT = 4

# A large job also tries schedules that fit its extents more closely than powers of two.
ODD_UNROLLS = (3, 5, 6, 7, 12)
#: Workgroups that take a row of outputs between them.
ROW_SHARES = (1, 2, 3)
#: Their teams are rounded up to so many leading bits, so that nearby shapes share a program.
TEAM_BITS = 4
#: The shares of the device's threads that one wave of a split may be made to fill.
OCCUPANCIES = (0.5, 0.75, 1.0)
#: Of 128 large jobs, the best schedule of each started at least this share of the threads that the
#: device holds, and no split started more than it holds.
LEAST_LIKELY_FILL = 1 / 8


class Options(NamedTuple):
    """The fields of `Schedule` after the tile."""

    workgroup_size: Column
    threads: Column
    unroll: Column
    splits: Column
    subgroups: Column
    collects: Column  # whether the last workgroup merges


def options_for(
    tiling: Tiling,
    reducers: FusedReducers,
    limits: Limits,
    strategy: Strategy | None,
    on_cpu: bool,
    workspace: bool,
    likely_only: bool = False,
) -> Options:
    machine = MACHINES[limits.device_class]
    sizes = _workgroup_sizes(tiling, reducers, limits, on_cpu)
    most_unrolled = _most_unrolled(tiling, reducers, strategy, on_cpu)
    most_splits = _most_splits(tiling, reducers, limits, strategy)
    teams = [(size, threads) for size in sizes for threads in powers_up_to(size)]
    unrolls = powers_up_to(most_unrolled)
    is_tailored = tiling.is_large and not on_cpu
    if is_tailored:
        teams += _teams_across_a_row(tiling, sizes)
        unrolls += [unroll for unroll in ODD_UNROLLS if unroll < most_unrolled]
    table = _grid(tuple(teams), tuple(unrolls), most_splits)
    if likely_only and is_tailored:
        table = table[:, _fills_the_device(tiling, table, machine)]
    size, threads, unroll, splits = table

    # The first in each series that leaves a thread or a split idle is the last worth trying.
    least_threads = 2 if strategy in ("workgroup", "subgroup") else 1
    least_splits = 2 if strategy == "split" else 1
    steps, block = max(tiling.steps, 1), threads * unroll
    useful = (threads >= least_threads) & (splits >= least_splits)
    useful &= (block * splits < 2 * steps) | (block * splits == least_threads * least_splits)
    splits = np.maximum(_fewest_splits(steps, block, splits), least_splits)
    table = np.array([size, threads, unroll, splits])[:, useful]
    if is_tailored:
        waves = _whole_waves(tiling, _grid(tuple(teams), tuple(unrolls), 1), most_splits, machine)
        table = np.concatenate([table, waves[:, waves[1] >= least_threads]], axis=1)
    size, threads, unroll, splits, subgroups = _allowed(
        tiling, _distinct(table), limits, strategy, on_cpu
    )
    collects = can_collect(tiling, reducers, limits, size, threads, splits) & workspace
    return Options(size, threads, unroll, splits, subgroups > 0, collects)


def blocked_options(tiling: Tiling, reducers: FusedReducers, limits: Limits) -> Options:
    """For one of a CPU's `blocked_tilings`, where only the splits are left to choose."""
    most_splits = _most_splits(tiling, reducers, limits, None)
    splits = np.unique(
        _fewest_splits(tiling.steps, BLOCKED_ROWS, np.array(powers_up_to(most_splits)))
    )
    ones = np.ones_like(splits)
    table = _allowed(
        tiling, np.array([ones, ones, ones * BLOCKED_ROWS, splits]), limits, None, True
    )
    size, threads, unroll, splits, subgroups = table
    return Options(size, threads, unroll, splits, subgroups > 0, np.zeros(len(size), bool))


def split_options(
    tiling: Tiling, schedule: Schedule, reducers: FusedReducers, limits: Limits
) -> Options:
    """The schedule with other numbers of splits. It stays split, or unsplit."""
    size, threads, unroll = schedule.workgroup_size, schedule.threads, schedule.unroll
    counts = {1}
    if schedule.splits > 1:
        most = _most_splits(tiling, reducers, limits, None)
        counts = {
            _fewest_splits(tiling.steps, threads * unroll, n) for n in [*powers_up_to(most), most]
        }
        own = np.array([[size], [threads], [unroll], [schedule.splits]])
        counts |= set(_whole_waves(tiling, own, most, MACHINES[limits.device_class])[-1].tolist())
        counts = {min(n, most) for n in (*counts, schedule.splits)} - {1}
    splits = np.array(sorted(counts), np.int64)
    collects = can_collect(tiling, reducers, limits, size, threads, splits)
    collects &= schedule.merge == "last workgroup"
    fixed = (np.full(len(splits), each) for each in (size, threads, unroll, schedule.subgroups))
    sizes, team_threads, unrolls, subgroups = fixed
    return Options(sizes, team_threads, unrolls, splits, subgroups, collects)


def _allowed(
    tiling: Tiling, table: Column, limits: Limits, strategy: Strategy | None, on_cpu: bool
) -> Column:
    size, threads, unroll, splits = table
    teams, loads = size // threads, ceil_div(max(tiling.steps, 1), threads * splits)
    trips = ceil_div(loads, unroll)
    useful = trips <= MAX_TRIPS
    useful &= _is_power_of_two(unroll) | (unroll == ceil_div(loads, trips))
    useful &= ceil_div(tiling.teams, teams) * splits <= limits.groups_per_dimension**3
    if strategy == "serial" or on_cpu:
        useful &= threads == 1

    thread_step = 1 if tiling.is_row_walk else teams
    can_shuffle = _is_power_of_two(teams)
    subgroups = (threads > 1) & (thread_step < limits.subgroup_sizes[1]) & can_shuffle
    subgroups &= limits.subgroups and strategy != "workgroup"
    if strategy == "subgroup":
        # With little to reduce, the threads are too few to be neighbours.
        subgroups |= can_shuffle & (limits.subgroups and not (useful & subgroups).any())
        useful &= subgroups
    table = np.array([*table, subgroups])[:, useful]
    if tiling.is_large and strategy in (None, "split") and tiling.slots > 1:
        # Every thread takes part in each round of shuffles, but few in the later rounds of a tree.
        table = np.concatenate([table, table[:, table[-1] > 0] * [[1], [1], [1], [1], [0]]], axis=1)
    return table


def _workgroup_sizes(
    tiling: Tiling, reducers: FusedReducers, limits: Limits, on_cpu: bool
) -> list[int]:
    largest = floor_power(limits.workgroup_size)
    usual = CPU_WORKGROUP_SIZES if on_cpu else MACHINES[limits.device_class].workgroup_sizes
    sizes = {min(size, largest) for size in usual}
    # The largest workgroup whose states all fit in shared memory, should none of those.
    roomy = limits.shared_bytes // (4 * tiling.slots * reducers.state_words)
    if 2 <= roomy < min(sizes):
        sizes.add(floor_power(roomy))
    return sorted(sizes)


def _most_unrolled(
    tiling: Tiling, reducers: FusedReducers, strategy: Strategy | None, on_cpu: bool
) -> int:
    costs = reducers.costs()
    most = min(
        MAX_LOADS_IN_FLIGHT // (2 if max(costs.combine, costs.folding.element) > LIGHT_COST else 1),
        MAX_BITS_IN_FLIGHT // (2 if costs.combine > HEAVY_MERGE else 1) // tiling.loaded_bits,
        MAX_ELEMENTS_IN_FLIGHT // tiling.elements,
        int(MAX_TRIP_INSTRUCTIONS / max(costs.folding.element * tiling.elements, 1)),
    )
    most = 1 if on_cpu else max(most, 1)
    is_too_long = strategy == "serial" and tiling.steps > MAX_TRIPS * most
    return LAST_RESORT_UNROLL if is_too_long else most


def _most_splits(
    tiling: Tiling, reducers: FusedReducers, limits: Limits, strategy: Strategy | None
) -> int:
    room = room_for_splits(tiling.job, reducers, limits)
    if strategy == "split":
        return max(room, 2)
    return 1 if strategy else max(min(room, tiling.steps // LEAST_STEPS_IN_A_SPLIT), 1)


def room_for_splits(job: Job, reducers: FusedReducers, limits: Limits) -> int:
    return min(MAX_SPLITS, most_states_merged(job, reducers, limits))


def _teams_across_a_row(tiling: Tiling, sizes: list[int]) -> list[tuple[int, int]]:
    """Sizes and threads with which a column walk reads whole rows, and leaves few teams idle."""
    if tiling.is_row_walk:
        return []
    shares = (ceil_div(tiling.row_tiles, share) for share in ROW_SHARES)
    counts = {round_up(teams, 1 << max(teams.bit_length() - TEAM_BITS, 0)) for teams in shares}
    return [
        (teams * threads, threads)
        for teams in sorted(counts)
        for threads in powers_up_to(sizes[-1])[1:]
        if not _is_power_of_two(teams) and sizes[0] // 2 < teams * threads <= sizes[-1]
    ]


def _whole_waves(tiling: Tiling, table: Column, most_splits: int, machine: Machine) -> Column:
    """Schedules with just enough splits to give every unit of the device the same work."""
    size, threads, unroll, _ = table
    resident = np.array([[int(share * machine.resident_threads)] for share in OCCUPANCIES])
    held = resident // round_up(size, machine.simd_width)
    splits = int(machine.units) * held // ceil_div(tiling.teams, size // threads)
    useful = (splits > 1) & (splits <= most_splits) & (threads * unroll * splits < 2 * tiling.steps)
    return np.array([*table[:3, useful.nonzero()[1]], splits[useful]])


def _fills_the_device(tiling: Tiling, table: Column, machine: Machine) -> Column:
    _, threads, _, splits = table
    fill = threads * splits * (tiling.teams / machine.units / machine.resident_threads)
    # Dropping idle splits can nearly halve their number.
    likely: Column = (fill >= LEAST_LIKELY_FILL) & ((fill < 2) | (splits == 1))
    return likely


def _fewest_splits(steps: int, block: Any, splits: Any) -> Any:
    """That take no more trips of `block` steps than `splits` would."""
    return ceil_div(steps, block * ceil_div(steps, block * splits))


def _distinct(table: Column) -> Column:
    size, threads, unroll, splits = table
    _, firsts = np.unique(size << 48 | threads << 32 | unroll << 24 | splits, return_index=True)
    return table[:, firsts]


def _is_power_of_two(number: Any) -> Any:
    return number & number - 1 == 0


@functools.lru_cache(maxsize=256)
def _grid(teams: tuple[tuple[int, int], ...], unrolls: tuple[int, ...], most_splits: int) -> Column:
    numbers = np.array(list(itertools.product(unrolls, powers_up_to(most_splits))), np.int64)
    sizes = np.repeat(np.array(teams, np.int64), len(numbers), axis=0)
    return np.concatenate([sizes, np.tile(numbers, (len(teams), 1))], axis=1).T.copy()
