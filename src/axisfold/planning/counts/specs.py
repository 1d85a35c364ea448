"""The kernels that count, as all that their sources depend on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from axisfold.planning.schedule.conditions import Condition
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.reducers.bin_totals import BinTotal
from axisfold.reducers.bins import BinFinder

#: Where a workgroup adds its elements.
Home = Literal["rows", "cache", "sink", "planes"]
_HOMES = {
    "rows": "bins in shared memory",
    "cache": "the likeliest bins in shared memory",
    "sink": "no bins in shared memory",
    "planes": "each split has bins of its own in the sink",
}
#: Where a kernel reads its finder's table: a binding of its own, or the start of the sink.
TablePlace = Literal["binding", "sink"]
#: A cache's tag holds a bin's place among those of its dispatch, plus one, in so many bits.
TAG_BITS = 25
MAX_CELLS = 1 << TAG_BITS - 1
#: A thread compares all pairs of so many. On an H100, 2^24 weights went into 1,024 random bins in
#: 65 us with 8, 83 with 16, and 169 with 32.
MERGED_ELEMENTS = 8
#: The names of the density kernel's further inputs.
WIDTHS, TOTALS = "widths", "totals"


class Keeping(NamedTuple):
    """How a workgroup keeps its bins. The words are those of shared memory."""

    home: Home
    bin_words: int = 0
    copies: int = 1  # of each bin, so that threads with equal elements seldom collide
    tags: int = 0  # words that say where in the sink a row, or a line of the cache, belongs
    table_words: int = 0  # if the table is copied there
    merges: bool = False  # a thread first adds up its own elements that share a bin
    width: int = 1  # the threads that hand a row on together


@dataclass(frozen=True)
class CountSpec(KernelSpec):
    """Each element adds to a bin in the row of its output."""

    finder: BinFinder
    total: BinTotal
    keeping: Keeping
    table_place: TablePlace | None
    finishes: bool  # its rows are whole, so it stores results, and nothing needs clearing
    carries: bool  # a count may outgrow a word

    @property
    def summary(self) -> str:
        keeping, writes = self.keeping, "the result" if self.finishes else "the bins' totals"
        home = _HOMES[keeping.home] + f", {keeping.copies} copies" * (keeping.copies > 1)
        return f"the input -> {writes} (bin by {self.finder.method}, {home})"

    @property
    def shared_words(self) -> int:
        return self.keeping.bin_words + self.keeping.tags + self.keeping.table_words

    def _conditions(self) -> Iterator[Condition]:
        keeping = self.keeping
        for each in super()._conditions():
            if each.quantity != "trips" or keeping.home != "planes":  # A CPU's loops have no limit.
                yield each
        if keeping.home == "rows":
            yield Condition("used_words", most=keeping.bin_words)
        if keeping.home == "cache":
            yield Condition("cells", most=MAX_CELLS)
        if keeping.table_words:
            yield Condition("table_words", most=keeping.table_words)


@dataclass(frozen=True)
class BinResultSpec(KernelSpec):
    """Each bin's total to its result. With no `total`, from a sum to a density."""

    total: BinTotal | None

    @property
    def summary(self) -> str:
        return "the bins' totals -> their sums" if self.total else "sums -> densities"
