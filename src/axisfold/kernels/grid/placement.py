"""Which team and thread an invocation is, and which tiles that gives it."""

from collections.abc import Sequence
from dataclasses import dataclass

from axisfold.kernels.access.tiles import Coordinates
from axisfold.planning.schedule.walk import Walk
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import FALSE, Expr, argument, builtin, constant, select
from axisfold.syntax.functions import function
from axisfold.syntax.wide import multiply_high


@dataclass(frozen=True)
class Placement:
    thread: Expr  # within its team
    local_team: Expr  # within its workgroup
    team: Expr  # among those of its split
    group: Expr  # likewise
    split: Expr
    is_spare: Expr  # a split's workgroup that only fills out the grid
    has_work: Expr  # false in those, and in the spare teams of the last workgroups
    kept: Coordinates
    subgroup_width: Expr


def place(body: Body, walk: Walk, local: Expr, spare_teams_repeat: bool = False) -> Placement:
    """`local` numbers the threads of a workgroup. Spare teams may repeat the first one's tiles."""
    width = constant(1)
    if walk.subgroups:
        # Subgroups need not follow local ids, and may not run at the size that the driver reports.
        width = body.let(
            "subgroup_width", constant(walk.workgroup_size) // builtin("subgroup_count")
        )
        local = body.let("local_id", builtin("subgroup_id") * width + builtin("subgroup_lane"))
    if walk.blocked:
        thread = local_team = constant(0)
    elif walk.teams == 1:
        thread, local_team = local, constant(0)
    elif walk.threads == 1:
        thread, local_team = constant(0), local
    elif walk.thread_step == 1:
        thread, local_team = local % walk.threads, local // walk.threads
    else:
        thread, local_team = local // walk.teams, local % walk.teams
    thread, local_team = body.let("thread", thread), body.let("local_team", local_team)

    group = builtin("group_x")
    if walk.folded:
        row = builtin("group_z") * argument("grid_y") + builtin("group_y")
        group = body.let("group", row * argument("grid_x") + group)
    split, group, is_spare = _split_and_group(body, walk, group)
    team = body.let("team", group * walk.teams + local_team)
    has_work = body.let("has_work", (team < across_outputs(walk, "teams")) & ~is_spare)
    own = body.let("own_team", select(has_work, team, 0)) if spare_teams_repeat else team
    kept = decompose(body, own, looped_axes(walk, reduced=False))
    return Placement(thread, local_team, team, group, split, is_spare, has_work, kept, width)


def _split_and_group(body: Body, walk: Walk, flat: Expr) -> tuple[Expr, Expr, Expr]:
    """Workgroups that start together get neighbouring memory. The third is `is_spare`."""
    if not walk.is_split:
        return constant(0), flat, FALSE
    if not walk.folded and not looped_axes(walk, reduced=False):
        return flat, constant(0), FALSE
    is_by_rows = walk.interleaved and walk.is_row_walk
    inner, outer = ("splits", "groups") if is_by_rows else ("groups", "splits")
    slow = body.let("own_group" if is_by_rows else "split", _quotient(flat, inner))
    fast = body.let("split" if is_by_rows else "own_group", flat - slow * argument(inner))
    is_spare = body.let("is_spare", slow >= argument(outer) if walk.folded else FALSE)
    return (fast, slow, is_spare) if is_by_rows else (slow, fast, is_spare)


def across_outputs(walk: Walk, name: str) -> Expr:
    """The count of teams or groups. Each argument saved shortens a small kernel's cache misses."""
    return argument(name) if looped_axes(walk, reduced=False) else constant(1)


def looped_axes(walk: Walk, reduced: bool) -> list[int]:
    return [n for n, axis in enumerate(walk.axes) if axis.looped and axis.reduced == reduced]


def decompose(body: Body, flat: Expr, axes: Sequence[int]) -> dict[int, Expr]:
    """The coordinates of the tile with this flat number. The first axis moves fastest."""
    coordinates = {}
    for number in axes[:-1]:
        rest = body.let(f"past_axis{number}", _quotient(flat, f"axis{number}_tiles"))
        coordinates[number] = body.let(
            f"axis{number}_tile", flat - rest * argument(f"axis{number}_tiles")
        )
        flat = rest
    return coordinates | dict.fromkeys(axes[-1:], flat)


def offset_of(coordinates: Coordinates, operand: str) -> Expr:
    steps = (
        tile * argument(f"axis{number}_{operand}_step") for number, tile in coordinates.items()
    )
    return sum(steps, constant(0))


def _quotient(dividend: Expr, divisor: str) -> Expr:
    return _divide_by_magic(dividend, argument(f"{divisor}_magic"), argument(f"{divisor}_shift"))


@function
def _divide_by_magic(dividend: Expr, magic: Expr, shift: Expr) -> Expr:
    """Division by a multiplier that the host has worked out."""
    return multiply_high(dividend, magic) + dividend >> shift
