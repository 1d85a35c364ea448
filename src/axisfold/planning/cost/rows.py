"""What a kernel that visits its rows again asks of a device: that of its stages, and stores."""

import numpy as np

from axisfold.formulas.stages import Stage, instructions
from axisfold.planning.cost.demands import (
    ATOMIC_INSTRUCTIONS,
    BASE_REGISTERS,
    LOAD_INSTRUCTIONS,
    SETUP_INSTRUCTIONS,
    STATE_WORD_REGISTERS,
    Demands,
    demands_of,
)
from axisfold.planning.cost.gpu import estimate
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES, Machine
from axisfold.planning.schedule.options import Column, Options
from axisfold.planning.schedule.rows import reduced_inputs, values_in
from axisfold.planning.schedule.staging import is_staged, store_scatter
from axisfold.planning.space.tiling import WORD_BITS, Access, Tiling

#: Rows that are in progress together are still in the shared cache up to about this size. An
#: H100 has 50 MB, in two halves that each keep a copy, and the results pass through it too.
CACHED_BYTES_A_UNIT = 64e3
#: Of an element, to pass through shared memory.
STAGING_INSTRUCTIONS = 10
#: What a reduction's model leaves out, as the logarithm of a slowdown for each of `loss_factors`:
#: a large workgroup that waits as one, partial cache lines, stores to parts of sectors, staging,
#: and arithmetic that no load hides. Fitted by least squares to schedules timed on an H200.
LOSSES = (0.07, 0.14, 0.3, 0.0, 0.5)


def row_estimate(
    tiling: Tiling, options: Options, stages: tuple[Stage, ...], limits: Limits
) -> Column:
    """Microseconds."""
    time, factors = loss_factors(tiling, options, stages, limits)
    return np.asarray(time * np.exp(np.dot(LOSSES, factors)))


def loss_factors(
    tiling: Tiling, options: Options, stages: tuple[Stage, ...], limits: Limits
) -> tuple[Column, Column]:
    """The time without them, and they."""
    machine, (size, threads, unroll, *_) = MACHINES[limits.device_class], options
    staged = is_staged(tiling, size, threads, unroll, limits)
    each = (store_scatter(tiling, x, size, threads, machine.simd_width) for x in tiling.outputs)
    scatter = np.where(staged, 1, np.max(list(each), axis=0))
    demands = row_demands(tiling, options, stages, machine, staged, scatter)
    time: Column = estimate(demands, machine)
    instructions = (demands.looping + demands.closing) * demands.size * demands.groups
    return time, np.array(
        [
            np.log2(demands.size / machine.workgroup_sizes[0]) * (demands.barriers > 0),
            np.log2(1 + demands.extra_lines),
            np.log2(scatter),
            staged,
            instructions / machine.units / machine.instruction_rate / time,
        ]
    )


def row_demands(
    tiling: Tiling,
    options: Options,
    stages: tuple[Stage, ...],
    machine: Machine,
    staged: Column,
    scatter: Column,
) -> Demands:
    each_stages = [demands_of(tiling, options, stage, machine) for stage in stages]
    first, formula = each_stages[0], stages[0].formula
    is_held = first.trips <= 1
    reads = np.where(is_held, 1, len(stages) + 1)
    resident = np.minimum(first.groups, machine.units * machine.resident_threads / 2 / first.size)
    is_cached = first.read / first.groups * resident <= CACHED_BYTES_A_UNIT * machine.units
    per_element, per_row = instructions(formula, formula.outputs, stages[0].varying)
    tiles = np.ceil(tiling.steps / options.threads)
    direct = sum(_store_instructions(tiling, each) for each in tiling.outputs)
    stores = np.where(staged, STAGING_INSTRUCTIONS * tiling.elements, direct)
    storing = tiles * (tiling.elements * per_element + stores)
    operands = range(len(tiling.inputs), len(tiling.job.operands))
    written = sum(map(tiling.job.distinct_bytes, operands))
    held = values_in(tiling, reduced_inputs(tiling, stages)) * options.unroll
    states = max(stage.state_words for stage in stages) * tiling.slots
    looping = sum(each.looping - SETUP_INSTRUCTIONS for each in each_stages) + SETUP_INSTRUCTIONS
    barriers = sum(each.barriers + (each.barriers > 0) for each in each_stages) + staged
    return first._replace(
        trips=first.trips * reads,
        read=first.read * np.where(is_cached, 1, reads),
        sectors=first.sectors * reads,
        lookups=first.lookups * (reads + 1),
        written=np.full(len(tiles), float(written)),
        stored=written / first.groups * scatter,
        looping=looping + storing,
        closing=np.asarray(sum(each.closing for each in each_stages) + per_row * tiling.slots),
        closing_chain=np.asarray(sum(each.closing_chain for each in each_stages)),
        load_chain=first.load_chain * reads,
        barriers=np.asarray(barriers),
        registers=BASE_REGISTERS + held + STATE_WORD_REGISTERS * states,
    )


def _store_instructions(tiling: Tiling, access: Access) -> int:
    each = ATOMIC_INSTRUCTIONS if access.shares_words else LOAD_INSTRUCTIONS
    return tiling.transfers(access) * each + tiling.cells(access) * (
        access.element_bits < WORD_BITS
    )
