"""From a problem to a recipe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.planning.cost.choice import Candidate, candidates, limits_for_strategy
from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.limits import Limits
from axisfold.planning.recipe import Pass, Recipe
from axisfold.planning.schedule.launch import folded_grid, launch_arguments
from axisfold.planning.schedule.schedule import STRATEGIES, Schedule, Strategy
from axisfold.planning.schedule.spec import MAX_TRIPS, kernel_spec
from axisfold.planning.schedule.workspace import partials_per_thread, workspace_bytes
from axisfold.planning.space.canonical import STILL, Axis, Box, position_weights, tensor_axes
from axisfold.planning.space.chunks import (
    check_chunk_count,
    cut,
    cut_for_states,
    fits,
    most_states_merged,
)
from axisfold.planning.space.jobs import Job, Operand, Resource
from axisfold.planning.space.partials import Partials, partial_bytes
from axisfold.planning.space.tiling import Tiling
from axisfold.reducers.catalogue import reducer_arguments, reducers_for
from axisfold.tensors.problem import Problem

#: WebGPU and OpenGL ES promise four storage textures.
MAX_TARGETS = 4


def plan_recipe(
    problem: Problem,
    limits: Limits,
    strategy: Strategy | None = None,
    schedule: Schedule | None = None,
) -> Recipe:
    """`schedule`, one of the default recipe's `alternatives`, overrides the cost model."""
    check_strategy(strategy)
    if strategy == "subgroup" and not limits.subgroups:
        raise UnsupportedError("this device has no subgroups; use strategy 'workgroup' or None")
    for tensor in (problem.source, *problem.results):
        check_fits(tensor, limits)
    planner = Planner(problem, limits, strategy, schedule)
    if problem.results[0].size:
        planner.solve_all()
    return Recipe(problem, tuple(planner.passes), tuple(planner.scratch), planner.leading)


def alternatives(
    recipe: Recipe, limits: Limits, strategy: Strategy | None = None
) -> Iterator[Candidate]:
    """The schedules that could take the place of the recipe's first, best first."""
    if recipe.leading is None:
        return iter(())
    return candidates(recipe.leading, recipe.passes[0].spec.reducers, limits, strategy)


def check_strategy(strategy: object) -> None:
    if strategy is not None and not (isinstance(strategy, str) and strategy in STRATEGIES):
        raise InvalidValueError(
            f"unknown strategy {strategy!r}; use one of {', '.join(STRATEGIES)}, or None"
        )


