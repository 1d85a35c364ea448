"""All that a kernel's source depends on: a walk, and what is done on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from axisfold.extents.symbolic import highest
from axisfold.formulas.formula import Formula
from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.conditions import Condition, walk_conditions
from axisfold.planning.schedule.lanes import one_lane
from axisfold.planning.schedule.schedule import LEVELS, MAX_TRIPS, TRIPS_PER_LEVEL, Merge, Schedule
from axisfold.planning.schedule.staging import staged_words
from axisfold.planning.schedule.walk import Walk, walk_of
from axisfold.planning.space.tiling import WORD_BITS, Tiling
from axisfold.reducers.accumulators import Accumulator
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import Storage, ceil_div

#: About the instructions that take as long as a barrier.
GATHERING_INSTRUCTIONS = 64
LEAST_FAN_IN = 4

Join = Literal["shared", "shuffle", "arithmetic"]


@dataclass(frozen=True)
class KernelSpec:
    """Each kind of kernel has a subclass."""

    walk: Walk

    @property
    def summary(self) -> str | None:
        """What a plan prints for it, if that is more than what it reads and writes."""
        return None

    @property
    def features(self) -> set[str]:
        """Those of a device that its shader needs, as a manifest names them."""
        return set()

    @property
    def subgroup_range(self) -> tuple[int, int] | None:
        """The smallest and the largest subgroups with which it is right, if it uses any."""
        return None

    @property
    def shared_words(self) -> int:
        return 0

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """The kernel is right for every launch that meets these."""
        strictest: dict[str, Condition] = {}
        for each in self._conditions():
            known = strictest.get(each.quantity, each)
            strictest[each.quantity] = each._replace(most=min(each.most, known.most))
        return tuple(each for each in strictest.values() if each != Condition(each.quantity))

    def _conditions(self) -> Iterator[Condition]:
        return walk_conditions(self.walk)


@dataclass(frozen=True)
class MapSpec(KernelSpec):
    """Each output element from the inputs' at the same place."""

    formula: Formula

    @property
    def summary(self) -> str:
        return "each element -> its result"

    @property
    def shared_words(self) -> int:
        return staged_words(self.walk)


