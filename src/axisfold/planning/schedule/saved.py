"""Whether a schedule from a file can run, whatever the planner's own candidates are."""

from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.lanes import blocked_tilings, is_blocked
from axisfold.planning.schedule.options import MAX_SPLITS
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.spec import most_trips_of, reduce_spec, runs_under
from axisfold.planning.schedule.workspace import can_collect, has_workspace, merge_of
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.partials import partial_bytes
from axisfold.planning.space.tile_shapes import WIDEST_TILE_BITS, tilings
from axisfold.planning.space.tiling import Tiling
from axisfold.reducers.fused import FusedReducers

#: In one trip of a thread. A longer kernel would take minutes to compile.
MAX_UNROLLED_TILES = 16
MAX_UNROLLED_ELEMENTS = 256


def restored(saved: Schedule, job: Job, reducers: FusedReducers, limits: Limits) -> Schedule | None:
    """With its merge, which no file holds; or `None` if it cannot run under these limits."""
    tiling = Tiling(job, saved.tile)
    if not (
        _has_known_tile(saved, tiling, limits)
        and _has_whole_teams(saved, limits)
        and _is_within_bounds(saved, tiling, reducers, limits)
    ):
        return None
    collects = has_workspace(limits) and can_collect(tiling, reducers, limits, *saved.spread)
    schedule = saved._replace(merge=merge_of(saved.splits, collects))
    return schedule if runs_under(reduce_spec(tiling, schedule, reducers, limits), limits) else None


def _has_known_tile(saved: Schedule, tiling: Tiling, limits: Limits) -> bool:
    if limits.device_class == "cpu" and is_blocked(tiling, saved.workgroup_size, saved.unroll):
        return tiling in blocked_tilings(tiling.job)
    return tiling in tilings(tiling.job, state_words=0, widest_bits=WIDEST_TILE_BITS) and (
        saved.unroll == 1 or saved.unroll * tiling.elements <= MAX_UNROLLED_ELEMENTS
    )


def _has_whole_teams(saved: Schedule, limits: Limits) -> bool:
    size, threads = saved.workgroup_size, saved.threads
    return (
        size <= limits.workgroup_size
        and size % threads == 0
        and threads.bit_count() == 1
        and (threads == 1 or limits.device_class != "cpu")
        and (not saved.subgroups or (limits.subgroups and threads > 1 and size.bit_count() == 1))
    )


def _is_within_bounds(
    saved: Schedule, tiling: Tiling, reducers: FusedReducers, limits: Limits
) -> bool:
    # More than the planner would take: the states may have been smaller when it was saved.
    room = limits.binding_bytes // partial_bytes(tiling.job, reducers)
    return (
        saved.unroll <= MAX_UNROLLED_TILES
        and saved.splits <= max(min(MAX_SPLITS, room, tiling.steps), 1)
        and saved.trips(tiling.steps) <= most_trips_of(tiling, reducers, limits, saved.unroll)
        and saved.groups(tiling) <= limits.groups_per_dimension**3
    )
