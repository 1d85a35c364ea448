"""Joining the states of a team's lanes, until lane 0 holds them all."""

from axisfold.kernels.grid.placement import Placement
from axisfold.kernels.thread.accumulate import States
from axisfold.planning.schedule.spec import Structure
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


def join_lanes(
    body: Body, structure: Structure, placement: Placement, states: States, shared: Memory
) -> None:
    if structure.combine != "shared":
        body.comment("Join the team's lanes within each subgroup.")
        _join_in_subgroups(body, structure, placement, states)
    if structure.shared_states > 1:
        body.comment("Join the team's states in shared memory.")
        _join_in_shared_memory(body, structure, placement, states, shared)


def _join_in_subgroups(
    body: Body, structure: Structure, placement: Placement, states: States
) -> None:
    """Right for whichever subgroup size runs."""
    bundle = structure.bundle
    if structure.combine == "arithmetic":
        for state in states.values():
            for field, part in zip(bundle.fields, state, strict=True):
                body.assign(part, intrinsic(f"subgroup_{field.operator}", part))
        return
    smallest, largest = structure.subgroup_sizes
    distance = structure.lane_step
    while distance < min(structure.lane_step * structure.lanes, largest):
        with body.when(TRUE if distance < smallest else placement.subgroup_width > distance):
            for state in states.values():
                words = [
                    body.let("other", intrinsic("subgroup_shuffle", word, constant(distance)))
                    for word in bundle.to_words(state)
                ]
                body.assign_all(state, bundle.combine(state, bundle.from_words(words)))
        distance *= 2


def _join_in_shared_memory(
    body: Body, structure: Structure, placement: Placement, states: States, memory: Memory
) -> None:
    """A tree over the team's lanes, or over the first lane of each of its subgroups."""
    bundle, most = structure.bundle, structure.shared_states
    covered = constant(1)
    if structure.combine != "shared":
        neighbours = maximum(placement.subgroup_width // structure.lane_step, 1)
        covered = body.let("covered", minimum(neighbours, structure.lanes))
    leads = body.let("leads", (placement.lane % covered).equals(0))
    rank = body.let("rank", placement.lane // covered)
    count = body.let("leaders", constant(structure.lanes) // covered)
    # Neighbouring invocations use neighbouring words, so they never contend for a bank.
    rank_step, team_step = (1, most) if structure.lane_step == 1 else (structure.teams, 1)
    own = body.let("own", rank * rank_step + placement.local_team * team_step)

    def words_of(slot_number: int, ranks_ahead: int) -> list[Expr]:
        planes = range(slot_number * bundle.state_words, (slot_number + 1) * bundle.state_words)
        return [
            own + (plane * most * structure.teams + ranks_ahead * rank_step) for plane in planes
        ]

    remaining = most
    while remaining > 1:
        stride = max(remaining // structure.fan_in, 1)
        with body.when(leads & (rank >= stride) & (rank < remaining)):
            for number, state in enumerate(states.values()):
                for index, word in zip(words_of(number, 0), bundle.to_words(state), strict=True):
                    body.store(memory, index, word)
        body.barrier()
        with body.when(leads & (rank < stride)):
            for ahead in range(stride, remaining, stride):
                is_there = TRUE if structure.combine == "shared" else rank + ahead < count
                with body.when(is_there):
                    for number, state in enumerate(states.values()):
                        other = bundle.from_words(
                            [memory[index] for index in words_of(number, ahead)]
                        )
                        body.assign_all(state, bundle.combine(state, other))
        remaining = stride
