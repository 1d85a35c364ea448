"""Which team and lane an invocation is, and which tiles that gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from axisfold.planning.schedule.spec import Structure
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import FALSE, Expr, argument, builtin, constant
from axisfold.syntax.functions import function
from axisfold.syntax.wide import multiply_high

#: The tile's number along each axis that has more than one.
Coordinates = Mapping[int, Expr]


@dataclass(frozen=True)
class Placement:
    lane: Expr  # within its team
    local_team: Expr  # within its workgroup
    team: Expr  # among those of its part
    group: Expr  # likewise
    part: Expr
    is_spare: Expr  # a split's workgroup that only fills out the grid
    has_work: Expr  # false in those, and in the spare teams of the last workgroups
    kept: Coordinates
    subgroup_width: Expr


def place(body: Body, structure: Structure, local: Expr) -> Placement:
    """`local` numbers the lanes of a workgroup."""
    width = constant(1)
    if structure.combine != "shared":
        # Subgroups need not follow local ids, and may not run at the size that the driver reports.
        width = body.let("width", constant(structure.workgroup_size) // builtin("subgroup_count"))
        local = body.let("thread", builtin("subgroup_id") * width + builtin("subgroup_lane"))
    if structure.teams == 1:
        lane, local_team = local, constant(0)
    elif structure.lanes == 1:
        lane, local_team = constant(0), local
    elif structure.lane_step == 1:
        lane, local_team = local % structure.lanes, local // structure.lanes
    else:
        lane, local_team = local // structure.teams, local % structure.teams
    lane, local_team = body.let("lane", lane), body.let("local_team", local_team)

    group = builtin("group_x")
    if structure.folded:
        row = builtin("group_z") * argument("grid_y") + builtin("group_y")
        group = body.let("group", row * argument("grid_x") + group)
    part, group, is_spare = _part_and_group(body, structure, group)
    team = body.let("team", group * structure.teams + local_team)
    has_work = body.let("has_work", (team < across_outputs(structure, "teams")) & ~is_spare)
    kept = decompose(body, team, looped_axes(structure, reduced=False))
    return Placement(lane, local_team, team, group, part, is_spare, has_work, kept, width)


def _part_and_group(body: Body, structure: Structure, flat: Expr) -> tuple[Expr, Expr, Expr]:
    """Workgroups that start together get neighbouring memory. The third is `is_spare`."""
    if not structure.split:
        return constant(0), flat, FALSE
    if not structure.folded and not looped_axes(structure, reduced=False):
        return flat, constant(0), FALSE
    is_by_rows = structure.interleaved and structure.is_row_walk
    inner, outer = ("parts", "groups") if is_by_rows else ("groups", "parts")
    slow = body.let("own_group" if is_by_rows else "part", _quotient(flat, inner))
    fast = body.let("part" if is_by_rows else "own_group", flat - slow * argument(inner))
    is_spare = body.let("is_spare", slow >= argument(outer) if structure.folded else FALSE)
    return (fast, slow, is_spare) if is_by_rows else (slow, fast, is_spare)


def across_outputs(structure: Structure, name: str) -> Expr:
    """The count of teams or groups. Each argument saved shortens a small kernel's cache misses."""
    return argument(name) if looped_axes(structure, reduced=False) else constant(1)


def looped_axes(structure: Structure, reduced: bool) -> list[int]:
    return [n for n, axis in enumerate(structure.axes) if axis.looped and axis.reduced == reduced]


def decompose(body: Body, flat: Expr, axes: Sequence[int]) -> dict[int, Expr]:
    """The coordinates of the tile with this flat number. The first axis moves fastest."""
    coordinates = {}
    for number in axes[:-1]:
        rest = body.let("rest", _quotient(flat, f"axis{number}_tiles"))
        coordinates[number] = body.let(
            f"tile{number}", flat - rest * argument(f"axis{number}_tiles")
        )
        flat = rest
    return coordinates | dict.fromkeys(axes[-1:], flat)


def offset_of(coordinates: Coordinates, side: str) -> Expr:
    steps = (tile * argument(f"axis{number}_{side}_step") for number, tile in coordinates.items())
    return sum(steps, constant(0))


def _quotient(dividend: Expr, divisor: str) -> Expr:
    return _divide_by_magic(dividend, argument(f"{divisor}_magic"), argument(f"{divisor}_shift"))


@function
def _divide_by_magic(dividend: Expr, magic: Expr, shift: Expr) -> Expr:
    """Division by a multiplier that the host has worked out."""
    return multiply_high(dividend, magic) + dividend >> shift
