"""How long a pass takes: about as long as the resource that it strains most."""

import numpy as np

from axisfold.planning.demands import Demands
from axisfold.planning.machines import Machine
from axisfold.planning.options import Column


def estimate(demands: Demands, machine: Machine) -> Column:
    """Microseconds, with the merging of a split."""
    size, groups, trips = demands.size, demands.groups, np.maximum(demands.trips, 1)
    per_unit = np.ceil(groups / machine.units)
    lanes_held = np.minimum(machine.resident_lanes, machine.registers / demands.registers)
    groups_held = np.clip(lanes_held // size, 1, machine.resident_groups)
    waves = np.maximum(per_unit / groups_held, 1)
    overfetch = demands.sectors * groups / np.maximum(demands.read, 1) - 1
    moved = (
        demands.read
        * (
            1
            + (machine.burst_overhead / demands.stretch) ** machine.burst_power
            + machine.scatter * demands.swath**-machine.scatter_power
            + machine.overfetch * np.maximum(overfetch, 0)
        )
        + demands.written * machine.write_cost
        + demands.partials * machine.partial_cost
    )
    closing_alone = (
        demands.barriers * machine.barrier + demands.closing_chain * machine.closing_latency
    )
    alone = (
        trips * machine.latency
        + demands.load_chain * machine.load_issue
        + demands.looping * machine.instruction_latency
        + closing_alone
        + (demands.collected > 0) * machine.ticket
    )
    in_unit = per_unit * _soft_maximum(
        machine.unit_sharing,
        demands.sectors / machine.unit_bandwidth,
        demands.stored / machine.unit_store_bandwidth,
        demands.requests / machine.request_rate,
        demands.lookups / machine.lookup_rate,
        size * (demands.looping + demands.closing) / machine.instruction_rate,
        machine.group_start,
    )
    busy = _soft_maximum(machine.sharing, moved / machine.bandwidth, in_unit, waves * alone)
    crowding = 1 + machine.spill * np.maximum(demands.registers * size / machine.registers - 0.5, 0)
    idling = 1 + machine.last_wave * (np.ceil(waves) / waves - 1)
    idling += machine.drain * (waves > 1) / groups_held / trips
    idling += machine.uneven * (1 - groups / (per_unit * machine.units))
    ramp = machine.ramp * np.minimum(demands.read / machine.ramp_bytes, 1)
    tail = (
        np.minimum(per_unit, groups_held) * size * demands.closing / machine.closing_rate
        + closing_alone * machine.tail
    )
    merge = np.where(
        demands.collected > 0,
        machine.collect
        + demands.collected / machine.collect_rate
        + demands.parts / machine.ticket_rate
        + closing_alone * machine.rejoin,
        machine.merge
        + np.log2(demands.parts) * machine.merge_level
        + demands.partials / machine.merge_bandwidth,
    )
    total: Column = (
        machine.launch + ramp + busy * crowding * idling + tail + (demands.parts > 1) * merge
    )
    return total


def _soft_maximum(power: float, *times: Column) -> Column:
    """A little over the greatest, since two resources near their limits slow each other."""
    total: Column = sum(time**power for time in times) ** (1 / power)
    return total
