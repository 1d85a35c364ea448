"""The elements of a tile: where they are, and whether they exist."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from axisfold.kernels.grid.placement import Coordinates
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.planning.space.tiling import Access
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, argument, constant, minimum
from axisfold.tensors.storage import TEXEL_COMPONENTS

#: An element's place in its tile, along every axis.
Cell = tuple[int, ...]


class Run(NamedTuple):
    """Cells that are neighbours in memory, and the offset of the first from the tile's."""

    offset: Expr
    cells: list[Cell]


def cells_along(spec: KernelSpec, axes: Sequence[int]) -> list[Cell]:
    """The first of `axes` moves fastest, and those left out stay at 0."""
    ranges = [range(spec.axes[number].tile) for number in reversed(axes)]
    places = (dict(zip(reversed(axes), each, strict=True)) for each in itertools.product(*ranges))
    return [tuple(place.get(n, 0) for n in range(len(spec.axes))) for place in places]


def kept_axes(spec: KernelSpec) -> list[int]:
    return [number for number, axis in enumerate(spec.axes) if not axis.reduced]


def slot_of(spec: KernelSpec, cell: Cell) -> Cell:
    """The output that a cell goes to."""
    return tuple(0 if axis.reduced else at for axis, at in zip(spec.axes, cell, strict=True))


def runs(spec: KernelSpec, access: Access, side: str) -> Iterator[Run]:
    axes = range(len(spec.axes)) if side == "source" else kept_axes(spec)
    along = cells_along(spec, access.run)
    for start in cells_along(spec, [number for number in axes if number not in access.run]):
        strides = (argument(f"axis{n}_{side}_stride") * at for n, at in enumerate(start))
        cells = [tuple(a + b for a, b in zip(start, cell, strict=True)) for cell in along]
        offset = sum(strides, constant(0))
        if not (access.packed and access.run):
            yield Run(offset, cells)
            continue
        slice_stride = argument(f"axis{access.run[0]}_{side}_stride")
        for texel, component in enumerate(range(0, len(cells), TEXEL_COMPONENTS)):
            yield Run(
                offset + slice_stride * texel, cells[component : component + TEXEL_COMPONENTS]
            )


class Bounds:
    """Which cells of one tile lie inside the tensor, along the axes in `coordinates`."""

    def __init__(
        self, body: Body, spec: KernelSpec, coordinates: Coordinates, exists: Expr
    ) -> None:
        self._body, self._spec, self._exists = body, spec, exists
        self._room = {
            n: body.let(f"room{n}", argument(f"axis{n}_extent") - tile * spec.axes[n].tile)
            for n, tile in coordinates.items()
            if spec.axes[n].ragged
        }
        self._known: dict[Cell, Expr] = {}

    def run_length(self, run: Sequence[int], cells: int) -> Expr | None:
        """How many of a run's cells are inside, if its outermost axis can cut it short."""
        if not run or run[-1] not in self._room:
            return None
        tile = self._spec.axes[run[-1]].tile
        return minimum(self._room[run[-1]], tile) * (cells // tile)

    def contains(self, cell: Cell) -> Expr:
        """Cells that stand or fall together get the same expression, and are masked together."""
        key = tuple(cell[number] for number in self._room)
        if key not in self._known:
            inside = self._exists
            for room, at in zip(self._room.values(), key, strict=True):
                inside = inside & (room > at) if at else inside
            self._known[key] = self._body.let("inside", inside)
        return self._known[key]


def texel_coordinates(address: Expr, operand: str) -> tuple[Expr, Expr, Expr]:
    x_bits, y_bits = argument(f"{operand}_x_bits"), argument(f"{operand}_y_bits")
    texel = (address // TEXEL_COMPONENTS).named("texel")
    row = (texel >> x_bits).named("row")
    return texel & (1 << x_bits) - 1, row & (1 << y_bits) - 1, row >> y_bits