class Planner:
    def __init__(
        self, problem: Problem, limits: Limits, strategy: Strategy | None, schedule: Schedule | None
    ) -> None:
        self.problem, self.limits = problem, limits_for_strategy(limits, strategy)
        self.strategy, self.schedule = strategy, schedule
        self.reducers = reducers_for(problem, problem.count)
        self.arguments = reducer_arguments(problem, problem.count)
        self.passes: list[Pass] = []
        self.scratch: list[int] = []
        self.leading: Job | None = None
        self._chosen: dict[object, Schedule] = {}  # Most chunks are alike.

    def solve_all(self) -> None:
        problem = self.problem
        weights = position_weights(problem.source.shape, problem.axes)
        if not self.reducers.positions:
            weights = (0,) * len(weights)  # More axes merge without them.
        source = Operand.of(problem.source, Resource("input"))
        views = [
            (
                tensor_axes(problem.source, problem.axes, result, weights),
                Operand.of(result, Resource("result", n)),
            )
            for n, result in enumerate(problem.results)
        ]
        most_targets = min(self.limits.storage_buffers - 1, MAX_TARGETS)
        jobs = []
        for axes, alike in groupby(views, key=lambda view: view[0]):
            operands = [operand for _, operand in alike]
            for first in range(0, len(operands), most_targets):
                box = Box(tuple(axes), problem.source.offset if problem.count else 0)
                jobs.append(Job(box, source, tuple(operands[first : first + most_targets])))
        if len(jobs) == 1:
            self.solve(_canonical(jobs[0]), depth=0)
        else:
            self.solve_through_states(jobs)

    def solve_through_states(self, jobs: Sequence[Job]) -> None:
        """Results that one pass cannot write together still come from one read."""
        steps = [abs(axis.source.step) for axis in jobs[0].box.axes]
        jobs = [_reordered(job, sorted(range(len(steps)), key=steps.__getitem__)) for job in jobs]
        partials = self.partials(jobs[0], splits=1, depth=0)
        self.solve(_canonical(partials.writer(0)), depth=1)
        for job in jobs:
            self.solve(partials.merger(job), depth=1)

    def solve(self, job: Job, depth: int) -> None:
        """`depth` counts the scratch buffers that are in use around this job."""
        if not fits(job, self.limits):
            self.solve_in_chunks(job, depth)
            return
        schedule = self.choose(job)
        if schedule.splits == 1 or self.merges_in_its_pass(job, schedule):
            self.emit(job, schedule)
            return
        if partial_bytes(job, self.reducers) * schedule.splits > self.limits.binding_bytes:
            self.solve_each(job, *cut_for_states(job, self.reducers, self.limits), depth)
            return
        partials = self.partials(job, schedule.splits, depth)
        self.emit(partials.writer(0), schedule)
        self.solve(partials.merger(job), depth + 1)

    def solve_in_chunks(self, job: Job, depth: int) -> None:
        check_chunk_count(job, self.limits)
        number, length = cut(job, self.limits)
        axis = job.box.axes[number]
        most_splits = most_states_merged(job, self.reducers, self.limits)
        if axis.reduced and most_splits < 2:
            number, length = cut_for_states(job, self.reducers, self.limits)
        if not job.box.axes[number].reduced:
            self.solve_each(job, number, length, depth)
            return
        while length * most_splits < axis.extent:
            length *= most_splits  # These are cut again, so that states merge in a tree.
        starts = range(0, axis.extent, length)
        partials = self.partials(job, len(starts), depth)
        for split, start in enumerate(starts):
            writer = partials.writer(split)
            box = writer.box.sliced(number, start, min(start + length, axis.extent))
            self.solve(replace(writer, box=box), depth + 1)
        self.solve(partials.merger(job), depth + 1)

    def solve_each(self, job: Job, number: int, length: int, depth: int) -> None:
        extent = job.box.axes[number].extent
        for start in range(0, extent, length):
            box = job.box.sliced(number, start, min(start + length, extent))
            self.solve(replace(job, box=box), depth)

    def partials(self, job: Job, splits: int, depth: int) -> Partials:
        nbytes = splits * partial_bytes(job, self.reducers)
        self.scratch += [0] * (depth + 1 - len(self.scratch))
        self.scratch[depth] = max(self.scratch[depth], nbytes)
        bits = 32 * self.reducers.state_words
        return Partials(job, splits, Operand(Resource("scratch", depth), None, bits, nbytes, end=0))

    def choose(self, job: Job) -> Schedule:
        reads_input = job.source.resource.role == "input"
        if reads_input and self.leading is None:
            self.leading = job
            if self.schedule:
                return self.schedule
        key = (job.box.axes, reads_input, job.targets[0].dtype)
        if key not in self._chosen:
            self._chosen[key] = self.cheapest(job, self.strategy if reads_input else None)
        return self._chosen[key]

    def cheapest(self, job: Job, strategy: Strategy | None) -> Schedule:
        if best := next(candidates(job, self.reducers, self.limits, strategy), None):
            return best.schedule
        if strategy == "subgroup" and not self.limits.subgroup_shuffle:
            raise UnsupportedError(
                "this reduction needs subgroup shuffles, which this device lacks; "
                "use strategy 'workgroup' or None"
            )
        raise UnsupportedError(
            f"strategy {strategy!r} cannot reduce {job.box.count} elements for each of "
            f"{job.box.outputs} outputs with workgroups of up to {self.limits.workgroup_size}, "
            f"{self.limits.shared_bytes} shared bytes and {MAX_TRIPS} loop trips a thread; "
            "leave the strategy to the planner"
        )

    def merges_in_its_pass(self, job: Job, schedule: Schedule) -> bool:
        tiling = Tiling(job, schedule.tile)
        return bool(partials_per_thread(tiling, self.reducers, self.limits, *schedule.spread))

    def emit(self, job: Job, schedule: Schedule) -> None:
        tiling = Tiling(job, schedule.tile)
        spec = kernel_spec(tiling, schedule, self.reducers, self.limits)
        windows, posted = job.windows(self.limits.offset_alignment), 0
        if spec.collected:
            posted = workspace_bytes(tiling, self.reducers, *schedule.spread)
        elif schedule.splits > 1:
            windows[1] = windows[1]._replace(size=job.targets[0].nbytes)
        grid = folded_grid(schedule.groups(tiling), self.limits.groups_per_dimension)
        arguments = launch_arguments(tiling, schedule, spec, windows, grid) | self.arguments
        self.passes.append(Pass(job, schedule, spec, grid, tuple(windows), arguments, posted))


def _reordered(job: Job, order: Sequence[int]) -> Job:
    return replace(job, box=replace(job.box, axes=tuple(job.box.axes[n] for n in order)))


def _canonical(job: Job) -> Job:
    box = job.box
    if box.count == 0:
        # Nothing is read, so all that matters of the input is that it is empty.
        kept = [replace(a, source=STILL) for a in box.axes if not a.reduced]
        box = replace(box, axes=(*kept, Axis(0, reduced=True, source=STILL)))
    return replace(job, box=Box.canonical(box.axes, box.source_base, box.target_base))
