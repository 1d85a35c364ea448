"""All that the source of a scan's kernel depends on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.conditions import Condition, walk_conditions
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.spec import KernelSpec, ReduceSpec, reduce_spec
from axisfold.planning.schedule.walk import Walk, walk_of, without_blocking
from axisfold.planning.space.tiling import Tiling
from axisfold.reducers.fused import FusedReducers

#: The states that one thread scans in shared memory between two barriers.
RAKED_STATES = 16


@dataclass(frozen=True)
class ScanSpec(KernelSpec):
    """Elements or states, to their prefixes.

    A second input holds the states to start from, and a second output takes those at the end.
    """

    reducers: FusedReducers
    reverse: bool
    exclusive: bool
    cluster: int  # the threads of a team that take turns, so that their loads are neighbours
    subgroup_sizes: tuple[int, int]
    prefetches: bool

    @property
    def summary(self) -> str:
        reads = "partial states" if self.walk.inputs[0].dtype is None else "the input"
        return f"{reads} -> {'exclusive ' * self.exclusive}prefixes{', last first' * self.reverse}"

    @property
    def features(self) -> set[str]:
        return {"subgroup-shuffle"} if self.walk.subgroups else set()

    @property
    def subgroup_range(self) -> tuple[int, int] | None:
        return self.subgroup_sizes if self.walk.subgroups else None

    @property
    def shared_words(self) -> int:
        walk = self.walk
        states = shared_states(walk, self.cluster)
        return states * walk.teams * walk.slots * self.reducers.state_words

    def _conditions(self) -> Iterator[Condition]:
        yield from walk_conditions(self.walk)
        yield Condition("count", most=self.reducers.most_elements)


def raking_levels(count: int) -> list[int]:
    """The states on each level in shared memory, up to the team's one total."""
    return [count, *raking_levels(max(count // RAKED_STATES, 1))] if count > 1 else [1]


def padded(entry: int) -> int:
    """With a gap after each thread's stretch, so that their stretches start in different banks."""
    return entry + entry // RAKED_STATES


def shared_entries(count: int) -> int:
    return sum(map(padded, raking_levels(count))) if count > 1 else 0


def shared_scan(team: Walk | Schedule, cluster: int) -> tuple[int, int]:
    """How many threads' states meet in shared memory, and how many each has for a slot."""
    if team.subgroups or cluster == 1:
        return team.threads // cluster, 1
    return team.threads, team.unroll


def shared_states(team: Walk | Schedule, cluster: int) -> int:
    """For one slot."""
    count, each = shared_scan(team, cluster)
    return shared_entries(count) * each


def cluster_of(tiling: Tiling, schedule: Schedule, limits: Limits) -> int:
    """Those that are sure to share a subgroup. With no subgroups, a row's whole team."""
    if not schedule.subgroups:
        return schedule.threads if tiling.is_row_walk else 1
    step = 1 if tiling.is_row_walk else schedule.teams
    return min(max(limits.subgroup_sizes[0] // step, 1), schedule.threads)


def scan_spec(
    tiling: Tiling,
    schedule: Schedule,
    reducers: FusedReducers,
    limits: Limits,
    reverse: bool,
    exclusive: bool,
) -> ScanSpec:
    walk = walk_of(tiling, schedule, without_blocking(limits)).in_stretches()
    sizes = limits.subgroup_sizes if schedule.subgroups else (1, 1)
    cluster = cluster_of(tiling, schedule, limits)
    # On an H100 that made 64 long rows a fifth faster. Smaller GPUs lack the registers.
    prefetches = walk.loops and limits.device_class == "discrete"
    return ScanSpec(walk, reducers, reverse, exclusive, cluster, sizes, prefetches)


def totals_spec(
    tiling: Tiling, schedule: Schedule, reducers: FusedReducers, limits: Limits
) -> ReduceSpec:
    """The reduction whose splits take the same elements as a scan's with this schedule."""
    spec = reduce_spec(tiling, schedule, reducers, without_blocking(limits))
    return replace(spec, walk=spec.walk.in_stretches())
