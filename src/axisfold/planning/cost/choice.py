"""The schedules that can serve a job, best first."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from axisfold.planning.cost import cpu
from axisfold.planning.cost.demands import demands_of
from axisfold.planning.cost.gpu import estimate
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.schedule.options import options_for
from axisfold.planning.schedule.schedule import Schedule, Strategy
from axisfold.planning.schedule.spec import kernel_spec
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tiling import VECTOR_BITS, Tiling, tilings
from axisfold.reducers.fused import FusedReducers

#: A split needs scratch memory, so it must win by more than the error of a small estimate.
SPLIT_MARGIN = 0.1


class Candidate(NamedTuple):
    microseconds: float
    schedule: Schedule


def limits_for_strategy(limits: Limits, strategy: Strategy | None) -> Limits:
    """A split that is asked for by name is the same on every device: it merges in a second pass."""
    return limits if strategy is None else replace(limits, workspace_bytes=0)


def candidates(
    job: Job, reducers: FusedReducers, limits: Limits, strategy: Strategy | None = None
) -> Iterator[Candidate]:
    limits = limits_for_strategy(limits, strategy)
    # A CPU that is made to share outputs between threads is planned as a small GPU.
    on_cpu = limits.device_class == "cpu" and strategy not in ("workgroup", "subgroup")
    widest = cpu.WIDEST_TILE_BITS if on_cpu else VECTOR_BITS
    found = tilings(job, reducers.state_words, widest)
    return heapq.merge(*(_ranked(each, reducers, limits, strategy, on_cpu) for each in found))


def _ranked(
    tiling: Tiling, reducers: FusedReducers, limits: Limits, strategy: Strategy | None, on_cpu: bool
) -> Iterator[Candidate]:
    options = options_for(tiling, reducers, limits, strategy, on_cpu)
    if on_cpu:
        times = cpu.estimate_on_cpu(tiling, options, reducers)
    else:
        machine = MACHINES[limits.device_class]
        times = estimate(demands_of(tiling, options, reducers, limits, machine), machine)
    times += SPLIT_MARGIN * (options.splits > 1)
    for row in np.argsort(times, kind="stable"):
        schedule = Schedule(tiling.tile, *(column[row].item() for column in options))
        spec = kernel_spec(tiling, schedule, reducers, limits)
        if spec.combine == "shuffle" and not limits.subgroup_shuffle:
            if strategy == "subgroup":
                continue
            schedule = schedule._replace(subgroups=False)
            spec = kernel_spec(tiling, schedule, reducers, limits)
        if 4 * spec.shared_words <= limits.shared_bytes:
            yield Candidate(float(times[row]), schedule)
