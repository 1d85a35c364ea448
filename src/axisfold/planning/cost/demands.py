"""What a schedule asks of a device, counted from the kernel's shape alone.

Everything here is worked out for many schedules of one tiling at once, a NumPy column each.
"""

import math
from typing import NamedTuple

import numpy as np

from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import Machine
from axisfold.planning.schedule.options import Column, Options
from axisfold.planning.schedule.spec import accumulator_fits, fan_in, neutral_fill
from axisfold.planning.schedule.workspace import partials_per_thread, posted_words
from axisfold.planning.space.tiling import SECTOR_BYTES, WORD_BITS, Access, Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.dtypes import FLOAT16
from axisfold.tensors.storage import TEXEL_COMPONENTS, WORD_BYTES, Storage, ceil_div

CACHE_LINE_BYTES = 128
#: Instruction counts of the parts of a kernel, read off its source.
SETUP_INSTRUCTIONS = 25
DIVISION_INSTRUCTIONS = 12
STEP_INSTRUCTIONS = 1
EXISTS_INSTRUCTIONS = 3
LOAD_INSTRUCTIONS = 3
FETCH_INSTRUCTIONS = 8
CARRY_INSTRUCTIONS = 6
FINISH_INSTRUCTIONS = 12
ROUNDING_INSTRUCTIONS = 20
ATOMIC_INSTRUCTIONS = 25
#: A thread's registers, fitted to what NVIDIA's Vulkan driver reported for 5,500 kernels. Its
#: compiler holds back some of a trip's loads to save them.
BASE_REGISTERS = 15
LOADED_WORD_REGISTERS = 0.35
TEXEL_REGISTERS = 3
STATE_WORD_REGISTERS = 1.5
LOOP_REGISTERS = 5
REDUCED_AXIS_REGISTERS = 2


class Demands(NamedTuple):
    size: Column  # of a workgroup, in whole sets of threads that run in step
    groups: Column
    trips: Column
    splits: Column
    read: Column  # bytes
    sectors: Column  # bytes that a workgroup draws from the shared cache, in whole sectors
    lookups: Column  # cache lines that its loads touch, once for each instruction
    extra_lines: Column  # that they touch for each line's worth that they use
    is_texture: Column
    stretch: Column  # unbroken bytes that a workgroup reads in one trip
    swath: Column  # and that all of them together do
    written: Column
    stored: Column  # bytes that a workgroup sends to the shared cache, in whole sectors
    partials: Column
    collected: Column  # words that the last workgroup of a split merges, if no later pass does
    looping: Column  # instructions of a thread, up to the end of its loop
    closing: Column  # those after it, in the average thread
    closing_chain: Column  # and in the thread that finishes last
    load_chain: Column  # a thread's load instructions
    barriers: Column
    registers: Column


class _Spread(NamedTuple):
    """How the schedules lay a tiling over the device."""

    teams: Column  # in a workgroup
    trips: Column
    groups: Column
    simd_lanes: Column  # of one team, among the threads that run in step
    simd_teams: Column


