"""Where a workgroup adds its elements, and how what it has gathered reaches the sink."""

from collections.abc import Sequence
from functools import partial

from axisfold.kernels.access.tiles import Bounds, Cell, cells_along, kept_axes
from axisfold.kernels.bins.totals import Totals, counting, merged
from axisfold.kernels.grid.placement import Placement, offset_of
from axisfold.planning.counts.specs import TAG_BITS, CountSpec
from axisfold.planning.space.jobs import SINK
from axisfold.reducers.bin_totals import PlainTotal
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    TRUE,
    Expr,
    argument,
    builtin,
    constant,
    select,
    to_words,
    vector,
)
from axisfold.syntax.statements import Memory

#: Two to the 32 over the golden ratio, which spreads any run of numbers evenly.
_SCATTER = 0x9E3779B1
_SALT = 0x85EBCA6A


class Sink:
    """Straight to the totals in the sink. The others put shared memory before it."""

    def __init__(self, body: Body, spec: CountSpec, placement: Placement, sink: Memory) -> None:
        self.body, self.spec, self.placement, self.sink = body, spec, placement, sink
        self.shared: tuple[Memory, ...] = ()
        self._totals = Totals(body, sink, spec.total, carries=spec.carries)
        walk = spec.walk
        bounds = Bounds(body, walk, placement.kept, placement.has_work)
        slots = cells_along(walk, kept_axes(walk))
        self._exists = {slot: bounds.contains(slot) for slot in slots}
        self._rows = {slot: body.let("row", self._row(slot)) for slot in slots}

    def takes(self, slot: Cell) -> Expr:
        """Whether a slot's elements may be added: those past the last row have no bins."""
        return self._exists[slot]

    def clear(self) -> None:
        """Before a barrier."""

    def add(self, slot: Cell, bin: Expr, amount: Expr) -> None:
        self._totals.add(self._first_word(self._rows[slot] + bin), amount)

    def hand_on(self) -> None:
        """After a barrier."""

    def _row(self, slot: Cell) -> Expr:
        steps = (argument(f"axis{n}_{SINK}_stride") * at for n, at in enumerate(slot))
        return sum(steps, offset_of(self.placement.kept, SINK))

    def _first_word(self, cell: Expr) -> Expr:
        return (argument(f"{SINK}_base") + cell) * self.spec.total.words

    def _zero(self, memory: Memory, words: Expr) -> None:
        size = self.spec.walk.workgroup_size
        with counting(self.body, "word_at", builtin("local_id"), words, size) as at:
            self.body.emit("atomic_store" if memory.atomic else "store", memory, at, constant(0))


