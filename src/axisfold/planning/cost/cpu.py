"""The cost of a schedule on a CPU, where a thread runs to its end before the next one starts.

So threads never share an output, and what counts is vector code and long runs of memory. Times
are rough microseconds, fitted to 241 schedules of 67 random problems under PoCL on two AMD EPYC
cores. There the pick is 7% slower than the best of those tried, in geometric mean.
"""

import math

import numpy as np

from axisfold.planning.schedule.lanes import VECTOR_LANES, is_blocked, lane_axis, one_lane
from axisfold.planning.schedule.options import Column, Options
from axisfold.planning.space.tiling import WORD_BITS, Tiling
from axisfold.reducers.fused import FusedReducers

LAUNCH_TIME = 30.0
BYTE_TIME = 1 / 50e3
GROUP_TIME = 7e-3
#: Work is dealt out in at least this many groups, so that no core waits long for another.
SHARES = 16

# A walk by tiles
INSTRUCTION_TIME = 3e-5
UNPACKING_TIME = 1.2e-4  # for an element that is narrower than a word
MASKING_INSTRUCTIONS = 2.3
TILE_TIME = 2e-3
THREAD_TIME = 5e-4
#: A column walk reads fastest with up to this many rows side by side, a cache line of each.
CACHE_LINE_BYTES = 64
STREAMS = 16
UNPREFETCHED_LOSS = 1.9
#: A wide tile compiles slowly, which small problems never earn back.
TILE_ELEMENT_COMPILING = 0.5

# A blocked walk
STEP_TIME = 1.5e-3
VECTOR_INSTRUCTION_TIME = 1.2e-4
VECTOR_LOAD_TIME = 3.6e-4
INTERLEAVING_TIME = 6.6e-4  # more, for a load whose lanes are not adjacent
STATE_VECTOR_TIME = 1.2e-4  # to clear, store and merge a word of each lane's state
JOINING_TIME = 1.1e-3  # to join one word of a row's lanes
#: What is read of a stretch before the prefetcher follows it.
PREFETCHING_BYTES = 128


def estimate_on_cpu(tiling: Tiling, options: Options, reducers: FusedReducers) -> Column:
    """The options must be all of a blocked walk, or none."""
    splits = options.splits
    groups = np.ceil(tiling.teams / options.workgroup_size) * splits
    if is_blocked(tiling, options.workgroup_size, options.unroll).any():
        compiling, work = 0.0, _by_lanes(tiling, options, reducers)
    else:
        compiling = tiling.elements * TILE_ELEMENT_COMPILING
        work = _by_tiles(tiling, options, reducers) + groups * options.workgroup_size * THREAD_TIME
    partial_bytes = splits * tiling.job.box.outputs * 4 * reducers.state_words
    merge = np.where(splits > 1, LAUNCH_TIME + 3 * partial_bytes * BYTE_TIME, 0)
    running = (work + groups * GROUP_TIME) * (1 + 1 / np.minimum(groups, SHARES))
    return np.asarray(LAUNCH_TIME + compiling + running + merge)


def _by_tiles(tiling: Tiling, options: Options, reducers: FusedReducers) -> Column:
    lead = tiling.job.lead
    is_wide = tiling.slots * lead.element_bytes > CACHE_LINE_BYTES
    # From none at `STREAMS` rows to all at twice as many, so that one more row is no cliff.
    overrun = np.clip(tiling.steps / options.splits / STREAMS - 1, is_wide, 1)
    reading = _reading_time(tiling) * (1 + overrun * UNPREFETCHED_LOSS * (not tiling.is_row_walk))
    # Elements in ragged tiles are masked one by one.
    full = math.prod(
        1 - (axis.extent % tile > 0) / n
        for (axis, tile), n in zip(tiling.axes, tiling.counts, strict=True)
        if n
    )
    instructions = reducers.costs().folding.element + MASKING_INSTRUCTIONS * (1 - full)
    element = instructions * INSTRUCTION_TIME + UNPACKING_TIME * (lead.element_bits < WORD_BITS)
    tiles = tiling.teams * tiling.steps
    return np.asarray(reading + tiles * (TILE_TIME + tiling.elements * element))


def _by_lanes(tiling: Tiling, options: Options, reducers: FusedReducers) -> Column:
    (axis, lanes), lane = tiling.axes[lane_axis(tiling)], one_lane(tiling)
    vectors = math.ceil(lanes / VECTOR_LANES)
    instructions = reducers.costs(lane.has_rising_positions).accumulating.element
    load = VECTOR_LOAD_TIME + INTERLEAVING_TIME * (lane.elements > 1)
    step = STEP_TIME + vectors * lane.elements * (load + instructions * VECTOR_INSTRUCTION_TIME)
    state_word = vectors * STATE_VECTOR_TIME + JOINING_TIME * axis.reduced
    closing = lane.slots * reducers.state_words * state_word
    stretch = lanes * lane.elements * tiling.job.lead.element_bytes
    is_broken = not axis.reduced and lanes < axis.extent
    reading = _reading_time(tiling) * (1 + is_broken * PREFETCHING_BYTES / stretch)
    return np.asarray(reading + tiling.teams * (tiling.steps * step + options.splits * closing))


def _reading_time(tiling: Tiling) -> float:
    job = tiling.job
    further = sum(map(job.distinct_bytes, range(1, len(tiling.inputs))))
    return (job.box.size * job.lead.element_bytes + further) * BYTE_TIME
