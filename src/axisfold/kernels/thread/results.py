"""Working out a formula's outputs from what a thread has loaded, and storing them."""

from collections.abc import Collection, Mapping, Sequence

from axisfold.formulas.formula import Formula
from axisfold.kernels.access.elements import load_lane
from axisfold.kernels.access.loads import load_run, number_at
from axisfold.kernels.access.staging import Staging
from axisfold.kernels.access.stores import store_tile, stored_words
from axisfold.kernels.access.tiles import (
    Bounds,
    Cell,
    cell_in,
    cells_along,
    kept_axes,
    runs,
    slot_of,
)
from axisfold.kernels.grid.placement import Placement, decompose, looped_axes, offset_of
from axisfold.kernels.thread.trips import Tile
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import Access
from axisfold.reducers.numbers import Number
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, Expr, argument, minimum
from axisfold.syntax.statements import Memory

#: For each output of a tile, values by their names in a formula.
BySlot = Mapping[Cell, Mapping[str, Number]]


def staging_for(body: Body, walk: Walk, placement: Placement) -> Staging | None:
    """A workgroup's stretch ends where the first team of the next would start."""
    if not walk.outputs[0].staged:
        return None
    axes, size = looped_axes(walk, reduced=False), argument("elements")
    start, end = (
        offset_of(
            decompose(body, body.let("first_team", group * walk.teams), axes), walk.outputs[0].name
        )
        for group in (placement.group, placement.group + 1)
    )
    return Staging(body, walk, start, minimum(end, size) if axes else size)


def store_visited(
    body: Body,
    walk: Walk,
    formula: Formula,
    tiles: Sequence[Tile],
    outputs: Mapping[Access, Memory],
    reduced: BySlot,
    staging: Staging | None,
) -> None:
    """For outputs that have an element for each of the inputs'."""
    wanted = [formula.outputs[access.result] for access in outputs]
    for tile in tiles:
        results = {}
        for cell, visit in tile.visits.items():
            loaded = {name: each.number for name, each in visit.inputs.items()}
            results[cell] = formula.evaluate(
                wanted, {**loaded, **reduced.get(slot_of(walk, cell), {})}
            )
        ragged = {n: each for n, each in tile.coordinates.items() if n not in tile.whole_axes}
        bounds = Bounds(body, walk, ragged, tile.exists)
        for number, (access, memory) in enumerate(outputs.items()):
            words = {cell: stored_words(body, access, own[number]) for cell, own in results.items()}
            offset = offset_of(tile.coordinates, access.strides_of)
            if staging:
                staging.put(offset, words, bounds)
            else:
                address = argument(f"{memory.name}_base") + offset
                store_tile(body, walk, memory, access, address, words.__getitem__, bounds)


def closing_numbers(
    body: Body,
    walk: Walk,
    placement: Placement,
    inputs: Mapping[str, Memory],
    names: Collection[str],
    lane: Expr | None = None,
) -> dict[Cell, dict[str, Number]]:
    """The inputs of these names, which have one element for each output."""
    numbers: dict[Cell, dict[str, Number]] = {x: {} for x in cells_along(walk, kept_axes(walk))}
    for access in (each for each in walk.inputs if each.name in names):
        memory, loaded = inputs[access.name], {}
        address = argument(f"{access.name}_base") + offset_of(placement.kept, access.name)
        if lane is not None:
            by_cell = load_lane(body, walk, memory, access, address, lane)
            loaded = {cell: number_at(access, words, 0) for cell, words in by_cell.items()}
        for offset, cells in runs(walk, access) if lane is None else ():
            inside = list(map(Bounds(body, walk, placement.kept, TRUE).contains, cells))
            words = load_run(body, memory, access, address + offset, address + offset, inside)
            loaded |= {cell: number_at(access, words, place) for place, cell in enumerate(cells)}
        for slot, own in numbers.items():
            own[access.name] = loaded[cell_in(access, slot)]
    return numbers