@dataclass(frozen=True)
class ReduceSpec(KernelSpec):
    """Elements or partial states, to results or partial states."""

    reducers: FusedReducers
    levels: int  # of states; 0 where one trip does it all
    fill: int | None  # the neutral element that stands in for absent ones, instead of masks
    has_accumulator: bool  # or else a thread keeps the reducers' own states
    rising_positions: bool
    join: Join  # of a team's threads
    fan_in: int
    subgroup_sizes: tuple[int, int]
    exchanged_slots: int  # that go through shared memory at a time
    merge: Merge | None
    collected: int  # the splits that each thread of the last workgroup merges
    closing: tuple[str, ...]  # the inputs that are read for the results
    most_trips: int  # less than `MAX_TRIPS` where the elements have loops of their own

    @property
    def features(self) -> set[str]:
        return {f"subgroup-{self.join}"} if self.walk.subgroups else set()

    @property
    def subgroup_range(self) -> tuple[int, int] | None:
        return self.subgroup_sizes if self.walk.subgroups else None

    @property
    def accumulator(self) -> Accumulator:
        if self.has_accumulator:
            return self.reducers.accumulator(self.rising_positions)
        return self.reducers.folding()

    @property
    def shares_by_shuffles(self) -> bool:
        """Whether a team lies in one subgroup, whose lanes may have rounded differently."""
        is_symmetric = all(field.operator for field in self.reducers.fields)
        return self.walk.threads > 1 and self.shared_states == 1 and not is_symmetric

    @property
    def shared_states(self) -> int:
        """The most states of one team that meet in shared memory."""
        walk = self.walk
        covered = min(max(self.subgroup_sizes[0] // walk.thread_step, 1), walk.threads)
        return walk.threads // covered

    @property
    def shared_words(self) -> int:
        if lanes := self.walk.lanes:
            own = sum(field.type.words for field in self.accumulator.fields)
            upper = self.reducers.state_words * max(self.levels - 1, 1)
            return lanes.pitch * self.walk.slots * (own + upper)
        if self.shared_states == 1:
            return min(self.collected, 1)
        return (
            self.shared_states * self.walk.teams * self.exchanged_slots * self.reducers.state_words
        )

    def _conditions(self) -> Iterator[Condition]:
        walk = self.walk
        yield from walk_conditions(walk)
        yield Condition("count", most=self.reducers.most_elements)
        yield Condition("trips", most=self.most_trips)
        if self.collected:
            yield Condition("splits", most=self.collected * walk.threads)
        if self.reducers.rounds:
            yield Condition("trips", most=TRIPS_PER_LEVEL**self.levels)
        if self.levels == 1 and self.accumulator.capacity < math.inf:
            yield Condition(
                "trips", most=self.accumulator.capacity // (walk.unroll * walk.tile_depth)
            )


def neutral_fill(tiling: Tiling, reducers: FusedReducers) -> int | None:
    """Filling costs a step for each word, and masking one for each slot or ragged element."""
    lead = tiling.lead
    if lead.storage is not Storage.BUFFER or lead.element_bits >= WORD_BITS:
        return None
    if any(tiling.tile[number] > 1 for number in lead.still):
        return None  # One word then stands for cells that are there, and for cells that are not.
    return reducers.neutral if tiling.slots > 1 or tiling.has_ragged_rows else None


def fan_in(tiling: Tiling, reducers: FusedReducers, subgroups: Any) -> Any:
    """The states that a thread gathers between two barriers: more, the lighter they are.

    Along a row with no subgroups, each thread that gathers holds up the idle ones beside it.
    """
    weight = tiling.slots * (reducers.state_words + reducers.costs().combine)
    most = 1 << max(int(GATHERING_INSTRUCTIONS / weight), LEAST_FAN_IN).bit_length() - 1
    return LEAST_FAN_IN + (most - LEAST_FAN_IN) * (subgroups | (not tiling.is_row_walk))


def most_trips_of(tiling: Tiling, reducers: FusedReducers, limits: Limits, unroll: Any) -> Any:
    """Mesa's limit is on all of a thread's loops together. An OpenCL CPU driver has none."""
    is_limited = limits.device_class != "cpu" and not tiling.job.reads_states
    inner = unroll * tiling.elements * reducers.inner_trips * is_limited
    return MAX_TRIPS // (inner + 1) + (inner >= MAX_TRIPS)


def accumulator_fits(tiling: Tiling, reducers: FusedReducers, unroll: Any, trips: Any) -> Any:
    """Whether a thread can use accumulators, for one schedule or NumPy columns of many."""
    capacity = reducers.accumulator(tiling.has_rising_positions).capacity
    most_trips = capacity / (unroll * tiling.depth)
    fits = (trips <= most_trips) | reducers.rounds & (most_trips >= TRIPS_PER_LEVEL)
    return fits & (not tiling.job.reads_states)


def state_levels(reducers: FusedReducers, trips: Any) -> Any:
    """The levels of states that a thread keeps, for one number of trips or a NumPy column."""
    return sum(trips > TRIPS_PER_LEVEL**level for level in range(LEVELS if reducers.rounds else 1))


def reduce_spec(
    tiling: Tiling,
    schedule: Schedule,
    reducers: FusedReducers,
    limits: Limits,
    most_trips: int | None = None,
) -> ReduceSpec:
    """With `most_trips`, it also serves jobs that are like this one but for their trips."""
    walk = walk_of(tiling, schedule, limits, reducers.position_type, most_trips)
    trips = (most_trips or highest(schedule.trips(tiling.steps))) if walk.loops else 1
    tiling = one_lane(tiling) if walk.blocked else tiling
    collects = schedule.merge == "last workgroup"
    spec = ReduceSpec(
        walk=walk,
        reducers=reducers,
        levels=state_levels(reducers, trips),
        fill=None if walk.blocked else neutral_fill(tiling, reducers),
        has_accumulator=accumulator_fits(tiling, reducers, schedule.unroll, trips),
        rising_positions=tiling.has_rising_positions and bool(reducers.positions),
        join=_join(walk, reducers, limits),
        fan_in=fan_in(tiling, reducers, schedule.subgroups),
        subgroup_sizes=limits.subgroup_sizes if schedule.subgroups else (1, 1),
        exchanged_slots=walk.slots,
        merge=schedule.merge,
        collected=ceil_div(highest(schedule.splits), schedule.threads) if collects else 0,
        closing=tuple(each.name for each in tiling.job.inputs if each.is_closing),
        most_trips=most_trips_of(tiling, reducers, limits, schedule.unroll),
    )
    if walk.blocked or 4 * spec.shared_words <= limits.shared_bytes:
        return spec
    # A saved schedule may date from a release whose states were smaller.
    fitting = limits.shared_bytes * walk.slots // (4 * spec.shared_words)
    return replace(spec, exchanged_slots=max(fitting, 1))


def runs_under(spec: ReduceSpec, limits: Limits) -> bool:
    has_its_join = spec.join != "shuffle" or limits.subgroup_shuffle
    return has_its_join and 4 * spec.shared_words <= limits.shared_bytes


def _join(walk: Walk, reducers: FusedReducers, limits: Limits) -> Join:
    if not walk.subgroups:
        return "shared"
    # The built-ins join a whole subgroup, which must then lie within one team.
    within_team = walk.teams == 1 or (
        walk.thread_step == 1 and walk.threads >= limits.subgroup_sizes[1]
    )
    by_built_ins = within_team and limits.subgroup_arithmetic and reducers.merges_by_operators
    return "arithmetic" if by_built_ins else "shuffle"
