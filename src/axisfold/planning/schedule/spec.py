"""The structure of the kernel that runs a schedule."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.workspace import letters_in_a_lane
from axisfold.planning.space.tiling import WORD_BITS, Access, Tiling
from axisfold.reducers.accumulators import Tally
from axisfold.reducers.fused import Bundle
from axisfold.tensors.storage import Storage, ceil_div

#: A lane hands its state up a level after this many trips, so no chain of float adds is longer.
TRIPS_PER_LEVEL = 32
LEVELS = 3
#: Mesa's software drivers silently end a shader's loops at 65,535 trips in all.
MAX_TRIPS = TRIPS_PER_LEVEL**LEVELS
#: In a smaller tile, masks cost a CPU less than a second copy of the loop costs to compile.
BRANCHING_TILE = 16
#: A sweep adds so many rows to its states at a time, and has only one level of them.
SWEPT_ROWS = 4
MAX_SWEEPS = 128
#: About the instructions that take as long as a barrier.
GATHERING_INSTRUCTIONS = 64
LEAST_FAN_IN = 4


class TripLayout(NamedTuple):
    """A lane's tiles as a loop of full trips and then a last trip, so that few need masks."""

    loops: bool
    last_tiles: int
    last_sure_tiles: int  # which are full in every lane


class TiledAxis(NamedTuple):
    reduced: bool
    tile: int
    looped: bool  # it has more than one tile
    ragged: bool  # its last tile is not full


