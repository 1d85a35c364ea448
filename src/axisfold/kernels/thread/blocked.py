"""A CPU's column walk: one invocation takes its workgroup's teams in turn, a few rows at a time.

Memory is then read along its rows, as a CPU prefetches it, while the states wait in the cache.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from axisfold.kernels.access.tiles import States, cells_along, kept_axes
from axisfold.kernels.grid.placement import Placement, place
from axisfold.kernels.thread.accumulate import accumulate
from axisfold.planning.schedule.spec import ReduceSpec
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import argument, constant
from axisfold.syntax.statements import Memory


@contextmanager
def blocked_walk(
    body: Body, spec: ReduceSpec, inputs: Mapping[str, Memory], waiting: Memory
) -> Iterator[tuple[Placement, States]]:
    """The block runs for each team, once all have their states."""
    reducers = spec.reducers
    slots = cells_along(spec.walk, kept_axes(spec.walk))

    def put(placement: Placement, states: States) -> None:
        first = placement.local_team * (len(slots) * reducers.state_words)
        values = zip(*(reducers.to_words(state) for state in states.values()), strict=True)
        for number, word in enumerate(word for value in values for word in value):
            body.store(waiting, first + number, word)

    def get(placement: Placement) -> States:
        first = placement.local_team * (len(slots) * reducers.state_words)
        numbers = range(len(slots) * reducers.state_words)
        words = [body.let("waiting", waiting.after(first, number)) for number in numbers]
        return {slot: reducers.from_words(words[n :: len(slots)]) for n, slot in enumerate(slots)}

    with _each_team(body, spec) as placement:
        put(placement, dict.fromkeys(slots, reducers.identity()))
    done = body.variable("steps_done", constant(0))
    with body.while_(done < argument("split_steps")):
        with _each_team(body, spec) as placement:
            fresh, earlier = accumulate(body, spec, placement, inputs, done), get(placement)
            joined = {
                slot: body.let_all(
                    [field.name for field in reducers.fields],
                    reducers.combine(earlier[slot], state),
                )
                for slot, state in fresh.items()
            }
            put(placement, joined)
        body.assign(done, done + spec.walk.unroll)
    with _each_team(body, spec) as placement:
        yield placement, get(placement)


@contextmanager
def _each_team(body: Body, spec: ReduceSpec) -> Iterator[Placement]:
    turn = body.variable("turn", constant(0))
    with body.while_(turn < spec.walk.teams):
        yield place(body, spec.walk, turn)
        body.assign(turn, turn + 1)
