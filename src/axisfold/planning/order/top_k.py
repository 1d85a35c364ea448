"""From a top-k to its passes."""

from dataclasses import replace
from functools import partial

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import highest, is_open, typical
from axisfold.operations.top_k import TopK
from axisfold.planning.order.boxes import only, over_rows, row_steps, slices, upright, with_output
from axisfold.planning.order.rows import (
    FIRST_DEPTH,
    Rows,
    SlotStrides,
    reading_job,
    scratch,
    scratch_budget,
)
from axisfold.planning.order.schedules import (
    by_teams,
    by_threads,
    check_strategy_serves,
    held_tiles,
    is_sorted_in_registers,
    launch,
    most_threads,
    row_tiling,
    works_alone,
)
from axisfold.planning.order.specs import (
    CANDIDATES,
    INDICES,
    VALUES,
    Best,
    Ordering,
    SortedTopK,
    TeamTopK,
    team_words,
)
from axisfold.planning.powers import ceil_power
from axisfold.planning.recipe import RecipeBuilder
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule
from axisfold.planning.schedule.stretching import typical_job
from axisfold.planning.space.canonical import STILL, Axis, Stride
from axisfold.planning.space.chunks import cut, fits
from axisfold.planning.space.jobs import SOURCE, Job, Operand
from axisfold.planning.space.tiling import Tiling
from axisfold.planning.tasks import add_passes
from axisfold.reducers.numbers import loaded_dtype
from axisfold.reducers.ranks import Keys
from axisfold.syntax.expressions import U32, U64
from axisfold.tensors.storage import TEXEL_COMPONENTS, ceil_div, round_up

#: A stretch has at least so many elements for each that it keeps, which bounds the scratch.
THINNING = 16
#: A lone thread reads its stretch again for each digit, so that should stay in its cache.
LONE_STRETCH = 1 << 15
#: The elements that it can then skip at once.
SCREENED_TILE = 16
#: Shorter rows that span more than a binding are gathered, and longer ones taken in chunks.
GATHERED_ROW = 1 << 15
#: Up to so many candidates are ranked by comparing each with all. More are merged from runs.
RANKED_AT_ONCE = 128
FIRST_RUN = 32
#: At a time. More take fewer passes, which a GPU minds, and more comparisons, which a CPU does.
MERGED_RUNS, CPU_MERGED_RUNS = 8, 2
#: The chunks whose candidates wait for one another.
MOST_WAITING = 1024
#: Positions up to this are one word. That of all ones marks an absent candidate.
MOST_NARROW_COUNT = (1 << 31) - 1


@add_passes.register
def add_top_k(task: TopK, builder: RecipeBuilder) -> None:
    check_strategy_serves(builder, task.name)
    if task.results[0].size:
        _Planner(task, builder).plan()


