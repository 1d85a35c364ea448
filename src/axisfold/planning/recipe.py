"""What the planner hands over: a table of resources, and the passes that use them, in order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from axisfold.extents.guards import guard
from axisfold.extents.symbolic import larger
from axisfold.operations.task import Task
from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.limits import Limits
from axisfold.planning.passes import Loop, Pass, Passes, Pattern
from axisfold.planning.schedule.launch import folded_grid, launch_arguments
from axisfold.planning.schedule.schedule import Candidate, Schedule, Strategy
from axisfold.planning.schedule.spec import KernelSpec, MapSpec
from axisfold.planning.space.chunks import check_pass_count, most_bytes
from axisfold.planning.space.jobs import Job, Window
from axisfold.planning.space.shifts import Shift
from axisfold.planning.space.tiling import Tiling
from axisfold.tensors.storage import padded_bytes
from axisfold.tensors.tensor import Tensor

Role = Literal["input", "result", "scratch", "workspace", "constant"]


class Resource(NamedTuple):
    """A buffer or texture. The workspace is a buffer of zeros, before and after each pass."""

    role: Role
    nbytes: int
    tensor: Tensor | None = None
    data: bytes = b""  # of a constant, which passes only read


class Choices(Protocol):
    """The ways to run a recipe's leading job, for explaining and for tuning."""

    @property
    def job(self) -> Job: ...

    def ranked(self, strategy: Strategy | None) -> Iterator[Candidate]:
        """Best first."""

    def restored(self, saved: Schedule) -> Schedule | None:
        """A schedule from a file, unless it cannot run."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """Its resources are the inputs, then the results, then the rest."""

    resources: tuple[Resource, ...]
    passes: Passes
    #: What it does, for the `numpy` device. One stage of a larger problem has none.
    task: Task | None = None
    choices: Choices | None = None

    @property
    def leading(self) -> Job | None:
        """The first job that has a choice of schedules, before any split."""
        return self.choices.job if self.choices else None

    @property
    def scalars(self) -> Mapping[str, int]:
        return self.task.scalars if self.task else {}

    @property
    def leading_pass(self) -> Pass:
        firsts = (each.first for each in self.passes.patterns())
        return next((each for each in firsts if not isinstance(each.spec, MapSpec)), self.passes[0])

    def tensors(self, role: Role) -> list[Tensor]:
        return [each.tensor for each in self.resources if each.role == role and each.tensor]

    @property
    def strategy(self) -> Strategy:
        return self.leading_pass.schedule.strategy if self.passes else "serial"

    @property
    def scratch_bytes(self) -> int:
        return sum(each.nbytes for each in self.resources if each.tensor is None)


class RecipeBuilder:
    """Takes passes of any kind of kernel."""

    def __init__(
        self,
        limits: Limits,
        strategy: Strategy | None = None,
        schedule: Schedule | None = None,
        workspace: bool = True,
    ) -> None:
        self.limits, self.strategy, self.schedule = limits, strategy, schedule
        self.workspace = workspace  # whether a pass may use the device's zeroed memory
        self._choices: Choices | None = None
        self.resources: list[Resource] = []
        self._parts: list[Pattern | Loop] = []
        self._times = 1  # that the chunk which is being planned occurs
        self._pass_count = 0
        self._temporaries: dict[tuple[Role, int], int] = {}

    def add_tensor(self, role: Role, tensor: Tensor) -> int:
        check_fits(tensor, self.limits)
        self.resources.append(Resource(role, tensor.nbytes, tensor))
        return len(self.resources) - 1

    def add_scratch(self, nbytes: int) -> int:
        """A buffer that nothing else uses."""
        self.resources.append(Resource("scratch", nbytes))
        return len(self.resources) - 1

    def add_constant(self, data: bytes) -> int:
        """A buffer that holds these bytes, and then zeros to the end of a vector."""
        data = data.ljust(padded_bytes(len(data)), b"\0")
        constant = Resource("constant", len(data), data=data)
        if constant not in self.resources:
            self.resources.append(constant)
        return self.resources.index(constant)

    def lead_with(self, choices: Choices) -> Schedule | None:
        """The first job to ask leads the recipe, and gets any schedule that was asked for."""
        if self._choices is not None or choices.job.is_open:
            return None
        self._choices = choices
        return self.schedule

    def temporary(self, role: Role, nbytes: int, depth: int = 0) -> int:
        """Those of one depth are never in use together, so they share a buffer."""
        number = self._temporaries.setdefault((role, depth), len(self.resources))
        if number == len(self.resources):
            self.resources.append(Resource(role, 0))
        self.resources[number] = Resource(role, larger(self.resources[number].nbytes, nbytes))
        return number

    def add_chunks(
        self, extent: int, length: int, chunk_at: Callable[[int], Job], add: Callable[[Job], None]
    ) -> None:
        """The chunks of a cut, by their starts. `add` gets the first, and any shorter last one."""
        turns, rest = divmod(extent, length)
        first = chunk_at(0)
        if turns == 1:
            add(first)
        else:
            step, outer = Shift.between(first, chunk_at(length)), (self._parts, self._times)
            self._parts, self._times = [], self._times * turns
            check_pass_count(self._pass_count + self._times, self.limits)
            add(step.repeating(first))
            loop = Loop(Passes(self._parts), turns, step)
            self._parts, self._times = outer
            self._parts.append(loop)
        if rest:
            add(chunk_at(extent - rest))

    def add_slices(self, job: Job, number: int, length: int, add: Callable[[Job], None]) -> None:
        """A cut along a kept axis."""
        extent = job.box.axes[number].extent
        self.add_chunks(extent, length, lambda at: job.sliced(number, at, at + length), add)

    def add_pass(self, job: Job, plan: Callable[[Job], Pass]) -> None:
        """`plan` is kept, for chunks like this job that are aligned otherwise."""
        self._pass_count += self._times
        check_pass_count(self._pass_count, self.limits)
        self._parts.append(Pattern(job, plan, self._times, self.limits.offset_alignment))

    def recipe(self, task: Task | None = None) -> Recipe:
        return Recipe(tuple(self.resources), Passes(self._parts), task, self._choices)


def launched(
    tiling: Tiling,
    schedule: Schedule,
    spec: KernelSpec,
    windows: list[Window],
    arguments: Mapping[str, int | float],
    limits: Limits,
) -> Pass:
    """`arguments` are those beyond the walk's."""
    grid = folded_grid(schedule.groups(tiling), limits.groups_per_dimension)
    values = launch_arguments(tiling, schedule, spec.walk, windows, grid)
    values |= arguments
    unmet = [str(each) for each in spec.conditions if not each.holds(values)]
    assert not unmet, f"the planner chose a kernel that is right only where {unmet[0]}"
    if tiling.job.is_open:
        guard(grid[2], limits.groups_per_dimension)
        for window in windows:
            guard(window.size, most_bytes(limits))
    return Pass(tiling.job, schedule, spec, grid, tuple(windows), values)
