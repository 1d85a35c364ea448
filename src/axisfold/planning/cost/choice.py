"""The schedules that can serve a job, best first."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from axisfold.planning.cost.cpu import estimate_blocked, estimate_on_cpu
from axisfold.planning.cost.demands import demands_of
from axisfold.planning.cost.gpu import estimate
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.schedule.lanes import blocked_tilings
from axisfold.planning.schedule.options import blocked_options, options_for
from axisfold.planning.schedule.schedule import Schedule, Strategy
from axisfold.planning.schedule.spec import reduce_spec, runs_under
from axisfold.planning.schedule.workspace import merge_of
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tile_shapes import WIDEST_TILE_BITS, tilings
from axisfold.planning.space.tiling import VECTOR_BITS, Tiling
from axisfold.reducers.fused import FusedReducers

#: A split needs scratch memory, so it must win by more than the error of a small estimate.
SPLIT_MARGIN = 0.1


class Candidate(NamedTuple):
    microseconds: float
    schedule: Schedule


def candidates(
    job: Job, reducers: FusedReducers, limits: Limits, strategy: Strategy | None, workspace: bool
) -> Iterator[Candidate]:
    """`workspace` is whether a split may merge in its last workgroup."""
    # A CPU that is made to share outputs between threads is planned as a small GPU.
    on_cpu = limits.device_class == "cpu" and strategy not in ("workgroup", "subgroup")

    def ranked(tiling: Tiling, blocked: bool = False) -> Iterator[Candidate]:
        if blocked:
            options = blocked_options(tiling, reducers, limits)
        else:
            options = options_for(tiling, reducers, limits, strategy, on_cpu, workspace)
        if on_cpu:
            times = (estimate_blocked if blocked else estimate_on_cpu)(tiling, options, reducers)
        else:
            machine = MACHINES[limits.device_class]
            times = estimate(demands_of(tiling, options, reducers, machine), machine)
        times += SPLIT_MARGIN * (options.splits > 1)
        for row in np.argsort(times, kind="stable"):
            size, threads, unroll, splits, subgroups, collects = (c[row].item() for c in options)
            merge = merge_of(splits, collects)
            schedule = Schedule(tiling.tile, size, threads, unroll, splits, subgroups, merge)
            spec = reduce_spec(tiling, schedule, reducers, limits)
            if spec.join == "shuffle" and not limits.subgroup_shuffle and strategy != "subgroup":
                schedule = schedule._replace(subgroups=False)
                spec = reduce_spec(tiling, schedule, reducers, limits)
            if runs_under(spec, limits):
                yield Candidate(float(times[row]), schedule)

    widest = WIDEST_TILE_BITS if on_cpu else VECTOR_BITS
    by_lanes = blocked_tilings(job) if on_cpu and strategy is None else []
    return heapq.merge(
        *map(ranked, tilings(job, reducers.state_words, widest)),
        *(ranked(tiling, blocked=True) for tiling in by_lanes),
    )
