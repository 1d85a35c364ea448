"""A thread's place among the reduced tiles."""

from axisfold.kernels.access.tiles import Cell
from axisfold.kernels.grid.placement import (
    Coordinates,
    Placement,
    decompose,
    looped_axes,
    offset_of,
)
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import U32, Expr, argument, constant, select
from axisfold.syntax.wide import widen


class Cursor:
    """It moves like an odometer, with no division."""

    def __init__(self, body: Body, spec: KernelSpec, placement: Placement, first: Expr) -> None:
        self._body, self._spec = body, spec
        self._axes = looped_axes(spec, reduced=True)
        self._position_type = spec.reducers.position_type
        self.stride = argument("stride") if spec.interleaved else constant(spec.threads)
        start = decompose(body, first, self._axes)
        address = argument("source_base") + offset_of({**placement.kept, **start}, "source")
        self.first_address = body.let("first_address", address)
        self.step = body.variable("step_number", first)
        self.coordinates = dict.fromkeys(start, self.step)
        if len(start) > 1:
            self.coordinates = {n: body.variable(f"at{n}", tile) for n, tile in start.items()}
        self.address = body.variable("address", self.first_address)
        self.position = body.variable("position", self._tile_position(start))

    def advance(self) -> None:
        body = self._body
        moving = {"source": self.address, "position": self.position}
        jumps = {name: argument(f"{name}_advance", each.type) for name, each in moving.items()}
        carry = constant(0)
        for number, at in self.coordinates.items():
            if at is self.step:
                continue
            body.assign(at, at + argument(f"axis{number}_advance") + carry)
            if number != self._axes[-1]:
                tiles = argument(f"axis{number}_tiles")
                wraps = body.let("wraps", at >= tiles)
                body.assign(at, at - select(wraps, tiles, 0))
                carry = select(wraps, 1, 0)
                for name, each in moving.items():
                    jumps[name] += select(
                        wraps, argument(f"axis{number}_{name}_carry", each.type), 0
                    )
        body.assign(self.step, self.step + self.stride)
        for name, each in moving.items():
            body.assign(each, each + jumps[name])

    def cell_position(self, tile_position: Expr, cell: Cell) -> Expr:
        offsets = (
            argument(f"axis{number}_position_stride", self._position_type) * at
            for number, at in enumerate(cell)
            if self._spec.axes[number].reduced
        )
        return sum(offsets, tile_position)

    def position_after(self, step: Expr, elements: Expr) -> Expr:
        """That of the element so many on from the tile `step`, where positions rise in order."""
        in_a_tile = self._spec.tile_depth
        step = self._body.let("best_step", step + elements // in_a_tile * self.stride)
        position = self._tile_position(decompose(self._body, step, self._axes))
        return position + self._as_position(elements % in_a_tile)

    def _tile_position(self, coordinates: Coordinates) -> Expr:
        steps = (
            self._as_position(tile) * argument(f"axis{number}_position_step", self._position_type)
            for number, tile in coordinates.items()
        )
        return sum(steps, argument("position_base", self._position_type))

    def _as_position(self, word: Expr) -> Expr:
        return word if self._position_type is U32 else widen(word)
