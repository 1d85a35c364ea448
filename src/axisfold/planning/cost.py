"""How long a pass takes: about as long as the resource that it strains most."""

import numpy as np

from axisfold.planning.demands import Demands
from axisfold.planning.machines import Machine
from axisfold.planning.options import Column


def estimate(demands: Demands, machine: Machine) -> Column:
    """Microseconds, with the merging pass of a split."""
    size, groups, trips = demands.size, demands.groups, np.maximum(demands.trips, 1)
    per_unit = np.ceil(groups / machine.units)
    lanes_held = np.minimum(machine.resident_lanes, machine.registers / demands.registers)
    groups_held = np.clip(lanes_held // size, 1, machine.resident_groups)
    waves = np.maximum(per_unit / groups_held, 1)
    moved = (
        demands.read * (1 + machine.burst_overhead / demands.stretch + 0.3 * demands.swath**-0.25)
        + demands.written
        + demands.partials
    )
    issuing = per_unit * size * demands.instructions / machine.instruction_rate
    # One workgroup on a unit of its own.
    alone = (
        trips * machine.latency
        + demands.load_chain * machine.load_issue
        + demands.barriers * machine.barrier
        + demands.chain * machine.instruction_latency
    )
    busy = _soft_maximum(
        machine.sharing,
        moved / machine.bandwidth,
        per_unit * demands.sectors / machine.unit_bandwidth,
        per_unit * demands.stored / machine.unit_store_bandwidth,
        per_unit * demands.requests / machine.request_rate,
        per_unit * demands.lookups / machine.lookup_rate,
        per_unit * machine.group_start,
        issuing,
        waves * alone,
    )
    # A large workgroup with many live values has too few registers, and spills.
    crowding = 1 + machine.spill * np.maximum(demands.registers * size / machine.registers - 0.5, 0)
    # A unit stands partly empty in the last wave, and while each of a few large groups drains.
    idling = 1 + machine.last_wave * (np.ceil(waves) / waves - 1)
    idling += machine.drain * (waves > 1) / groups_held / trips
    ramp = machine.ramp * np.minimum(demands.read / machine.ramp_bytes, 1)
    merge = (
        machine.merge
        + np.log2(demands.parts) * machine.merge_level
        + demands.partials / machine.merge_bandwidth
    )
    merge = np.where(demands.collected > 0, 1.0 + demands.collected / 16000, merge)
    total: Column = machine.launch + ramp + busy * crowding * idling + (demands.parts > 1) * merge
    return total


def _soft_maximum(power: float, *times: Column) -> Column:
    """A little over the greatest, since two resources near their limits slow each other."""
    total: Column = sum(time**power for time in times) ** (1 / power)
    return total
