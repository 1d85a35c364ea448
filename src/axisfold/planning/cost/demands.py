"""What a schedule asks of a device, counted from the kernel's shape alone.

Everything here is worked out for many schedules of one tiling at once, a NumPy column each.
"""

import math
from typing import NamedTuple

import numpy as np

from axisfold.planning.device.machines import Machine
from axisfold.planning.schedule.options import Column, Options
from axisfold.planning.schedule.spec import accumulator_fits, fan_in, neutral_fill
from axisfold.planning.schedule.workspace import posted_words
from axisfold.planning.space.jobs import MASK
from axisfold.planning.space.tiling import SECTOR_BYTES, WORD_BITS, Access, Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import TEXEL_COMPONENTS, WORD_BYTES, Storage

CACHE_LINE_BYTES = 128
#: An input this small stays in each unit's own cache.
UNIT_CACHE_BYTES = 32 << 10
#: Instruction counts of the walk, read off its source. The reducers count their own.
SETUP_INSTRUCTIONS = 25
DIVISION_INSTRUCTIONS = 12
STEP_INSTRUCTIONS = 1
EXISTS_INSTRUCTIONS = 3
LOAD_INSTRUCTIONS = 3
FETCH_INSTRUCTIONS = 8
CARRY_INSTRUCTIONS = 6
SELECTING_INSTRUCTIONS = 2
FINISH_INSTRUCTIONS = 12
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
    tiling: Tiling, options: Options, reducers: FusedReducers, machine: Machine
) -> Demands:
    size, threads, unroll, splits, _, collects = options
    teams, simd_width = size // threads, machine.simd_width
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
        collected=collects * teams * splits * posted_words(tiling.slots * reducers.state_words),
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
    is_texture = tiling.lead.storage is not Storage.BUFFER
    if is_texture and runs == 1:
        sector_bytes *= 2  # A sector holds texels of two rows.
    further = [n for n, each in enumerate(tiling.inputs) if n and not tiling.is_invariant(each)]
    drawn, looked_up = np.sum([(0, 0), *(_further_reading(tiling, n) for n in further)], axis=0)
    read = tiling.teams * tiling.steps * runs * run_bytes
    read += sum(map(tiling.job.distinct_bytes, range(1, len(tiling.inputs))))
    return {
        "read": np.full(len(tiles), float(read)),
        "sectors": tiles * (runs * run_bytes * sector_bytes + drawn),
        "lookups": tiles * (tiling.transfers(tiling.lead) * lines / simd_width + looked_up),
        "extra_lines": np.maximum(lines * CACHE_LINE_BYTES / (simd_width * run_bytes) - 1, 0),
        "is_texture": np.full(len(tiles), is_texture),
        "stretch": stretch,
        "swath": _contiguous_bytes(tiling, np.full(len(tiles), tiling.teams), in_a_trip),
    }


def _writing(
    tiling: Tiling, options: Options, spread: _Spread, reducers: FusedReducers
) -> dict[str, Column]:
    outputs, splits = tiling.job.box.outputs, options.splits
    output_bytes = sum(operand.element_bytes for operand in tiling.job.outputs)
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
    loaded = [each for each in tiling.inputs if not tiling.is_invariant(each)]
    kept_axes = sum(n > 1 for n in tiling.counts) - len(tiling.loops)
    carries = max(len(tiling.loops) - 1, 0)
    divisions = carries + max(kept_axes - 1, 0) + (options.splits > 1)
    costs = reducers.costs(tiling.has_rising_positions)
    accumulates = accumulator_fits(tiling, reducers, options.unroll, trips)
    per_element = np.where(accumulates, costs.accumulating.element, costs.folding.element)
    if tiling.job.reads_states:
        per_element[:] = costs.combine
    per_trip = tiling.slots * np.where(accumulates, costs.accumulating.trip, costs.folding.trip) + 2
    per_tile = (
        sum(_tile_instructions(tiling, each) for each in loaded) + carries * CARRY_INSTRUCTIONS
    )
    for mask in (each for each in tiling.inputs if each.name == MASK):
        per_tile += max(tiling.cells(mask), tiling.slots) * SELECTING_INSTRUCTIONS
    tiles = masked = trips * options.unroll
    if tiling.is_large:
        stride = options.splits * options.threads
        tiles = np.ceil(tiling.steps / stride)
        masked = tiles - tiling.full_steps // stride * (not tiling.has_ragged_inner_rows)
    return {
        "looping": SETUP_INSTRUCTIONS
        + divisions * DIVISION_INSTRUCTIONS
        + tiles * (per_tile + tiling.elements * per_element)
        + masked * _mask_instructions(tiling, reducers)
        + trips * per_trip * (trips > 1),
        "load_chain": tiles * sum(map(tiling.transfers, loaded)),
        "registers": BASE_REGISTERS
        + sum(_held_registers(tiling, each) for each in loaded) * np.minimum(options.unroll, tiles)
        + STATE_WORD_REGISTERS * tiling.slots * reducers.state_words
        + LOOP_REGISTERS * (trips > 1)
        + REDUCED_AXIS_REGISTERS * len(tiling.loops) * len(loaded),
    }


