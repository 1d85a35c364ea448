"""The states of a blocked walk's lanes, which wait in the cache between trips."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from axisfold.kernels.access.tiles import States, cells_along, kept_axes
from axisfold.planning.schedule.lanes import VECTOR_LANES
from axisfold.planning.schedule.spec import ReduceSpec
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import WORD_BITS
from axisfold.reducers.fused import FusedReducers
from axisfold.reducers.items import Field, State
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, constant, from_bits, minimum, to_bits
from axisfold.syntax.statements import Memory

#: Lanes' floats are added in chains of so many, which stay short even where no vectors are made.
CHAINED_LANES = 64

#: A lane's states, from its number.
StatesOf = Callable[[Expr], States]


class LaneStates:
    """A row of memory for each field of each slot, from the word `start` on."""

    def __init__(
        self, body: Body, walk: Walk, memory: Memory, fields: Sequence[Field], start: int
    ) -> None:
        assert walk.lanes
        self._body, self._memory, self._fields = body, memory, fields
        self.slots = cells_along(walk, kept_axes(walk))
        self._firsts = {}
        for slot in self.slots:
            for number, field in enumerate(fields):
                self._firsts[slot, number] = constant(start // field.type.words)
                start += walk.lanes.pitch * field.type.words
        self.end = start

    def get(self, lane: Expr, skipped: Expr | int = 0) -> States:
        def part(first: Expr, field: Field) -> Expr:
            bits = self._memory.item(WORD_BITS * field.type.words, first + skipped, lane)
            return self._body.let(field.name, from_bits(bits, field.type))

        return {
            slot: tuple(part(self._firsts[slot, n], field) for n, field in enumerate(self._fields))
            for slot in self.slots
        }

    def put(self, lane: Expr, states: States) -> None:
        for slot, state in states.items():
            parts = self._body.let_all([f"next_{field.name}" for field in self._fields], state)
            for number, part in enumerate(parts):
                bits, first = WORD_BITS * part.type.words, self._firsts[slot, number]
                self._body.store_item(self._memory, bits, first, lane, to_bits(part))

    def fill(self, count: Expr, state: State) -> None:
        """In whole vectors, which a row has room for."""
        whole = self._body.let("padded", count + (VECTOR_LANES - 1) & -VECTOR_LANES)
        with self._body.in_vectors(whole) as lane:
            self.put(lane, dict.fromkeys(self.slots, state))


def each_lane(body: Body, count: Expr, is_dense: bool = True) -> AbstractContextManager[Expr]:
    """`is_dense` says that the block touches one element a lane, so vectors can be masked."""
    whole = body.let("in_whole_vectors", count & -VECTOR_LANES) if is_dense else None
    return body.in_vectors(count, masked_from=whole)


def combined(reducers: FusedReducers, a: States, b: States) -> States:
    return {slot: reducers.combine(state, b[slot]) for slot, state in a.items()}


def join_lanes(
    body: Body, spec: ReduceSpec, count: Expr, states_of: StatesOf, room: LaneStates
) -> States:
    """The states of all the lanes together."""
    reducers, is_dense = spec.reducers, spec.walk.cells == 1
    if not reducers.positions and not reducers.rounds:
        return _chain(body, spec, count, states_of)
    if all(field.operator for field in reducers.fields):
        return (_chains if reducers.rounds else _chain)(body, spec, count, states_of)
    with each_lane(body, count, is_dense) as lane:
        room.put(lane, states_of(lane))
    left = body.variable("lanes_left", count)
    with body.while_(left > 1):
        pairs = body.let("pairs", left >> 1)
        body.assign(left, left - pairs)
        with each_lane(body, pairs) as lane:
            room.put(lane, combined(reducers, room.get(lane), room.get(lane, left)))
    return room.get(constant(0))


def _chain(body: Body, spec: ReduceSpec, count: Expr, states_of: StatesOf) -> States:
    """For plain operators, which a compiler knows how to join across a vector."""
    totals = _variables(body, spec, "joined_")
    with each_lane(body, count, spec.walk.cells == 1) as lane:
        _add_to(body, spec, totals, states_of(lane))
    return totals


def _chains(body: Body, spec: ReduceSpec, count: Expr, states_of: StatesOf) -> States:
    totals, done = _variables(body, spec, "all_"), body.variable("lanes_done", constant(0))
    with body.while_(done < count):
        some = body.let("chained", minimum(count - done, CHAINED_LANES))
        _add_to(body, spec, totals, _chain(body, spec, some, lambda lane: states_of(done + lane)))
        body.assign(done, done + CHAINED_LANES)
    return totals


def _variables(body: Body, spec: ReduceSpec, prefix: str) -> States:
    pairs = list(zip(spec.reducers.fields, spec.reducers.identity(), strict=True))
    return {
        slot: tuple(body.variable(prefix + field.name, start) for field, start in pairs)
        for slot in cells_along(spec.walk, kept_axes(spec.walk))
    }


def _add_to(body: Body, spec: ReduceSpec, totals: States, more: States) -> None:
    for slot, state in combined(spec.reducers, totals, more).items():
        body.assign_all(totals[slot], state)