@dataclass(frozen=True)
class Structure:
    """All that a kernel's source depends on. Extents and strides are not part of it."""

    bundle: Bundle
    axes: tuple[TiledAxis, ...]
    source: Access
    targets: tuple[Access, ...]
    workgroup_size: int
    lanes: int
    lane_step: int  # between the local ids of a team's lanes: 1 in a row walk
    unroll: int
    levels: int  # of accumulators; 0 where one trip does it all, with no loop
    fill: int | None  # the neutral element that stands in for absent ones, instead of masks
    has_tally: bool  # or else a lane keeps the reducers' own states
    rising_positions: bool
    trip_layout: TripLayout | None  # with none, one loop masks every tile
    branches_on_edges: bool  # full tiles take a path with no masks, which a CPU can vectorize
    sweeps: bool  # one invocation takes all the teams in turn, a trip at a time
    keeps_phase: bool  # all of a lane's tiles start at the same place within a word
    folded: bool  # the grid has more than one dimension, and may have spare workgroups
    split: bool
    interleaved: bool  # the parts take turns along the reduced axes, and not a chunk each
    letters: int  # parts that each lane of the last workgroup merges; 0 if a later pass does
    combine: Literal["shared", "shuffle", "arithmetic"]
    fan_in: int
    subgroup_sizes: tuple[int, int]
    slots: int

    @property
    def teams(self) -> int:
        return self.workgroup_size // self.lanes

    @property
    def invocations(self) -> int:
        return 1 if self.sweeps else self.workgroup_size

    @property
    def is_row_walk(self) -> bool:
        return next((axis.reduced for axis in self.axes if axis.looped), True)

    @property
    def tile_depth(self) -> int:
        return math.prod(axis.tile for axis in self.axes if axis.reduced)

    @property
    def tally(self) -> Tally:
        return self.bundle.tally(self.rising_positions) if self.has_tally else self.bundle.folding()

    @property
    def shared_states(self) -> int:
        """The most states of one team that meet in shared memory."""
        covered = min(max(self.subgroup_sizes[0] // self.lane_step, 1), self.lanes)
        return self.lanes // covered

    @property
    def shared_words(self) -> int:
        if self.shared_states == 1 and not self.sweeps:
            return min(self.letters, 1)
        return self.shared_states * self.teams * self.slots * self.bundle.state_words


def neutral_fill(tiling: Tiling, bundle: Bundle) -> int | None:
    """Filling costs a step for each word, and masking one for each slot or ragged element."""
    source = tiling.source
    if source.storage is not Storage.BUFFER or source.element_bits >= WORD_BITS:
        return None
    return bundle.neutral if tiling.slots > 1 or tiling.has_ragged_rows else None


def fan_in(tiling: Tiling, bundle: Bundle, subgroups: Any) -> Any:
    """The states that a lane gathers between two barriers: more, the lighter they are.

    Along a row with no subgroups, each lane that gathers holds up the idle ones beside it.
    """
    weight = tiling.slots * (bundle.state_words + bundle.combine_cost)
    most = 1 << max(int(GATHERING_INSTRUCTIONS / weight), LEAST_FAN_IN).bit_length() - 1
    return LEAST_FAN_IN + (most - LEAST_FAN_IN) * (subgroups | (not tiling.is_row_walk))


def tally_fits(tiling: Tiling, bundle: Bundle, unroll: Any, trips: Any) -> Any:
    """Whether a lane can use its reducers' tallies, for one schedule or NumPy columns of many."""
    capacity = bundle.tally(tiling.has_rising_positions).capacity
    most_trips = capacity / (unroll * tiling.depth)
    fits = (trips <= most_trips) | bundle.rounds & (most_trips >= TRIPS_PER_LEVEL)
    return fits & (tiling.source.dtype is not None)


def is_sweep(tiling: Tiling, lanes: Any, unroll: Any, trips: Any) -> Any:
    """Whether a CPU runs a schedule, or NumPy columns of many, as a sweep."""
    is_possible = tiling.is_large and not tiling.is_row_walk and tiling.depth == 1
    return is_possible & (lanes == 1) & (unroll == SWEPT_ROWS) & (trips <= MAX_SWEEPS)


def structure_of(tiling: Tiling, schedule: Schedule, bundle: Bundle, limits: Limits) -> Structure:
    trips = schedule.trips(tiling.steps)
    lane_step = 1 if tiling.is_row_walk or schedule.lanes == 1 else schedule.teams
    combine: Literal["shared", "shuffle", "arithmetic"] = "shared"
    if schedule.subgroups:
        # The built-ins join a whole subgroup, which must then lie within one team.
        within_team = schedule.teams == 1 or (
            lane_step == 1 and schedule.lanes >= limits.subgroup_sizes[1]
        )
        by_built_ins = within_team and limits.subgroup_arithmetic and bundle.merges_by_operators
        combine = "arithmetic" if by_built_ins else "shuffle"
    most_levels = LEVELS if bundle.rounds else 1
    on_cpu = limits.device_class == "cpu"
    sweeps = on_cpu and is_sweep(tiling, schedule.lanes, schedule.unroll, trips)
    trips = 1 if sweeps else trips  # Its loop is around the teams.
    is_ragged = any(axis.extent % tile for axis, tile in tiling.axes)
    has_edges = schedule.unroll == 1 and is_ragged and tiling.elements >= BRANCHING_TILE
    rising_positions = tiling.has_rising_positions and bool(bundle.positions)
    # Together, a GPU's parts then read one stretch of memory, which ran 1 to 3% faster.
    interleaved = schedule.parts > 1 and not on_cpu
    stride = schedule.lanes * (schedule.parts if interleaved else 1)
    return Structure(
        bundle=bundle,
        axes=tuple(
            TiledAxis(axis.reduced, tile, looped=count != 1, ragged=axis.extent % tile != 0)
            for (axis, tile), count in zip(tiling.axes, tiling.counts, strict=True)
        ),
        source=tiling.source,
        targets=tiling.targets,
        workgroup_size=schedule.workgroup_size,
        lanes=schedule.lanes,
        lane_step=lane_step,
        unroll=schedule.unroll,
        levels=sum(trips > TRIPS_PER_LEVEL**level for level in range(most_levels)),
        fill=neutral_fill(tiling, bundle),
        has_tally=tally_fits(tiling, bundle, schedule.unroll, trips),
        rising_positions=rising_positions,
        trip_layout=None if on_cpu else _trip_layout(tiling, schedule),
        branches_on_edges=sweeps or (on_cpu and has_edges),
        sweeps=sweeps,
        keeps_phase=_keeps_phase(tiling, stride),
        folded=schedule.groups(tiling) > limits.groups_per_dimension,
        split=schedule.parts > 1,
        interleaved=interleaved,
        letters=letters_in_a_lane(tiling, bundle, limits, *schedule.spread),
        combine=combine,
        fan_in=fan_in(tiling, bundle, schedule.subgroups),
        subgroup_sizes=limits.subgroup_sizes if schedule.subgroups else (1, 1),
        slots=tiling.slots,
    )


def _trip_layout(tiling: Tiling, schedule: Schedule) -> TripLayout | None:
    stride, trips = schedule.lanes * schedule.parts, schedule.trips(tiling.steps)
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
