"""A thread's way over its tiles: the loop, the loads and the edges. Any kind of kernel uses it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Self

from axisfold.kernels.access.loads import filled, load_run, number_at
from axisfold.kernels.access.tiles import (
    Bounds,
    Cell,
    Coordinates,
    cell_in,
    cells_along,
    runs,
    slot_of,
)
from axisfold.kernels.grid.placement import Placement, looped_axes
from axisfold.kernels.thread.cursor import Cursor
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import Access
from axisfold.reducers.numbers import Number
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, Expr, argument, constant, minimum, select
from axisfold.syntax.statements import Memory


class Loaded(NamedTuple):
    """One element or state among the words of a run."""

    access: Access
    words: Sequence[Expr]
    place: int

    @property
    def number(self) -> Number:
        return number_at(self.access, self.words, self.place)


class Visit(NamedTuple):
    """What all the inputs hold at one place. Where that is not `valid`, it is anything."""

    inputs: Mapping[str, Loaded]
    valid: Expr
    position: Expr


#: One trip's visits, for each output of the tile.
Visits = Mapping[Cell, Sequence[Visit]]


class Tile(NamedTuple):
    """One of a trip's, for a kernel that stores something in its place."""

    coordinates: Coordinates
    exists: Expr
    whole_axes: Sequence[int]  # along which it is sure not to be cut short
    visits: Mapping[Cell, Visit]


class _Trip(NamedTuple):
    """The tiles that a thread loads together. The first `sure` exist, and need fewer masks."""

    tiles: int
    sure: int = 0
    whole_axes: Sequence[int] = ()  # along which no sure tile is cut short
    has_first: bool = True  # or else a thread may have no tile at all


