"""One step of a radix select: count a digit of the keys, and find the bin that holds a rank."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from axisfold.kernels.grid.placement import Placement
from axisfold.planning.order.specs import bin_groups
from axisfold.planning.schedule.walk import Walk
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    TRUE,
    Expr,
    constant,
    maximum,
    minimum,
    pairwise,
    select,
    to_words,
    vector,
)
from axisfold.syntax.statements import Memory

_PLAIN = {"add": Expr.__add__, "min": minimum, "max": maximum}


@dataclass(frozen=True)
class Team:
    """The threads that share a row. In a workgroup of one, they need no barriers or atomics."""

    body: Body
    walk: Walk
    placement: Placement

    @property
    def is_alone(self) -> bool:
        return self.walk.workgroup_size == 1

    @property
    def leads(self) -> Expr:
        return self.placement.thread.equals(0)

    def shared(self, name: str, words: int) -> Memory:
        """For `update`, `put` and reading."""
        return Memory(name, shared_words=words, atomic=not self.is_alone)

    def sync(self) -> None:
        if not self.is_alone:
            self.body.barrier()

    def put(self, memory: Memory, index: Expr, value: Expr) -> None:
        self.body.emit("atomic_store" if memory.atomic else "store", memory, index, value)

    def update(
        self, op: Literal["add", "min", "max"], memory: Memory, index: Expr, value: Expr
    ) -> None:
        if memory.atomic:
            self.body.emit(f"atomic_{op}", memory, index, value)
        else:
            self.body.store(memory, index, _PLAIN[op](memory[index], value))

    def share(self, count: int, work: Callable[[Expr], None]) -> None:
        """Each number below `count` goes to one thread."""
        body, thread, threads = self.body, self.placement.thread, self.walk.threads
        if count <= threads:
            with body.when(thread < count if count < threads else TRUE):
                work(thread)
            return
        number = body.variable("own_share", thread)
        with body.while_(number < count):
            work(number)
            body.assign(number, number + threads)


def digit_of(
    key: Sequence[Expr], prefix: Sequence[Expr], shift: Expr, bins: Expr
) -> tuple[Expr, Expr]:
    """The digit in the prefix's last word, and whether all the bits before it are the prefix's."""
    *earlier, (own, found) = zip(key, prefix, strict=False)
    digit = ((own ^ found) >> shift).named("digit")
    matches = digit < bins
    for word, known in earlier:
        matches &= word.equals(known)
    return digit, matches


class Bin(NamedTuple):
    digit: Expr
    before: Expr  # the keys in the bins before it


class Histogram(NamedTuple):
    bits: int
    count_at: Callable[[Expr], Expr]
    #: Where in shared memory the totals of its groups of bins go.
    totals: Memory
    first_total: Expr


@contextmanager
def in_leader(team: Team, histogram: Histogram) -> Iterator[list[Expr]]:
    """The team adds up groups of bins, and its first thread goes on with their totals."""
    body, groups = team.body, bin_groups(histogram.bits)
    width, type = (1 << histogram.bits) // groups, histogram.count_at(constant(0)).type

    def places(group: Expr) -> list[Expr]:
        return [histogram.first_total + group * type.words + n for n in range(type.words)]

    def add_up(group: Expr) -> None:
        # Each thread starts at another bin of its group, and so in another bank.
        turn = constant(0) if team.is_alone else group % width
        start = body.let("first_bin", group * width + turn)
        bins = (start + n if team.is_alone else start ^ n for n in range(width))
        total = body.let("total", pairwise(Expr.__add__, list(map(histogram.count_at, bins))))
        for index, word in zip(places(group), to_words(total), strict=True):
            body.store(histogram.totals, index, word)

    team.share(groups, add_up)
    team.sync()
    with body.when(team.leads):
        yield [
            body.let("group_total", vector([histogram.totals[n] for n in places(constant(group))]))
            for group in range(groups)
        ]


def find_bin(body: Body, histogram: Histogram, totals: Sequence[Expr], rank: Expr) -> Bin:
    """The last one, if there are too few keys."""
    width = (1 << histogram.bits) // len(totals)
    group = _passed(body, totals, rank, constant(0, rank.type))
    first = body.let("first_bin", group.digit * width)
    counts = [body.let("bin_count", histogram.count_at(first + n)) for n in range(width)]
    within = _passed(body, counts, rank, group.before)
    return Bin(body.let("found_digit", first + within.digit), within.before)


def _passed(body: Body, counts: Sequence[Expr], rank: Expr, start: Expr) -> Bin:
    passed, before, end = constant(0), start, start
    for count in counts[:-1]:
        end = body.let("bin_end", end + count)
        is_passed = body.let("is_passed", end <= rank)
        passed = body.let("passed", passed + select(is_passed, 1, 0))
        before = body.let("before", select(is_passed, end, before))
    return Bin(passed, before)
