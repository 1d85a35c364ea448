"""From a job that reduces to its passes: chunks, a schedule for each, and their merges."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import highest, magnitude
from axisfold.planning.cost.choice import candidates, likeliest_first
from axisfold.planning.cost.sharing import SharedKernel, fitted, shared_kernel
from axisfold.planning.cost.spills import holds_a_texel_of_states
from axisfold.planning.device.limits import Limits
from axisfold.planning.passes import Pass
from axisfold.planning.recipe import RecipeBuilder, launched
from axisfold.planning.schedule.lanes import is_blocked
from axisfold.planning.schedule.saved import restored
from axisfold.planning.schedule.schedule import MAX_TRIPS, Candidate, Schedule, Strategy
from axisfold.planning.schedule.spec import most_trips_of, reduce_spec, runs_under
from axisfold.planning.schedule.stretching import stretched, typical_job
from axisfold.planning.schedule.workspace import has_workspace, posted_size, workspace_bytes
from axisfold.planning.space.buckets import bucket_of
from axisfold.planning.space.chunks import (
    check_chunk_count,
    cut_for_reducing,
    cut_for_states,
    fits,
)
from axisfold.planning.space.components import by_components
from axisfold.planning.space.jobs import SINK, Job, Operand, Window
from axisfold.planning.space.partials import Partials, partial_bytes, partial_stride
from axisfold.planning.space.tiling import Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import ceil_div


class _ReduceChoices(NamedTuple):
    job: Job
    reducers: FusedReducers
    limits: Limits

    def ranked(self, strategy: Strategy | None) -> Iterator[Candidate]:
        return candidates(*self, strategy, _may_collect(self.limits, strategy))

    def restored(self, saved: Schedule) -> Schedule | None:
        return restored(saved, *self)


class Choice(NamedTuple):
    schedule: Schedule
    shared: SharedKernel | None = None  # with none, the kernel is made for the job's own extents


class Planner:
    """`arguments` are the values that the reducers may read."""

    def __init__(
        self, builder: RecipeBuilder, reducers: FusedReducers, arguments: Mapping[str, int | float]
    ) -> None:
        self.builder, self.reducers, self.arguments = builder, reducers, arguments
        self.limits, self.strategy = builder.limits, builder.strategy
        self.workspace = builder.workspace and _may_collect(self.limits, self.strategy)
        self._chosen: dict[object, Choice] = {}  # Most chunks are alike.

    def solve_through_states(self, jobs: Sequence[Job]) -> None:
        """Results that want different tiles, or more bindings, still come from one read."""
        steps = [magnitude(axis.lead.step) for axis in jobs[0].box.axes]
        jobs = [_reordered(job, sorted(range(len(steps)), key=steps.__getitem__)) for job in jobs]
        partials = self.partials(jobs[0], splits=1, depth=0)
        self.solve(partials.writer(0).canonical(), depth=1)
        for job in jobs:
            self.solve(partials.merger(job), depth=1)

    def solve(self, job: Job, depth: int) -> None:
        """`depth` counts the scratch buffers that are in use around this job."""
        if not fits(job, self.limits):
            self.solve_in_chunks(job, depth)
            return
        if self.would_spill_a_texel(job):
            self.solve_by_components(job, depth)
            return
        choice = self.choose(job)
        if choice.schedule.merge == "second pass":
            splits = choice.schedule.splits
            self.solve_by_partials(job, splits, depth, partial(self.emit, choice=choice))
        else:
            self.emit(job, choice)

    def solve_by_partials(
        self, job: Job, splits: int, depth: int, write: Callable[[Job], None]
    ) -> None:
        if (
            not job.is_open
            and partial_bytes(job, self.reducers) * splits > self.limits.binding_bytes
        ):
            number, length = cut_for_states(job, self.reducers, self.limits)
            self.builder.add_slices(job, number, length, partial(self.solve, depth=depth))
        else:
            partials = self.partials(job, splits, depth)
            write(partials.writer(0))
            self.solve(partials.merger(job), depth + 1)

    def would_spill_a_texel(self, job: Job) -> bool:
        """A tuned schedule was timed on whole texels, and keeps them."""
        has_room = holds_a_texel_of_states(self.reducers, self.limits.device_class)
        if self.builder.schedule or has_room:
            return False
        kept = (axis for axis in job.box.axes if not axis.reduced)
        return not job.reads_states and any(a.lead.packed or a.output.packed for a in kept)

    def solve_by_components(self, job: Job, depth: int) -> None:
        self.lead_with(job)
        if job.outputs[0].dtype is None:
            for each in by_components(job):
                self.solve(each, depth)
        else:  # A thread stores whole texels of results, so they come from a second pass.
            self.solve_by_partials(job, 1, depth, partial(self.solve, depth=depth + 1))

    def solve_in_chunks(self, job: Job, depth: int) -> None:
        check_chunk_count(job, self.limits)
        number, length = cut_for_reducing(job, self.reducers, self.limits)
        axis = job.box.axes[number]
        if not axis.reduced:
            self.builder.add_slices(job, number, length, partial(self.solve, depth=depth))
            return
        partials = self.partials(job, ceil_div(axis.extent, length), depth)

        def chunk_at(start: int) -> Job:
            return partials.writer(start // length).sliced(number, start, start + length)

        self.builder.add_chunks(axis.extent, length, chunk_at, partial(self.solve, depth=depth + 1))
        self.solve(partials.merger(job), depth + 1)

    def partials(self, job: Job, splits: int, depth: int) -> Partials:
        nbytes = splits * partial_bytes(job, self.reducers)
        resource = self.builder.temporary("scratch", nbytes, depth)
        return Partials(
            job, splits, Operand(SINK, resource, None, 32 * self.reducers.state_words, nbytes)
        )

    def lead_with(self, job: Job) -> Schedule | None:
        return self.builder.lead_with(_ReduceChoices(job, self.reducers, self.limits))

    def choose(self, job: Job) -> Choice:
        if not job.reads_states and (tuned := self.lead_with(job)):
            # A shared kernel's tile may be longer than this job's axis.
            pairs = zip(tuned.tile, job.box.axes, strict=True)
            tile = tuple(min(tile, max(axis.extent, 1)) for tile, axis in pairs)
            return Choice(tuned._replace(tile=tile))
        key = (job.box.axes, job.reads_states, job.outputs[0].dtype)
        if key not in self._chosen:
            strategy = None if job.reads_states else self.strategy
            shared = None if strategy or job.is_open else self.shared(job)
            self._chosen[key] = shared or Choice(self.cheapest(job, strategy))
        return self._chosen[key]

    def shared(self, job: Job) -> Choice | None:
        """The kernel of the job's bucket, if it has one."""
        reducers, limits = self.reducers, self.limits
        if (
            (bucket := bucket_of(job))
            and (kernel := shared_kernel(bucket, reducers, limits, self.workspace))
            and (schedule := fitted(kernel, bucket, job, reducers, limits))
        ):
            return Choice(schedule, kernel)
        return None

    def cheapest(self, job: Job, strategy: Strategy | None) -> Schedule:
        usual = typical_job(job, longest=job.reads_states)
        for _, schedule in likeliest_first(
            usual, self.reducers, self.limits, strategy, self.workspace
        ):
            if not job.is_open:
                return schedule
            if serving := self.for_all_extents(
                job, Tiling(usual, schedule.tile), schedule, strategy
            ):
                return serving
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

    def for_all_extents(
        self, job: Job, usual: Tiling, schedule: Schedule, strategy: Strategy | None
    ) -> Schedule | None:
        reducers, limits, tiling = self.reducers, self.limits, Tiling(job, schedule.tile)
        size, unroll = schedule.workgroup_size, schedule.unroll
        if is_blocked(usual, size, unroll) != is_blocked(tiling, size, unroll):
            return None
        most = MAX_TRIPS if strategy in (None, "split") else 1
        if schedule.merge == "last workgroup":
            most = schedule.splits
            if highest(tiling.teams) > usual.teams:
                return None
        serving = stretched(job, schedule, most, most_trips_of(tiling, reducers, limits, unroll))
        if serving and runs_under(reduce_spec(tiling, serving, reducers, limits), limits):
            return serving
        return None

    def emit(self, job: Job, choice: Choice) -> None:
        self.builder.add_pass(job, partial(self.pass_for, choice=choice))

    def pass_for(self, job: Job, choice: Choice) -> Pass:
        schedule, reducers = choice.schedule, self.reducers
        if choice.shared and (bucket := bucket_of(job)):
            tiling = Tiling(job, schedule.tile, bucket.varying)
            spec = choice.shared.spec(bucket, reducers, self.limits)
        else:
            tiling = Tiling(job, schedule.tile)
            spec = reduce_spec(tiling, schedule, reducers, self.limits)
        windows, arguments = job.windows(self.limits.offset_alignment), {**self.arguments}
        if schedule.merge == "last workgroup":
            nbytes = workspace_bytes(tiling, reducers, *schedule.spread)
            windows.append(Window(self.builder.temporary("workspace", nbytes), 0, nbytes))
            arguments = arguments | {"posted_size": posted_size(tiling, reducers, *schedule.spread)}
        elif schedule.merge == "second pass":
            windows[-1] = windows[-1]._replace(size=job.outputs[0].nbytes)
            arguments = arguments | {"split_stride": partial_stride(job)}
        return launched(tiling, schedule, spec, windows, arguments, self.limits)


def _may_collect(limits: Limits, strategy: Strategy | None) -> bool:
    """A split that is asked for by name is the same on every device: it merges in a second pass."""
    return strategy is None and has_workspace(limits)


def _reordered(job: Job, order: Sequence[int]) -> Job:
    return replace(job, box=replace(job.box, axes=tuple(job.box.axes[n] for n in order)))