class _Planner:
    def __init__(self, task: TopK, builder: RecipeBuilder) -> None:
        self.task, self.builder, self.k, self.most = task, builder, task.k, highest(task.k)
        keys = Keys(loaded_dtype(task.source.dtype, task.source.storage))
        self.best = Best(
            keys, task.largest, U32 if highest(task.count) <= MOST_NARROW_COUNT else U64
        )
        self.list_bytes = 4 * self.best.candidate_words * self.most

    def plan(self) -> None:
        task, builder = self.task, self.builder
        reading = reading_job(task.inputs, [task.axis], weight=1)
        places = [None if n == task.axis else n for n in range(len(task.source.shape))]
        rows = Rows(builder, task, reading, [VALUES, INDICES], places)
        whole = highest(task.count) < GATHERED_ROW and rows.can_be_whole
        if (
            whole
            and not is_open(self.k)
            and is_sorted_in_registers(builder, task.count, self.best.keys.type.words)
        ):
            rows.each(self._add_sorted, reading.box.outputs, whole)
            return
        splits = self._splits(row_tiling(upright(reading)))
        lists = max(min(splits, THINNING), 1 if whole else 2)
        most_rows = scratch_budget(builder) // (self.list_bytes * lists)
        most_rows = min(most_rows, builder.limits.groups_per_dimension**3 // lists)
        rows.each(self._add_by_teams, most_rows, whole)

    def _add_sorted(self, job: Job, strides: SlotStrides) -> None:
        job, spec = upright(job), partial(SortedTopK, best=self.best, k=self.k)
        launch(self.builder, job, by_threads(self.builder, job), spec, _slot_arguments(strides))

    def _add_by_teams(self, job: Job, strides: SlotStrides) -> None:
        job, k = upright(job), self.k
        chosen = self._lists(job, 1, FIRST_DEPTH)
        self._add_selection(only(job, [0]), chosen, row_steps(job, k), 0, FIRST_DEPTH + 1)
        is_cpu = self.builder.limits.device_class == "cpu"
        run, group, turn = 1, self.most if self.most <= RANKED_AT_ONCE else FIRST_RUN, 0
        while run < self.most or not turn:
            turn += 1
            source, ordered = replace(chosen, name=SOURCE), job
            if group < self.most:
                chosen = self._lists(job, 1, FIRST_DEPTH + turn % 2)
                ordered = with_output(only(job, [0]), chosen, row_steps(job, k))
            ordered = over_rows(ordered, Axis(k, False, (STILL,)), source, k)
            spec = partial(Ordering, best=self.best, merges_runs=run > 1)
            values = {"k": k, "run_length": run, "group_length": group, **_slot_arguments(strides)}
            launch(self.builder, ordered, by_threads(self.builder, ordered), spec, values)
            run, group = group, group * (CPU_MERGED_RUNS if is_cpu else MERGED_RUNS)

    def _lists(self, job: Job, lists: int, depth: int) -> Operand:
        count = job.box.outputs * lists * self.k
        return scratch(self.builder, CANDIDATES, depth, count, self.best.candidate_words)

    def _tiling(self, job: Job) -> Tiling:
        screens = works_alone(self.builder) and not job.reads_states
        is_worth_it = highest(job.box.count) >= 2 * SCREENED_TILE * self.most
        return row_tiling(job, SCREENED_TILE if screens and is_worth_it else None)

    def _splits(self, tiling: Tiling) -> int:
        builder, k = self.builder, self.most
        tiling = Tiling(typical_job(tiling.job, longest=True), tiling.tile)
        if builder.strategy in ("serial", "workgroup"):
            return 1
        tiles = held_tiles(builder.limits, tiling, self._words)
        held = most_threads(builder, tiling) * tiles * tiling.depth
        alone = max(LONE_STRETCH, 4 * SCREENED_TILE * k)
        stretch = alone if works_alone(builder) else max(held, THINNING * k)
        count = tiling.job.box.count
        # A stretch must still drop half of what it reads, or the lists would never get fewer.
        while stretch > 2 * k and not self._can_finish(tiling, ceil_div(count, stretch)):
            stretch = max(stretch // 2, 2 * k)
        splits = ceil_div(count, stretch)
        return max(splits, 2) if builder.strategy and not tiling.job.reads_states else splits

    def _can_finish(self, tiling: Tiling, splits: int) -> bool:
        """Within the trips of a thread: of each loop on a CPU, and elsewhere of all together."""
        schedule, bits = by_teams(self.builder, tiling, self._words, splits)
        tie_bits = self._tie_bits(tiling, schedule)
        rounds = ceil_div(self.best.keys.dtype.bits + tie_bits, bits) + 3
        rounds *= 2 if tiling.depth == SCREENED_TILE else 1
        loops = 1 if self.builder.limits.device_class == "cpu" else rounds
        return bool(loops * highest(schedule.trips(tiling.steps)) <= MAX_TRIPS)

    def _tie_bits(self, tiling: Tiling, schedule: Schedule) -> int:
        """Ties go by an element's number within its stretch, and by a candidate's position."""
        places = self.task.count if tiling.job.reads_states else _stretch(tiling, schedule)
        return (highest(places) - 1).bit_length()

    @property
    def _words(self) -> int:
        return self.best.keys.type.words

    def _add_selection(
        self, job: Job, into: Operand, steps: dict[int, Stride], base: int, depth: int
    ) -> None:
        """Each row's k best, in no order, to a list in `into`. The job has no outputs."""
        builder, k = self.builder, self.k
        number, along = next(pair for pair in enumerate(job.box.axes) if pair[1].reduced)
        most_lists = max(scratch_budget(builder) // (self.list_bytes * typical(job.box.outputs)), 2)
        tiling = self._tiling(job)
        splits = self._splits(tiling)
        if not (job.reads_states or job.is_open) and (
            not fits(job, builder.limits) or splits > most_lists
        ):
            length = ceil_div(along.extent, ceil_div(splits, most_lists))
            if not fits(job, builder.limits):
                cut_axis, fitting = cut(job, builder.limits)
                length = min(length, fitting if cut_axis == number else ceil_div(along.extent, 2))
            length = max(length, ceil_div(along.extent, min(most_lists, MOST_WAITING)))
            length = round_up(length, TEXEL_COMPONENTS if along.is_packed or length > 16 else 1)
            if length >= along.extent:
                raise UnsupportedError(
                    f"binding_bytes is {builder.limits.binding_bytes}, too small for one chunk "
                    "of this top_k; raise the limit"
                )
            lists = ceil_div(along.extent, length)
            waiting = self._lists(job, lists, depth)
            for turn, chunk in enumerate(slices(job, number, length)):
                self._add_selection(chunk, waiting, row_steps(job, lists * k), turn * k, depth + 1)
        else:
            lists = by_teams(builder, tiling, self._words, splits)[0].splits
            if lists == 1:
                self._add_teams(with_output(job, into, steps, base), lists)
                return
            waiting = self._lists(job, lists, depth)
            self._add_teams(with_output(job, waiting, row_steps(job, lists * k)), splits)
        among = Axis(lists * k, True, (Stride(1),))
        merging = over_rows(job, among, replace(waiting, name=SOURCE), lists * k)
        in_order = dict(enumerate(steps.values(), 1))
        self._add_selection(merging, into, in_order, base, depth + 1)

    def _add_teams(self, job: Job, splits: int) -> None:
        builder, tiling = self.builder, self._tiling(job)
        schedule, bits = by_teams(builder, tiling, self._words, splits)
        trips, stretch = highest(schedule.trips(tiling.steps)), _stretch(tiling, schedule)
        if not self._can_finish(tiling, splits):
            raise UnsupportedError(
                f"a team of {schedule.threads} cannot select {self.k} of {stretch} elements within "
                f"{MAX_TRIPS} loop trips a thread; leave the strategy and limits to the planner"
            )
        values = {
            "k": self.k,
            "count": job.box.count,
            "stretch": stretch,
            "tie_bits": self._tie_bits(tiling, schedule),
            "origin": job.box.position_base,
        }
        noted = ceil_power(trips) if tiling.depth == SCREENED_TILE and trips > 1 else 0
        if 4 * (noted + team_words(bits, 1)) > builder.limits.shared_bytes:
            noted = 0
        spec = partial(TeamTopK, digit_bits=bits, best=self.best, screened_trips=noted)
        launch(builder, job, schedule, spec, values)


def _stretch(tiling: Tiling, schedule: Schedule) -> int:
    return schedule.trips(tiling.steps) * schedule.threads * schedule.unroll * tiling.depth


def _slot_arguments(strides: SlotStrides) -> dict[str, int]:
    return {f"{name}_slot_stride": stride for name, stride in strides.items()}
