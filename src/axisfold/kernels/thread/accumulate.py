"""How each thread folds its share of the tiles."""

from collections.abc import Mapping, Sequence

from axisfold.kernels.access.tiles import Cell, States, cells_along, kept_axes
from axisfold.kernels.thread.results import BySlot
from axisfold.kernels.thread.trips import Trips, Visit, Visits
from axisfold.planning.schedule.schedule import TRIPS_PER_LEVEL
from axisfold.planning.schedule.spec import ReduceSpec
from axisfold.planning.space.jobs import MASK, SOURCE
from axisfold.reducers.accumulators import Origin
from axisfold.reducers.items import Field, Item, State, select_state
from axisfold.reducers.numbers import Number
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import constant, pairwise


def accumulate(body: Body, spec: ReduceSpec, trips: Trips, reduced: BySlot | None = None) -> States:
    """Each slot's state over this thread's tiles, in variables. Its items also hold `reduced`."""
    return _Levels(body, spec, trips, reduced or {}).run()


def item_of(body: Body, visit: Visit, more: Mapping[str, Number] | None = None) -> Item:
    numbers, valid = {name: each.number for name, each in visit.inputs.items()}, visit.valid
    if MASK in numbers:
        valid = body.let("selected", valid & numbers.pop(MASK).is_nonzero())
    return Item(numbers.pop(SOURCE), valid, visit.position, {**numbers, **(more or {})})


class _Levels:
    """Level 0 is the accumulators, and each level above takes its states from time to time."""

    def __init__(self, body: Body, spec: ReduceSpec, trips: Trips, reduced: BySlot) -> None:
        self.reduced = reduced
        self.body, self.spec, self.trips, self.accumulator = body, spec, trips, spec.accumulator
        self.accumulators = self._declare(self.accumulator.fields, self.accumulator.empty(), "own_")
        self.first_step = body.variable("first_step", trips.cursor.step)  # of the accumulators
        self.seen = body.variable("seen", constant(0))
        self.upper = [
            self._declare(spec.reducers.fields, spec.reducers.identity(), prefix)
            for prefix in ("", "outer_")[: max(spec.levels - 1, 1)]
        ]

    def run(self) -> States:
        self.trips.run(self._add, self._end_trip)
        if self.spec.levels <= 1:
            for slot, state in self.upper[0].items():
                self.body.assign_all(state, self._settled(slot))
        for level in range(1, self.spec.levels):
            self._hand_over(level)
        return self.upper[-1]

    def _declare(self, fields: Sequence[Field], starts: State, prefix: str) -> States:
        walk, pairs = self.spec.walk, list(zip(fields, starts, strict=True))
        return {
            slot: tuple(
                self.body.variable(prefix + field.name + f"_slot{number}" * (walk.slots > 1), start)
                for field, start in pairs
            )
            for number, slot in enumerate(cells_along(walk, kept_axes(walk)))
        }

    def _add(self, visits: Visits) -> None:
        for slot, own in visits.items():
            so_far = self.accumulators[slot] if self.spec.levels else None
            if self.spec.walk.inputs[0].dtype is None:
                added = self._merged(so_far, own)
            else:
                items = [item_of(self.body, visit, self.reduced.get(slot)) for visit in own]
                added = self.accumulator.add(so_far, items, self.seen if so_far else constant(0))
            self.body.assign_all(self.accumulators[slot], added)

    def _merged(self, so_far: State | None, visits: Sequence[Visit]) -> State:
        reducers, states = self.spec.reducers, []
        for visit in visits:
            _, words, place = visit.inputs[SOURCE]
            state = reducers.from_words(words[place * reducers.state_words :])
            states.append(select_state(visit.valid, state, reducers.identity()))
        merged = pairwise(reducers.combine, states)
        return reducers.combine(so_far, merged) if so_far else merged

    def _end_trip(self) -> None:
        body, walk = self.body, self.spec.walk
        body.assign(self.seen, self.seen + walk.unroll * walk.tile_depth)
        for level in range(1, self.spec.levels):
            with body.when((self.trips.done % TRIPS_PER_LEVEL**level).equals(0)):
                self._hand_over(level)

    def _settled(self, slot: Cell) -> State:
        origin = Origin(
            self.first_step < self.trips.end,
            lambda elements: self.trips.cursor.position_after(self.first_step, elements),
        )
        return self.accumulator.settle(self.accumulators[slot], origin)

    def _hand_over(self, level: int) -> None:
        body, reducers = self.body, self.spec.reducers
        for slot, outer in self.upper[level - 1].items():
            inner = self._settled(slot) if level == 1 else self.upper[level - 2][slot]
            body.assign_all(outer, reducers.combine(outer, inner))
            if level == 1:
                body.assign_all(self.accumulators[slot], self.accumulator.empty())
            else:
                body.assign_all(inner, reducers.identity())
        if level == 1:
            body.assign_all([self.first_step, self.seen], [self.trips.cursor.step, constant(0)])
