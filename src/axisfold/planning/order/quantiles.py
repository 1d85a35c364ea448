"""From quantiles to their passes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import highest
from axisfold.operations.quantiles import Quantile
from axisfold.planning.maps import add_fill
from axisfold.planning.order.boxes import only, over_rows, row_steps, with_output
from axisfold.planning.order.digits import add_counting, counting_teams
from axisfold.planning.order.rows import (
    FIRST_DEPTH,
    Rows,
    SlotStrides,
    reading_job,
    scratch,
    scratch_budget,
)
from axisfold.planning.order.schedules import (
    LEAST_DIGIT_BITS,
    TEAM_DIGIT_BITS,
    WIDEST_DIGIT_BITS,
    by_teams,
    by_threads,
    check_strategy_serves,
    is_sorted_in_registers,
    launch,
    row_tiling,
    workgroup_size,
    works_alone,
)
from axisfold.planning.order.specs import (
    COUNTS,
    SEARCH_WORDS,
    SEARCHES,
    Counting,
    Digit,
    Finishing,
    Narrowing,
    SortedQuantiles,
    TeamQuantiles,
    bin_groups,
)
from axisfold.planning.recipe import RecipeBuilder
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule
from axisfold.planning.space.canonical import STILL, Axis, box_of
from axisfold.planning.space.jobs import SINK, Job, Operand
from axisfold.planning.space.tiling import WORD_BITS
from axisfold.planning.tasks import add_passes
from axisfold.reducers.numbers import loaded_dtype
from axisfold.reducers.ranks import Keys, Quantiles, fraction_words
from axisfold.syntax.expressions import U32, U64
from axisfold.tensors.storage import ceil_div

#: Each is six words of a pass's arguments.
Q_PER_PASS = 8
#: From this count, reading a row once for each wide digit repays the histograms in scratch.
LONG_ROW = 1 << 15
#: Counts up to this are one word.
MOST_NARROW_COUNT = U32.mask
_COUNTS_DEPTH, _SEARCHES_DEPTH = FIRST_DEPTH, FIRST_DEPTH + 1

Arguments = dict[str, int | float]


@add_passes.register
def add_quantiles(task: Quantile, builder: RecipeBuilder) -> None:
    check_strategy_serves(builder, task.name)
    (result,) = task.results
    if result.size and task.count:
        _Planner(task, builder).plan()
    elif result.size:
        box = box_of(result.shape, {}, [(result, range(len(result.shape)))])
        add_fill(builder, Operand.of(SINK, len(task.inputs), result), box, math.nan)


class _Planner:
    def __init__(self, task: Quantile, builder: RecipeBuilder) -> None:
        self.task, self.builder, self.longest = task, builder, highest(task.count)
        self.keys = Keys(loaded_dtype(task.source.dtype, task.source.storage))
        self.quantiles = Quantiles(self.keys, task.results[0].dtype, task.method, task.skips_nan)
        self.searches = len(task.q) * self.quantiles.sides
        self.count_type = U32 if self.longest <= MOST_NARROW_COUNT else U64

    def plan(self) -> None:
        task, builder = self.task, self.builder
        kept = (n for n in range(len(task.source.shape)) if task.keepdims or n not in task.axes)
        reading = reading_job(task.inputs, task.axes)
        rows = Rows(builder, task, reading, [SINK], [*[None] * len(task.q_shape), *kept])
        is_long = builder.strategy == "split" or (not builder.strategy and self.longest >= LONG_ROW)
        if is_long or not rows.can_be_whole:
            bits = self._digit_bits(reading.canonical())
            row_bytes = 4 * max(self._row_words(bits), self.searches * SEARCH_WORDS)
            most_rows = builder.limits.groups_per_dimension**3 // min(self.searches, 2 * Q_PER_PASS)
            most_rows = min(most_rows, scratch_budget(builder) // row_bytes)
            rows.each(partial(self._add_by_digits, bits), most_rows, whole=False)
        elif is_sorted_in_registers(builder, task.count, words=1):
            rows.each(self._add_sorted, reading.box.outputs, whole=True)
        else:
            rows.each(self._add_by_teams, builder.limits.groups_per_dimension**3, whole=True)

    def _batches(
        self, strides: SlotStrides, most: int = Q_PER_PASS
    ) -> Iterator[tuple[range, Arguments]]:
        for first in range(0, len(self.task.q), most):
            numbers = range(len(self.task.q))[first : first + most]
            values: Arguments = {"first_q": first, "sink_slot_stride": strides[SINK]}
            for own, number in enumerate(numbers):
                q = values[f"q{own}"] = self.task.q[number]
                values |= {f"q{own}_word{n}": word for n, word in enumerate(fraction_words(q))}
            yield numbers, values

    def _add_sorted(self, job: Job, strides: SlotStrides) -> None:
        task = self.task
        job = replace(job, outputs=(replace(job.outputs[0], end=None),)).canonical()
        schedule = by_threads(self.builder, job)
        # Neighbouring columns of narrow elements share their words.
        per_word = WORD_BITS // min(self.keys.dtype.bits, WORD_BITS)
        for axis in job.box.axes[:1]:
            is_aligned = len(task.q) == 1 or not strides[SINK] % per_word
            if not axis.reduced and axis.lead.step == 1 and is_aligned and not job.lead.packed:
                tile = per_word if highest(axis.extent) >= per_word else 1
                schedule = schedule._replace(tile=(tile, *schedule.tile[1:]))
        all_count = len(job.inputs) == 1 and not (task.skips_nan and self.keys.dtype.is_float)
        (ranks,), (weights,) = task.places(np.array([task.count]))
        for numbers, values in self._batches(strides):
            known = tuple(tuple(ranks[n].tolist()) for n in numbers) if all_count else None
            for own, weight in enumerate(weights[numbers].tolist()):
                values |= {f"weight{own}": weight, f"own_weight{own}": 1 - weight}
            spec = partial(
                SortedQuantiles, quantiles=self.quantiles, q_count=len(numbers), ranks=known
            )
            launch(self.builder, job, schedule, spec, values)

    def _add_by_teams(self, job: Job, strides: SlotStrides) -> None:
        tiling = row_tiling(job.canonical())
        schedule, bits = by_teams(self.builder, tiling, self.keys.type.words)
        rounds = sum(ceil_div(each, bits) for each in self.keys.word_bits) + 2
        reading = highest(schedule.trips(tiling.steps))
        trips = rounds * (reading + (2 << bits) // schedule.threads)
        most = Q_PER_PASS if reading <= MAX_TRIPS else 0
        if self.builder.limits.device_class != "cpu":
            most = min(most, MAX_TRIPS // trips)
        if not most and self.builder.strategy:
            raise UnsupportedError(
                f"strategy {self.builder.strategy!r} cannot select from {self.longest} elements "
                f"within {MAX_TRIPS} loop trips a thread; leave the strategy to the planner"
            )
        if not most:
            self._add_by_digits(self._digit_bits(tiling.job), job, strides)
            return
        for numbers, values in self._batches(strides, most):
            spec = partial(
                TeamQuantiles, digit_bits=bits, quantiles=self.quantiles, q_count=len(numbers)
            )
            launch(self.builder, tiling.job, schedule, spec, values | {"count": self.task.count})

    def _row_words(self, bits: int) -> int:
        """A histogram for each search, and then the NaN flag."""
        return ((self.searches << bits) + 1) * self.count_type.words

    def _digit_bits(self, job: Job) -> int:
        """The narrowest that take no more reads than the widest that fit."""
        histograms = counting_teams(self.builder, row_tiling(job)) * self.quantiles.sides
        widest = WIDEST_DIGIT_BITS if self.longest >= LONG_ROW else TEAM_DIGIT_BITS
        fitting = (
            bits
            for bits in range(widest, LEAST_DIGIT_BITS, -1)
            if 4 * histograms << bits <= self.builder.limits.shared_bytes
            and 4 * self._row_words(bits) + 16 <= scratch_budget(self.builder)
        )
        word_bits = self.keys.word_bits[0]
        return ceil_div(word_bits, math.ceil(word_bits / next(fitting, LEAST_DIGIT_BITS)))

    def _add_by_digits(self, bits: int, job: Job, strides: SlotStrides) -> None:
        builder, job, sides = self.builder, job.canonical(), self.quantiles.sides
        rows, steps, row_words = job.box.outputs, row_steps(job), self._row_words(bits)
        counts = scratch(builder, COUNTS, _COUNTS_DEPTH, rows, row_words)
        searches = scratch(builder, SEARCHES, _SEARCHES_DEPTH, rows, self.searches * SEARCH_WORDS)
        reading = only(job, range(len(job.inputs)))
        searching = with_output(reading, searches, steps)
        counting = partial(Counting, keys=self.keys, skips_nan=self.task.skips_nan)
        layout: Arguments = {"row_words": row_words, "row_searches": self.searches}
        threads = (
            1 if works_alone(builder) else min(bin_groups(bits), workgroup_size(builder.limits))
        )
        for word, word_bits in enumerate(self.keys.word_bits):
            for left in range(word_bits, 0, -bits):
                digit = Digit(bits, word, not word and left == word_bits, self.count_type)
                own: Arguments = {"shift": max(left - bits, 0), "bins": 1 << min(left, bits)}
                counted = with_output(reading if digit.is_first else searching, counts, steps)
                add_counting(builder, counted, counting, digit, self.searches, own)
                for numbers, values in self._batches(strides):
                    slots = Axis(len(numbers) * sides, False, (STILL,))
                    narrowing = over_rows(searching, slots, counts)
                    tile = (1,) * len(narrowing.box.axes)
                    spec = partial(
                        Narrowing, quantiles=self.quantiles, digit=digit, q_count=len(numbers)
                    )
                    schedule = Schedule(tile, threads, threads, 1, 1, subgroups=False)
                    launch(builder, narrowing, schedule, spec, values | own | layout)
        for numbers, values in self._batches(strides):
            last = over_rows(job, Axis(len(numbers), False, (STILL,)), searches)
            finishing = partial(
                Finishing,
                quantiles=self.quantiles,
                count_type=self.count_type,
                q_count=len(numbers),
            )
            launch(builder, last, by_threads(builder, last), finishing, values | layout)
