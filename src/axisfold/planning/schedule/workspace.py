"""Merging a split within its own pass, which saves the second dispatch.

Each workgroup posts its states to the workspace and takes a ticket. The one with the last ticket
collects them all and finishes. The workspace is all zeros before and after every dispatch.

These functions take the fields of one schedule, or NumPy columns of many.
"""

from typing import Any

from axisfold.planning.device.limits import MIB, Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.schedule.schedule import Merge
from axisfold.planning.space.tiling import WORD_BITS, Tiling
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import WORD_BYTES, ceil_div, round_up

WORKSPACE_BYTES = 4 * MIB
#: One workgroup collects everything, and a thread holds its share in registers.
MAX_WORDS_COLLECTED = 1 << 14
MAX_WORDS_IN_A_THREAD = 20
#: A posted word has its lowest bit set, so the bits that it loses travel in words of their own.
LOST_BITS_IN_A_WORD = WORD_BITS - 1
#: The partials follow so many ticket counters, one for each set of workgroups that merge.
MAX_TICKETS = 1 << 14


def posted_words(state_words: int) -> int:
    return state_words + ceil_div(state_words, LOST_BITS_IN_A_WORD)


def posted_size(
    tiling: Tiling, reducers: FusedReducers, size: Any, threads: Any, splits: Any
) -> Any:
    """The words in all the partials, those of spare teams too."""
    teams = round_up(tiling.teams, size // threads)
    return teams * splits * posted_words(tiling.slots * reducers.state_words)


def workspace_bytes(
    tiling: Tiling, reducers: FusedReducers, size: Any, threads: Any, splits: Any
) -> Any:
    return WORD_BYTES * (MAX_TICKETS + posted_size(tiling, reducers, size, threads, splits))


def has_workspace(limits: Limits) -> bool:
    return MACHINES[limits.device_class].merges_in_last_workgroup


def can_collect(
    tiling: Tiling, reducers: FusedReducers, limits: Limits, size: Any, threads: Any, splits: Any
) -> Any:
    """Whether the last workgroup has room to merge these splits."""
    words = posted_words(tiling.slots * reducers.state_words)
    room = min(WORKSPACE_BYTES, limits.binding_bytes)
    return (
        (splits > 1)
        & (ceil_div(splits, threads) * words <= MAX_WORDS_IN_A_THREAD)
        & (size // threads * splits * words <= MAX_WORDS_COLLECTED)
        & (ceil_div(tiling.teams, size // threads) <= MAX_TICKETS)
        & (workspace_bytes(tiling, reducers, size, threads, splits) <= room)
        & (len(tiling.job.operands) < limits.storage_buffers)
        & (limits.shared_bytes >= WORD_BYTES)
    )


def merge_of(splits: int, collects: bool) -> Merge | None:
    return None if splits == 1 else "last workgroup" if collects else "second pass"
