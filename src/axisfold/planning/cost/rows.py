"""How long a kernel takes that visits its rows again, in microseconds.

The constants are fitted to about 1,900 schedules of 130 problems on an H200, where the pick is 5%
slower than the best tried. They rank schedules together, and are not each a hardware figure.
"""

import numpy as np

from axisfold.formulas.stages import Stage, instructions
from axisfold.planning.cost.demands import Demands, demands_of
from axisfold.planning.cost.gpu import REGISTER_ERRORS, soft_maximum
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES, Machine
from axisfold.planning.schedule.options import Column, Options
from axisfold.planning.schedule.rows import reduced_inputs, values_in
from axisfold.planning.schedule.staging import has_wide_stores, is_staged, store_scatter
from axisfold.planning.space.tiling import SECTOR_BYTES, WORD_BITS, Tiling

#: Rows that are in progress together are still in the shared cache up to about this size. An
#: H100 has 50 MB, in two halves that each keep a copy, and the results pass through it too.
CACHED_BYTES_A_UNIT = 64e3
MEMORY = 0.9  # of the bytes' time. An H200's memory is 1.4 times as fast, and gave 0.66
SHARING = 1.5  # the power of the soft maximum
# Instructions, for each of:
ELEMENT_INSTRUCTIONS = 1.6  # those counted for an element
ROW_INSTRUCTIONS = 1.9  # those for a row, and for a shuffle, which every thread repeats
SHIFT_INSTRUCTIONS = 1.5  # those that shift an odd row's elements into place
LOAD_INSTRUCTIONS, STORE_INSTRUCTIONS, ATOMIC_INSTRUCTIONS = 11, 15, 21
STAGED_INSTRUCTIONS = 36  # an element that passes through shared memory
LINE_INSTRUCTIONS = 230  # a cache line that a load looks up
CARRY_INSTRUCTIONS = 8  # an input's step across reduced axes
# Registers:
BASE_REGISTERS = 26
TILE_REGISTERS = 0.5  # for each that a thread loads at once
CARRY_REGISTERS = 0.63  # for each held tile of each input, where several axes are reduced
MOST_REGISTERS = 255
# Waiting, in the machine's own units:
TRIP_LATENCIES, INSTRUCTION_LATENCIES, BARRIERS = 4.15, 0.7, 1.16
# The logarithm of a slowdown:
SHORT_STRETCHES = 0.25  # for each halving below a sector
WIDE_TILES = 0.5  # that are not staged
REREADING = 0.2
#: For each doubling past so many staged words, which wgpu clears before a workgroup starts.
LARGE_STAGE, SMALL_STAGE = 0.25, 2048
SPILLS = 0.83  # for the square root of the share of registers that is lacking
LARGE_GROUP = 0.04  # for each doubling of a workgroup that waits as one


