"""A thread's place among the reduced tiles."""

from axisfold.kernels.access.tiles import Cell, Coordinates
from axisfold.kernels.grid.placement import (
    Placement,
    decompose,
    looped_axes,
    offset_of,
)
from axisfold.planning.schedule.launch import POSITION
from axisfold.planning.schedule.walk import Walk
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import U32, Expr, argument, constant, select
from axisfold.syntax.wide import widen

_STEP = "step_number"


class Cursor:
    """It moves like an odometer, with no division.

    `advance` names the next tile's numbers, and `settle` keeps the latest for the next trip.
    """

    def __init__(self, body: Body, walk: Walk, placement: Placement, first: Expr) -> None:
        self._body, self._walk = body, walk
        self._axes = looped_axes(walk, reduced=True)
        self.stride = argument("stride") if walk.interleaved else constant(walk.threads)
        start = decompose(body, first, self._axes)
        self.first_addresses = {
            name: body.let(
                f"{name}_first",
                argument(f"{name}_base")
                + offset_of({**placement.kept, **self._moves(name, start)}, name),
            )
            for name in (access.name for access in walk.inputs)
        }
        self._moving = {
            **{
                name: f"{name}_address"
                for name in self.first_addresses
                if name not in walk.invariant
            },
            POSITION: POSITION,
        }
        starts = {**self.first_addresses, POSITION: self._tile_position(start)}
        values = {_STEP: first} | {text: starts[name] for name, text in self._moving.items()}
        if len(start) > 1:
            values |= {f"axis{number}_at": tile for number, tile in start.items()}
        self._variables = {name: body.variable(name, value) for name, value in values.items()}
        self._now = dict(self._variables)
        self._tiles = 0

    @property
    def step(self) -> Expr:
        return self._now[_STEP]

    @property
    def position(self) -> Expr:
        return self._now[POSITION]

    @property
    def coordinates(self) -> Coordinates:
        return {number: self._now.get(f"axis{number}_at", self.step) for number in self._axes}

    def address(self, name: str) -> Expr:
        return self._now[self._moving[name]]

    def advance(self) -> None:
        now, types = self._now, {name: self._now[text].type for name, text in self._moving.items()}
        self._tiles += 1
        jumps = {name: argument(f"{name}_advance", type) for name, type in types.items()}
        changes, carry = {_STEP: self.step + self.stride}, constant(0)
        for number in self._axes if len(self._axes) > 1 else ():
            at = now[f"axis{number}_at"] + argument(f"axis{number}_advance") + carry
            if number != self._axes[-1]:
                tiles = argument(f"axis{number}_tiles")
                at = self._name(f"axis{number}_unwrapped", at)
                wraps = self._name(f"axis{number}_wraps", at >= tiles)
                at, carry = at - select(wraps, tiles, 0), select(wraps, 1, 0)
                for name, type in types.items():
                    jumps[name] += select(wraps, argument(f"axis{number}_{name}_carry", type), 0)
            changes[f"axis{number}_at"] = at
        changes |= {text: now[text] + jumps[name] for name, text in self._moving.items()}
        self._now = {name: self._name(name, changes[name]) for name in now}

    def settle(self) -> None:
        self._body.assign_all(list(self._variables.values()), list(self._now.values()))
        self.rewind()

    def rewind(self) -> None:
        """To the start of the trip."""
        self._now, self._tiles = dict(self._variables), 0

    def cell_position(self, tile_position: Expr, cell: Cell) -> Expr:
        offsets = (
            argument(f"axis{number}_position_stride", self._walk.position_type) * at
            for number, at in enumerate(cell)
            if self._walk.axes[number].reduced
        )
        return sum(offsets, tile_position)

    def position_along(self, axis: int, elements: Expr) -> Expr:
        stride = argument(f"axis{axis}_position_stride", self._walk.position_type)
        return self._as_position(elements) * stride

    def position_after(self, step: Expr, elements: Expr) -> Expr:
        """That of the element so many on from the tile `step`, where positions rise in order."""
        in_a_tile = self._walk.tile_depth
        step = self._body.let("best_step", step + elements // in_a_tile * self.stride)
        position = self._tile_position(decompose(self._body, step, self._axes))
        return position + self._as_position(elements % in_a_tile)

    def _name(self, name: str, value: Expr) -> Expr:
        return self._body.let(f"tile{self._tiles}_{name}", value)

    def _moves(self, name: str, coordinates: Coordinates) -> Coordinates:
        return {} if name in self._walk.invariant else coordinates

    def _tile_position(self, coordinates: Coordinates) -> Expr:
        type = self._walk.position_type
        steps = (
            self._as_position(tile) * argument(f"axis{number}_position_step", type)
            for number, tile in coordinates.items()
        )
        return sum(steps, argument("position_base", type))

    def _as_position(self, word: Expr) -> Expr:
        return word if self._walk.position_type is U32 else widen(word)
