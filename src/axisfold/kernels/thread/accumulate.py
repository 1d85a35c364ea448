"""The loop in which each thread folds its share of the tiles."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from axisfold.kernels.access.loads import filled, load_run, number_at
from axisfold.kernels.access.tiles import Bounds, Cell, cells_along, kept_axes, runs, slot_of
from axisfold.kernels.grid.placement import Placement, looped_axes
from axisfold.kernels.thread.cursor import Cursor
from axisfold.planning.schedule.spec import TRIPS_PER_LEVEL, KernelSpec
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
    """The tiles that a thread loads together. The first `sure` exist, and need fewer masks."""

    tiles: int
    sure: int = 0
    whole_axes: Sequence[int] = ()  # along which no sure tile is cut short


def accumulate(
    body: Body, spec: KernelSpec, placement: Placement, source: Memory, skipped: Expr
) -> States:
    """Each slot's state over this thread's tiles, less the first `skipped`, in variables."""
    return _Loop(body, spec, placement, source, skipped).run()


class _Loop:
    def __init__(
        self, body: Body, spec: KernelSpec, placement: Placement, source: Memory, skipped: Expr
    ) -> None:
        self.body, self.spec, self.placement, self.source = body, spec, placement, source
        begin, end = constant(0), argument("steps")
        if spec.interleaved:
            begin = placement.split * spec.threads
        elif spec.is_split:
            begin = body.let("begin", placement.split * argument("split_steps"))
            end = minimum(begin + argument("split_steps"), end)
        self.end = body.let("end", select(placement.has_work, end, 0))
        start = body.let("start", begin + placement.thread + skipped)
        self.cursor = Cursor(body, spec, placement, start)
        self.accumulator = spec.accumulator
        self.accumulators = self._declare(self.accumulator.fields, self.accumulator.empty(), "own_")
        self.first_step = body.variable("first_step", self.cursor.step)  # of the accumulators
        self.seen = body.variable("seen", constant(0))
        self.trips = body.variable("trips", constant(0))

    def run(self) -> States:
        body, spec, reducers = self.body, self.spec, self.spec.reducers
        levels = [
            self._declare(reducers.fields, reducers.identity(), prefix)
            for prefix in ("", "outer_")[: max(spec.levels - 1, 1)]
        ]
        has_more = self.cursor.step < self.end
        if (layout := spec.trip_layout) is None:
            with (body.while_ if spec.levels else body.when)(has_more):
                self._masked_trip()
                self._end_trip(levels)
        else:
            outermost = looped_axes(spec, reduced=True)[-1:]
            if layout.loops:
                full_trips = select(self.placement.has_work, argument("full_trips"), 0)
                with body.while_(self.trips < body.let("full_trips", full_trips)):
                    self._trip(Trip(spec.unroll, spec.unroll, outermost))
                    self._end_trip(levels)
            if layout.last_tiles:
                with body.when(has_more):
                    self._trip(Trip(layout.last_tiles, layout.last_sure_tiles, outermost))
        if spec.levels <= 1:
            for slot, state in levels[0].items():
                body.assign_all(state, self._settled(slot))
        for level in range(1, spec.levels):
            self._hand_over(levels, level)
        return levels[-1]

    def _declare(self, fields: Sequence[Field], starts: State, prefix: str) -> States:
        pairs = list(zip(fields, starts, strict=True))
        return {
            slot: tuple(self.body.variable(prefix + field.name, start) for field, start in pairs)
            for slot in cells_along(self.spec, kept_axes(self.spec))
        }

    def _masked_trip(self) -> None:
        body, spec = self.body, self.spec
        if not spec.branches_on_edges:
            self._trip(Trip(spec.unroll))
            return
        coordinates = {**self.placement.kept, **self.cursor.coordinates}
        last_cell = tuple(axis.tile - 1 for axis in spec.axes)
        is_full = Bounds(body, spec, coordinates, TRUE).contains(last_cell)
        last_step = self.cursor.step + (spec.unroll - 1) * self.cursor.stride
        is_full = body.let("is_full", is_full & (last_step < self.end))
        with body.when(is_full):
            self._trip(Trip(spec.unroll, spec.unroll, list(coordinates)))
        with body.when(~is_full):
            self._trip(Trip(spec.unroll))

    def _trip(self, trip: Trip) -> None:
        for slot, entries in self._load(trip).items():
            self.body.assign_all(self.accumulators[slot], self._added(slot, entries))

    def _end_trip(self, levels: Sequence[States]) -> None:
        body, spec = self.body, self.spec
        body.assign(self.seen, self.seen + spec.unroll * spec.tile_depth)
        body.assign(self.trips, self.trips + 1)
        for level in range(1, spec.levels):
            with body.when((self.trips % TRIPS_PER_LEVEL**level).equals(0)):
                self._hand_over(levels, level)

    def _load(self, trip: Trip) -> dict[Cell, list[Loaded]]:
        """Start all of one trip's loads before the first is used."""
        body, spec, cursor = self.body, self.spec, self.cursor
        access = spec.source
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
            counted = Bounds(body, spec, reduced, exists)
            readable = Bounds(body, spec, {**kept, **reduced}, exists)
            position = body.let("tile_position", cursor.position)
            phase = cursor.first_address if spec.keeps_phase else cursor.address
            tile = {}
            for offset, cells in runs(spec, access, "source"):
                inside = [readable.contains(cell) for cell in cells]
                address = cursor.address + offset
                words = load_run(body, self.source, access, address, phase + offset, inside)
                valid = [counted.contains(cell) for cell in cells]
                if spec.fill is not None:
                    length = counted.run_length(access.run, len(cells))
                    words = filled(body, access, words, valid[0], length, spec.fill)
                    valid = [TRUE] * len(cells)
                for place, cell in enumerate(cells):
                    at = cursor.cell_position(position, cell)
                    tile[cell] = Loaded(words, place, valid[place], at)
            for cell in cells_along(spec, range(len(spec.axes))):
                loaded.setdefault(slot_of(spec, cell), []).append(tile[cell])
            cursor.advance()
        return loaded

    def _added(self, slot: Cell, entries: Sequence[Loaded]) -> State:
        reducers, access = self.spec.reducers, self.spec.source
        so_far = self.accumulators[slot] if self.spec.levels else None
        if access.dtype is not None:
            items = [
                Item(number_at(access, e.words, e.place), e.valid, e.position) for e in entries
            ]
            return self.accumulator.add(so_far, items, self.seen if so_far else constant(0))
        length, absent = reducers.state_words, reducers.identity()
        states = [
            select_state(valid, reducers.from_words(words[at * length :]), absent)
            for words, at, valid, _ in entries
        ]
        folded = pairwise(reducers.combine, states)
        return reducers.combine(so_far, folded) if so_far else folded

    def _settled(self, slot: Cell) -> State:
        origin = Origin(
            self.first_step < self.end,
            lambda elements: self.cursor.position_after(self.first_step, elements),
        )
        return self.accumulator.settle(self.accumulators[slot], origin)

    def _hand_over(self, levels: Sequence[States], level: int) -> None:
        """Level 0 is the accumulators, and `levels` has those above it."""
        body, reducers = self.body, self.spec.reducers
        for slot, outer in levels[level - 1].items():
            inner = self._settled(slot) if level == 1 else levels[level - 2][slot]
            body.assign_all(outer, reducers.combine(outer, inner))
            if level == 1:
                body.assign_all(self.accumulators[slot], self.accumulator.empty())
            else:
                body.assign_all(inner, reducers.identity())
        if level == 1:
            body.assign_all([self.first_step, self.seen], [self.cursor.step, constant(0)])
