"""Jobs that reduce their rows and then use them again, in one kernel."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from axisfold.extents.symbolic import highest, typical
from axisfold.formulas.formula import Formula
from axisfold.formulas.shortcuts import with_shortcuts
from axisfold.formulas.stages import Stage, instructions, stages_of
from axisfold.planning.cost.choice import is_planned_as_gpu
from axisfold.planning.cost.rows import row_estimate
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.passes import Pass
from axisfold.planning.recipe import RecipeBuilder, launched
from axisfold.planning.schedule.options import CPU_WORKGROUP_SIZES, MAX_TRIP_INSTRUCTIONS
from axisfold.planning.schedule.rows import (
    HELD_VALUES,
    NormalizeSpec,
    reduced_inputs,
    row_options,
    values_in,
)
from axisfold.planning.schedule.schedule import MAX_TRIPS, Candidate, Schedule, Strategy
from axisfold.planning.schedule.spec import reduce_spec
from axisfold.planning.schedule.staging import is_staged, staged
from axisfold.planning.schedule.stretching import typical_job
from axisfold.planning.space.chunks import check_chunk_count, cut, fits
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tile_shapes import tilings
from axisfold.planning.space.tiling import VECTOR_BITS, Tiling, is_large
from axisfold.tensors.storage import VECTOR_BYTES, WORD_BYTES, ceil_div

#: Reading rows twice, in one kernel or a chain, must be this many times as fast by estimate.
CHAIN_MARGIN = 1.15
#: Its kernels take about so many times what their bytes and launches alone would.
CHAIN_LOSS = 1.25
#: And so many times that, where its rows are odd.
ODD_CHAIN_LOSS = 1.35
#: A row that so many threads can hold is read once, and so is a column of that many elements.
SURELY_HELD = 256
#: With fewer rows than this, a large job would leave a CPU's cores idle.
CPU_LEAST_ROWS = 16
#: A CPU that goes down longer columns than this finds none of them in its cache the second time.
CPU_LONGEST_COLUMN = 64
CPU_TILE_BITS = 512


def add_normalization(
    builder: RecipeBuilder,
    job: Job,
    formula: Formula,
    varying: frozenset[str],
    arguments: Mapping[str, int | float],
) -> bool:
    """Unless a chain of kernels is the better way, or the only one."""
    limits, strategy, first = builder.limits, builder.strategy, job
    while not fits(first, limits):
        number, length = cut(first, limits)
        if first.box.axes[number].reduced:
            return False
        first = first.sliced(number, 0, length)
    rows = _Rows(first, formula, varying, limits, arguments["ddof"])
    usual = replace(rows, job=typical_job(first, longest=True)) if job.is_open else rows
    best = next(
        (x for x in usual.ranked(strategy) if not job.is_open or rows.runs(x.schedule)), None
    )
    if best is None or (strategy is None and usual.favour_a_chain(best)):
        return False

    @cache
    def schedule_for(chunk: Job) -> Schedule:
        own = replace(rows, job=chunk)
        ranked = iter([best]) if chunk.box.axes == first.box.axes else own.ranked(strategy)
        return builder.lead_with(own) or next(ranked).schedule

    def add(chunk: Job) -> None:
        if fits(chunk, limits):
            builder.add_pass(chunk, partial(rows.pass_for, schedule_for(chunk), arguments))
        else:
            check_chunk_count(chunk, limits)
            builder.add_slices(chunk, *cut(chunk, limits, kept_only=True), add)

    add(job)
    return True


@dataclass(frozen=True)
class _Rows:
    job: Job
    formula: Formula
    varying: frozenset[str]
    limits: Limits
    ddof: float

    @cached_property
    def stages(self) -> dict[bool, tuple[Stage, ...]]:
        """By whether the rows are held. If not, each stage is a read, and so fewer are better."""
        short = with_shortcuts(self.formula, self.ddof)
        return {True: stages_of(self.formula, self.varying), False: stages_of(short, self.varying)}

    @cached_property
    def instructions(self) -> float:
        """For each element."""
        own, _ = instructions(self.formula, self.formula.outputs, self.varying)
        return own + sum(stage.costs().folding.element for stage in self.stages[True])

    def ranked(self, strategy: Strategy | None) -> Iterator[Candidate]:
        if strategy == "split":
            return
        is_on_cpu = self.limits.device_class == "cpu" and not is_planned_as_gpu(
            self.limits, strategy
        )
        found = self._on_cpu() if is_on_cpu else self._on_gpu(strategy)
        yield from (each for each in found if self.runs(each.schedule))

    def runs(self, schedule: Schedule) -> bool:
        tiling = Tiling(self.job, schedule.tile)
        spec, trips = self._spec(tiling, schedule), schedule.trips(tiling.steps)
        return (
            all(stage.exchanged_slots == tiling.slots for stage in spec.stages)
            and typical(schedule.groups(tiling)) <= self.limits.groups_per_dimension**3
            and 4 * spec.shared_words <= self.limits.shared_bytes
            and (not self.job.is_open or self._has_as_many_trips(schedule, trips))
        )

    def _has_as_many_trips(self, schedule: Schedule, trips: int) -> bool:
        """As the rows that it was chosen for. With several reduced axes, some may be longer."""
        chosen_for = Tiling(typical_job(self.job, longest=True), schedule.tile)
        usual = schedule.trips(chosen_for.steps)
        per_trip = schedule.unroll * (len(self.stages[False]) + 1)
        per_trip += schedule.unroll * chosen_for.elements * self.stages[False][0].inner_trips
        return highest(trips) <= usual or (usual > 1 and highest(trips) * per_trip <= MAX_TRIPS)

    def restored(self, saved: Schedule) -> Schedule | None:
        return saved if any(each.schedule == saved for each in self.ranked(None)) else None

    def favour_a_chain(self, best: Candidate) -> bool:
        job, tiling = self.job, Tiling(self.job, best.schedule.tile)
        if self.limits.device_class == "cpu":
            is_far = not tiling.is_row_walk and job.box.count > CPU_LONGEST_COLUMN
            return is_large(job) and (is_far or job.box.outputs < CPU_LEAST_ROWS)
        if self._holds_rows(best):
            return False
        machine, stages = MACHINES[self.limits.device_class], self.stages[False]
        moved = [job.distinct_bytes(number) for number in range(len(job.operands))]
        mapping = machine.launch + machine.ramp + sum(moved) / machine.bandwidth
        reducing = machine.launch + machine.ramp + moved[0] / machine.bandwidth
        handing = 2 * WORD_BYTES * stages[-1].state_words * job.box.outputs / machine.bandwidth
        chain = (len(stages) * (reducing + handing) + mapping) * CHAIN_LOSS
        if job.box.axes and job.box.axes[0].extent * job.lead.element_bytes % VECTOR_BYTES:
            chain *= ODD_CHAIN_LOSS
        return best.microseconds > CHAIN_MARGIN * chain

    def pass_for(self, schedule: Schedule, arguments: Mapping[str, int | float], job: Job) -> Pass:
        tiling, windows = Tiling(job, schedule.tile), job.windows(self.limits.offset_alignment)
        spec = self._spec(tiling, schedule)
        return launched(tiling, schedule, spec, windows, arguments, self.limits)

    def _tilings(self, widest_bits: int) -> list[Tiling]:
        words = max(stage.state_words for stage in self.stages[True])
        least, *wider = tilings(self.job, words, widest_bits)
        return [
            least,
            *(x for x in wider if x.elements * self.instructions <= MAX_TRIP_INSTRUCTIONS),
        ]

    def _on_gpu(self, strategy: Strategy | None) -> Iterator[Candidate]:
        found = []
        for tiling in self._tilings(VECTOR_BITS):
            for holds, stages in self.stages.items():
                options = row_options(
                    tiling, stages, self.instructions, self.limits, strategy, holds
                )
                if len(options.threads):
                    times = row_estimate(tiling, options, stages, self.limits)
                    times = times * (1 if holds else CHAIN_MARGIN)
                    rows = zip(
                        times.tolist(), *(each.tolist() for each in options[:5]), strict=True
                    )
                    found += [Candidate(us, Schedule(tiling.tile, *row)) for us, *row in rows]
        return iter(sorted(found, key=lambda x: (not self._holds_rows(x), x.microseconds)))

    def _holds_rows(self, candidate: Candidate) -> bool:
        """Beyond these, a workgroup may spill, or read too narrow a strip for holding to pay."""
        schedule, axes = candidate.schedule, self.job.box.axes
        is_column = bool(axes) and not axes[0].reduced
        if (self.job.box.count if is_column else schedule.threads) > SURELY_HELD:
            return False
        tiles = (
            ceil_div(a.extent, n) for a, n in zip(axes, schedule.tile, strict=True) if a.reduced
        )
        return schedule.trips(math.prod(tiles)) <= 1

    def _on_cpu(self) -> Iterator[Candidate]:
        """A thread takes whole rows, and finds them in its cache the second time."""
        size = min(CPU_WORKGROUP_SIZES[-1], self.limits.workgroup_size)
        for tiling in sorted(self._tilings(CPU_TILE_BITS), key=lambda each: -each.elements):
            if tiling.steps <= MAX_TRIPS:
                teams = size if tiling.teams >= size * CPU_LEAST_ROWS else 1
                yield Candidate(float("nan"), Schedule(tiling.tile, teams, 1, 1, 1, False))

    def _spec(self, tiling: Tiling, schedule: Schedule) -> NormalizeSpec:
        stages = self.stages[highest(schedule.trips(tiling.steps)) <= 1]
        specs = tuple(reduce_spec(tiling, schedule, stage, self.limits) for stage in stages)
        # Loads that only the stores need hold registers, but come sooner while there are some.
        inputs = list(tiling.inputs)
        if values_in(tiling, inputs) * schedule.unroll > HELD_VALUES[self.limits.device_class] // 2:
            inputs = reduced_inputs(tiling, stages)
        walk = specs[0].walk
        if is_staged(tiling, walk.workgroup_size, walk.threads, walk.unroll, self.limits):
            walk = staged(walk)
        return NormalizeSpec(walk, stages[0].formula, specs, tuple(x.name for x in inputs))