def _closing(
    tiling: Tiling, options: Options, spread: _Spread, reducers: FusedReducers
) -> dict[str, Column]:
    is_split = options.splits > 1
    per_combine = tiling.slots * (reducers.costs().combine + 2 * reducers.state_words)
    shuffles = np.where(options.subgroups, np.log2(spread.simd_lanes), 0)
    gathered = fan_in(tiling, reducers, options.subgroups)
    barriers = np.ceil((np.log2(options.threads) - shuffles) / np.log2(gathered))
    atomics = sum(target.granule_bits < WORD_BITS for target in tiling.outputs) * ~is_split
    per_output = reducers.costs().finish + FINISH_INSTRUCTIONS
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
    return tiling.runs(tiling.lead), _run_length(
        tiling, tiling.lead
    ) * tiling.job.lead.element_bytes


def _stores(tiling: Tiling) -> int:
    return sum(tiling.transfers(target) for target in tiling.outputs)


def _run_length(tiling: Tiling, access: Access) -> int:
    return TEXEL_COMPONENTS if access.packed else tiling.run_elements(access)


def _further_reading(tiling: Tiling, operand: int) -> tuple[float, float]:
    """A further input's bytes from the shared cache, and its cache lines, for each tile."""
    access = tiling.inputs[operand]
    runs, run_bytes = tiling.runs(access), _run_length(tiling, access) * access.element_bits / 8
    pairs = zip(tiling.axes, tiling.counts, strict=True)
    moves = (abs(axis.strides[operand].offset(tile)) for (axis, tile), n in pairs if n > 1)
    between_threads = next(moves, 0) * access.element_bits / 8
    lines = tiling.transfers(access) * min(between_threads / CACHE_LINE_BYTES, 1)
    if tiling.job.distinct_bytes(operand) <= UNIT_CACHE_BYTES:
        return 0, lines
    return runs * min(between_threads, max(run_bytes, SECTOR_BYTES)), lines


def _tile_instructions(tiling: Tiling, access: Access) -> float:
    """To move on to an input's part of a tile, load it and unpack it."""
    cells = tiling.cells(access)
    words = cells * access.element_bits / WORD_BITS
    per_load = LOAD_INSTRUCTIONS if access.storage is Storage.BUFFER else FETCH_INSTRUCTIONS
    return (
        STEP_INSTRUCTIONS
        + tiling.transfers(access) * per_load
        + (3 + 2 * words) * (access.granule_bits < WORD_BITS)
        + cells * (access.element_bits < WORD_BITS)
    )


def _held_registers(tiling: Tiling, access: Access) -> float:
    loads = tiling.transfers(access)
    if access.storage is not Storage.BUFFER:
        return loads * TEXEL_REGISTERS
    return loads * max(access.granule_bits / WORD_BITS, 1) * LOADED_WORD_REGISTERS


def _mask_instructions(tiling: Tiling, reducers: FusedReducers) -> float:
    words = tiling.elements * tiling.lead.element_bits / WORD_BITS
    if neutral_fill(tiling, reducers) is not None:
        return EXISTS_INSTRUCTIONS + (4 * words + 4 if tiling.has_ragged_rows else words)
    return EXISTS_INSTRUCTIONS + (2 * tiling.elements if tiling.has_ragged_rows else tiling.slots)


def _outer_steps(tiling: Tiling) -> list[int]:
    """The strides in bytes, past the axis along which neighbouring tiles touch."""
    looped = [axis for (axis, _), n in zip(tiling.axes, tiling.counts, strict=True) if n > 1]
    return [axis.lead.step * tiling.job.lead.element_bytes for axis in looped[1:]]


def _stores_are_neighbours(tiling: Tiling) -> bool:
    pairs = zip(tiling.axes, tiling.counts, strict=True)
    steps = (axis.output.offset(tile) for (axis, tile), n in pairs if n > 1 and not axis.reduced)
    return next(steps, 0) <= max(tiling.slots, TEXEL_COMPONENTS)


def _contiguous_bytes(tiling: Tiling, kept: Column, reduced: Column) -> Column:
    """The unbroken stretch of memory in a block of so many kept and reduced tiles."""
    budgets = {False: kept, True: reduced}
    length: float = _run_length(tiling, tiling.lead)
    stretch = np.full(len(kept), float(length))
    growing = np.ones(len(kept), bool)
    for (axis, tile), count in zip(tiling.axes, tiling.counts, strict=True):
        if count <= 1:
            continue
        # A texture's rows are up to twice as far apart in its addresses as they are long.
        slack = 2 if tiling.lead.storage is not Storage.BUFFER else 1
        if not 0 < abs(axis.lead.offset(tile)) <= slack * length + 0.5:
            break
        whole = count if axis.lead.packed else axis.extent / tile
        budget = np.maximum(budgets[axis.reduced], 1)
        stretch = np.where(growing, stretch * np.minimum(budget, whole), stretch)
        growing &= budget >= count
        budgets[axis.reduced] = budget / count
        length *= whole
    return np.asarray(stretch * tiling.job.lead.element_bytes)
