"""The elements of a tile: where they are, and whether they exist."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import Access
from axisfold.reducers.items import State
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, argument, constant, minimum
from axisfold.tensors.storage import TEXEL_COMPONENTS

#: An element's place in its tile, along every axis.
Cell = tuple[int, ...]
#: The tile's number along each axis that has more than one.
Coordinates = Mapping[int, Expr]
#: One for each output of a tile.
States = Mapping[Cell, State]


class Run(NamedTuple):
    """Cells that are neighbours in memory, and the offset of the first from the tile's."""

    offset: Expr
    cells: list[Cell]


def cells_along(walk: Walk, axes: Sequence[int]) -> list[Cell]:
    """The first of `axes` moves fastest, and those left out stay at 0."""
    ranges = [range(walk.axes[number].tile) for number in reversed(axes)]
    places = (dict(zip(reversed(axes), each, strict=True)) for each in itertools.product(*ranges))
    return [tuple(place.get(n, 0) for n in range(len(walk.axes))) for place in places]


def kept_axes(walk: Walk) -> list[int]:
    return [number for number, axis in enumerate(walk.axes) if not axis.reduced]


def slot_of(walk: Walk, cell: Cell) -> Cell:
    """The output that a cell goes to."""
    return tuple(0 if axis.reduced else at for axis, at in zip(walk.axes, cell, strict=True))


def cell_in(access: Access, cell: Cell) -> Cell:
    """The cell that stands for this one in an operand that may be broadcast."""
    return tuple(0 if number in access.still else at for number, at in enumerate(cell))


def runs(walk: Walk, access: Access) -> Iterator[Run]:
    axes = [number for number in range(len(walk.axes)) if number not in access.still]
    along = cells_along(walk, access.run)
    for start in cells_along(walk, [number for number in axes if number not in access.run]):
        strides = (
            argument(f"axis{n}_{access.strides_of}_stride") * at for n, at in enumerate(start)
        )
        cells = [tuple(a + b for a, b in zip(start, cell, strict=True)) for cell in along]
        offset = sum(strides, constant(0))
        if not (access.packed and access.run):
            yield Run(offset, cells)
            continue
        slice_stride = argument(f"axis{access.run[0]}_{access.strides_of}_stride")
        for texel, component in enumerate(range(0, len(cells), TEXEL_COMPONENTS)):
            yield Run(
                offset + slice_stride * texel, cells[component : component + TEXEL_COMPONENTS]
            )


class Bounds:
    """Which cells of one tile lie inside the tensor, along the axes in `coordinates`."""

    def __init__(self, body: Body, walk: Walk, coordinates: Coordinates, exists: Expr) -> None:
        self._body, self._walk, self._exists = body, walk, exists
        self._left = {
            n: body.let(f"axis{n}_left", argument(f"axis{n}_extent") - tile * walk.axes[n].tile)
            for n, tile in coordinates.items()
            if walk.axes[n].ragged
        }
        self._known: dict[Cell, Expr] = {}

    def run_length(self, run: Sequence[int], cells: int) -> Expr | None:
        """How many of a run's cells are inside, if its outermost axis can cut it short."""
        if not run or run[-1] not in self._left:
            return None
        tile = self._walk.axes[run[-1]].tile
        return minimum(self._left[run[-1]], tile) * (cells // tile)

    def contains(self, cell: Cell) -> Expr:
        """Cells that stand or fall together get the same expression, and are masked together."""
        key = tuple(cell[number] for number in self._left)
        if key not in self._known:
            inside = self._exists
            for left, at in zip(self._left.values(), key, strict=True):
                inside = inside & (left > at) if at else inside
            self._known[key] = self._body.let("inside", inside)
        return self._known[key]


def texel_coordinates(address: Expr, operand: str) -> tuple[Expr, Expr, Expr]:
    x_bits, y_bits = argument(f"{operand}_x_bits"), argument(f"{operand}_y_bits")
    texel = (address // TEXEL_COMPONENTS).named("texel")
    row = (texel >> x_bits).named("row")
    return texel & (1 << x_bits) - 1, row & (1 << y_bits) - 1, row >> y_bits
