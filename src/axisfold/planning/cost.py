"""How long a pass takes: about as long as the resource that it strains most."""

import numpy as np

from axisfold.planning.demands import Demands
from axisfold.planning.machines import Machine
from axisfold.planning.options import Column

#: A unit's resources overlap well, so the greatest of their times is nearly all that counts.
UNIT_SHARING = 6
#: The registers that a compiler will use are known only roughly, so each of these is as likely.
REGISTER_ERRORS = np.array([[0.8], [0.9], [1.0], [1.1]])
REGISTER_GRANULE = 8
#: Memory reaches its full speed within about this much.
RAMP_BYTES = 1e6
#: Beyond so many bytes stored for each one read, stores are the work and no longer stall it.
MOST_STORES = 3


def estimate(demands: Demands, machine: Machine) -> Column:
    """Microseconds, with the merging of a split."""
    per_unit = np.ceil(demands.groups / machine.units)
    held = _groups_held(demands, machine)
    waves = np.maximum(per_unit / held, 1)
    resident = np.minimum(per_unit, held) * demands.size  # lanes on a unit
    busy = _soft_maximum(
        machine.sharing,
        (demands.read + demands.written) / machine.bandwidth,
        per_unit * _share_of_a_unit(demands, machine),
        waves.mean(axis=0) * _time_alone(demands, machine),
    )
    stores = np.minimum(demands.stored * demands.groups / np.maximum(demands.read, 1), MOST_STORES)
    lost = (
        _lost_in_reading(demands, machine)
        # The last wave ends unevenly, as does an only wave of rows.
        + machine.drain * ((waves > 1) | demands.is_row_walk) / waves
        + machine.lone_group * (held == 1)
        + machine.store_stalls * stores * (1 - resident / machine.resident_lanes)
    )
    # No loads are in flight while the last workgroups finish.
    closing = (
        demands.closing_chain * machine.closing_latency
        + resident * demands.closing / machine.closing_rate
        + (demands.collected > 0) * waves * machine.ticket
    )
    working = (busy * (1 + lost) + closing).mean(axis=0)
    total: Column = _starting(demands, machine) + working + _merging(demands, machine)
    return total


def _starting(demands: Demands, machine: Machine) -> Column:
    time: Column = (
        machine.launch
        + machine.ramp * np.minimum(demands.read / RAMP_BYTES, 1)
        + machine.large_group * (demands.size / machine.resident_lanes) ** 2
        + machine.crowding * np.maximum(demands.registers / machine.lane_registers - 1, 0)
    )
    return time


def _groups_held(demands: Demands, machine: Machine) -> Column:
    """By one unit at a time, with a row for each of `REGISTER_ERRORS`."""
    registers = np.ceil(demands.registers * REGISTER_ERRORS / REGISTER_GRANULE) * REGISTER_GRANULE
    lanes = np.minimum(machine.resident_lanes, machine.registers / registers)
    held: Column = np.clip(np.floor(lanes / demands.size), 1, machine.resident_groups)
    return held


def _share_of_a_unit(demands: Demands, machine: Machine) -> Column:
    """The time that a workgroup takes from the others on its unit."""
    return _soft_maximum(
        UNIT_SHARING,
        demands.sectors / machine.unit_bandwidth,
        demands.stored / machine.unit_store_bandwidth,
        demands.lookups / machine.lookup_rate,
        demands.size * (demands.looping + demands.closing) / machine.instruction_rate,
        np.asarray(machine.group_start),
    )


def _time_alone(demands: Demands, machine: Machine) -> Column:
    time: Column = (
        np.maximum(demands.trips, 1) * machine.latency
        + demands.load_chain * machine.load_issue
        + demands.looping * machine.instruction_latency
        + demands.barriers * machine.barrier
    )
    return time


def _lost_in_reading(demands: Demands, machine: Machine) -> Column:
    partial_lines = np.where(demands.is_texture, machine.partial_blocks, machine.partial_lines)
    lost: Column = (
        partial_lines * np.log2(1 + demands.extra_lines)
        + machine.single_rows * demands.single_rows
        + machine.scatter * np.log2(demands.parts)
    )
    return lost


def _merging(demands: Demands, machine: Machine) -> Column:
    in_the_pass = (
        np.sqrt(demands.collected / machine.collected_words)
        + demands.size * demands.closing / machine.rejoin_rate
    )
    in_another = machine.merge + np.log2(demands.parts) * machine.merge_level
    either = np.where(demands.collected > 0, in_the_pass, in_another)
    time: Column = (demands.parts > 1) * either + np.sqrt(demands.partials / machine.partial_bytes)
    return time


def _soft_maximum(power: float, *times: Column) -> Column:
    """A little over the greatest, since two resources near their limits slow each other."""
    total: Column = sum(time**power for time in times) ** (1 / power)
    return total
