"""Merging a split's states in whichever of its workgroups finishes last.

No workgroup waits for another's work: by the last ticket, every letter has been sent. Relaxed
atomics, which are all that WGSL has, do not promise that it has arrived, so a posted word is never
zero, and the collector reads until it has them all. Parts merge in a fixed order, whoever collects.
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from axisfold.kernels.grid.placement import Placement, across_outputs
from axisfold.kernels.thread.accumulate import States
from axisfold.planning.schedule.spec import Structure
from axisfold.planning.schedule.workspace import LOST_BITS_IN_A_WORD, MAX_TICKETS, letter_words
from axisfold.planning.space.tiling import SECTOR_BYTES
from axisfold.reducers.items import select_state
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, argument, constant, minimum, pairwise, select
from axisfold.syntax.statements import Memory
from axisfold.tensors.storage import WORD_BYTES


@contextmanager
def in_last_workgroup(
    body: Body,
    structure: Structure,
    placement: Placement,
    states: States,
    mailbox: Memory,
    shared: Memory,
) -> Iterator[None]:
    """Within the block, `states` holds each lane's share of all the parts."""
    bundle = structure.bundle
    # Spare teams write letters too: a cache need not fetch a sector that is stored whole.
    post = "publish" if structure.teams * WORD_BYTES >= SECTOR_BYTES else "atomic_or"
    with body.when(~placement.is_spare & placement.lane.equals(0)):
        words = [word for state in states.values() for word in bundle.to_words(state)]
        for number, word in enumerate(_sealed(words)):
            body.emit(post, mailbox, _address(structure, placement, placement.part, number), word)
    if structure.teams > 1:
        body.barrier()
    # The tree that joins lanes never uses the first shared word.
    is_first = body.let("is_first", placement.lane.equals(0) & placement.local_team.equals(0))
    with body.when(is_first):
        if structure.folded:
            body.store(shared, constant(0), constant(0))
        with body.when(~placement.is_spare):
            ticket = mailbox.update("add", placement.group, constant(1))
            body.store(shared, constant(0), body.let("ticket", ticket) + 1)
    with body.when(body.broadcast("arrivals", shared, constant(0)).equals(argument("parts"))):
        with body.when(is_first):
            body.emit("atomic_and", mailbox, placement.group, constant(0))
        _collect(body, structure, placement, states, mailbox)
        yield


def _collect(
    body: Body, structure: Structure, placement: Placement, states: States, mailbox: Memory
) -> None:
    bundle = structure.bundle
    state_words = len(states) * bundle.state_words
    parts = [placement.lane + n * structure.lanes for n in range(structure.letters)]
    wanted = [body.let("wanted", part < argument("parts")) for part in parts]
    letters = [
        [body.variable("letter", select(is_wanted, 0, 1)) for _ in range(letter_words(state_words))]
        for is_wanted in wanted
    ]
    address = body.variable("letter_address", _address(structure, placement, placement.lane, 0))
    with body.while_(pairwise(minimum, [word for each in letters for word in each]).equals(0)):
        for words in zip(*letters, strict=True):
            for number, word in enumerate(words):
                at = address + number * structure.lanes * _all_teams(structure)
                with body.when(word.equals(0)):
                    body.assign(word, mailbox.update("exchange", at, constant(0)))
            body.assign(address, address + argument("parts") * _all_teams(structure))
        # Were the addresses plainly the same each time, the compiler would hold all in registers.
        body.assign(address, address - argument("letters_size"))
    opened = [_opened(letter, state_words) for letter in letters]
    for slot, state in enumerate(states.values()):
        theirs = [
            select_state(
                is_wanted, bundle.from_words(words[slot * bundle.state_words :]), bundle.identity()
            )
            for is_wanted, words in zip(wanted, opened, strict=True)
        ]
        body.assign_all(state, pairwise(bundle.combine, theirs))


def _address(structure: Structure, placement: Placement, part: Expr, number: int) -> Expr:
    row = argument("parts") * number + part
    return row * _all_teams(structure) + placement.team + MAX_TICKETS


def _all_teams(structure: Structure) -> Expr:
    return across_outputs(structure, "groups") * structure.teams


def _sealed(words: Sequence[Expr]) -> list[Expr]:
    lost = [(word & 1) << n % LOST_BITS_IN_A_WORD + 1 for n, word in enumerate(words)]
    starts = range(0, len(words), LOST_BITS_IN_A_WORD)
    extras = [reduce(operator.or_, lost[n : n + LOST_BITS_IN_A_WORD]) for n in starts]
    return [word | 1 for word in (*words, *extras)]


def _opened(letter: Sequence[Expr], count: int) -> list[Expr]:
    extras = letter[count:]
    return [
        word & -2 | extras[n // LOST_BITS_IN_A_WORD] >> n % LOST_BITS_IN_A_WORD + 1 & 1
        for n, word in enumerate(letter[:count])
    ]
