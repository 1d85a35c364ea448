"""The spec of the kernel that runs a schedule."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.workspace import partials_per_thread
from axisfold.planning.space.tiling import WORD_BITS, Access, Tiling
from axisfold.reducers.accumulators import Accumulator
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import Storage, ceil_div

#: A thread hands its state up a level after this many trips, so no chain of float adds is longer.
TRIPS_PER_LEVEL = 32
LEVELS = 3
#: Mesa's software drivers silently end a shader's loops at 65,535 trips in all.
MAX_TRIPS = TRIPS_PER_LEVEL**LEVELS
#: In a smaller tile, masks cost a CPU less than a second copy of the loop costs to compile.
BRANCHING_TILE = 16
#: A blocked column walk adds so many rows to its states at a time, and has only one level of them.
BLOCKED_ROWS = 4
MAX_BLOCKS = 128
#: About the instructions that take as long as a barrier.
GATHERING_INSTRUCTIONS = 64
LEAST_FAN_IN = 4


class TripLayout(NamedTuple):
    """A thread's tiles as a loop of full trips and then a last trip, so that few need masks."""

    loops: bool
    last_tiles: int
    last_sure_tiles: int  # which are full in every thread


class TiledAxis(NamedTuple):
    reduced: bool
    tile: int
    looped: bool  # it has more than one tile
    ragged: bool  # its last tile is not full