class Trips:
    """With a `fill`, that element stands in for each absent one, and every visit is valid.

    If it `keeps_tiles`, `tiles` has those of the trip that is being visited.
    """

    def __init__(
        self,
        body: Body,
        walk: Walk,
        placement: Placement,
        inputs: Mapping[str, Memory],
        fill: int | None = None,
        keeps_tiles: bool = False,
    ) -> None:
        self._keeps_tiles, self.tiles = keeps_tiles, list[Tile]()
        self._held: Visits | None = None
        self._body, self._walk, self._placement = body, walk, placement
        self._memories, self._fill = inputs, fill
        begin, end = constant(0), argument("steps")
        if walk.interleaved:
            begin = placement.split * walk.threads
        elif walk.is_split:
            begin = body.let("begin", placement.split * argument("split_steps"))
            end = minimum(begin + argument("split_steps"), end)
        self.end = body.let("end", select(placement.has_work, end, 0))
        start = body.let("start", begin + placement.thread)
        self.cursor = cursor = Cursor(body, walk, placement, start)
        self.done = body.variable("trips_done", constant(0))
        self._invariant = {
            each.name: self._read(each, cursor.first_addresses[each.name], {}, placement.has_work)
            for each in walk.inputs
            if each.name in walk.invariant
        }

    def holding(self, names: Collection[str]) -> Self:
        """Load these inputs' part of the one trip now, behind no branch, for each `run` to visit.

        What was loaded before is not loaded again.
        """
        walk, layout = self._walk, self._walk.trip_layout
        tiles, sure = layout[1:] if layout else (walk.unroll, 0)
        outermost = looped_axes(walk, reduced=True)[-1:]
        self._held = self._visits(_Trip(tiles, sure, outermost, has_first=False), names)
        self.cursor.rewind()
        return self

    def run(
        self, visit: Callable[[Visits], None], between: Callable[[], None] = lambda: None
    ) -> None:
        """Write the loop. `between` follows each trip that another may follow."""
        body, walk, layout = self._body, self._walk, self._walk.trip_layout
        if self._held is not None:
            visit(self._held)
            return

        def end_trip() -> None:
            body.assign(self.done, self.done + 1)
            between()

        has_more = self.cursor.step < self.end
        if layout is None:
            with (body.while_ if walk.loops else body.when)(has_more):
                self._masked_trip(visit)
                end_trip()
            return
        outermost = looped_axes(walk, reduced=True)[-1:]
        if layout.loops:
            full_trips = select(self._placement.has_work, argument("full_trips"), 0)
            with body.while_(self.done < body.let("full_trips", full_trips)):
                visit(self._load(_Trip(walk.unroll, walk.unroll, outermost)))
                end_trip()
        if layout.last_tiles:
            with body.when(has_more):
                visit(self._load(_Trip(layout.last_tiles, layout.last_sure_tiles, outermost)))

    def _masked_trip(self, visit: Callable[[Visits], None]) -> None:
        body, walk = self._body, self._walk
        if not walk.branches_on_edges:
            visit(self._load(_Trip(walk.unroll)))
            return
        coordinates = {**self._placement.kept, **self.cursor.coordinates}
        last_cell = tuple(axis.tile - 1 for axis in walk.axes)
        is_full = Bounds(body, walk, coordinates, TRUE).contains(last_cell)
        last_step = self.cursor.step + (walk.unroll - 1) * self.cursor.stride
        is_full = body.let("is_full", is_full & (last_step < self.end))
        with body.when(is_full):
            visit(self._load(_Trip(walk.unroll, walk.unroll, list(coordinates))))
        with body.when(~is_full):
            visit(self._load(_Trip(walk.unroll)))

    def _load(self, trip: _Trip) -> Visits:
        visits = self._visits(trip, self._memories)
        self.cursor.settle()
        return visits

    def _visits(self, trip: _Trip, names: Collection[str]) -> Visits:
        """Start all of one trip's loads before the first is used."""
        body, walk, cursor, self.tiles = self._body, self._walk, self.cursor, []
        read = [each for each in walk.inputs if each.name in names or each.name in walk.invariant]
        visits: dict[Cell, list[Visit]] = {}
        for turn in range(trip.tiles):
            whole = trip.whole_axes if turn < trip.sure else ()
            reduced = {n: tile for n, tile in cursor.coordinates.items() if n not in whole}
            is_there = turn < max(trip.sure, trip.has_first)
            exists = TRUE if is_there else body.let(f"tile{turn}_exists", cursor.step < self.end)
            # Cells past the end of a kept axis have slots of their own, which are never stored.
            counted = Bounds(body, walk, reduced, exists)
            position = body.let(f"tile{turn}_position", cursor.position)
            tiles = self._invariant | {
                each.name: self._read(each, cursor.address(each.name), reduced, exists, whole)
                for each in read
                if each.name not in walk.invariant
            }
            own = {}
            for cell in cells_along(walk, range(len(walk.axes))):
                inputs = {each.name: tiles[each.name][cell_in(each, cell)] for each in read}
                valid = counted.contains(cell) if self._fill is None else TRUE
                own[cell] = Visit(inputs, valid, cursor.cell_position(position, cell))
                visits.setdefault(slot_of(walk, cell), []).append(own[cell])
            if self._keeps_tiles:
                now = {
                    n: body.let(f"tile{turn}_along{n}", x) for n, x in cursor.coordinates.items()
                }
                self.tiles.append(Tile({**self._placement.kept, **now}, exists, whole, own))
            cursor.advance()
        return visits

    def _read(
        self,
        access: Access,
        address: Expr,
        reduced: Coordinates,
        exists: Expr,
        whole: Sequence[int] = (),
    ) -> dict[Cell, Loaded]:
        """An input's part of one tile. No tile is cut short along the `whole` axes."""
        body, walk = self._body, self._walk
        coordinates = {n: tile for n, tile in self._placement.kept.items() if n not in whole}
        readable = Bounds(body, walk, {**coordinates, **reduced}, exists)
        phase = (
            self.cursor.first_addresses[access.name] if access.name in walk.in_phase else address
        )
        memory, tile = self._memories[access.name], dict[Cell, Loaded]()
        for offset, cells in runs(walk, access):
            inside = [readable.contains(cell) for cell in cells]
            words = load_run(body, memory, access, address + offset, phase + offset, inside)
            if self._fill is not None:
                counted = Bounds(body, walk, reduced, exists)
                length = counted.run_length(access.run, len(cells))
                words = filled(body, access, words, counted.contains(cells[0]), length, self._fill)
            tile |= {cell: Loaded(access, words, place) for place, cell in enumerate(cells)}
        return tile
