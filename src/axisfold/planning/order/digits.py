"""The passes that count a digit of rows which several workgroups, or chunks, share."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from axisfold.operations.digits import BINS, DIGIT_BITS, DigitCounts
from axisfold.planning.maps import add_fill, stretch_of
from axisfold.planning.order.boxes import dense_steps, only, slices, with_output
from axisfold.planning.order.rows import reading_job
from axisfold.planning.order.schedules import (
    launch,
    most_threads,
    row_tiling,
    too_little_shared_memory,
    with_full_splits,
    workgroup_size,
    works_alone,
)
from axisfold.planning.order.specs import COUNTS, SEARCHES, Counting, Digit
from axisfold.planning.powers import floor_power
from axisfold.planning.recipe import RecipeBuilder
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule
from axisfold.planning.schedule.stretching import stretched, typical_job
from axisfold.planning.space.chunks import MAX_DISPATCH_ELEMENTS, cut, fits
from axisfold.planning.space.jobs import Job, Operand
from axisfold.planning.space.tiling import Tiling
from axisfold.planning.tasks import add_passes
from axisfold.reducers.ranks import Keys
from axisfold.syntax.expressions import U64
from axisfold.tensors.dtypes import UINT32
from axisfold.tensors.storage import ceil_div

ELEMENTS_IN_FLIGHT = 16
#: Each ends by adding its histograms to the row's, which more of them would repeat too often.
COUNTING_WORKGROUPS = 1024
CPU_COUNTING_WORKGROUPS = 32
ELEMENTS_PER_BIN = 4
#: In one pass, each key is compared with the prefixes of so many searches at most.
MOST_SEARCHES = 8


def counting_teams(builder: RecipeBuilder, tiling: Tiling) -> int:
    """In one workgroup."""
    if works_alone(builder):
        return 1
    return workgroup_size(builder.limits) // most_threads(builder, tiling)


def chunks(builder: RecipeBuilder, job: Job) -> Iterator[Job]:
    """Parts whose inputs fit one pass."""
    reading = only(job, range(len(job.inputs)))
    if fits(reading, builder.limits):
        yield job
    else:
        for part in slices(job, *cut(reading, builder.limits)):
            yield from chunks(builder, part)


def add_counting(
    builder: RecipeBuilder,
    job: Job,
    spec: "partial[Counting]",
    digit: Digit,
    searches: int,
    arguments: dict[str, int | float],
) -> None:
    """The job's outputs are the searches, unless the digit is the first, and then the counts.

    All passes over one chunk come together, so a stream reads it once for any number of searches.
    """
    counts = job.outputs[-1]
    words = replace(counts, dtype=UINT32, element_bits=32)
    add_fill(builder, words, stretch_of(job.box.outputs * counts.element_bits // 32))
    arguments = arguments | {"row_words": counts.element_bits // 32, "row_searches": searches}
    searches, histograms = 1 if digit.is_first else searches, builder.limits.shared_bytes // 4
    histograms >>= digit.bits
    if not histograms:
        raise too_little_shared_memory(builder.limits)
    for chunk in chunks(builder, job):
        tiling = row_tiling(chunk.canonical())
        teams = min(counting_teams(builder, tiling), floor_power(histograms // min(searches, 2)))
        schedule = _counting_schedule(builder, tiling, teams, digit)
        at_once = min(histograms // teams, MOST_SEARCHES)
        for first in range(0, searches, at_once):
            own = partial(spec, digit=digit, searches=min(at_once, searches - first))
            values = arguments | {"first_search": first}
            launch(builder, tiling.job, schedule, own, values, streams=True)


def _counting_schedule(
    builder: RecipeBuilder, tiling: Tiling, teams: int, digit: Digit
) -> Schedule:
    if tiling.job.is_open:
        usual = Tiling(typical_job(tiling.job), tiling.tile)
        schedule = _counting_schedule(builder, usual, teams, digit)
        serving = stretched(tiling.job, schedule, MAX_DISPATCH_ELEMENTS, MAX_TRIPS // 2)
        assert serving
        return serving
    limits, is_alone = builder.limits, works_alone(builder)
    unroll = floor_power(ELEMENTS_IN_FLIGHT // tiling.depth)
    size, unroll = (1, 1) if is_alone else (workgroup_size(limits), unroll)
    threads, groups = size // teams, ceil_div(tiling.teams, teams)
    wanted = CPU_COUNTING_WORKGROUPS if is_alone else COUNTING_WORKGROUPS
    wanted = min(wanted, limits.groups_per_dimension**3)
    worthwhile = tiling.job.box.count // (ELEMENTS_PER_BIN << digit.bits)
    splits = max(
        min(wanted // groups, max(worthwhile, 2)),
        ceil_div(tiling.steps, threads * unroll * MAX_TRIPS // 2),
    )
    return with_full_splits(tiling, Schedule(tiling.tile, size, threads, unroll, splits, False))


@add_passes.register
def add_digit_counts(task: DigitCounts, builder: RecipeBuilder) -> None:
    *inputs, prefixes = task.inputs
    job, searches = reading_job(inputs, task.axes), prefixes.tensor.shape[1]
    kept = {n: axis for n, axis in reversed(list(enumerate(job.box.axes))) if not axis.reduced}
    word, shift = divmod(task.shift, 32)
    keys, is_first = Keys(task.source.dtype), task.shift + DIGIT_BITS == task.source.dtype.bits
    records = (SEARCHES, prefixes.tensor, searches), (COUNTS, task.results[0], searches * BINS + 1)
    for resource, (name, tensor, length) in enumerate(records, len(inputs)):
        if name == COUNTS or not is_first:
            operand = Operand(name, resource, None, 64 * length, tensor.bindable_bytes)
            job = with_output(job, operand, dense_steps(kept, lambda _: 0))
    digit = Digit(DIGIT_BITS, keys.type.words - 1 - word, is_first, U64, search_words=2)
    spec = partial(Counting, keys=keys, skips_nan=task.skips_nan)
    add_counting(builder, job, spec, digit, searches, {"shift": shift, "bins": BINS})