def demands_of(
    tiling: Tiling, options: Options, reducers: FusedReducers, limits: Limits, machine: Machine
) -> Demands:
    size, threads, unroll, splits, _ = options
    teams, simd_width = size // threads, machine.simd_width
    partials = partials_per_thread(tiling, reducers, limits, size, threads, splits)
    neighbours = simd_width if tiling.is_row_walk else -(-simd_width // teams)
    simd_lanes = np.minimum(neighbours, threads)
    spread = _Spread(
        teams=teams,
        trips=np.ceil(tiling.steps / (splits * threads * unroll)),
        groups=np.ceil(tiling.teams / teams) * splits,
        simd_lanes=simd_lanes,
        simd_teams=simd_width // simd_lanes,
    )
    return Demands(
        size=np.ceil(size / simd_width) * simd_width,
        collected=(partials > 0)
        * teams
        * splits
        * posted_words(tiling.slots * reducers.state_words),
        groups=spread.groups,
        trips=spread.trips,
        splits=splits,
        **_reading(tiling, options, spread, simd_width),
        **_writing(tiling, options, spread, reducers),
        **_looping(tiling, options, spread.trips, reducers),
        **_closing(tiling, options, spread, reducers),
    )


def _reading(
    tiling: Tiling, options: Options, spread: _Spread, simd_width: int
) -> dict[str, Column]:
    runs, run_bytes = _source_runs(tiling)
    tiles = tiling.teams * tiling.steps / spread.groups
    together = _contiguous_bytes(tiling, spread.simd_teams, spread.simd_lanes)
    # The splits take turns, so only one load of a trip is a workgroup's own stretch.
    in_a_row = options.threads * np.where(options.splits > 1, 1, options.unroll)
    stretch = _contiguous_bytes(tiling, spread.teams, in_a_row)
    in_a_trip = options.threads * options.unroll * options.splits
    starts = math.gcd(CACHE_LINE_BYTES, *_outer_steps(tiling))

    def touched(span: Column, unit: int) -> Column:
        """The units of memory that the average span of bytes lies across."""
        aligned_to = np.gcd(np.maximum(span, 1).astype(np.int64), math.gcd(starts, unit))
        return np.asarray((span + unit - aligned_to) / unit)

    spans = simd_width * run_bytes / together
    lines = np.minimum(spans * touched(together, CACHE_LINE_BYTES), simd_width)
    sector_bytes = touched(stretch, SECTOR_BYTES) * SECTOR_BYTES / stretch  # for each byte read
    is_texture = tiling.source.storage is not Storage.BUFFER
    if is_texture and runs == 1:
        sector_bytes *= 2  # A sector holds texels of two rows.
    return {
        "read": np.full(len(tiles), float(tiling.teams * tiling.steps * runs * run_bytes)),
        "sectors": tiles * runs * run_bytes * sector_bytes,
        "lookups": tiles / simd_width * _accesses(tiling, tiling.source) * lines,
        "extra_lines": np.maximum(lines * CACHE_LINE_BYTES / (simd_width * run_bytes) - 1, 0),
        "is_texture": np.full(len(tiles), is_texture),
        "stretch": stretch,
        "swath": _contiguous_bytes(tiling, np.full(len(tiles), tiling.teams), in_a_trip),
    }


def _writing(
    tiling: Tiling, options: Options, spread: _Spread, reducers: FusedReducers
) -> dict[str, Column]:
    outputs, splits = tiling.job.box.outputs, options.splits
    output_bytes = sum(operand.element_bytes for operand in tiling.job.targets)
    # A sector that several store instructions fill goes to the shared cache once for each.
    share = SECTOR_BYTES
    if _stores_are_neighbours(tiling):
        share = min(tiling.slots * output_bytes, SECTOR_BYTES)
    team_bytes = _stores(tiling) * np.maximum(share, SECTOR_BYTES / spread.simd_teams)
    return {
        "written": np.full(len(splits), float(outputs * output_bytes)),
        "partials": (splits > 1) * splits * outputs * WORD_BYTES * reducers.state_words,
        "stored": spread.teams * team_bytes,
    }


def _looping(
    tiling: Tiling, options: Options, trips: Column, reducers: FusedReducers
) -> dict[str, Column]:
    loads, kept_axes = _accesses(tiling, tiling.source), sum(n > 1 for n in tiling.counts)
    kept_axes -= len(tiling.loops)
    divisions = max(len(tiling.loops) - 1, 0) + max(kept_axes - 1, 0) + (options.splits > 1)
    accumulator, folding = reducers.accumulator(tiling.has_rising_positions), reducers.folding()
    has_accumulator = accumulator_fits(tiling, reducers, options.unroll, trips)
    per_element = np.where(has_accumulator, accumulator.element_cost, folding.element_cost)
    if tiling.source.dtype is None:
        per_element[:] = reducers.combine_cost
    per_trip = tiling.slots * np.where(has_accumulator, accumulator.add_cost, folding.add_cost) + 2
    tiles = masked = trips * options.unroll
    if tiling.is_large:
        stride = options.splits * options.threads
        tiles = np.ceil(tiling.steps / stride)
        masked = tiles - tiling.full_steps // stride * (not tiling.has_ragged_inner_rows)
    held = loads * max(tiling.source.granule_bits / WORD_BITS, 1) * LOADED_WORD_REGISTERS
    if tiling.source.storage is not Storage.BUFFER:
        held = loads * TEXEL_REGISTERS
    return {
        "looping": SETUP_INSTRUCTIONS
        + divisions * DIVISION_INSTRUCTIONS
        + tiles * (_tile_instructions(tiling, loads) + tiling.elements * per_element)
        + masked * _mask_instructions(tiling, reducers)
        + trips * per_trip * (trips > 1),
        "load_chain": tiles * loads,
        "registers": BASE_REGISTERS
        + held * np.minimum(options.unroll, tiles)
        + STATE_WORD_REGISTERS * tiling.slots * reducers.state_words
        + LOOP_REGISTERS * (trips > 1)
        + REDUCED_AXIS_REGISTERS * len(tiling.loops),
    }


def _closing(
    tiling: Tiling, options: Options, spread: _Spread, reducers: FusedReducers
) -> dict[str, Column]:
    is_split = options.splits > 1
    per_combine = tiling.slots * (reducers.combine_cost + 2 * reducers.state_words)
    shuffles = np.where(options.subgroups, np.log2(spread.simd_lanes), 0)
    gathered = fan_in(tiling, reducers, options.subgroups)
    barriers = np.ceil((np.log2(options.threads) - shuffles) / np.log2(gathered))
    atomics = sum(target.granule_bits < WORD_BITS for target in tiling.targets) * ~is_split
    roundings = sum(target.dtype is FLOAT16 for target in tiling.targets)
    per_output = reducers.finish_cost + FINISH_INSTRUCTIONS + roundings * ROUNDING_INSTRUCTIONS
    finish = np.where(is_split, 2, per_output) * tiling.slots
    finish = finish + atomics * ATOMIC_INSTRUCTIONS * _stores(tiling)
    finishing_share = spread.simd_lanes / options.threads
    return {
        "closing": (shuffles + 1.5 * (barriers > 0)) * per_combine + finish * finishing_share,
        "closing_chain": (shuffles + 3 * barriers) * per_combine + finish,
        "barriers": barriers,
    }


def _source_runs(tiling: Tiling) -> tuple[int, int]:
    """The runs in a tile, and the bytes in each."""
    runs = ceil_div(tiling.elements, tiling.run_elements(tiling.source))
    return runs, _run_length(tiling, tiling.source) * tiling.job.source.element_bytes


def _stores(tiling: Tiling) -> int:
    return sum(_accesses(tiling, target) for target in tiling.targets)


def _run_length(tiling: Tiling, access: Access) -> int:
    return TEXEL_COMPONENTS if access.packed else tiling.run_elements(access)


def _accesses(tiling: Tiling, access: Access) -> int:
    """The load or store instructions for one tile."""
    cells = tiling.elements if access is tiling.source else tiling.slots
    runs = ceil_div(cells, tiling.run_elements(access))
    if access.storage is not Storage.BUFFER:
        return runs
    bits = tiling.run_elements(access) * access.element_bits
    reach = bits + max(WORD_BITS - access.granule_bits, 0)
    return runs * ceil_div(reach, max(access.granule_bits, WORD_BITS))


def _tile_instructions(tiling: Tiling, loads: int) -> float:
    """To move on to a tile, load it and unpack it."""
    source = tiling.source
    words = tiling.elements * source.element_bits / WORD_BITS
    per_load = LOAD_INSTRUCTIONS if source.storage is Storage.BUFFER else FETCH_INSTRUCTIONS
    return (
        STEP_INSTRUCTIONS
        + max(len(tiling.loops) - 1, 0) * CARRY_INSTRUCTIONS
        + loads * per_load
        + (3 + 2 * words) * (source.granule_bits < WORD_BITS)
        + tiling.elements * (source.element_bits < WORD_BITS)
    )


def _mask_instructions(tiling: Tiling, reducers: FusedReducers) -> float:
    words = tiling.elements * tiling.source.element_bits / WORD_BITS
    if neutral_fill(tiling, reducers) is not None:
        return EXISTS_INSTRUCTIONS + (4 * words + 4 if tiling.has_ragged_rows else words)
    return EXISTS_INSTRUCTIONS + (2 * tiling.elements if tiling.has_ragged_rows else tiling.slots)


def _outer_steps(tiling: Tiling) -> list[int]:
    """The strides in bytes, past the axis along which neighbouring tiles touch."""
    looped = [axis for (axis, _), n in zip(tiling.axes, tiling.counts, strict=True) if n > 1]
    return [axis.source.step * tiling.job.source.element_bytes for axis in looped[1:]]


def _stores_are_neighbours(tiling: Tiling) -> bool:
    pairs = zip(tiling.axes, tiling.counts, strict=True)
    steps = (axis.target.offset(tile) for (axis, tile), n in pairs if n > 1 and not axis.reduced)
    return next(steps, 0) <= max(tiling.slots, TEXEL_COMPONENTS)


def _contiguous_bytes(tiling: Tiling, kept: Column, reduced: Column) -> Column:
    """The unbroken stretch of memory in a block of so many kept and reduced tiles."""
    budgets = {False: kept, True: reduced}
    length: float = _run_length(tiling, tiling.source)
    stretch = np.full(len(kept), float(length))
    growing = np.ones(len(kept), bool)
    for (axis, tile), count in zip(tiling.axes, tiling.counts, strict=True):
        if count <= 1:
            continue
        # A texture's rows are up to twice as far apart in its addresses as they are long.
        slack = 2 if tiling.source.storage is not Storage.BUFFER else 1
        if not 0 < abs(axis.source.offset(tile)) <= slack * length + 0.5:
            break
        whole = count if axis.source.packed else axis.extent / tile
        budget = np.maximum(budgets[axis.reduced], 1)
        stretch = np.where(growing, stretch * np.minimum(budget, whole), stretch)
        growing &= budget >= count
        budgets[axis.reduced] = budget / count
        length *= whole
    return np.asarray(stretch * tiling.job.source.element_bytes)
