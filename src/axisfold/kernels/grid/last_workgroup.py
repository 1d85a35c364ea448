"""Merging a split's states in whichever of its workgroups finishes last.

No workgroup waits for another's work: by the last ticket, every partial has been sent. Relaxed
atomics, which are all that WGSL has, do not promise that it has arrived, so a posted word is never
zero, and the collector reads until it has them all. The order is fixed, whoever collects.
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from axisfold.kernels.access.tiles import States
from axisfold.kernels.grid.placement import Placement, across_outputs
from axisfold.planning.schedule.spec import ReduceSpec
from axisfold.planning.schedule.workspace import LOST_BITS_IN_A_WORD, MAX_TICKETS, posted_words
from axisfold.planning.space.tiling import SECTOR_BYTES
from axisfold.reducers.items import select_state
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, argument, constant, minimum, pairwise, select
from axisfold.syntax.statements import Memory
from axisfold.tensors.storage import WORD_BYTES


@contextmanager
def in_last_workgroup(
    body: Body,
    spec: ReduceSpec,
    placement: Placement,
    states: States,
    workspace: Memory,
    shared: Memory,
) -> Iterator[None]:
    """Within the block, `states` holds each thread's share of all the splits."""
    reducers = spec.reducers
    # Spare teams write partials too: a cache need not fetch a sector that is stored whole.
    post = "publish" if spec.walk.teams * WORD_BYTES >= SECTOR_BYTES else "atomic_or"
    with body.when(~placement.is_spare & placement.thread.equals(0)):
        words = [word for state in states.values() for word in reducers.to_words(state)]
        for number, word in enumerate(_sealed(words)):
            body.emit(post, workspace, _address(spec, placement, placement.split, number), word)
    if spec.walk.teams > 1:
        body.barrier()
    # The tree that joins threads never uses the first shared word.
    is_first = body.let("is_first", placement.thread.equals(0) & placement.local_team.equals(0))
    with body.when(is_first):
        if spec.walk.folded:
            body.store(shared, constant(0), constant(0))
        with body.when(~placement.is_spare):
            ticket = workspace.update("add", placement.group, constant(1))
            body.store(shared, constant(0), body.let("ticket", ticket) + 1)
    with body.when(body.broadcast("arrivals", shared, constant(0)).equals(argument("splits"))):
        with body.when(is_first):
            body.emit("atomic_and", workspace, placement.group, constant(0))
        _collect(body, spec, placement, states, workspace)
        yield


def _collect(
    body: Body, spec: ReduceSpec, placement: Placement, states: States, workspace: Memory
) -> None:
    reducers = spec.reducers
    state_words = len(states) * reducers.state_words
    splits = [placement.thread + n * spec.walk.threads for n in range(spec.collected)]
    wanted = [body.let("wanted", split < argument("splits")) for split in splits]
    partials = [
        [
            body.variable("partial", select(is_wanted, 0, 1))
            for _ in range(posted_words(state_words))
        ]
        for is_wanted in wanted
    ]
    address = body.variable("partial_address", _address(spec, placement, placement.thread, 0))
    with body.while_(pairwise(minimum, [word for each in partials for word in each]).equals(0)):
        for words in zip(*partials, strict=True):
            for number, word in enumerate(words):
                at = address + number * spec.walk.threads * _all_teams(spec)
                with body.when(word.equals(0)):
                    body.assign(word, workspace.update("exchange", at, constant(0)))
            body.assign(address, address + argument("splits") * _all_teams(spec))
        # Were the addresses plainly the same each time, the compiler would hold all in registers.
        body.assign(address, address - argument("posted_size"))
    opened = [_opened(partial, state_words) for partial in partials]
    for slot, state in enumerate(states.values()):
        theirs = [
            select_state(
                is_wanted,
                reducers.from_words(words[slot * reducers.state_words :]),
                reducers.identity(),
            )
            for is_wanted, words in zip(wanted, opened, strict=True)
        ]
        body.assign_all(state, pairwise(reducers.combine, theirs))


def _address(spec: ReduceSpec, placement: Placement, split: Expr, number: int) -> Expr:
    row = argument("splits") * number + split
    return row * _all_teams(spec) + placement.team + MAX_TICKETS


def _all_teams(spec: ReduceSpec) -> Expr:
    return across_outputs(spec.walk, "groups") * spec.walk.teams


def _sealed(words: Sequence[Expr]) -> list[Expr]:
    lost = [(word & 1) << n % LOST_BITS_IN_A_WORD + 1 for n, word in enumerate(words)]
    starts = range(0, len(words), LOST_BITS_IN_A_WORD)
    extras = [reduce(operator.or_, lost[n : n + LOST_BITS_IN_A_WORD]) for n in starts]
    return [word | 1 for word in (*words, *extras)]


def _opened(partial: Sequence[Expr], count: int) -> list[Expr]:
    extras = partial[count:]
    return [
        word & -2 | extras[n // LOST_BITS_IN_A_WORD] >> n % LOST_BITS_IN_A_WORD + 1 & 1
        for n, word in enumerate(partial[:count])
    ]
