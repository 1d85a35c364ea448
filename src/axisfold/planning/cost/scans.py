"""How long each schedule of a scan takes, in microseconds."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from axisfold.planning.cost import cpu
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.schedule.scan_options import scan_schedules, scan_tilings
from axisfold.planning.schedule.scan_spec import cluster_of, raking_levels, shared_scan
from axisfold.planning.schedule.schedule import Candidate, Schedule, Strategy
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tiling import SECTOR_BYTES, Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import WORD_BYTES, Storage

LINE_BYTES = 128

# These are fitted to about 1,000 schedules of 26 scans on an H100, where the pick is 6% slower
# than the best tried. They work together to rank schedules, and are not each a hardware figure.
# Shares of the bytes' time:
MEMORY = 0.945
PARTIAL_SECTORS = 0.218  # for what a store leaves of its sectors
SHORT_STRETCHES = 0.124  # where a workgroup covers one line at a time
LARGE_GROUP = 0.303  # where a unit runs only one
STARVING_BYTES = 3380.0  # in flight in a unit, with which the time doubles
# Instructions:
INSTRUCTIONS = 3.79  # for each of a reducer's
TRIP_INSTRUCTIONS = 6.59
LINE_INSTRUCTIONS = 192.0
EXCHANGE_INSTRUCTIONS = 4.49  # for a word
SPILLED_INSTRUCTIONS = 60.6  # for a register
# Registers:
BASE_REGISTERS = 3.98
HELD_REGISTERS = 1.86  # for each word that a trip holds
SLOT_REGISTERS = 7.28  # for each word of a tile's carries
# Waiting:
TRIP_LATENCIES = 4.65
LEVEL_BARRIERS = 1.22
DRAIN = 0.0538  # the share of the last workgroup's that nothing hides
PARTIALS = 3.73  # for the square root of the bytes in the splits' states
SHARING = 1.37  # the power of the soft maximum

#: Under PoCL on two AMD EPYC cores, from float32 rows in tiles of 4 and of 16.
CPU_TRIP_TIME = 1e-2
CPU_ELEMENT_TIME = 2e-3
#: A plan does not depend on the machine, so this many are assumed.
CPU_CORES = 8


class ScanChoices(NamedTuple):
    job: Job
    reducers: FusedReducers
    limits: Limits

    def ranked(self, strategy: Strategy | None) -> Iterator[Candidate]:
        on_cpu = self.limits.device_class == "cpu" and strategy not in ("workgroup", "subgroup")
        estimate = _on_cpu if on_cpu else _on_gpu
        found = (
            Candidate(estimate(tiling, schedule, self.reducers, self.limits), schedule)
            for tiling in scan_tilings(self.job, on_cpu)
            for schedule in scan_schedules(tiling, self.reducers, self.limits, strategy)
        )
        return iter(sorted(found, key=lambda each: each.microseconds))

    def restored(self, saved: Schedule) -> Schedule | None:
        known = (each.schedule for each in self.ranked(None))
        return next((each for each in known if each._replace(merge=saved.merge) == saved), None)


def _on_gpu(tiling: Tiling, schedule: Schedule, reducers: FusedReducers, limits: Limits) -> float:
    """A soft maximum over the memory, the busiest unit, and the workgroups' waiting."""
    machine, size, unroll = MACHINES[limits.device_class], schedule.workgroup_size, schedule.unroll
    groups, trips = schedule.groups(tiling), schedule.trips(tiling.steps)
    cluster, reads = cluster_of(tiling, schedule, limits), 1 + (schedule.splits > 1)
    sharing, shared_states = shared_scan(schedule, cluster)
    levels = len(raking_levels(sharing)) - 1
    words, costs, tiles = reducers.state_words, reducers.costs(), tiling.teams * tiling.steps
    read, written = (_traffic(tiling, schedule, cluster, n) for n in (0, len(tiling.inputs)))

    held = unroll * (tiling.elements * words + read.words * (trips > 1))
    held += (shared_states - 1) * tiling.slots * words
    registers = BASE_REGISTERS + SLOT_REGISTERS * tiling.slots * words + HELD_REGISTERS * held
    resident = max(min(machine.resident_threads, machine.registers / registers) // size, 1)
    waves = math.ceil(groups / machine.units / resident)

    nbytes = reads * read.nbytes + written.nbytes + PARTIAL_SECTORS * written.spare_bytes
    nbytes += SHORT_STRETCHES * (reads * read.interrupted + written.interrupted)
    in_flight = min(resident, groups / machine.units) * tiles * read.nbytes / (groups * trips)
    memory = MEMORY * tiles * nbytes / machine.bandwidth
    memory *= 1 + STARVING_BYTES / in_flight + LARGE_GROUP / resident / waves

    shuffles = unroll * math.log2(cluster) * schedule.subgroups
    exchanges = tiling.slots * (shuffles + shared_states * (levels + 2 * bool(levels)))
    instructions = (
        TRIP_INSTRUCTIONS
        + INSTRUCTIONS * unroll * tiling.elements * (costs.combine * (1 + reads) + costs.finish)
        + exchanges * (EXCHANGE_INSTRUCTIONS * words + INSTRUCTIONS * costs.combine)
        + LINE_INSTRUCTIONS * unroll * (reads * read.lines + written.lines)
        + SPILLED_INSTRUCTIONS * max(registers - machine.registers / size, 0)
    )
    group_time = trips * size * instructions / machine.instruction_rate + machine.group_start
    busiest = math.ceil(groups / machine.units) * group_time

    waiting = TRIP_LATENCIES * machine.latency * reads + LEVEL_BARRIERS * machine.barrier * levels
    waiting *= trips
    total = sum(each**SHARING for each in (memory, busiest, waves * waiting)) ** (1 / SHARING)
    total += DRAIN * waiting * (groups > machine.units) + machine.launch
    if schedule.splits > 1:
        states = WORD_BYTES * words * schedule.splits * tiling.job.box.outputs
        total += 2 * machine.launch + PARTIALS * math.sqrt(states / machine.partial_bytes)
    return float(total)


class _Traffic(NamedTuple):
    """What one tile of an operand moves."""

    nbytes: float
    words: float  # in a thread's registers
    spare_bytes: float  # of the sectors that its transfers touch, and do not fill
    lines: float  # that its transfers look up
    interrupted: float  # its bytes, counting for less as a workgroup's stretches grow


def _traffic(tiling: Tiling, schedule: Schedule, cluster: int, operand: int) -> _Traffic:
    access = (tiling.inputs + tiling.outputs)[operand]
    run, size = tiling.run_elements(access), access.element_bits // 8
    looped = (pair for pair, count in zip(tiling.axes, tiling.counts, strict=True) if count > 1)
    steps = [abs(axis.strides[operand].offset(tile)) for axis, tile in looped]
    neighbours = covered = 1  # the tiles side by side in one transfer, and in one trip
    if access.storage is not Storage.BUFFER or not steps or steps[0] <= run:
        if not tiling.is_row_walk:
            neighbours = covered = min(schedule.teams, tiling.row_tiles)
        elif schedule.threads >= tiling.steps:
            neighbours = covered = schedule.workgroup_size
        else:
            neighbours = cluster
            covered = schedule.threads * schedule.unroll
    transfers, nbytes = tiling.transfers(access), tiling.cells(access) * size

    def touched(unit: int) -> float:
        return transfers * min(max(run * size / unit, 1 / neighbours), 1)

    spare = max(touched(SECTOR_BYTES) * SECTOR_BYTES - nbytes, 0)
    words, interrupted = nbytes / WORD_BYTES, nbytes / math.sqrt(covered * run * size / LINE_BYTES)
    return _Traffic(nbytes, words, spare, touched(LINE_BYTES), interrupted)


def _on_cpu(tiling: Tiling, schedule: Schedule, reducers: FusedReducers, limits: Limits) -> float:
    groups, is_split = schedule.groups(tiling), schedule.splits > 1
    trip = CPU_TRIP_TIME + CPU_ELEMENT_TIME * tiling.elements * schedule.unroll
    thread = cpu.THREAD_TIME + schedule.trips(tiling.steps) * trip
    work = groups * (cpu.GROUP_TIME + schedule.workgroup_size * thread) * (1 + is_split / 2)
    return cpu.LAUNCH_TIME * (1 + 2 * is_split) + work / min(groups, CPU_CORES)
