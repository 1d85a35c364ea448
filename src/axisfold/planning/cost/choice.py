"""The schedules that can serve a job, best first."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from axisfold.planning.cost.cpu import estimate_on_cpu
from axisfold.planning.cost.demands import Demands, demands_of
from axisfold.planning.cost.gpu import estimate
from axisfold.planning.cost.spills import excess_registers
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.schedule.lanes import blocked_tilings
from axisfold.planning.schedule.options import Column, Options, blocked_options, options_for
from axisfold.planning.schedule.schedule import Candidate, Schedule, Strategy
from axisfold.planning.schedule.spec import reduce_spec, runs_under
from axisfold.planning.schedule.workspace import merge_of
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tile_shapes import WIDEST_TILE_BITS, tilings
from axisfold.planning.space.tiling import VECTOR_BITS, Tiling
from axisfold.reducers.fused import FusedReducers

#: A split needs scratch memory, so it must win by more than the error of a small estimate.
SPLIT_MARGIN = 0.1
#: Of 128 large jobs, none gained over 1% from a tile of less than this share of a vector.
LEAST_TILE = 0.25


def candidates(
    job: Job,
    reducers: FusedReducers,
    limits: Limits,
    strategy: Strategy | None,
    workspace: bool,
    likely_only: bool = False,
) -> Iterator[Candidate]:
    """`workspace` is whether a split may merge in its last workgroup."""
    on_cpu = limits.device_class == "cpu" and not is_planned_as_gpu(limits, strategy)
    found = tilings(job, reducers.state_words, WIDEST_TILE_BITS if on_cpu else VECTOR_BITS)
    if likely_only:
        found = _likely(found)
    tables = [
        (each, options_for(each, reducers, limits, strategy, on_cpu, workspace, likely_only))
        for each in found
    ]
    if on_cpu and strategy is None:
        tables += [(each, blocked_options(each, reducers, limits)) for each in blocked_tilings(job)]
    options = Options(*map(np.concatenate, zip(*(each for _, each in tables), strict=True)))
    owners = np.repeat(np.arange(len(tables)), [len(each.splits) for _, each in tables])
    times = estimates(tables, reducers, limits, on_cpu) + SPLIT_MARGIN * (options.splits > 1)
    excess = np.concatenate([excess_registers(*t, reducers, limits.device_class) for t in tables])
    # Those that may spill come last, the leanest first. An unlikely one that fits is better.
    for row in np.lexsort((times, excess)):
        if likely_only and excess[row]:
            return
        tiling, _ = tables[owners[row]]
        size, threads, unroll, splits, subgroups, collects = (c[row].item() for c in options)
        merge = merge_of(splits, collects)
        schedule = Schedule(tiling.tile, size, threads, unroll, splits, subgroups, merge)
        spec = reduce_spec(tiling, schedule, reducers, limits)
        if spec.join == "shuffle" and not limits.subgroup_shuffle and strategy != "subgroup":
            schedule = schedule._replace(subgroups=False)
            spec = reduce_spec(tiling, schedule, reducers, limits)
        is_short = schedule.trips(tiling.steps) <= spec.most_trips
        if is_short and runs_under(spec, limits) and spec.exchanged_slots == spec.walk.slots:
            yield Candidate(float(times[row]), schedule)


def is_planned_as_gpu(limits: Limits, strategy: Strategy | None) -> bool:
    """A CPU that is made to share outputs between threads is planned as a small GPU."""
    return limits.device_class == "cpu" and strategy in ("workgroup", "subgroup")


def likeliest_first(
    job: Job, reducers: FusedReducers, limits: Limits, strategy: Strategy | None, workspace: bool
) -> Iterator[Candidate]:
    """A large job has some ten thousand candidates. Most are looked at only if no other will do."""
    has_many = strategy is None and limits.device_class != "cpu"
    return chain.from_iterable(
        candidates(job, reducers, limits, strategy, workspace, likely_only)
        for likely_only in [True] * has_many + [False]
    )


def _likely(found: list[Tiling]) -> list[Tiling]:
    bits = [each.elements * each.job.lead.element_bits for each in found]
    widest = min(max(bits), VECTOR_BITS)
    if found[0].is_large:
        return [each for each, own in zip(found, bits, strict=True) if own >= widest * LEAST_TILE]
    # Along a small job's rows, half a vector would mostly add to the programs that it needs.
    return [
        each
        for each, own in zip(found, bits, strict=True)
        if each is found[0] or not each.is_row_walk or 2 * own != VECTOR_BITS or own == widest
    ]


def estimates(
    tables: Sequence[tuple[Tiling, Options]], reducers: FusedReducers, limits: Limits, on_cpu: bool
) -> Column:
    """Microseconds, for all the tables end to end."""
    if on_cpu:
        return np.concatenate([estimate_on_cpu(*each, reducers) for each in tables])
    machine = MACHINES[limits.device_class]
    demands = (demands_of(*each, reducers, machine) for each in tables)
    return estimate(Demands(*map(np.concatenate, zip(*demands, strict=True))), machine)