class Planes(Sink):
    """A CPU's split is one thread, and has a plane of the sink to itself. It needs no atomics."""

    def add(self, slot: Cell, bin: Expr, amount: Expr) -> None:
        body, total = self.body, self.spec.total
        assert isinstance(total, PlainTotal)
        row = argument(f"{SINK}_base") + self.placement.split * argument("plane") + self._rows[slot]
        first = body.let("first_part", (row + bin) * (total.words // 2))
        parts = [body.let("part", self.sink[first + n]) for n in range(total.words // 2)]
        for n, part in enumerate(body.let_all(["after"], total.plus(parts, amount))):
            body.store(self.sink, first + n, part)


class Rows(Sink):
    """Each team has all the bins of its rows. The copies of a word are neighbours."""

    def __init__(self, body: Body, spec: CountSpec, placement: Placement, sink: Memory) -> None:
        super().__init__(body, spec, placement, sink)
        keeping = spec.keeping
        is_contended = spec.walk.threads > keeping.copies
        self._bins = Memory("bins", shared_words=keeping.bin_words, atomic=is_contended)
        self._tags = Memory("tags", shared_words=keeping.tags)
        self.shared = (self._bins, *[self._tags] * bool(keeping.tags))
        self._own = Totals(body, self._bins, spec.total, keeping.copies)
        self._pitch = spec.total.shared_words * keeping.copies
        self._numbers = {
            slot: placement.local_team + n * spec.walk.teams for n, slot in enumerate(self._rows)
        }
        copy = placement.thread % keeping.copies
        self._starts = {
            slot: body.let("own_start", number * argument("row_pitch") + copy)
            for slot, number in self._numbers.items()
        }

    def takes(self, slot: Cell) -> Expr:
        return TRUE

    def clear(self) -> None:
        self._zero(self._bins, argument("used_words"))
        if self.spec.keeping.tags:
            with self.body.when(self.placement.thread.equals(0)):
                for slot, number in self._numbers.items():
                    self.body.store(self._tags, number, self._tag(slot))

    def add(self, slot: Cell, bin: Expr, amount: Expr) -> None:
        self._own.add(self._starts[slot] + bin * self._pitch, amount)

    def hand_on(self) -> None:
        """Neighbouring threads take neighbouring bins, whichever teams they belong to."""
        keeping, size, local = self.spec.keeping, self.spec.walk.workgroup_size, builtin("local_id")
        if not keeping.tags:
            for slot, number in self._numbers.items():
                self._hand_on_row(number, self._tag(slot), local, size)
            return
        width, rows = keeping.width, constant(keeping.tags)
        with counting(self.body, "row_number", local // width, rows, size // width) as number:
            self._hand_on_row(number, self._tags[number], local % width, width)

    def _tag(self, slot: Cell) -> Expr:
        return select(self._exists[slot], self._rows[slot] + 1, 0)

    def _hand_on_row(self, number: Expr, tag: Expr, first_bin: Expr, step: int) -> None:
        body = self.body
        tag = body.let("tag", tag)
        end = body.let("bins_end", select(tag.differs(0), argument("bins"), 0))
        with counting(body, "bin", first_bin, end, step) as bin:
            first = body.let("first_word", number * argument("row_pitch") + bin * self._pitch)
            cell = body.let("cell", tag - 1 + bin)
            if self.spec.finishes:
                self._store(cell, first)
            else:
                self._totals.absorb(self._first_word(cell), partial(self._copies, first))

    def _copies(self, first: Expr, word: Expr) -> Sequence[Expr]:
        """Each thread starts at another, and so in another bank."""
        copies, local = self.spec.keeping.copies, builtin("local_id")
        return [self._bins[first + word * copies + (local + n) % copies] for n in range(copies)]

    def _store(self, cell: Expr, first: Expr) -> None:
        body, total, (result,) = self.body, self.spec.total, self.spec.walk.outputs
        assert result.dtype
        if total.is_float:
            words = [body.let("word", self._bins[first + n]) for n in range(total.words)]
        else:
            amount = body.let("amount", merged(total, partial(self._copies, first)))
            words = [*to_words(amount), constant(0)]
        stored = body.let("result", vector(total.finish(words).cast(result.dtype).stored()))
        base = argument(f"{SINK}_base")
        if self.sink.atomic:
            body.store_item(self.sink, result.element_bits, base, cell, stored)
        else:
            body.store(self.sink, base + cell, stored)


class Cache(Sink):
    """Too many bins for shared memory, which holds those that a sample of the elements is in.

    So a bin that many elements share is added to there, and not by the whole device in turn.
    Which bins those are changes nothing but the speed.
    """

    def __init__(self, body: Body, spec: CountSpec, placement: Placement, sink: Memory) -> None:
        super().__init__(body, spec, placement, sink)
        self._lines = Memory("bins", shared_words=spec.keeping.bin_words, atomic=True)
        self._tags = Memory("tags", shared_words=spec.keeping.tags, atomic=True)
        self.shared = (self._lines, self._tags)
        self._own = Totals(body, self._lines, spec.total)
        # It differs between workgroups, so two busy bins share a line in few of them.
        self._scatter = body.let("scatter", builtin("group_x") * _SALT + _SCATTER)

    def clear(self) -> None:
        for memory in self.shared:
            self._zero(memory, constant(memory.shared_words))

    def propose(self, slot: Cell, bin: Expr) -> None:
        """The last thread wins a line, so a bin's chance grows with the threads that have it."""
        tag, size = self._rows[slot] + bin + 1, self.spec.walk.workgroup_size
        rank = builtin("local_id") // max(size >> 32 - TAG_BITS, 1)
        self.body.emit("atomic_max", self._tags, self._line(tag), rank << TAG_BITS | tag)

    def add(self, slot: Cell, bin: Expr, amount: Expr) -> None:
        body = self.body
        tag = body.let("tag", self._rows[slot] + bin + 1)
        line = body.let("line", self._line(tag))
        is_held = body.let("is_held", self._tag(line).equals(tag))
        with body.when(is_held):
            self._own.add(line * self.spec.total.shared_words, amount)
        with body.when(~is_held):
            super().add(slot, bin, amount)

    def hand_on(self) -> None:
        body, spec = self.body, self.spec
        lines, size = constant(spec.keeping.tags), spec.walk.workgroup_size
        with counting(body, "line", builtin("local_id"), lines, size) as line:
            tag = body.let("tag", self._tag(line))
            with body.when(tag.differs(0)):
                first = body.let("first_word", line * spec.total.shared_words)
                self._totals.absorb(self._first_word(tag - 1), lambda n: [self._lines[first + n]])

    def _line(self, tag: Expr) -> Expr:
        return tag * self._scatter >> 33 - self.spec.keeping.tags.bit_length()

    def _tag(self, line: Expr) -> Expr:
        return self._tags[line] & (1 << TAG_BITS) - 1


HOMES = {"sink": Sink, "rows": Rows, "cache": Cache, "planes": Planes}
