"""Merging a split within its own pass, which saves the second dispatch.

Each workgroup posts its states to the mailbox and takes a ticket. The one with the last ticket
collects them all and finishes. The mailbox is all zeros before and after every dispatch.

These functions take the fields of one schedule, or NumPy columns of many.
"""

from typing import Any

from axisfold.planning.device.limits import MIB, Limits
from axisfold.planning.space.tiling import WORD_BITS, Tiling
from axisfold.reducers.fused import Bundle
from axisfold.tensors.storage import WORD_BYTES, ceil_div, round_up

MAILBOX_BYTES = 4 * MIB
#: One workgroup collects everything, and a lane holds its share in registers.
MAX_WORDS_COLLECTED = 1 << 14
MAX_WORDS_IN_A_LANE = 20
#: A posted word has its lowest bit set, so the bits that it loses travel in words of their own.
LOST_BITS_IN_A_WORD = WORD_BITS - 1
#: The letters follow so many ticket counters, one for each set of workgroups that merge.
MAX_TICKETS = 1 << 14


def letter_words(state_words: int) -> int:
    return state_words + ceil_div(state_words, LOST_BITS_IN_A_WORD)


def letters_size(tiling: Tiling, bundle: Bundle, size: Any, lanes: Any, parts: Any) -> Any:
    """The words in all the letters, those of spare teams too."""
    teams = round_up(tiling.teams, size // lanes)
    return teams * parts * letter_words(tiling.slots * bundle.state_words)


def mailbox_bytes(tiling: Tiling, bundle: Bundle, size: Any, lanes: Any, parts: Any) -> Any:
    return WORD_BYTES * (MAX_TICKETS + letters_size(tiling, bundle, size, lanes, parts))


def letters_in_a_lane(
    tiling: Tiling, bundle: Bundle, limits: Limits, size: Any, lanes: Any, parts: Any
) -> Any:
    """The parts that each lane of the last workgroup collects; 0 where a second pass must."""
    letters, words = ceil_div(parts, lanes), letter_words(tiling.slots * bundle.state_words)
    room = min(limits.mailbox_bytes, limits.binding_bytes)
    fits = (
        (parts > 1)
        & (letters * words <= MAX_WORDS_IN_A_LANE)
        & (size // lanes * parts * words <= MAX_WORDS_COLLECTED)
        & (ceil_div(tiling.teams, size // lanes) <= MAX_TICKETS)
        & (mailbox_bytes(tiling, bundle, size, lanes, parts) <= room)
        & (len(tiling.job.ports) < limits.storage_buffers)
        & (limits.shared_bytes >= WORD_BYTES)
    )
    return letters * fits
