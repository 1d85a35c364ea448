"""One kernel for a whole bucket of jobs, with only the number of splits fitted to each."""

import functools
import math
from typing import NamedTuple

import numpy as np

from axisfold.planning.cost.choice import estimates, likeliest_first
from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.options import room_for_splits, split_options
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule
from axisfold.planning.schedule.spec import ReduceSpec, reduce_spec
from axisfold.planning.space.buckets import Bucket
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tiling import Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import ceil_div


class SharedKernel(NamedTuple):
    schedule: Schedule  # of the bucket's typical job
    most_trips: int

    def spec(self, bucket: Bucket, reducers: FusedReducers, limits: Limits) -> ReduceSpec:
        return _spec(self, bucket.typical, reducers, limits)


@functools.lru_cache(maxsize=256)
def _spec(kernel: SharedKernel, job: Job, reducers: FusedReducers, limits: Limits) -> ReduceSpec:
    tiling = Tiling(job, kernel.schedule.tile)
    return reduce_spec(tiling, kernel.schedule, reducers, limits, kernel.most_trips)


@functools.lru_cache(maxsize=256)
def shared_kernel(
    bucket: Bucket, reducers: FusedReducers, limits: Limits, workspace: bool
) -> SharedKernel | None:
    """The best for the typical job, of those that can also take the largest."""
    for _, schedule in likeliest_first(bucket.typical, reducers, limits, None, workspace):
        tiling, splits = Tiling(bucket.typical, schedule.tile), schedule.splits
        loops_along_all = all(tiling.counts[number] > 1 for number in bucket.varying)
        if not loops_along_all or (splits > 1 and not bucket.may_split):
            continue
        if schedule.merge == "second pass":
            room = room_for_splits(bucket.typical, reducers, limits)
            splits = min(math.ceil(splits * bucket.growth), room)
        trips = schedule._replace(splits=splits).trips(math.ceil(tiling.steps * bucket.growth))
        if trips <= MAX_TRIPS:
            return SharedKernel(schedule, max(trips, 2))
    return None


def fitted(
    kernel: SharedKernel, bucket: Bucket, job: Job, reducers: FusedReducers, limits: Limits
) -> Schedule | None:
    """With the best number of splits for which the kernel is right, if there is any."""
    schedule, spec = kernel.schedule, kernel.spec(bucket, reducers, limits)
    tiling = Tiling(job, schedule.tile, bucket.varying)
    options = split_options(tiling, schedule, reducers, limits)
    splits, most = options.splits, {each.quantity: each.most for each in spec.conditions}
    groups = ceil_div(tiling.teams, schedule.teams) * splits
    is_right = (
        (splits <= most.get("splits", math.inf))
        & (ceil_div(tiling.steps, splits * schedule.threads * schedule.unroll) <= most["trips"])
        & (groups <= limits.groups_per_dimension ** (3 if spec.walk.folded else 1))
        & (options.collects == (schedule.merge == "last workgroup"))
    )
    allowed = np.flatnonzero(is_right)
    if len(allowed) > 1:
        times = estimates([(tiling, options)], reducers, limits, limits.device_class == "cpu")
        allowed = allowed[np.argsort(times[allowed], kind="stable")]
    return schedule._replace(splits=int(splits[allowed[0]])) if len(allowed) else None
