"""From a count to its passes: clear the totals, add to them chunk by chunk, and round them.

Integer totals are the result itself, and a workgroup that has whole rows needs neither other pass.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from axisfold.errors import UnsupportedError
from axisfold.extents.guards import guard
from axisfold.extents.symbolic import highest, magnitude
from axisfold.operations.counts import Count
from axisfold.planning.counts.finders import Finding, finding_for
from axisfold.planning.counts.keys import Keys, edge_bins, label_bins
from axisfold.planning.counts.results import (
    add_densities,
    add_results,
    add_table,
    sums_before_densities,
)
from axisfold.planning.counts.schedule import (
    CountSchedule,
    count_schedule,
    needs_planes,
    plane_count,
    plane_schedule,
    row_pitch,
)
from axisfold.planning.counts.specs import MAX_CELLS, CountSpec, TablePlace
from axisfold.planning.device.limits import MIB
from axisfold.planning.maps import add_fill
from axisfold.planning.passes import Pass
from axisfold.planning.problems import input_operands, most_outputs
from axisfold.planning.recipe import RecipeBuilder, launched
from axisfold.planning.schedule.stretching import typical_job
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride, box_of
from axisfold.planning.space.chunks import ALIGNED_CUT, check_chunk_count, cut, fits
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand, Window
from axisfold.planning.space.tiling import Tiling
from axisfold.planning.tasks import add_passes
from axisfold.reducers.bin_totals import BinTotal, PlainTotal
from axisfold.reducers.numbers import loaded_dtype
from axisfold.tensors.storage import (
    TEXEL_COMPONENTS,
    VECTOR_BYTES,
    WORD_BYTES,
    ceil_div,
    padded_bytes,
)

#: Of the totals that are open at a time. More take turns, by rows or else by bins.
MAX_TOTALS_BYTES = 128 * MIB
#: For each bin: a search's tree has up to twice as many nodes, of up to 8 bytes.
MOST_TABLE_BYTES = 16


@add_passes.register
def add_count(count: Count, builder: RecipeBuilder) -> None:
    if builder.strategy == "subgroup":
        raise UnsupportedError(f"{count.name} has no strategy 'subgroup'; use another, or None")
    (result,), weights, source = count.results, count.weights, count.source
    if not result.size:
        return
    inputs, placed = input_operands(count.inputs)
    sums, sink = result, Operand.of(SINK, len(inputs), result)
    if count.density:
        sums, sink = sums_before_densities(count, builder)
    kept = [axis for axis in range(len(count.shape)) if axis not in count.axes]
    shape, written = (*count.shape, count.bins), (sums, [*kept, len(count.shape)])
    box = box_of(shape, dict.fromkeys(count.axes, 0), [*placed, written])
    *axes, along = box.axes
    total = BinTotal(loaded_dtype(weights.dtype, weights.storage) if weights else None)
    keys = Keys(loaded_dtype(source.dtype, source.storage))
    key_bins = edge_bins(keys, count.edges) if count.edges else label_bins(keys, count.bins)

    limits = builder.limits
    has_spare_binding = most_outputs(inputs, limits) > 1
    if has_spare_binding and needs_planes(count.bins, total, limits, builder.strategy):
        total = PlainTotal(total.weight)
    room = min(limits.binding_bytes - limits.offset_alignment - 2 * VECTOR_BYTES, MAX_TOTALS_BYTES)
    table_bytes = MOST_TABLE_BYTES * bool(count.edges)
    cell_bytes = WORD_BYTES * total.words + table_bytes * (not has_spare_binding)
    most_cells = min(room // cell_bytes, MAX_CELLS)
    least_rows = TEXEL_COMPONENTS ** sum(axis.is_packed and not axis.reduced for axis in axes)
    step = min(most_cells // least_rows, room // max(table_bytes, 1))
    if step < count.bins:
        step -= step % (ALIGNED_CUT if step >= ALIGNED_CUT else TEXEL_COMPONENTS)
    if step < 1:
        raise UnsupportedError(
            f"binding_bytes is {limits.binding_bytes}, too small for the totals of even a few "
            "bins; raise the limit"
        )
    for start in range(0, count.bins, step):
        stop = min(start + step, count.bins)
        bases = (*box.bases[:-1], along.output.offset(start))
        job = Job(Box(tuple(axes), bases), inputs, (sink,)).canonical()
        check_chunk_count(job, limits)
        own = key_bins and key_bins.within(start, stop)
        finding = finding_for(keys, own) if own and job.box.count else None
        carries = highest(job.box.count) >= 1 << 32
        _Counter(builder, total, finding, stop - start, along.output, most_cells, carries).add(job)
    if count.density:
        add_densities(count, builder, sink)


@dataclass(frozen=True)
class _Counter:
    """For one range of bins. A job's output is where the first of them is in each row."""

    builder: RecipeBuilder
    total: BinTotal
    finding: Finding | None  # with none, nothing falls in these bins
    bins: int
    along: Stride  # from one of the result's bins to the next
    most_cells: int
    carries: bool
    planes: int = 1  # of the totals that are open, each of so many cells
    plane: int = 0

    @cached_property
    def table(self) -> bytes:
        return self.finding.table if self.finding else b""

    def add(self, job: Job) -> None:
        builder, limits, (result,) = self.builder, self.builder.limits, job.outputs
        if rows := self._cut_across_rows(job):
            builder.add_slices(job, *rows, self.add)
            return
        in_place = replace(job, outputs=(replace(result, trailing=self.bins - 1),))
        low, high = job.box.span(len(job.inputs))
        shares_table = bool(self.table) and most_outputs(job.inputs, limits) == 1
        is_near = job.is_open or high - low - 1 + self.bins <= self.most_cells
        if result.packed or shares_table or not is_near or isinstance(self.total, PlainTotal):
            self._add_through_scratch(job, shares_table)
        elif self.finding and fits(in_place, limits) and self._has_whole_rows(in_place):
            self._add_pass(in_place, "binding", finishes=True)
        elif result.dtype and not result.dtype.is_float:
            add_fill(builder, result, self._with_bins(job, [STILL] * len(job.box.axes), STILL))
            self._add_chunks(in_place, "binding")
        else:
            self._add_through_scratch(job, shares_table)

    def _cut_across_rows(self, job: Job) -> tuple[int, int] | None:
        """Where the rows' totals, or else the rows themselves, are too many for one pass."""
        limits, axes = self.builder.limits, job.box.axes
        most_rows = min(self.most_cells // self.bins, limits.groups_per_dimension**3)
        if job.is_open:
            guard(job.box.outputs, most_rows)
            return None
        units = [TEXEL_COMPONENTS if axis.is_packed else 1 for axis in axes]
        kept = [n for n, axis in enumerate(axes) if not axis.reduced and axis.extent > units[n]]
        if job.box.outputs > most_rows and kept:
            number = max(kept, key=lambda n: axes[n].output.step)
            length = most_rows * axes[number].extent // job.box.outputs
            unit = ALIGNED_CUT if length >= ALIGNED_CUT else units[number]
            return number, max(length - length % unit, unit)
        dense = self._to_scratch(job, Operand(SINK, 0, None, 32, 0), 0)
        if fits(dense, limits):
            return None
        number, length = cut(dense, limits)
        unit = units[number]
        return (number, max(length - length % unit, unit)) if number in kept else None

    def _add_through_scratch(self, job: Job, shares_table: bool) -> None:
        builder, cell_bytes = self.builder, WORD_BYTES * self.total.words
        first = ceil_div(padded_bytes(len(self.table)), cell_bytes) * shares_table
        plane, planes = job.box.outputs * self.bins, 1
        if isinstance(self.total, PlainTotal):
            most = max(self.most_cells // highest(plane), 1)
            planes = plane_count(
                typical_job(job), self.bins, most, builder.limits, builder.strategy
            )
        nbytes = padded_bytes((first + planes * plane) * cell_bytes)
        resource = builder.temporary("scratch", nbytes)
        totals = Operand(SINK, resource, None, 8 * cell_bytes, nbytes)
        add_table(builder, resource, nbytes, self.table * shares_table)
        trailing = (planes - 1) * plane + self.bins - 1
        adding = self._to_scratch(job, replace(totals, trailing=trailing), first)
        counter = replace(self, planes=planes, plane=plane)
        counter._add_chunks(adding.canonical(), "sink" if shares_table else "binding")
        box = self._with_bins(job, [axis.output for axis in adding.box.axes], Stride(1), first)
        across = Axis(planes, True, (Stride(plane), STILL))
        box = replace(box, axes=(*box.axes, across)).canonical()
        add_results(builder, Job(box, (replace(totals, name=SOURCE),), job.outputs), self.total)

    def _to_scratch(self, job: Job, totals: Operand, first: int) -> Job:
        """The job with its axes as they are, and its rows side by side from the cell `first`."""
        axes, step = list(job.box.axes), self.bins
        for number, axis in sorted(
            enumerate(axes), key=lambda pair: magnitude(pair[1].output.step)
        ):
            if not axis.reduced:
                axes[number] = replace(axis, strides=(*axis.strides[:-1], Stride(step)))
                step *= axis.extent
        return Job(Box(tuple(axes), (*job.box.bases[:-1], first)), job.inputs, (totals,))

    def _with_bins(self, job: Job, strides: list[Stride], along: Stride, base: int = 0) -> Box:
        """Every bin of the job's rows, from an operand with these strides to the result."""
        pairs = zip(job.box.axes, strides, strict=True)
        rows = [Axis(a.extent, False, (own, a.output)) for a, own in pairs if not a.reduced]
        bins = Axis(self.bins, False, (along, self.along))
        return Box((bins, *rows), (base, job.box.bases[-1])).canonical()

    def _add_chunks(self, job: Job, place: TablePlace) -> None:
        limits = self.builder.limits
        if self.finding is None:
            return
        if fits(job, limits):
            self._add_pass(job, place, finishes=False)
            return
        number, length = cut(job, limits)
        axis = job.box.axes[number]
        if axis.reduced or place == "binding":
            self.builder.add_slices(job, number, length, partial(self._add_chunks, place=place))
        else:  # The window of a chunk that followed from the first would leave the table behind.
            for start in range(0, axis.extent, length):
                self._add_chunks(job.sliced(number, start, start + length), place)

    def _schedule(self, job: Job) -> CountSchedule:
        limits, strategy = self.builder.limits, self.builder.strategy
        if isinstance(self.total, PlainTotal):
            return plane_schedule(typical_job(job), self.planes)
        return count_schedule(job, self.bins, self.total, len(self.table), limits, strategy)

    def _has_whole_rows(self, job: Job) -> bool:
        chosen = self._schedule(job)
        return chosen.keeping.home == "rows" and chosen.schedule.splits == 1

    def _add_pass(self, job: Job, place: TablePlace, finishes: bool) -> None:
        assert self.finding
        finding, limits, chosen = self.finding, self.builder.limits, self._schedule(job)
        table = []
        if self.table and place == "binding":
            table = [
                Window(self.builder.add_constant(self.table), 0, padded_bytes(len(self.table)))
            ]

        def plan(job: Job) -> Pass:
            schedule, tiling = chosen.schedule, Tiling(job, chosen.schedule.tile)
            spec = CountSpec(
                chosen.walk(tiling, limits),
                finding.finder,
                self.total,
                chosen.keeping,
                place if self.table else None,
                finishes,
                self.carries,
            )
            windows = job.windows(limits.offset_alignment)
            if place == "sink":
                windows[-1] = Window(windows[-1].resource, 0, job.outputs[0].nbytes)
            pitch = row_pitch(self.bins, self.total) * chosen.keeping.copies
            low, high = job.box.span(len(job.inputs))
            arguments = {
                **finding.arguments,
                "zero": 0,
                "bins": self.bins,
                "cells": high - low - 1 + self.bins,
                "plane": self.plane,
                "row_pitch": pitch,
                "used_words": pitch * schedule.teams * tiling.slots,
                "table_words": len(self.table) // WORD_BYTES,
            }
            return launched(tiling, schedule, spec, windows + table, arguments, limits)

        self.builder.add_pass(job, plan)
