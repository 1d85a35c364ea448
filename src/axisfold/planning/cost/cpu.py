"""The cost of a schedule on a CPU, where a thread runs to its end before the next one starts.

So threads never share an output, and what counts is wide tiles, which the compiler turns into
vector code, and long runs of memory. Times are rough microseconds, for PoCL on an AMD EPYC.
"""

import math

import numpy as np

from axisfold.planning.schedule.lanes import VECTOR_LANES, is_blocked, lane_axis, one_lane
from axisfold.planning.schedule.options import Column, Options
from axisfold.planning.space.tiling import Tiling
from axisfold.reducers.fused import FusedReducers

LAUNCH_TIME = 30.0
BYTE_TIME = 1 / 12e3
INSTRUCTION_TIME = 5e-5
MASKING_INSTRUCTIONS = 6
TILE_TIME = 2e-3
THREAD_TIME = 5e-3
GROUP_TIME = 0.02
#: Work is dealt out in at least this many groups, so that no core waits long for another.
SHARES = 16
#: A column walk reads fastest with up to this many rows side by side, a cache line of each.
CACHE_LINE_BYTES = 64
STREAMS = 16
UNPREFETCHED_LOSS = 0.6
#: What is read of a stretch before the prefetcher follows it.
PREFETCHING_BYTES = 1536
#: A wide tile compiles slowly, which small problems never earn back.
TILE_ELEMENT_COMPILING = 0.5


def estimate_on_cpu(tiling: Tiling, options: Options, reducers: FusedReducers) -> Column:
    blocked = is_blocked(tiling, options.workgroup_size, options.unroll)
    is_by_lanes = blocked.any() and blocked.all()
    return (_by_lanes if is_by_lanes else _by_tiles)(tiling, options, reducers)


def _by_tiles(tiling: Tiling, options: Options, reducers: FusedReducers) -> Column:
    size, splits = options.workgroup_size, options.splits
    box, tiles = tiling.job.box, tiling.teams * tiling.steps
    groups = np.ceil(tiling.teams / size) * splits
    is_wide = tiling.slots * tiling.job.lead.element_bytes > CACHE_LINE_BYTES
    # From none at `STREAMS` rows to all at twice as many, so that one more row is no cliff.
    overrun = np.clip(tiling.steps / splits / STREAMS - 1, is_wide, 1) * (not tiling.is_row_walk)
    # Elements in ragged tiles are masked one by one.
    full = math.prod(
        1 - (axis.extent % tile > 0) / n
        for (axis, tile), n in zip(tiling.axes, tiling.counts, strict=True)
        if n
    )
    element_cost = reducers.costs().folding.element + MASKING_INSTRUCTIONS * (1 - full)
    further = sum(map(tiling.job.distinct_bytes, range(1, len(tiling.inputs))))
    reading = (box.size * tiling.job.lead.element_bytes + further) * BYTE_TIME
    work = (
        reading * (1 + overrun * UNPREFETCHED_LOSS)
        + tiles * (TILE_TIME + tiling.elements * element_cost * INSTRUCTION_TIME)
        + groups * GROUP_TIME
        + groups * size * THREAD_TIME
    )
    partial_bytes = splits * box.outputs * 4 * reducers.state_words
    merge = np.where(splits > 1, LAUNCH_TIME + 3 * partial_bytes * BYTE_TIME, 0)
    fixed = LAUNCH_TIME + tiling.elements * TILE_ELEMENT_COMPILING
    total: Column = fixed + work * (1 + 1 / np.minimum(groups, SHARES)) + merge
    return total


def _by_lanes(tiling: Tiling, options: Options, reducers: FusedReducers) -> Column:
    splits, box = options.splits, tiling.job.box
    axis, lanes = tiling.axes[lane_axis(tiling)]
    lane = one_lane(tiling)
    groups = tiling.teams * splits
    vectors = math.ceil(lanes / VECTOR_LANES)
    costs = reducers.costs(lane.has_rising_positions)
    per_tile = 1e-3 + vectors * lane.elements * (costs.accumulating.element + 2) * 2e-4 * (
        1 + (lane.elements > 1)
    )
    closing = 1e-2 + vectors * lane.slots * (costs.combine + 4 * reducers.state_words) * 3e-4
    stretch = lanes * lane.elements * tiling.job.lead.element_bytes
    broken = not axis.reduced and lanes < axis.extent
    reading = box.size * tiling.job.lead.element_bytes / 40e3 * (1 + broken * 1024 / stretch)
    work = reading + tiling.teams * tiling.steps * per_tile + groups * closing
    partial_bytes = splits * box.outputs * 4 * reducers.state_words
    merge = np.where(splits > 1, LAUNCH_TIME + 3 * partial_bytes * BYTE_TIME, 0)
    return LAUNCH_TIME + work * (1 + 1 / np.minimum(groups, 64)) / 2 + merge
