"""How a kernel's threads go over the elements, whatever they do with them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from axisfold.extents.symbolic import highest, is_open
from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.lanes import Lanes, is_blocked, lanes_of, one_lane
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.space.tiling import WORD_BITS, Access, Tiling
from axisfold.syntax.expressions import U32, Type
from axisfold.tensors.storage import ceil_div

#: In a smaller tile, masks cost a CPU less than a second copy of the loop costs to compile.
BRANCHING_TILE = 16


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
class Walk:
    """Extents and strides are not part of it."""

    axes: tuple[TiledAxis, ...]
    inputs: tuple[Access, ...]
    outputs: tuple[Access, ...]
    invariant: tuple[str, ...]  # the inputs that a thread loads once, before its loop
    in_phase: tuple[str, ...]  # those whose tiles all start at the same place within a word
    position_type: Type
    workgroup_size: int
    threads: int
    thread_step: int  # between the local ids of a team's threads: 1 in a row walk
    subgroups: bool  # threads are numbered by the subgroup built-ins
    unroll: int
    loops: bool  # or else one trip does it all
    trip_layout: TripLayout | None  # with none, one loop masks every tile
    branches_on_edges: bool  # full tiles take a path with no masks, which a CPU can vectorize
    lanes: Lanes | None  # of a blocked walk, whose axes and accesses are those of one lane
    folded: bool  # the grid has more than one dimension, and may have spare workgroups
    is_split: bool
    interleaved: bool  # the splits take turns along the reduced axes, and not a stretch each

    @property
    def teams(self) -> int:
        return self.workgroup_size // self.threads

    @property
    def blocked(self) -> bool:
        return self.lanes is not None

    @property
    def is_row_walk(self) -> bool:
        return next((axis.reduced for axis in self.axes if axis.looped), True)

    @property
    def slots(self) -> int:
        """The outputs in a tile."""
        return math.prod(axis.tile for axis in self.axes if not axis.reduced)

    @property
    def cells(self) -> int:
        return self.slots * self.tile_depth

    @property
    def tile_depth(self) -> int:
        return math.prod(axis.tile for axis in self.axes if axis.reduced)

    def in_stretches(self) -> "Walk":
        """Each split takes a stretch of its own, in order."""
        return replace(self, interleaved=False, trip_layout=None, in_phase=())


def without_blocking(limits: Limits) -> Limits:
    """For a kernel that needs tiles, in whose place a CPU's blocked walk has lanes."""
    return replace(limits, device_class="integrated")


def walk_of(
    tiling: Tiling,
    schedule: Schedule,
    limits: Limits,
    position_type: Type = U32,
    most_trips: int | None = None,
) -> Walk:
    """With `most_trips`, it holds for any number of trips up to that, and any number of splits."""
    trips = most_trips or highest(schedule.trips(tiling.steps))
    on_cpu = limits.device_class == "cpu"
    is_ragged = any(axis.extent % tile for axis, tile in tiling.axes)
    has_edges = schedule.unroll == 1 and is_ragged and tiling.elements >= BRANCHING_TILE
    # Together, a GPU's splits then read one stretch of memory, which ran 1 to 3% faster.
    interleaved = schedule.splits != 1 and not on_cpu
    stride = schedule.threads * (schedule.splits if interleaved and not most_trips else 1)
    walk = Walk(
        axes=tuple(
            TiledAxis(axis.reduced, tile, looped=count != 1, ragged=axis.extent % tile != 0)
            for (axis, tile), count in zip(tiling.axes, tiling.counts, strict=True)
        ),
        inputs=tiling.inputs,
        outputs=tiling.outputs,
        invariant=tuple(each.name for each in tiling.inputs if tiling.is_invariant(each)),
        in_phase=tuple(
            each.name
            for number, each in enumerate(tiling.inputs)
            if tiling.is_large
            and each.granule_bits < WORD_BITS
            and not drift(tiling, number, stride)
        ),
        position_type=position_type,
        workgroup_size=schedule.workgroup_size,
        threads=schedule.threads,
        thread_step=1 if tiling.is_row_walk or schedule.threads == 1 else schedule.teams,
        subgroups=schedule.subgroups,
        unroll=schedule.unroll,
        loops=trips > 1,
        trip_layout=None if on_cpu else _trip_layout(tiling, schedule, bool(most_trips)),
        branches_on_edges=on_cpu and has_edges,
        lanes=None,
        folded=highest(schedule.groups(tiling)) > limits.groups_per_dimension,
        is_split=schedule.splits != 1,
        interleaved=interleaved,
    )
    blocked = on_cpu and is_blocked(tiling, schedule.workgroup_size, schedule.unroll)
    return _by_lanes(walk, tiling) if blocked else walk


def _by_lanes(walk: Walk, tiling: Tiling) -> Walk:
    def by_elements(access: Access) -> Access:
        return replace(access, granule_bits=min(access.element_bits, WORD_BITS))

    lane = one_lane(tiling)
    pairs = zip(walk.axes, lane.tile, strict=True)
    return replace(
        walk,
        axes=tuple(axis._replace(tile=tile, ragged=False) for axis, tile in pairs),
        inputs=tuple(map(by_elements, lane.inputs)),
        outputs=tuple(map(by_elements, lane.outputs)),
        invariant=(),
        in_phase=(),
        lanes=lanes_of(tiling),
    )


def drift(tiling: Tiling, operand: int, stride: int) -> int:
    """The most bits within a word by which an input's place moves from tile to tile."""
    steps = [axis.strides[operand].offset(tile) for axis, tile, _ in tiling.loops]
    moves = [steps[0] * stride] if len(steps) == 1 else steps
    bits = tiling.inputs[operand].element_bits
    return max((highest(move * bits % WORD_BITS) for move in moves), default=0)


def last_trip(tiling: Tiling, schedule: Schedule, looped: int) -> tuple[int, int]:
    """A thread's most tiles after so many trips, and how many of them are sure to be full."""
    stride, done = schedule.threads * schedule.splits, looped * schedule.unroll
    return ceil_div(tiling.steps, stride) - done, tiling.full_steps // stride - done


def _trip_layout(tiling: Tiling, schedule: Schedule, is_shared: bool) -> TripLayout | None:
    shared = TripLayout(loops=True, last_tiles=schedule.unroll, last_sure_tiles=0)
    trips = schedule.trips(tiling.steps)
    if is_open(tiling.steps, schedule.splits):
        has_one_last_trip = highest(tiling.steps - tiling.full_steps) <= 1 < highest(trips)
        return shared if tiling.is_large and has_one_last_trip else None
    looped = schedule.full_trips(tiling) if trips > 1 else 0
    if not tiling.is_large or trips > looped + 1:
        return None
    return shared if is_shared else TripLayout(looped > 0, *last_trip(tiling, schedule, looped))
