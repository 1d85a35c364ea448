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
from axisfold.planning.device.machines import Machine
from axisfold.planning.schedule.options import Column, Options
from axisfold.planning.schedule.rows import reduced_inputs, values_in
from axisfold.planning.space.tiling import SECTOR_BYTES, WORD_BITS, Access, Tiling

#: Rows that are in progress together are still in the shared cache up to about this size. An
#: H100 has 50 MB, in two halves that each keep a copy, and the results pass through it too.
CACHED_BYTES_A_UNIT = 64e3
#: What a reduction's model leaves out, as the logarithm of a slowdown for each of `loss_factors`:
#: a large workgroup that waits as one, atomic stores, partial cache lines, partial sectors, and
#: arithmetic that no load hides. Fitted by least squares to schedules timed on an H100.
LOSSES = (0.07, 0.54, 0.14, 0.04, 0.5)


def row_estimate(
    tiling: Tiling, options: Options, stages: tuple[Stage, ...], machine: Machine
) -> Column:
    """Microseconds."""
    demands = row_demands(tiling, options, stages, machine)
    time: Column = estimate(demands, machine)
    lost = np.dot(LOSSES, loss_factors(tiling, demands, time, machine))
    return np.asarray(time * np.exp(lost))


def loss_factors(tiling: Tiling, demands: Demands, time: Column, machine: Machine) -> Column:
    instructions = demands.looping * demands.size * demands.groups / machine.units
    return np.array(
        [
            np.log2(demands.size / machine.workgroup_sizes[0]) * (demands.barriers > 0),
            np.full(len(time), atomics_for_an_element(tiling)),
            np.log2(1 + demands.extra_lines),
            np.log2(np.maximum(demands.stored * demands.groups / demands.written, 1)),
            instructions / machine.instruction_rate / time,
        ]
    )


def atomics_for_an_element(tiling: Tiling) -> float:
    shared = (each for each in tiling.outputs if each.shares_words)
    return sum(map(tiling.transfers, shared)) / tiling.elements


def row_demands(
    tiling: Tiling, options: Options, stages: tuple[Stage, ...], machine: Machine
) -> Demands:
    each_stages = [demands_of(tiling, options, stage, machine) for stage in stages]
    first, formula = each_stages[0], stages[0].formula
    is_held = first.trips <= 1
    reads = np.where(is_held, 1, len(stages) + 1)
    resident = np.minimum(first.groups, machine.units * machine.resident_threads / 2 / first.size)
    is_cached = first.read / first.groups * resident <= CACHED_BYTES_A_UNIT * machine.units
    per_element, per_row = instructions(formula, formula.outputs, stages[0].varying)
    tiles = np.ceil(tiling.steps / options.threads)
    storing = tiles * (
        tiling.elements * per_element
        + sum(_store_instructions(tiling, each) for each in tiling.outputs)
    )
    operands = range(len(tiling.inputs), len(tiling.job.operands))
    written = sum(map(tiling.job.distinct_bytes, operands))
    scatter = max(_scatter(tiling, each) for each in tiling.outputs)
    held = values_in(tiling, reduced_inputs(tiling, stages)) * options.unroll
    states = max(stage.state_words for stage in stages) * tiling.slots
    looping = sum(each.looping - SETUP_INSTRUCTIONS for each in each_stages) + SETUP_INSTRUCTIONS
    barriers = sum(each.barriers + (each.barriers > 0) for each in each_stages)
    return first._replace(
        trips=first.trips * reads,
        read=first.read * np.where(is_cached, 1, reads),
        sectors=first.sectors * reads,
        lookups=first.lookups * (reads + 1),
        written=np.full(len(tiles), float(written)),
        stored=first.sectors * (written / first.read * scatter),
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


def _scatter(tiling: Tiling, access: Access) -> float:
    """How often a sector goes to the shared cache: once for each instruction that fills a part."""
    run_bytes = tiling.run_elements(access) * access.element_bits / 8
    return max(
        min(run_bytes, SECTOR_BYTES)
        / (max(access.granule_bits, WORD_BITS * access.shares_words) / 8),
        1,
    )
