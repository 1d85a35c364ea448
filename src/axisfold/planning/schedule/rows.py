"""The spec of a kernel that reduces rows and then visits them again, and its schedules."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from axisfold.formulas.formula import Formula
from axisfold.formulas.records import words_in
from axisfold.formulas.stages import Stage
from axisfold.planning.device.limits import DeviceClass, Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.powers import floor_power, powers_up_to
from axisfold.planning.schedule.conditions import Condition
from axisfold.planning.schedule.options import MAX_TRIP_INSTRUCTIONS, Options
from axisfold.planning.schedule.schedule import MAX_TRIPS, Strategy
from axisfold.planning.schedule.spec import KernelSpec, ReduceSpec
from axisfold.planning.schedule.staging import staged_words
from axisfold.planning.space.tiling import WORD_BITS, Access, Tiling
from axisfold.tensors.storage import ceil_div

#: The values that a thread may hold from one visit to the next, and still have registers to work.
HELD_VALUES: dict[DeviceClass, int] = {
    "discrete": 64,
    "integrated": 32,
    "unknown": 32,
    "software": 32,
    "cpu": 32,
    "mobile": 12,
}
#: Those that a thread needs beside the held values.
WORKING_REGISTERS = 24
#: A small job's threads hold one of these numbers of tiles, so that many lengths share a program.
#: None holds more: with 50 to 60, an H200 took up to 1.6 times as long as with half as many.
HELD_TILES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
#: Of a row that is read again, the tiles in one trip.
REREAD_TILES = (1, 2, 4)


@dataclass(frozen=True)
class NormalizeSpec(KernelSpec):
    """Where its walk has one trip, a row stays in registers from the first stage to the stores."""

    formula: Formula
    stages: tuple[ReduceSpec, ...]
    early: tuple[str, ...]  # the inputs that a held row loads at first, and not for its stores

    @property
    def summary(self) -> str:
        kept = "read again" if self.walk.loops else "held in registers"
        return f"the input -> the result, with each row reduced and {kept}"

    @property
    def features(self) -> set[str]:
        reads = {"subgroup-shuffle" for each in self.stages if each.shares_by_shuffles}
        return reads.union(*(each.features for each in self.stages))

    @property
    def subgroup_range(self) -> tuple[int, int] | None:
        return self.stages[0].subgroup_range

    @cached_property
    def joining_words(self) -> int:
        return max(each.shared_words for each in self.stages)

    @property
    def shared_words(self) -> int:
        return self.exchange_words + staged_words(self.walk)

    @property
    def exchange_words(self) -> int:
        """Those in which threads join, and then those from which all read a stage's results."""
        results = (sum(words_in(x.result) for x in each.reducers.members) for each in self.stages)
        return (
            self.joining_words
            and self.joining_words + max(results) * self.walk.slots * self.walk.teams
        )

    def _conditions(self) -> Iterator[Condition]:
        for each in self.stages:
            yield from each.conditions


def values_in(tiling: Tiling, inputs: list[Access]) -> int:
    """The registers that one tile of these takes once it is unpacked."""
    moving = (each for each in inputs if not tiling.is_invariant(each))
    return sum(tiling.cells(each) * ceil_div(each.element_bits, WORD_BITS) for each in moving)


def reduced_inputs(tiling: Tiling, stages: tuple[Stage, ...]) -> list[Access]:
    names = {name for each in stages for name in each.formula.loads(each.steps)}
    return [each for each in tiling.inputs if each is tiling.lead or each.name in names]


def row_options(
    tiling: Tiling,
    stages: tuple[Stage, ...],
    instructions: float,
    limits: Limits,
    strategy: Strategy | None,
    holds: bool,
) -> Options:
    """Those that hold each row, or those that read it again. `instructions` are for an element."""
    machine, steps = MACHINES[limits.device_class], tiling.steps
    largest = floor_power(limits.workgroup_size)
    values = values_in(tiling, reduced_inputs(tiling, stages))
    rows = []
    for size in sorted({min(each, largest) for each in machine.workgroup_sizes}):
        room = min(HELD_VALUES[limits.device_class], machine.registers // size - WORKING_REGISTERS)
        compiled = MAX_TRIP_INSTRUCTIONS // (instructions * tiling.elements + 1)
        most = max(min(room // values, compiled, HELD_TILES[-1]), 1)
        for threads in _team_sizes(size, steps, strategy):
            tiles = ceil_div(steps, threads)
            whole = tiles if tiling.is_large else next((n for n in HELD_TILES if n >= tiles), tiles)
            unrolls = [whole] if holds else [n for n in REREAD_TILES if n < tiles]
            thread_step = 1 if tiling.is_row_walk else size // threads
            subgroups = threads > 1 and thread_step < limits.subgroup_sizes[1]
            subgroups &= limits.subgroup_shuffle and strategy != "workgroup"
            trips = tiles * (len(stages) + 1 + tiling.elements * stages[0].inner_trips)
            if trips <= MAX_TRIPS and (subgroups or strategy != "subgroup"):
                rows += [(size, threads, n, 1, subgroups, 0) for n in unrolls if n <= most]
    table = np.array(rows, np.int64).reshape(-1, len(Options._fields)).T
    return Options._make([*table[:4], *(table[4:] > 0)])


def _team_sizes(size: int, steps: int, strategy: Strategy | None) -> list[int]:
    least = 2 if strategy in ("workgroup", "subgroup") else 1
    most = 1 if strategy == "serial" else min(size, max(2 * steps - 1, least))
    return [each for each in powers_up_to(most) if each >= least]
