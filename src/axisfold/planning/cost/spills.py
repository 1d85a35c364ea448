"""How far a schedule exceeds the registers that a thread has on a small GPU.

`demands.py` counts what NVIDIA's compiler uses, which holds back loads to save registers. Mesa's
keep a whole trip unpacked, and spill what does not fit.
"""

import numpy as np

from axisfold.planning.device.limits import DeviceClass
from axisfold.planning.schedule.options import Column, Options
from axisfold.planning.schedule.spec import state_levels
from axisfold.planning.space.tiling import WORD_BITS, Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import TEXEL_COMPONENTS, ceil_div

#: A Mali thread has 64 registers, and an Intel one 128. The estimate below errs by about 13, and
#: the least at which Mali spilled was 48. `scripts/other-gpus/check.py` tests these.
REGISTER_BUDGETS: dict[DeviceClass, int] = {"mobile": 40, "integrated": 80, "unknown": 80}
#: All that a thread has. On Mali, a texel's four states fitted at 9 words each and not at 13.
REGISTERS: dict[DeviceClass, int] = {"mobile": 64, "integrated": 128, "unknown": 128}

#: Fitted to what Mesa's compiler for Mali reported for 185 kernels, of which 38 spilled.
WALK_REGISTERS = 10
VALUE_REGISTERS = 0.4  # for each loaded element, or each word of a wider one
INSTRUCTION_REGISTERS = 0.08  # for each that folds a trip into one output
MASK_REGISTERS = 0.25  # for each element of a row that may be cut short


def excess_registers(
    tiling: Tiling, options: Options, reducers: FusedReducers, device_class: DeviceClass
) -> Column:
    """0 for each schedule that fits, and for all where the class has no budget."""
    if device_class not in REGISTER_BUDGETS:
        return np.zeros(len(options.unroll))
    excess = live_registers(tiling, options, reducers) - REGISTER_BUDGETS[device_class]
    return np.asarray(np.maximum(excess, 0))


def holds_a_texel_of_states(reducers: FusedReducers, device_class: DeviceClass) -> bool:
    """With room for one more, which is being combined with them."""
    needed = WALK_REGISTERS + (TEXEL_COMPONENTS + 1) * reducers.state_words
    return needed <= REGISTERS.get(device_class, needed)


def live_registers(tiling: Tiling, options: Options, reducers: FusedReducers) -> Column:
    """A thread's states at every level, and one trip's tiles with their addresses."""
    trips = ceil_div(tiling.steps, options.splits * options.threads * options.unroll)
    states = tiling.slots * reducers.state_words * np.maximum(state_levels(reducers, trips), 1)
    values = sum(
        tiling.cells(each) * ceil_div(each.element_bits, WORD_BITS) for each in tiling.inputs
    )
    costs = reducers.costs(tiling.has_rising_positions)
    instructions = 0 if tiling.job.reads_states else costs.accumulating.element
    per_element = INSTRUCTION_REGISTERS * instructions + MASK_REGISTERS * tiling.has_ragged_rows
    per_tile = max(len(tiling.loops), 1) + VALUE_REGISTERS * values + tiling.depth * per_element
    return np.asarray(WALK_REGISTERS + states + options.unroll * per_tile)