@dataclass(frozen=True)
class KernelSpec:
    """All that a kernel's source depends on. Extents and strides are not part of it."""

    reducers: FusedReducers
    axes: tuple[TiledAxis, ...]
    source: Access
    targets: tuple[Access, ...]
    workgroup_size: int
    threads: int
    thread_step: int  # between the local ids of a team's threads: 1 in a row walk
    unroll: int
    levels: int  # of accumulators; 0 where one trip does it all, with no loop
    fill: int | None  # the neutral element that stands in for absent ones, instead of masks
    has_accumulator: bool  # or else a thread keeps the reducers' own states
    rising_positions: bool
    trip_layout: TripLayout | None  # with none, one loop masks every tile
    branches_on_edges: bool  # full tiles take a path with no masks, which a CPU can vectorize
    blocked: bool  # one invocation takes all the teams in turn, a trip at a time
    keeps_phase: bool  # all of a thread's tiles start at the same place within a word
    folded: bool  # the grid has more than one dimension, and may have spare workgroups
    is_split: bool
    interleaved: bool  # the splits take turns along the reduced axes, and not a chunk each
    collected: int  # splits that each thread of the last workgroup merges; 0 if a later pass does
    combine: Literal["shared", "shuffle", "arithmetic"]
    fan_in: int
    subgroup_sizes: tuple[int, int]
    slots: int

    @property
    def teams(self) -> int:
        return self.workgroup_size // self.threads

    @property
    def invocations(self) -> int:
        return 1 if self.blocked else self.workgroup_size

    @property
    def is_row_walk(self) -> bool:
        return next((axis.reduced for axis in self.axes if axis.looped), True)

    @property
    def tile_depth(self) -> int:
        return math.prod(axis.tile for axis in self.axes if axis.reduced)

    @property
    def accumulator(self) -> Accumulator:
        return (
            self.reducers.accumulator(self.rising_positions)
            if self.has_accumulator
            else self.reducers.folding()
        )

    @property
    def shared_states(self) -> int:
        """The most states of one team that meet in shared memory."""
        covered = min(max(self.subgroup_sizes[0] // self.thread_step, 1), self.threads)
        return self.threads // covered

    @property
    def shared_words(self) -> int:
        if self.shared_states == 1 and not self.blocked:
            return min(self.collected, 1)
        return self.shared_states * self.teams * self.slots * self.reducers.state_words


def neutral_fill(tiling: Tiling, reducers: FusedReducers) -> int | None:
    """Filling costs a step for each word, and masking one for each slot or ragged element."""
    source = tiling.source
    if source.storage is not Storage.BUFFER or source.element_bits >= WORD_BITS:
        return None
    return reducers.neutral if tiling.slots > 1 or tiling.has_ragged_rows else None


def fan_in(tiling: Tiling, reducers: FusedReducers, subgroups: Any) -> Any:
    """The states that a thread gathers between two barriers: more, the lighter they are.

    Along a row with no subgroups, each thread that gathers holds up the idle ones beside it.
    """
    weight = tiling.slots * (reducers.state_words + reducers.combine_cost)
    most = 1 << max(int(GATHERING_INSTRUCTIONS / weight), LEAST_FAN_IN).bit_length() - 1
    return LEAST_FAN_IN + (most - LEAST_FAN_IN) * (subgroups | (not tiling.is_row_walk))


def accumulator_fits(tiling: Tiling, reducers: FusedReducers, unroll: Any, trips: Any) -> Any:
    """Whether a thread can use accumulators, for one schedule or NumPy columns of many."""
    capacity = reducers.accumulator(tiling.has_rising_positions).capacity
    most_trips = capacity / (unroll * tiling.depth)
    fits = (trips <= most_trips) | reducers.rounds & (most_trips >= TRIPS_PER_LEVEL)
    return fits & (tiling.source.dtype is not None)


def is_blocked(tiling: Tiling, threads: Any, unroll: Any, trips: Any) -> Any:
    """Whether a CPU runs a schedule, or NumPy columns of many, as a blocked column walk."""
    is_possible = tiling.is_large and not tiling.is_row_walk and tiling.depth == 1
    return is_possible & (threads == 1) & (unroll == BLOCKED_ROWS) & (trips <= MAX_BLOCKS)


def kernel_spec(
    tiling: Tiling, schedule: Schedule, reducers: FusedReducers, limits: Limits
) -> KernelSpec:
    trips = schedule.trips(tiling.steps)
    thread_step = 1 if tiling.is_row_walk or schedule.threads == 1 else schedule.teams
    combine: Literal["shared", "shuffle", "arithmetic"] = "shared"
    if schedule.subgroups:
        # The built-ins join a whole subgroup, which must then lie within one team.
        within_team = schedule.teams == 1 or (
            thread_step == 1 and schedule.threads >= limits.subgroup_sizes[1]
        )
        by_built_ins = within_team and limits.subgroup_arithmetic and reducers.merges_by_operators
        combine = "arithmetic" if by_built_ins else "shuffle"
    most_levels = LEVELS if reducers.rounds else 1
    on_cpu = limits.device_class == "cpu"
    blocked = on_cpu and is_blocked(tiling, schedule.threads, schedule.unroll, trips)
    trips = 1 if blocked else trips  # Its loop is around the teams.
    is_ragged = any(axis.extent % tile for axis, tile in tiling.axes)
    has_edges = schedule.unroll == 1 and is_ragged and tiling.elements >= BRANCHING_TILE
    rising_positions = tiling.has_rising_positions and bool(reducers.positions)
    # Together, a GPU's splits then read one stretch of memory, which ran 1 to 3% faster.
    interleaved = schedule.splits > 1 and not on_cpu
    stride = schedule.threads * (schedule.splits if interleaved else 1)
    return KernelSpec(
        reducers=reducers,
        axes=tuple(
            TiledAxis(axis.reduced, tile, looped=count != 1, ragged=axis.extent % tile != 0)
            for (axis, tile), count in zip(tiling.axes, tiling.counts, strict=True)
        ),
        source=tiling.source,
        targets=tiling.targets,
        workgroup_size=schedule.workgroup_size,
        threads=schedule.threads,
        thread_step=thread_step,
        unroll=schedule.unroll,
        levels=sum(trips > TRIPS_PER_LEVEL**level for level in range(most_levels)),
        fill=neutral_fill(tiling, reducers),
        has_accumulator=accumulator_fits(tiling, reducers, schedule.unroll, trips),
        rising_positions=rising_positions,
        trip_layout=None if on_cpu else _trip_layout(tiling, schedule),
        branches_on_edges=blocked or (on_cpu and has_edges),
        blocked=blocked,
        keeps_phase=_keeps_phase(tiling, stride),
        folded=schedule.groups(tiling) > limits.groups_per_dimension,
        is_split=schedule.splits > 1,
        interleaved=interleaved,
        collected=partials_per_thread(tiling, reducers, limits, *schedule.spread),
        combine=combine,
        fan_in=fan_in(tiling, reducers, schedule.subgroups),
        subgroup_sizes=limits.subgroup_sizes if schedule.subgroups else (1, 1),
        slots=tiling.slots,
    )


def _trip_layout(tiling: Tiling, schedule: Schedule) -> TripLayout | None:
    stride, trips = schedule.threads * schedule.splits, schedule.trips(tiling.steps)
    looped = schedule.full_trips(tiling) if trips > 1 else 0
    if not tiling.is_large or trips > looped + 1:
        return None
    tiles, sure = ceil_div(tiling.steps, stride), tiling.full_steps // stride
    return TripLayout(looped > 0, *(n - looped * schedule.unroll for n in (tiles, sure)))


def _keeps_phase(tiling: Tiling, stride: int) -> bool:
    source = tiling.source
    if source.granule_bits >= WORD_BITS or not tiling.is_large:
        return False
    steps = [axis.source.offset(tile) for axis, tile, _ in tiling.loops]
    moves = [steps[0] * stride] if len(steps) == 1 else steps
    return all(move * source.element_bits % WORD_BITS == 0 for move in moves)