def row_estimate(
    tiling: Tiling, options: Options, stages: tuple[Stage, ...], limits: Limits
) -> Column:
    machine, (size, threads, unroll, *_) = MACHINES[limits.device_class], options
    first = demands_of(tiling, options, stages[0], machine)
    reads = np.where(first.trips <= 1, 1, len(stages) + 1)
    staged = is_staged(tiling, size, threads, unroll, limits)
    each = [store_scatter(tiling, x, size, threads, machine.simd_width) for x in tiling.outputs]
    scatter = np.where(staged, 1, np.max(each, axis=0))
    work = _instructions(tiling, options, stages, machine, reads, staged)
    barriers = len(stages) * (first.barriers + (first.barriers > 0)) + staged
    registers = _registers(tiling, options, stages, first)

    operands = range(len(tiling.inputs), len(tiling.job.operands))
    written = sum(map(tiling.job.distinct_bytes, operands))
    together = np.minimum(first.groups, machine.units * machine.resident_threads / 2 / first.size)
    is_cached = first.read / first.groups * together <= CACHED_BYTES_A_UNIT * machine.units
    groups = np.ceil(first.groups / machine.units)
    resident = np.minimum(machine.resident_threads, machine.registers / registers / REGISTER_ERRORS)
    resident = np.clip(resident // first.size, 1, machine.resident_groups).mean(axis=0)
    alone = (
        TRIP_LATENCIES * machine.latency * first.trips * reads
        + INSTRUCTION_LATENCIES * machine.instruction_latency * work
        + BARRIERS * machine.barrier * barriers
    )
    busy = soft_maximum(
        SHARING,
        MEMORY * (first.read * np.where(is_cached, 1, reads) + written) / machine.bandwidth,
        groups * first.size * work / machine.instruction_rate,
        groups * written / first.groups * scatter / machine.unit_store_bandwidth,
        groups * first.lookups * LINE_INSTRUCTIONS / machine.instruction_rate,
        np.maximum(groups / resident, 1) * alone,
    )
    lacking = registers / np.minimum(machine.registers / first.size, MOST_REGISTERS) - 1
    stretch = first.stretch
    if tiling.is_row_walk and tiling.steps > 1:  # Each store of a team is a stretch of its own.
        span = threads * tiling.elements * tiling.job.lead.element_bytes
        stretch = np.where(staged, stretch, span)
    if (
        not tiling.is_row_walk
        or tiling.job.box.count * tiling.job.lead.element_bytes % SECTOR_BYTES
    ):
        stretch = stretch / 2  # Memory moves pairs of sectors, and an odd row starts within one.
    lost = (
        SHORT_STRETCHES * np.maximum(np.log2(SECTOR_BYTES / stretch), 0)
        + WIDE_TILES * (has_wide_stores(tiling) & ~staged)
        + LARGE_STAGE
        * staged
        * np.maximum(np.log2(size * unroll * tiling.elements / SMALL_STAGE), 0)
        + REREADING * (reads > 1)
        + SPILLS * np.sqrt(np.maximum(lacking, 0))
        + LARGE_GROUP * np.log2(first.size / machine.workgroup_sizes[0]) * (barriers > 0)
    )
    return np.asarray(machine.launch + busy * np.exp(lost))


def _instructions(
    tiling: Tiling,
    options: Options,
    stages: tuple[Stage, ...],
    machine: Machine,
    reads: Column,
    staged: Column,
) -> Column:
    """Of one thread."""
    formula, costs = stages[0].formula, [stage.costs() for stage in stages]
    per_element, per_row = instructions(formula, formula.outputs, stages[0].varying)
    element = per_element + sum(each.folding.element for each in costs)
    loading = sum(
        LOAD_INSTRUCTIONS * tiling.transfers(each)
        + CARRY_INSTRUCTIONS * max(len(tiling.loops) - 1, 0)
        + SHIFT_INSTRUCTIONS * (3 + 2 * tiling.transfers(each)) * (each.granule_bits < WORD_BITS)
        for each in tiling.inputs
        if not tiling.is_invariant(each)
    )
    direct = sum(
        tiling.transfers(each) * (ATOMIC_INSTRUCTIONS if each.shares_words else STORE_INSTRUCTIONS)
        for each in tiling.outputs
    )
    storing = np.where(staged, STAGED_INSTRUCTIONS * tiling.elements, direct)
    per_tile = reads * loading + ELEMENT_INSTRUCTIONS * tiling.elements * element + storing
    teams = options.workgroup_size // options.threads
    lanes = machine.simd_width if tiling.is_row_walk else -(-machine.simd_width // teams)
    shuffles = np.log2(np.minimum(lanes, options.threads)) * options.subgroups
    joining = sum(each.combine for each in costs) + 2 * sum(x.state_words for x in stages)
    closing = per_row + sum(each.finish for each in costs) + shuffles * joining
    tiles = np.ceil(tiling.steps / options.threads)
    return np.asarray(tiles * per_tile + ROW_INSTRUCTIONS * tiling.slots * closing)


def _registers(
    tiling: Tiling, options: Options, stages: tuple[Stage, ...], demands: Demands
) -> Column:
    moving = sum(not tiling.is_invariant(each) for each in tiling.inputs)
    carrying = CARRY_REGISTERS * moving * (len(tiling.loops) > 1) * (demands.trips <= 1)
    held = (
        values_in(tiling, reduced_inputs(tiling, stages)) + carrying + TILE_REGISTERS
    ) * options.unroll
    states = max(stage.state_words for stage in stages) * tiling.slots
    return np.asarray(BASE_REGISTERS + held + states)
