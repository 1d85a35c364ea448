"""What the planner hands over: the passes that solve a problem, in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from axisfold.planning.schedule.schedule import Schedule, Strategy
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.planning.space.jobs import Job, Window
from axisfold.tensors.problem import Problem


@dataclass(frozen=True, eq=False)
class Pass:
    """One dispatch. It binds `windows` in order: its source, its targets, then any workspace."""

    job: Job = field(repr=False)
    schedule: Schedule
    spec: KernelSpec = field(repr=False)
    groups: tuple[int, int, int]
    windows: tuple[Window, ...] = field(repr=False)
    arguments: Mapping[str, int | float] = field(repr=False)
    workspace_bytes: int = field(default=0, repr=False)

    @property
    def workgroup_size(self) -> tuple[int, int, int]:
        return self.spec.invocations, 1, 1

    @property
    def shared_bytes(self) -> int:
        return 4 * self.spec.shared_words


@dataclass(frozen=True, eq=False)
class Recipe:
    problem: Problem
    passes: tuple[Pass, ...]
    scratch: tuple[int, ...]  # the bytes in each scratch buffer
    #: The first job that reads the input, before any split. An empty result has none.
    leading: Job | None

    @property
    def strategy(self) -> Strategy:
        return self.passes[0].schedule.strategy if self.passes else "serial"

    @property
    def scratch_bytes(self) -> int:
        return sum(self.scratch) + max((each.workspace_bytes for each in self.passes), default=0)
