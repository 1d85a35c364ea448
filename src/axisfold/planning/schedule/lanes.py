"""A CPU's blocked walk, in which a tile's longest axis is a loop and is not written out.

Each turn of that loop is a lane, with a state of its own. Lanes lie side by side in memory and
never meet within the loop, so a compiler turns it into vector code of any width:

    columns             rows                narrow columns
    ([n], m)            (n, [m])            ([n], 3)
    0 1 2 3 . . .       0 1 2 3 0 1 2       0 0 0
    0 1 2 3 . . .       . . . . . . .       1 1 1
"""

import math
from typing import Any, NamedTuple

from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tile_shapes import MAX_BAKED_ELEMENTS
from axisfold.planning.space.tiling import Tiling, is_large
from axisfold.tensors.storage import Storage, ceil_div, round_up

#: The tiles that a lane adds to its state at a time.
BLOCKED_ROWS = 4
#: The words in the widest vector, which is also a cache line.
VECTOR_LANES = 16
#: Along a reduced axis each lane must be joined to the rest in the end, so few are best.
ROW_LANES = (64,)
#: Along a kept axis, more lanes read longer stretches, until their states outgrow the cache.
COLUMN_LANES = (512, 2048)
MAX_LANES = max(COLUMN_LANES)
#: A row up to this long may also be one tile.
WHOLE_ROW_LANES = 1024


class Lanes(NamedTuple):
    """How many there are is an argument, so that nearby shapes share a program."""

    axis: int
    most: int
    adjacent: tuple[str, ...]  # the operands in which one lane's elements follow another's

    @property
    def pitch(self) -> int:
        """The words from one row of states to the next. Powers of two would clash in the cache."""
        return self.most + VECTOR_LANES


def blocked_tilings(job: Job) -> list[Tiling]:
    """Lanes along the innermost axis, or along a later one with tiny axes whole in each lane."""
    if not (_can_block(job) and is_large(job)):
        return []
    tiles, whole = [], list[int]()
    for axis in job.box.axes:
        if axis.lead.step != math.prod(whole) or axis.lead.step > MAX_BAKED_ELEMENTS:
            break
        rest = [1] * (len(job.box.axes) - len(whole) - 1)
        tiles += [(*whole, lanes, *rest) for lanes in _lane_counts(axis.extent, axis.reduced)]
        whole.append(axis.extent)
    return [Tiling(job, tile) for tile in tiles]


def is_blocked(tiling: Tiling, workgroup_size: Any, unroll: Any) -> Any:
    """Whether a CPU runs a schedule, or NumPy columns of many, as a blocked walk."""
    return (workgroup_size == 1) & (unroll == BLOCKED_ROWS) & _has_lanes(tiling)


def lane_axis(tiling: Tiling) -> int:
    return max(number for number, tile in enumerate(tiling.tile) if tile > 1)


def one_lane(tiling: Tiling) -> Tiling:
    """The part of each tile that one lane takes."""
    axis = lane_axis(tiling)
    return Tiling(tiling.job, tuple(1 if n == axis else t for n, t in enumerate(tiling.tile)))


def lanes_of(tiling: Tiling) -> Lanes:
    number, lane = lane_axis(tiling), one_lane(tiling)
    pairs = zip(lane.inputs + lane.outputs, tiling.job.box.axes[number].strides, strict=True)
    adjacent = tuple(each.name for each, stride in pairs if stride.step == lane.cells(each))
    most = next(n for n in (*ROW_LANES, MAX_LANES) if n >= tiling.tile[number])
    return Lanes(number, most, adjacent)


def _can_block(job: Job) -> bool:
    is_plain = all(each.storage is Storage.BUFFER and not each.packed for each in job.operands)
    return is_plain and not job.reads_states


def _has_lanes(tiling: Tiling) -> bool:
    if tiling.elements == 1 or not _can_block(tiling.job):
        return False
    number = lane_axis(tiling)
    return (
        tiling.tile[number] <= MAX_LANES
        and all(tile == axis.extent for axis, tile in tiling.axes[:number])
        and math.prod(tiling.tile[:number]) <= MAX_BAKED_ELEMENTS
    )


def _lane_counts(extent: int, reduced: bool) -> list[int]:
    if reduced:
        counts = [*ROW_LANES, *[extent] * (extent <= WHOLE_ROW_LANES)]
    else:  # in equal tiles, so that the cores get equal shares
        shares = (ceil_div(extent, ceil_div(extent, most)) for most in COLUMN_LANES)
        counts = [round_up(share, VECTOR_LANES) for share in shares]
    return sorted({min(count, extent) for count in counts} - {1})
