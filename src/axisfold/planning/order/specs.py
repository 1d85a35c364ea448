"""The kernels that select by rank. A row is the elements of one output, along whichever axes.

| Row                       | Quantiles                         | Top-k                         |
|---------------------------|-----------------------------------|-------------------------------|
| fits a thread's registers | `SortedQuantiles`                 | `SortedTopK`                  |
| fits a team               | `TeamQuantiles`                   | `TeamTopK`, then `Ordering`   |
| longer                    | `Counting`, `Narrowing` by turns  | `TeamTopK` of each stretch,   |
|                           | for each digit, then `Finishing`  | and then of what those kept   |
"""

from collections.abc import Iterator
from dataclasses import dataclass

from axisfold.planning.schedule.conditions import Condition
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.reducers.ranks import Keys, Quantiles
from axisfold.syntax.expressions import Type

#: What shaders call the operands that only these kernels have.
VALUES, INDICES, CANDIDATES = "values", "indices", "candidates"
COUNTS, SEARCHES = "counts", "searches"
#: A search's record in scratch memory: its prefix, its rank, and its row's count and NaN flag.
SEARCH_WORDS = 8
#: For each team: a count, a NaN flag or a number of candidates, and two keys.
TEAM_TOTALS = 6
#: What a team's first thread tells the rest: a digit, the keys before it, and those that have it.
TEAM_NOTES = 3


def bin_groups(digit_bits: int) -> int:
    """A bin is found in two steps, each among about the square root of their number."""
    return 1 << digit_bits // 2


@dataclass(frozen=True)
class Best:
    """The order of top-k. A candidate is an element's bits, and then its position."""

    keys: Keys
    largest: bool
    position_type: Type

    @property
    def candidate_words(self) -> int:
        return self.keys.type.words + self.position_type.words


@dataclass(frozen=True)
class SortedQuantiles(KernelSpec):
    quantiles: Quantiles
    q_count: int
    #: Those of each q's sides, if all rows have the same count. The sort then omits what it can.
    ranks: tuple[tuple[int, ...], ...] | None

    summary = "sort each row in registers -> the result"


@dataclass(frozen=True)
class SortedTopK(KernelSpec):
    best: Best
    k: int

    summary = "sort each row in registers -> the result"


@dataclass(frozen=True)
class TeamSelect(KernelSpec):
    """A whole radix select within a team. Keys stay in registers unless the walk loops."""

    digit_bits: int

    @property
    def team_pitch(self) -> int:
        return team_pitch(self.digit_bits)

    @property
    def shared_words(self) -> int:
        return team_words(self.digit_bits, self.walk.teams)

    @property
    def _how(self) -> str:
        source = "a read for each" if self.walk.loops else "one read"
        return f"radix select by {self.digit_bits}-bit digits, from {source}"


def team_pitch(digit_bits: int) -> int:
    """Odd, so that neighbouring teams' bins lie in different banks."""
    return (1 << digit_bits) + TEAM_TOTALS | 1


def team_words(digit_bits: int, teams: int) -> int:
    return teams * (team_pitch(digit_bits) + (bin_groups(digit_bits) + TEAM_NOTES | 1)) + 2


@dataclass(frozen=True)
class TeamQuantiles(TeamSelect):
    quantiles: Quantiles
    q_count: int

    @property
    def summary(self) -> str:
        return f"{self._how} -> the result"


@dataclass(frozen=True)
class TeamTopK(TeamSelect):
    best: Best
    #: If a lone thread first notes the best key of each trip, the most trips that it may make.
    screened_trips: int = 0

    @property
    def shared_words(self) -> int:
        return super().shared_words + self.screened_trips

    def _conditions(self) -> Iterator[Condition]:
        yield from super()._conditions()
        if self.screened_trips:
            yield Condition("trips", most=self.screened_trips)

    @property
    def summary(self) -> str:
        among = " among candidates" * (self.walk.inputs[0].dtype is None)
        return f"{self._how}{among} -> k candidates"


@dataclass(frozen=True)
class Ordering(KernelSpec):
    """Each candidate goes to its rank within a group, which may be of runs that are in order."""

    best: Best
    merges_runs: bool

    @property
    def summary(self) -> str:
        into = "candidates" if self.walk.outputs[0].dtype is None else "the result"
        return f"{'merge runs of' if self.merges_runs else 'rank'} candidates -> {into}"


@dataclass(frozen=True)
class Digit:
    """One step of a radix select across workgroups."""

    bits: int  # of the widest digit, which sets the number of bins
    word: int  # of the key, from the most significant
    is_first: bool  # so that one histogram serves all searches
    count_type: Type
    search_words: int = SEARCH_WORDS


@dataclass(frozen=True)
class Counting(KernelSpec):
    keys: Keys
    skips_nan: bool
    digit: Digit
    searches: int

    @property
    def summary(self) -> str:
        return f"count the {'first' if self.digit.is_first else 'next'} digit -> histograms"

    @property
    def shared_words(self) -> int:
        return self.walk.teams * self.searches << self.digit.bits


@dataclass(frozen=True)
class Narrowing(KernelSpec):
    quantiles: Quantiles
    digit: Digit
    q_count: int

    summary = "histograms -> the digit that holds each rank"

    @property
    def shared_words(self) -> int:
        return bin_groups(self.digit.bits) * self.digit.count_type.words


@dataclass(frozen=True)
class Finishing(KernelSpec):
    quantiles: Quantiles
    count_type: Type
    q_count: int

    summary = "the keys that were found -> the result"
