"""What the planner hands over: a table of resources, and the passes that use them, in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from axisfold.operations.copying import Copy
from axisfold.operations.problem import Problem
from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.launch import folded_grid, launch_arguments
from axisfold.planning.schedule.schedule import Schedule, Strategy
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.planning.space.jobs import Job, Window
from axisfold.planning.space.tiling import Tiling
from axisfold.tensors.tensor import Tensor

Role = Literal["input", "result", "scratch", "workspace"]


class Resource(NamedTuple):
    """A buffer or texture. The workspace is a buffer of zeros, before and after each pass."""

    role: Role
    nbytes: int
    tensor: Tensor | None = None


@dataclass(frozen=True, eq=False)
class Pass:
    """One dispatch. It binds `windows` in order: its job's operands, then any workspace."""

    job: Job = field(repr=False)
    schedule: Schedule
    spec: KernelSpec = field(repr=False)
    groups: tuple[int, int, int]
    windows: tuple[Window, ...] = field(repr=False)
    arguments: Mapping[str, int | float] = field(repr=False)

    @property
    def workgroup_size(self) -> tuple[int, int, int]:
        return self.spec.walk.workgroup_size, 1, 1

    @property
    def shared_bytes(self) -> int:
        return 4 * self.spec.shared_words


@dataclass(frozen=True, eq=False)
class Recipe:
    """Its resources are the inputs, then the results, then the rest."""

    resources: tuple[Resource, ...]
    passes: tuple[Pass, ...]
    #: What it does, for the `numpy` device. One stage of a larger problem has none.
    task: Problem | Copy | None = None
    #: The first job that reads the inputs, before any split. An empty result has none.
    leading: Job | None = None

    def tensors(self, role: Role) -> list[Tensor]:
        return [each.tensor for each in self.resources if each.role == role and each.tensor]

    @property
    def strategy(self) -> Strategy:
        return self.passes[0].schedule.strategy if self.passes else "serial"

    @property
    def scratch_bytes(self) -> int:
        return sum(each.nbytes for each in self.resources if each.tensor is None)


class RecipeBuilder:
    """Takes passes of any kind of kernel."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.resources: list[Resource] = []
        self.passes: list[Pass] = []
        self._temporaries: dict[tuple[Role, int], int] = {}

    def add_tensor(self, role: Role, tensor: Tensor) -> int:
        check_fits(tensor, self.limits)
        self.resources.append(Resource(role, tensor.nbytes, tensor))
        return len(self.resources) - 1

    def temporary(self, role: Role, nbytes: int, depth: int = 0) -> int:
        """Those of one depth are never in use together, so they share a buffer."""
        number = self._temporaries.setdefault((role, depth), len(self.resources))
        if number == len(self.resources):
            self.resources.append(Resource(role, 0))
        self.resources[number] = Resource(role, max(self.resources[number].nbytes, nbytes))
        return number

    def add_pass(
        self,
        tiling: Tiling,
        schedule: Schedule,
        spec: KernelSpec,
        windows: list[Window],
        arguments: Mapping[str, int | float],
    ) -> None:
        """`arguments` are those beyond the walk's."""
        job = tiling.job
        grid = folded_grid(schedule.groups(tiling), self.limits.groups_per_dimension)
        values = launch_arguments(tiling, schedule, spec.walk, windows[: len(job.operands)], grid)
        values |= arguments
        unmet = [str(each) for each in spec.conditions if not each.holds(values)]
        assert not unmet, f"the planner chose a kernel that is right only where {unmet[0]}"
        self.passes.append(Pass(job, schedule, spec, grid, tuple(windows), values))

    def recipe(self, task: Problem | Copy | None = None, leading: Job | None = None) -> Recipe:
        return Recipe(tuple(self.resources), tuple(self.passes), task, leading)
