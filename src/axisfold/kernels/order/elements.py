"""A thread's share of a row, kept in its registers or read anew for each digit."""

from collections.abc import Callable, Mapping, Sequence

from axisfold.kernels.order.radix import Team
from axisfold.kernels.thread.trips import Trips, Visit, Visits
from axisfold.syntax.expressions import TRUE, Expr, constant, minimum, pairwise
from axisfold.syntax.statements import Memory

#: Takes an element's number within the team's stretch, and the words that were made of it.
Work = Callable[[Expr, Sequence[Expr]], None]
#: Calls a function with the words of each key.
EachKey = Callable[[Callable[[Sequence[Expr]], None]], None]


class Elements:
    """An absent element's words are all ones, so it sorts last."""

    def __init__(
        self,
        team: Team,
        inputs: Mapping[str, Memory],
        words: int,
        words_of: Callable[[Visit], Sequence[Expr]],
        watch: Callable[[Visit], None] | None = None,
    ) -> None:
        """`watch` sees each element once, now."""
        self._team, self._inputs, self._words_of = team, inputs, words_of
        self._is_wanted: Callable[[Expr], Expr] = lambda trip: TRUE
        body, walk = team.body, team.walk
        count = 0 if walk.loops else walk.unroll * walk.tile_depth
        self._held = [
            [body.variable("held", constant(-1)) for _ in range(words)] for _ in range(count)
        ]

        def first_look(_: Expr, row: Sequence[Visit]) -> None:
            for number, visit in enumerate(row):
                if watch:
                    watch(visit)
                if self._held:
                    body.assign_all(self._held[number], words_of(visit))

        if watch or self._held:
            self._read(first_look)

    def each(self, work: Work) -> None:
        body = self._team.body

        def on_trip(trip: Expr, row: Sequence[Visit]) -> None:
            with body.when(self._is_wanted(trip)):
                for number, visit in enumerate(row):
                    words = [body.let("word", each) for each in self._words_of(visit)]
                    work(self._number(trip, number), words)

        for number, words in enumerate(self._held):
            work(self._number(constant(0), number), words)
        if not self._held:
            self._read(on_trip)

    def screen(self, minima: Memory, bound_of: Callable[[EachKey], Expr]) -> None:
        """For a lone thread: note each trip's least first word, and then skip those over a bound.

        This read is one that a CPU can vectorize, as it cannot a histogram's.
        """
        body = self._team.body

        def note(trip: Expr, row: Sequence[Visit]) -> None:
            body.store(minima, trip, pairwise(minimum, [self._words_of(each)[0] for each in row]))

        trips = self._read(note)

        def each_minimum(take: Callable[[Sequence[Expr]], None]) -> None:
            trip = body.variable("trip", constant(0))
            with body.while_(trip < trips):
                take([body.let("least", minima[trip])])
                body.assign(trip, trip + 1)

        bound = bound_of(each_minimum)
        self._is_wanted = lambda trip: minima[trip] <= bound

    def _read(self, take: Callable[[Expr, Sequence[Visit]], None]) -> Expr:
        """Returns the number of trips."""
        team = self._team
        trips = Trips(team.body, team.walk, team.placement, self._inputs)

        def visit(visits: Visits) -> None:
            (row,) = visits.values()
            take(trips.done, row)

        trips.run(visit)
        return trips.done

    def _number(self, trip: Expr, within: int) -> Expr:
        walk = self._team.walk
        turn, cell = divmod(within, walk.tile_depth)
        first = (trip * walk.unroll * walk.threads + self._team.placement.thread) * walk.tile_depth
        return first + (turn * walk.threads * walk.tile_depth + cell)
