"""A whole radix select within a team."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from axisfold.kernels.order.elements import EachKey
from axisfold.kernels.order.radix import Histogram, Team, digit_of, find_bin, in_leader
from axisfold.planning.order.specs import TEAM_NOTES, TEAM_TOTALS, TeamSelect, bin_groups
from axisfold.syntax.expressions import Expr, constant, minimum, select
from axisfold.syntax.statements import Memory

#: With so few, enough keys match a prefix for a CPU to mispredict the branch on that.
MOST_UNPREDICTABLE_BINS = 256


class Found(NamedTuple):
    """The keys that a search has narrowed down to, with words from the most significant."""

    low: list[Expr]
    high: list[Expr]
    rank: Expr  # among them
    matching: Expr


class TeamSearch:
    def __init__(self, team: Team, spec: TeamSelect) -> None:
        body, teams, own = team.body, team.walk.teams, team.placement.local_team
        self._team, self._bits, self._bins = team, spec.digit_bits, 1 << spec.digit_bits
        notes = bin_groups(spec.digit_bits) + TEAM_NOTES | 1
        self.counts = team.shared("histograms", teams * spec.team_pitch + 1)
        self._exchange = Memory("exchange", shared_words=teams * notes + 1)
        self.shared = self.counts, self._exchange
        self._first_bin = body.let("own_bins", own * spec.team_pitch)
        self._notes = body.let("own_notes", own * notes)
        self._last_open, self._verdict = constant(teams * spec.team_pitch), constant(teams * notes)
        self._is_first_thread = team.leads & own.equals(0)
        self._round = body.variable("rounds_done", constant(0))
        self._clear(self._bins + TEAM_TOTALS)
        with body.when(self._is_first_thread):
            team.put(self.counts, self._last_open, constant(0))
        team.sync()

    def total(self, number: int) -> Expr:
        """The place in `counts` of one of the team's spare words, which start as 0."""
        return self._first_bin + (self._bins + number)

    def narrow(
        self,
        each_key: EachKey,
        word_bits: Sequence[Expr],
        wanted: Expr,
        is_settled: Callable[[Expr, Expr], Expr],
    ) -> Found:
        """A digit at a time, until the rank and the count of every team's keys settle it."""
        body = self._team.body
        rank, count = body.variable("rank", wanted), body.variable("matching", constant(0))
        is_open = body.variable("is_open", constant(1))
        prefix: list[Expr] = []
        high = []
        for bits in word_bits:
            prefix.append(body.variable("prefix", constant(0)))
            left = body.variable("bits_left", bits)
            with body.while_(is_open.differs(0) & (left > 0)):
                width = body.let("digit_bits", minimum(left, self._bits))
                body.assign(left, left - width)
                bins = body.let("bins", 1 << width)
                each_key(partial(self._count, prefix, left, bins))
                digit, before, matching = self._search(rank, is_settled)
                # With too few keys, the digit may be past this round's bins.
                digits = minimum(digit, bins - 1) << left
                passed = select(digit < bins, before, 0)
                body.assign_all(
                    [prefix[-1], rank, count], [prefix[-1] | digits, rank - passed, matching]
                )
                self._clear(self._bins)
                body.assign(is_open, self._any_is_open())
            unknown = select(left < 32, (1 << (left & 31)) - 1, -1)
            high.append(body.let("highest", prefix[-1] | unknown))
        return Found(prefix, high, rank, count)

    def _count(self, prefix: Sequence[Expr], shift: Expr, bins: Expr, key: Sequence[Expr]) -> None:
        team, (digit, matches) = self._team, digit_of(key, prefix, shift, bins)
        if team.is_alone and self._bins <= MOST_UNPREDICTABLE_BINS:
            team.update("add", self.counts, digit & self._bins - 1, select(matches, 1, 0))
            return
        digit, matches = team.body.let_all(["digit", "matches"], [digit, matches])
        with team.body.when(matches):
            team.update("add", self.counts, self._first_bin + digit, constant(1))

    def _search(self, rank: Expr, is_settled: Callable[[Expr, Expr], Expr]) -> list[Expr]:
        team, body = self._team, self._team.body
        histogram = Histogram(
            self._bits,
            lambda number: self.counts[self._first_bin + number],
            self._exchange,
            self._notes + TEAM_NOTES,
        )
        body.assign(self._round, self._round + 1)
        team.sync()
        with in_leader(team, histogram) as totals:
            digit, before = find_bin(body, histogram, totals, rank)
            count = body.let("found_count", histogram.count_at(digit))
            for number, word in enumerate((digit, before, count)):
                body.store(self._exchange, self._notes + number, word)
            with body.when(team.placement.has_work & ~is_settled(rank - before, count)):
                team.update("max", self.counts, self._last_open, self._round)
        team.sync()
        names = "found_digit", "keys_before", "found_count"
        return [body.let(name, self._exchange[self._notes + n]) for n, name in enumerate(names)]

    def _any_is_open(self) -> Expr:
        body = self._team.body
        verdict = select(self.counts[self._last_open].equals(self._round), 1, 0)
        if self._team.is_alone:
            return verdict
        with body.when(self._is_first_thread):
            body.store(self._exchange, self._verdict, verdict)
        return body.broadcast("any_is_open", self._exchange, self._verdict)

    def _clear(self, words: int) -> None:
        team = self._team
        team.share(words, lambda n: team.put(self.counts, self._first_bin + n, constant(0)))
