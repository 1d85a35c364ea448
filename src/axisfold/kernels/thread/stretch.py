"""A team's way along its stretch of a scan, in order.

Every thread takes the same number of trips, so that all reach the barriers within them. In a trip,
each cluster takes `unroll` tiles for each of its threads, which take turns:

    cluster 0                 cluster 1
    0 1 2 3 0 1 2 3 0 1 2 3   4 5 6 7 4 5 6 7 4 5 6 7
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from axisfold.kernels.access.loads import load_run
from axisfold.kernels.access.tiles import Bounds, Cell, Coordinates, runs
from axisfold.kernels.grid.placement import Placement, decompose, looped_axes, offset_of
from axisfold.kernels.thread.trips import Loaded
from axisfold.planning.schedule.scan_spec import ScanSpec
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import Access
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, argument, constant, maximum, minimum, select
from axisfold.syntax.statements import Memory

#: The words of each of a tile's runs.
Words = list[list[Expr]]


class Tile(NamedTuple):
    coordinates: Coordinates
    inside: Bounds
    counted: Bounds  # Cells past the end of a kept axis have slots of their own, and need no mask.

    def address(self, access: Access) -> Expr:
        return argument(f"{access.name}_base") + offset_of(self.coordinates, access.strides_of)


def load_tile(
    body: Body, walk: Walk, memory: Memory, access: Access, address: Expr, bounds: Bounds
) -> Words:
    address, words = body.let(f"{memory.name}_address", address), []
    for offset, cells in runs(walk, access):
        inside = [bounds.contains(cell) for cell in cells]
        words.append(load_run(body, memory, access, address + offset, address + offset, inside))
    return words


def by_cell(walk: Walk, access: Access, words: Words) -> dict[Cell, Loaded]:
    return {
        cell: Loaded(access, own, place)
        for run, own in zip(runs(walk, access), words, strict=True)
        for place, cell in enumerate(run.cells)
    }


class Stretch:
    def __init__(self, body: Body, spec: ScanSpec, placement: Placement, source: Memory) -> None:
        self._body, self._spec, self._placement, self._source = body, spec, placement, source
        self._begin, length = constant(0), argument("steps")
        if spec.walk.is_split:
            self._begin = body.let("begin", placement.split * argument("split_steps"))
            length = minimum(maximum(length, self._begin) - self._begin, argument("split_steps"))
        self._length = body.let("stretch", select(placement.has_work, length, 0))
        thread, cluster = placement.thread, spec.cluster
        first = thread // cluster * (cluster * spec.walk.unroll) + thread % cluster
        self._first = body.let("first_step", first)

    def run(self, visit: Callable[[Sequence[Tile], Sequence[Mapping[Cell, Loaded]]], None]) -> None:
        """Write the loop. `visit` gets the tiles of one trip, and the source's part of each."""
        body, walk = self._body, self._spec.walk

        def trip(tiles: Sequence[Tile], words: Sequence[Words]) -> None:
            visit(tiles, [by_cell(walk, walk.inputs[0], each) for each in words])

        if not walk.loops:
            tiles = self._tiles(constant(0))
            trip(tiles, self._load(tiles))
            return
        held = self._load(self._tiles(constant(0))) if self._spec.prefetches else []
        held = [[[body.variable("held", word) for word in run] for run in tile] for tile in held]
        done = body.variable("trips_done", constant(0))
        with body.while_(done < argument("trips")):
            tiles = self._tiles(done)
            if held:  # The next trip's loads are in flight while the team waits at its barriers.
                coming = self._load(self._tiles(done + 1))
                trip(tiles, held)
                body.assign_all(_flat(held), _flat(coming))
            else:
                trip(tiles, self._load(tiles))
            body.assign(done, done + 1)

    def _tiles(self, trip: Expr) -> list[Tile]:
        body, spec, walk, tiles = self._body, self._spec, self._spec.walk, []
        first = trip * (walk.threads * walk.unroll) + self._first
        for turn in range(walk.unroll):
            order = body.let(f"tile{turn}_order", first + turn * spec.cluster)
            exists = body.let(f"tile{turn}_exists", order < self._length)
            step = self._begin + (self._length - 1 - order if spec.reverse else order)
            scanned = decompose(body, body.let(f"tile{turn}_step", step), looped_axes(walk, True))
            coordinates = {**self._placement.kept, **scanned}
            inside, counted = (Bounds(body, walk, each, exists) for each in (coordinates, scanned))
            tiles.append(Tile(coordinates, inside, counted))
        return tiles

    def _load(self, tiles: Sequence[Tile]) -> list[Words]:
        walk, reads = self._spec.walk, self._spec.walk.inputs[0]
        return [
            load_tile(self._body, walk, self._source, reads, tile.address(reads), tile.inside)
            for tile in tiles
        ]


def _flat(tiles: Sequence[Words]) -> list[Expr]:
    return [word for tile in tiles for run in tile for word in run]
