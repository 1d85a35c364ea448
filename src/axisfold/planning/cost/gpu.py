"""How long a pass takes: about as long as the resource that it strains most."""

from typing import NamedTuple

import numpy as np

from axisfold.planning.cost.demands import Demands
from axisfold.planning.device.machines import Machine
from axisfold.planning.schedule.options import Column

#: A unit's resources overlap well, so the greatest of their times is nearly all that counts.
UNIT_SHARING = 6
#: The registers that a compiler will use are known only roughly, so each of these is as likely.
REGISTER_ERRORS = np.array([[0.8], [0.9], [1.0], [1.1]])
REGISTER_GRANULE = 8
#: Memory reaches its full speed within about this much.
RAMP_BYTES = 1e6
#: A device's loads keep memory busy once they add up to this many microseconds of it.
SATURATING_TIME = 1.1
#: With less than this share of that, the time is all waiting, which is counted apart.
LEAST_SATURATION = 0.15
#: Beyond so many bytes stored for each one read, stores are the work and no longer stall it.
MOST_STORES = 3


class _Occupancy(NamedTuple):
    """How workgroups fill the busiest unit, averaged over `REGISTER_ERRORS`."""

    groups: Column  # in all
    threads: Column  # at a time
    waves: Column
    last_wave: Column  # the share of the time in one that follows others, and ends unevenly
    only_wave: Column  # 1 if there is no other


def estimate(demands: Demands, machine: Machine) -> Column:
    """Microseconds, with the merging of a split."""
    occupancy = _occupancy(demands, machine)
    busy = soft_maximum(
        machine.sharing,
        (demands.read + demands.written) / machine.bandwidth,
        occupancy.groups * _share_of_a_unit(demands, machine),
        occupancy.waves * _time_alone(demands, machine),
    )
    total: Column = (
        _starting(demands, machine)
        + busy * (1 + _lost_share(demands, occupancy, machine))
        + demands.closing_chain * machine.closing_latency
        + _merging(demands, occupancy, machine)
    )
    return total


def _occupancy(demands: Demands, machine: Machine) -> _Occupancy:
    groups = np.ceil(demands.groups / machine.units)
    registers = np.ceil(demands.registers * REGISTER_ERRORS / REGISTER_GRANULE) * REGISTER_GRANULE
    threads = np.minimum(machine.resident_threads, machine.registers / registers)
    held = np.clip(np.floor(threads / demands.size), 1, machine.resident_groups)
    waves = np.maximum(groups / held, 1)
    rows = (np.minimum(groups, held) * demands.size, waves, (waves > 1) / waves, waves == 1)
    return _Occupancy(groups, *(each.mean(axis=0) for each in rows))


def _starting(demands: Demands, machine: Machine) -> Column:
    time: Column = (
        machine.launch
        + machine.ramp * np.minimum(demands.read / RAMP_BYTES, 1)
        + machine.large_group * (demands.size / machine.resident_threads) ** 2
    )
    return time


def _share_of_a_unit(demands: Demands, machine: Machine) -> Column:
    """The time that a workgroup takes from the others on its unit."""
    return soft_maximum(
        UNIT_SHARING,
        demands.sectors / np.where(demands.is_texture, machine.texel_rate, machine.unit_bandwidth),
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


def _lost_share(demands: Demands, occupancy: _Occupancy, machine: Machine) -> Column:
    in_flight = demands.read / np.maximum(demands.trips, 1) / occupancy.waves
    saturation = np.maximum(in_flight, 1) / machine.bandwidth / SATURATING_TIME
    backlog = np.log2(np.maximum(saturation, 1))
    stores = np.minimum(demands.stored * demands.groups / np.maximum(demands.read, 1), MOST_STORES)
    partial_lines = np.where(demands.is_texture, machine.partial_blocks, machine.partial_lines)
    lost: Column = (
        (partial_lines + machine.shared_lines / occupancy.waves) * np.log2(1 + demands.extra_lines)
        + machine.short_stretches * backlog / np.sqrt(demands.stretch)
        + machine.starving / np.maximum(saturation, LEAST_SATURATION)
        + machine.scatter * np.log2(demands.splits)
        + machine.drain * occupancy.last_wave * demands.trips / (demands.trips + 1)
        + machine.row_streams * occupancy.only_wave / demands.swath**0.25
        + machine.store_stalls * stores * (1 - occupancy.threads / machine.resident_threads)
    )
    return lost


def _merging(demands: Demands, occupancy: _Occupancy, machine: Machine) -> Column:
    in_the_pass = (
        occupancy.waves * machine.ticket
        + np.sqrt(demands.collected / machine.collected_words)
        + demands.size * demands.closing / machine.rejoin_rate
        + demands.barriers * machine.barrier
    )
    in_another = machine.merge + np.log2(demands.splits) * machine.merge_level
    either = np.where(demands.collected > 0, in_the_pass, in_another)
    time: Column = (demands.splits > 1) * either + np.sqrt(demands.partials / machine.partial_bytes)
    return time


def soft_maximum(power: float, *times: Column) -> Column:
    """A little over the greatest, since two resources near their limits slow each other."""
    total: Column = sum(time**power for time in times) ** (1 / power)
    return total
