"""The loop in which each lane folds its share of the tiles."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from axisfold.kernels.access.loads import filled, load_run, number_at
from axisfold.kernels.access.tiles import Bounds, Cell, cells_along, kept_axes, runs, slot_of
from axisfold.kernels.grid.placement import Placement, looped_axes
from axisfold.kernels.thread.cursor import Cursor
from axisfold.planning.schedule.spec import TRIPS_PER_LEVEL, Structure
from axisfold.reducers.accumulators import Origin
from axisfold.reducers.items import Field, Item, State, select_state
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, Expr, argument, constant, minimum, pairwise, select
from axisfold.syntax.statements import Memory

States = Mapping[Cell, State]


class Loaded(NamedTuple):
    """One element or state among the words of a run."""

    words: Sequence[Expr]
    place: int
    valid: Expr
    position: Expr


class Trip(NamedTuple):
    """The tiles that a lane loads together. The first `sure` exist, and need fewer masks."""

    tiles: int
    sure: int = 0
    whole_axes: Sequence[int] = ()  # along which no sure tile is cut short


def accumulate(
    body: Body, structure: Structure, placement: Placement, source: Memory, skipped: Expr
) -> States:
    """Each slot's state over this lane's tiles, less the first `skipped`, in variables."""
    return _Loop(body, structure, placement, source, skipped).run()


class _Loop:
    def __init__(
        self, body: Body, structure: Structure, placement: Placement, source: Memory, skipped: Expr
    ) -> None:
        self.body, self.structure, self.placement, self.source = body, structure, placement, source
        begin, end = constant(0), argument("steps")
        if structure.interleaved:
            begin = placement.part * structure.lanes
        elif structure.split:
            begin = body.let("begin", placement.part * argument("part_steps"))
            end = minimum(begin + argument("part_steps"), end)
        self.end = body.let("end", select(placement.has_work, end, 0))
        start = body.let("start", begin + placement.lane + skipped)
        self.cursor = Cursor(body, structure, placement, start)
        self.tally = structure.tally
        self.tallies = self._declare(self.tally.fields, self.tally.empty(), "own_")
        self.first_step = body.variable("first_step", self.cursor.step)  # of the tallies
        self.seen = body.variable("seen", constant(0))
        self.trips = body.variable("trips", constant(0))

    def run(self) -> States:
        body, structure, bundle = self.body, self.structure, self.structure.bundle
        levels = [
            self._declare(bundle.fields, bundle.identity(), prefix)
            for prefix in ("", "outer_")[: max(structure.levels - 1, 1)]
        ]
        has_more = self.cursor.step < self.end
        if (layout := structure.trip_layout) is None:
            with (body.while_ if structure.levels else body.when)(has_more):
                self._masked_trip()
                self._end_trip(levels)
        else:
            outermost = looped_axes(structure, reduced=True)[-1:]
            if layout.loops:
                full_trips = select(self.placement.has_work, argument("full_trips"), 0)
                with body.while_(self.trips < body.let("full_trips", full_trips)):
                    self._trip(Trip(structure.unroll, structure.unroll, outermost))
                    self._end_trip(levels)
            if layout.last_tiles:
                with body.when(has_more):
                    self._trip(Trip(layout.last_tiles, layout.last_sure_tiles, outermost))
        if structure.levels <= 1:
            for slot, state in levels[0].items():
                body.assign_all(state, self._settled(slot))
        for level in range(1, structure.levels):
            self._hand_over(levels, level)
        return levels[-1]

    def _declare(self, fields: Sequence[Field], starts: State, prefix: str) -> States:
        pairs = list(zip(fields, starts, strict=True))
        return {
            slot: tuple(self.body.variable(prefix + field.name, start) for field, start in pairs)
            for slot in cells_along(self.structure, kept_axes(self.structure))
        }

    def _masked_trip(self) -> None:
        body, structure = self.body, self.structure
        if not structure.branches_on_edges:
            self._trip(Trip(structure.unroll))
            return
        coordinates = {**self.placement.kept, **self.cursor.coordinates}
        last_cell = tuple(axis.tile - 1 for axis in structure.axes)
        is_full = Bounds(body, structure, coordinates, TRUE).contains(last_cell)
        last_step = self.cursor.step + (structure.unroll - 1) * self.cursor.stride
        is_full = body.let("is_full", is_full & (last_step < self.end))
        with body.when(is_full):
            self._trip(Trip(structure.unroll, structure.unroll, list(coordinates)))
        with body.when(~is_full):
            self._trip(Trip(structure.unroll))

    def _trip(self, trip: Trip) -> None:
        for slot, entries in self._load(trip).items():
            self.body.assign_all(self.tallies[slot], self._added(slot, entries))

    def _end_trip(self, levels: Sequence[States]) -> None:
        body, structure = self.body, self.structure
        body.assign(self.seen, self.seen + structure.unroll * structure.tile_depth)
        body.assign(self.trips, self.trips + 1)
        for level in range(1, structure.levels):
            with body.when((self.trips % TRIPS_PER_LEVEL**level).equals(0)):
                self._hand_over(levels, level)

    def _load(self, trip: Trip) -> dict[Cell, list[Loaded]]:
        """Start all of one trip's loads before the first is used."""
        body, structure, cursor = self.body, self.structure, self.cursor
        access = structure.source
        loaded: dict[Cell, list[Loaded]] = {}
        for turn in range(trip.tiles):
            whole = trip.whole_axes if turn < trip.sure else ()
            reduced, kept = (
                {number: tile for number, tile in each.items() if number not in whole}
                for each in (cursor.coordinates, self.placement.kept)
            )
            is_there = turn < max(trip.sure, 1)
            exists = TRUE if is_there else body.let("exists", cursor.step < self.end)
            # Cells past the end of a kept axis have slots of their own, which are never stored.
            counted = Bounds(body, structure, reduced, exists)
            readable = Bounds(body, structure, {**kept, **reduced}, exists)
            position = body.let("tile_position", cursor.position)
            phase = cursor.first_address if structure.keeps_phase else cursor.address
            tile = {}
            for offset, cells in runs(structure, access, "source"):
                inside = [readable.contains(cell) for cell in cells]
                address = cursor.address + offset
                words = load_run(body, self.source, access, address, phase + offset, inside)
                valid = [counted.contains(cell) for cell in cells]
                if structure.fill is not None:
                    length = counted.run_length(access.run, len(cells))
                    words = filled(body, access, words, valid[0], length, structure.fill)
                    valid = [TRUE] * len(cells)
                for place, cell in enumerate(cells):
                    at = cursor.cell_position(position, cell)
                    tile[cell] = Loaded(words, place, valid[place], at)
            for cell in cells_along(structure, range(len(structure.axes))):
                loaded.setdefault(slot_of(structure, cell), []).append(tile[cell])
            cursor.advance()
        return loaded

    def _added(self, slot: Cell, entries: Sequence[Loaded]) -> State:
        bundle, access = self.structure.bundle, self.structure.source
        so_far = self.tallies[slot] if self.structure.levels else None
        if access.dtype is not None:
            items = [
                Item(number_at(access, e.words, e.place), e.valid, e.position) for e in entries
            ]
            return self.tally.add(so_far, items, self.seen if so_far else constant(0))
        length, absent = bundle.state_words, bundle.identity()
        states = [
            select_state(valid, bundle.from_words(words[at * length :]), absent)
            for words, at, valid, _ in entries
        ]
        folded = pairwise(bundle.combine, states)
        return bundle.combine(so_far, folded) if so_far else folded

    def _settled(self, slot: Cell) -> State:
        origin = Origin(
            self.first_step < self.end,
            lambda elements: self.cursor.position_after(self.first_step, elements),
        )
        return self.tally.settle(self.tallies[slot], origin)

    def _hand_over(self, levels: Sequence[States], level: int) -> None:
        """Level 0 is the tallies, and `levels` has those above it."""
        body, bundle = self.body, self.structure.bundle
        for slot, outer in levels[level - 1].items():
            inner = self._settled(slot) if level == 1 else levels[level - 2][slot]
            body.assign_all(outer, bundle.combine(outer, inner))
            if level == 1:
                body.assign_all(self.tallies[slot], self.tally.empty())
            else:
                body.assign_all(inner, bundle.identity())
        if level == 1:
            body.assign_all([self.first_step, self.seen], [self.cursor.step, constant(0)])
