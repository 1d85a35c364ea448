"""How a job is spread over threads and workgroups."""

from typing import Literal, NamedTuple

from axisfold.planning.space.tiling import Tiling
from axisfold.tensors.storage import ceil_div

Strategy = Literal["serial", "workgroup", "subgroup", "split"]
STRATEGIES: tuple[Strategy, ...] = ("serial", "workgroup", "subgroup", "split")
#: Where the states of a split meet.
Merge = Literal["last workgroup", "second pass"]

#: A thread hands its state up a level after this many trips, so no chain of float adds is longer.
TRIPS_PER_LEVEL = 32
LEVELS = 3
#: Mesa's software drivers silently end a shader's loops at 65,535 trips in all.
MAX_TRIPS: int = TRIPS_PER_LEVEL**LEVELS


class Schedule(NamedTuple):
    tile: tuple[int, ...]
    workgroup_size: int
    threads: int  # in a team, which shares a tile of outputs
    unroll: int  # tiles that a thread loads before it uses the first
    splits: int  # workgroups that share a tile of outputs
    subgroups: bool
    merge: Merge | None = None

    @property
    def strategy(self) -> Strategy:
        if self.splits != 1:
            return "split"
        return "serial" if self.threads == 1 else "subgroup" if self.subgroups else "workgroup"

    @property
    def teams(self) -> int:
        """In one workgroup."""
        return self.workgroup_size // self.threads

    @property
    def spread(self) -> tuple[int, int, int]:
        """The fields on which the workspace depends."""
        return self.workgroup_size, self.threads, self.splits

    def groups(self, tiling: Tiling) -> int:
        return ceil_div(tiling.teams, self.teams) * self.splits

    def trips(self, steps: int) -> int:
        return ceil_div(steps, self.splits * self.threads * self.unroll)

    def full_trips(self, tiling: Tiling) -> int:
        """The first trips, in which every thread has a full tile for each of its loads."""
        return tiling.full_steps // (self.splits * self.threads * self.unroll)


class Candidate(NamedTuple):
    microseconds: float
    schedule: Schedule
