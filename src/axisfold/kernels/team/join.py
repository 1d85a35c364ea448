"""Joining the states of a team's threads, until thread 0 holds them all."""

from collections.abc import Sequence

from axisfold.kernels.access.tiles import States
from axisfold.kernels.grid.placement import Placement
from axisfold.planning.schedule.spec import ReduceSpec
from axisfold.reducers.items import State
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    TRUE,
    Expr,
    constant,
    intrinsic,
    maximum,
    minimum,
)
from axisfold.syntax.statements import Memory


def join_threads(
    body: Body, spec: ReduceSpec, placement: Placement, states: States, shared: Memory
) -> None:
    if spec.join != "shared":
        body.comment("Join the team's threads within each subgroup.")
        _join_in_subgroups(body, spec, placement, states)
    if spec.shared_states > 1:
        body.comment("Join the team's states in shared memory.")
        slots = list(states.values())
        for first in range(0, len(slots), spec.exchanged_slots):
            if first:
                body.barrier()
            _join_in_shared_memory(
                body, spec, placement, slots[first : first + spec.exchanged_slots], shared
            )


def _join_in_subgroups(body: Body, spec: ReduceSpec, placement: Placement, states: States) -> None:
    """Right for whichever subgroup size runs."""
    reducers = spec.reducers
    if spec.join == "arithmetic":
        for state in states.values():
            for field, value in zip(reducers.fields, state, strict=True):
                body.assign(value, intrinsic(f"subgroup_{field.operator}", value))
        return
    smallest, largest = spec.subgroup_sizes
    distance = spec.walk.thread_step
    while distance < min(spec.walk.thread_step * spec.walk.threads, largest):
        with body.when(TRUE if distance < smallest else placement.subgroup_width > distance):
            for state in states.values():
                words = [
                    body.let("neighbour", intrinsic("subgroup_shuffle", word, constant(distance)))
                    for word in reducers.to_words(state)
                ]
                body.assign_all(state, reducers.combine(state, reducers.from_words(words)))
        distance *= 2


def _join_in_shared_memory(
    body: Body, spec: ReduceSpec, placement: Placement, states: Sequence[State], memory: Memory
) -> None:
    """A tree over the team's threads, or over the first thread of each of its subgroups."""
    reducers, most = spec.reducers, spec.shared_states
    covered = constant(1)
    if spec.join != "shared":
        neighbours = maximum(placement.subgroup_width // spec.walk.thread_step, 1)
        covered = body.let("covered", minimum(neighbours, spec.walk.threads))
    leads = body.let("leads", (placement.thread % covered).equals(0))
    rank = body.let("rank", placement.thread // covered)
    count = body.let("leaders", constant(spec.walk.threads) // covered)
    # Neighbouring invocations use neighbouring words, so they never contend for a bank.
    rank_step, team_step = (1, most) if spec.walk.thread_step == 1 else (spec.walk.teams, 1)
    own = body.let("own_word", rank * rank_step + placement.local_team * team_step)

    def words_of(slot_number: int, ranks_ahead: int) -> list[Expr]:
        planes = range(slot_number * reducers.state_words, (slot_number + 1) * reducers.state_words)
        return [
            own + (plane * most * spec.walk.teams + ranks_ahead * rank_step) for plane in planes
        ]

    remaining = most
    while remaining > 1:
        stride = max(remaining // spec.fan_in, 1)
        with body.when(leads & (rank >= stride) & (rank < remaining)):
            for number, state in enumerate(states):
                for index, word in zip(words_of(number, 0), reducers.to_words(state), strict=True):
                    body.store(memory, index, word)
        body.barrier()
        with body.when(leads & (rank < stride)):
            for ahead in range(stride, remaining, stride):
                is_there = TRUE if spec.join == "shared" else rank + ahead < count
                with body.when(is_there):
                    for number, state in enumerate(states):
                        other = reducers.from_words(
                            [memory[index] for index in words_of(number, ahead)]
                        )
                        body.assign_all(state, reducers.combine(state, other))
        remaining = stride
