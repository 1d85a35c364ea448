"""Scanning the states of a team's threads: each gets those before it, and the total."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from axisfold.kernels.grid.placement import Placement
from axisfold.planning.schedule.scan_spec import (
    RAKED_STATES,
    ScanSpec,
    padded,
    raking_levels,
    shared_entries,
)
from axisfold.reducers.fused import FusedReducers
from axisfold.reducers.items import State, select_state
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, constant, intrinsic
from axisfold.syntax.statements import Memory

#: In the place of the identity, which would cost a `combine`. Mesa's OpenGL driver also gets the
#: high word of a product with a constant 1 wrong.
NOTHING: State = ()


class Prefix(NamedTuple):
    before: State
    total: State


def joined(body: Body, reducers: FusedReducers, name: str, *states: State) -> State:
    """Those that are there, combined from the left."""
    total, *rest = [state for state in states if state] or [NOTHING]
    for state in rest:
        total = reducers.combine(total, state)
    return body.let_all([name] * len(total), total)


def within_clusters(
    body: Body, spec: ScanSpec, placement: Placement, states: Sequence[State], memory: Memory
) -> list[Prefix]:
    if spec.walk.subgroups:
        return [_by_shuffles(body, spec, placement, state) for state in states]
    return _by_raking(body, spec, placement, states, memory, spec.cluster, spacing=1)


def across_clusters(
    body: Body, spec: ScanSpec, placement: Placement, totals: Sequence[State], memory: Memory
) -> list[Prefix]:
    clusters = spec.walk.threads // spec.cluster
    return _by_raking(body, spec, placement, totals, memory, clusters, spec.cluster)


def _by_shuffles(body: Body, spec: ScanSpec, placement: Placement, state: State) -> Prefix:
    """A butterfly, which leaves the total in every thread too."""
    reducers, before, total = spec.reducers, NOTHING, state
    for distance in (1 << bit for bit in range(spec.cluster.bit_length() - 1)):
        lanes = constant(distance * spec.walk.thread_step)
        words = [
            body.let("neighbour", intrinsic("subgroup_shuffle", word, lanes))
            for word in reducers.to_words(total)
        ]
        other = reducers.from_words(words)
        is_later = body.let("is_later", (placement.thread & distance).differs(0))
        earlier = select_state(is_later, other, reducers.identity())
        before = joined(body, reducers, "before", earlier, before)
        total = joined(body, reducers, "total", total, other)
    return Prefix(before, total)


def _by_raking(
    body: Body,
    spec: ScanSpec,
    placement: Placement,
    states: Sequence[State],
    memory: Memory,
    count: int,
    spacing: int,
) -> list[Prefix]:
    """Over `count` threads, `spacing` apart, in shared memory.

    On each level a few threads scan a stretch each, and pass its total up.
    """
    walk, reducers, thread = spec.walk, spec.reducers, placement.thread
    if count == 1:
        return [Prefix(NOTHING, state) for state in states]
    counts = raking_levels(count)
    firsts, entries = [0, *accumulate(map(padded, counts))], shared_entries(count)
    # Neighbouring invocations use neighbouring words, so they never contend for a bank.
    entry_step, team_step = (1, entries) if walk.thread_step == 1 else (walk.teams, 1)
    state_step = reducers.state_words * entries * walk.teams

    def place_of(level: int, entry: Expr) -> Expr:
        spaced = entry + entry // RAKED_STATES + firsts[level]
        return body.let("shared_word", spaced * entry_step + placement.local_team * team_step)

    def words_at(place: Expr, slot: int, ahead: int) -> list[Expr]:
        planes = range(slot * reducers.state_words, (slot + 1) * reducers.state_words)
        return [place + (plane * entries * walk.teams + ahead * entry_step) for plane in planes]

    def read(place: Expr, slot: int, ahead: int = 0) -> State:
        words = [body.let("shared_state", memory[at]) for at in words_at(place, slot, ahead)]
        return reducers.from_words(words)

    def write(state: State, place: Expr, slot: int, ahead: int = 0) -> None:
        for at, word in zip(words_at(place, slot, ahead), reducers.to_words(state), strict=True):
            body.store(memory, at, word)

    rank = body.let("rank", thread // spacing)
    if walk.loops and spacing > 1:
        body.barrier()  # The rest of the cluster may still be reading the last trip's state.
    with body.when((thread % spacing).equals(0)):
        for slot, state in enumerate(states):
            write(state, place_of(0, rank), slot)
    body.barrier()
    for level, rakers in enumerate(counts[1:]):
        stretches = rakers * len(states)
        for first in range(0, stretches, walk.threads):
            with body.when(thread < stretches - first):
                raker, plane = (thread + first) % rakers, (thread + first) // rakers * state_step
                stretch = body.let("stretch_word", place_of(level, raker * RAKED_STATES) + plane)
                own = [read(stretch, 0, ahead) for ahead in range(counts[level] // rakers)]
                total = NOTHING
                for ahead, state in enumerate(own):
                    write(total or reducers.identity(), stretch, 0, ahead)
                    total = joined(body, reducers, "raked", total, state)
                write(total or reducers.identity(), place_of(level + 1, raker) + plane, 0)
        body.barrier()
    *below, top = (
        place_of(level, rank // RAKED_STATES**level if each > 1 else constant(0))
        for level, each in enumerate(counts)
    )
    return [
        Prefix(joined(body, reducers, "before", *(read(at, slot) for at in below)), read(top, slot))
        for slot in range(len(states))
    ]
