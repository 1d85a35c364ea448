"""A CPU's blocked walk: a workgroup is one invocation, and its inner loops run over lanes.

Memory is then read in long stretches, as a CPU prefetches it, and every inner loop is vector code.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from axisfold.kernels.access.elements import load_lane
from axisfold.kernels.access.tiles import Cell, States, cell_in, cells_along, slot_of
from axisfold.kernels.grid.placement import Placement, looped_axes
from axisfold.kernels.thread.accumulate import item_of
from axisfold.kernels.thread.lane_states import (
    LaneStates,
    StatesOf,
    combined,
    each_lane,
    join_lanes,
)
from axisfold.kernels.thread.trips import Loaded, Trips, Visit
from axisfold.planning.schedule.schedule import TRIPS_PER_LEVEL
from axisfold.planning.schedule.spec import ReduceSpec
from axisfold.reducers.accumulators import Origin
from axisfold.reducers.items import Item
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, Expr, argument, constant, maximum, minimum, select
from axisfold.syntax.statements import Memory

#: Where a tile starts in each input, and its position.
_Tile = tuple[Mapping[str, Expr], Expr]


@contextmanager
def blocked_walk(
    body: Body,
    spec: ReduceSpec,
    placement: Placement,
    inputs: Mapping[str, Memory],
    waiting: Memory,
) -> Iterator[tuple[Expr, States]]:
    """The block runs for each lane that has outputs, with its number and their states."""
    walk = _BlockedWalk(body, spec, placement, inputs, waiting)
    states_of = walk.run()
    if walk.lanes_are_reduced:
        yield constant(0), join_lanes(body, spec, walk.count, states_of, walk.upper[-1])
        return
    is_dense = spec.walk.cells == 1 and spec.walk.outputs[0].dtype is not None
    with each_lane(body, walk.count, is_dense) as lane:
        yield lane, states_of(lane)


class _BlockedWalk:
    """Level 0 is the accumulators, and each level above takes its states from time to time."""

    def __init__(
        self,
        body: Body,
        spec: ReduceSpec,
        placement: Placement,
        inputs: Mapping[str, Memory],
        waiting: Memory,
    ) -> None:
        walk = spec.walk
        assert walk.lanes
        self._body, self._spec, self._walk, self._inputs = body, spec, walk, inputs
        self._axis, self._accumulator = walk.lanes.axis, spec.accumulator
        self.lanes_are_reduced = walk.axes[self._axis].reduced
        trips = Trips(body, walk, placement, inputs)
        self._cursor, self._end = trips.cursor, trips.end
        width = self._width(placement.kept.get(self._axis))
        self.count = body.let("lanes", select(placement.has_work, width, 0))
        self._own = below = LaneStates(body, walk, waiting, self._accumulator.fields, 0)
        self.upper = []
        for _ in range(max(spec.levels - 1, 1)):
            below = LaneStates(body, walk, waiting, spec.reducers.fields, below.end)
            self.upper.append(below)

    def run(self) -> StatesOf:
        if looped_axes(self._walk, reduced=True):
            return self._level(max(self._spec.levels - 1, 0), is_top=True)
        tiles, fold = [self._tile()], self._spec.reducers.fold
        return lambda lane: {slot: fold(own) for slot, own in self._items(tiles, lane).items()}

    def _level(self, level: int, is_top: bool = False) -> StatesOf:
        if not level:
            return self._accumulate(is_top)
        body, reducers, states = self._body, self._spec.reducers, self.upper[level - 1]
        states.fill(self.count, reducers.identity())
        with self._trips(is_top):
            inner = self._level(level - 1)
            with each_lane(body, self.count) as lane:
                states.put(lane, combined(reducers, states.get(lane), inner(lane)))
        return states.get

    def _accumulate(self, is_top: bool) -> StatesOf:
        body, walk, cursor, own = self._body, self._walk, self._cursor, self._own
        own.fill(self.count, self._accumulator.empty())
        first_step = body.let("first_step", cursor.step)
        seen, reached = body.variable("seen", constant(0)), body.variable("reached", constant(0))

        def add(count: int, width: Expr) -> None:
            tiles = [self._tile() for _ in range(count)]
            cursor.settle()
            with each_lane(body, width, walk.cells == 1) as lane:
                so_far, items = own.get(lane), self._items(tiles, lane)
                own.put(lane, {s: self._accumulator.add(so_far[s], items[s], seen) for s in items})
            body.assign(seen, seen + count * walk.tile_depth)
            body.assign(reached, maximum(reached, width))

        with self._trips(is_top):
            width, is_full = self.count, cursor.step + (walk.unroll - 1) < self._end
            if (tile := cursor.coordinates.get(self._axis)) is not None:
                width = body.let("width", self._width(tile))
                is_full &= self._left(tile) >= argument("lanes") * walk.unroll
            is_full = body.let("is_full", is_full)
            with body.when(is_full):
                add(walk.unroll, width)
            with body.when(~is_full):
                add(1, width)

        def settled(lane: Expr) -> States:
            origin = Origin(
                lane < reached,
                lambda elements: cursor.position_after(first_step, elements) + self._offset(lane),
            )
            return {s: self._accumulator.settle(part, origin) for s, part in own.get(lane).items()}

        return settled

    @contextmanager
    def _trips(self, is_top: bool) -> Iterator[None]:
        done = self._body.variable("trips_done", constant(0))
        has_room = TRUE if is_top else done < TRIPS_PER_LEVEL
        with self._body.while_((self._cursor.step < self._end) & has_room):
            yield
            self._body.assign(done, done + 1)

    def _left(self, tile: Expr) -> Expr:
        return argument(f"axis{self._axis}_extent") - tile * argument("lanes")

    def _width(self, tile: Expr | None) -> Expr:
        return argument("lanes") if tile is None else minimum(self._left(tile), argument("lanes"))

    def _tile(self) -> _Tile:
        """The one at the cursor, which then moves on."""
        body, cursor = self._body, self._cursor
        starts = {name: body.let(f"{name}_tile", cursor.address(name)) for name in self._inputs}
        position = body.let("tile_position", cursor.position)
        cursor.advance()
        return starts, position

    def _offset(self, lane: Expr) -> Expr | int:
        """From a tile's position to that of one of its lanes."""
        return self._cursor.position_along(self._axis, lane) if self.lanes_are_reduced else 0

    def _items(self, tiles: list[_Tile], lane: Expr) -> dict[Cell, list[Item]]:
        body, walk, items = self._body, self._walk, dict[Cell, list[Item]]()
        for starts, position in tiles:
            loaded = {
                each: load_lane(body, walk, self._inputs[each.name], each, starts[each.name], lane)
                for each in walk.inputs
            }
            for cell in cells_along(walk, range(len(walk.axes))):
                inputs = {
                    each.name: Loaded(each, words[cell_in(each, cell)], 0)
                    for each, words in loaded.items()
                }
                at = self._cursor.cell_position(position, cell) + self._offset(lane)
                visit = Visit(inputs, TRUE, at)
                items.setdefault(slot_of(walk, cell), []).append(item_of(body, visit))
        return items
