"""Storing a workgroup's stretch of a result through shared memory."""

from collections.abc import Mapping, Sequence

from axisfold.kernels.access.tiles import Bounds, Cell, runs
from axisfold.planning.schedule.staging import padded, staged_words
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import WORD_BITS
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, argument, builtin, constant, maximum
from axisfold.syntax.statements import Memory
from axisfold.tensors.storage import ceil_div

STAGED = "staged"


class Staging:
    """For the elements from offset `start` up to `end`, which may lie before it."""

    def __init__(self, body: Body, walk: Walk, start: Expr, end: Expr) -> None:
        self._body, self._walk, (self._access,) = body, walk, walk.outputs
        self.memory = Memory(STAGED, shared_words=staged_words(walk))
        self._start = body.let("staged_start", start)
        self._count = body.let("staged_count", maximum(end, self._start) - self._start)

    def put(self, offset: Expr, words: Mapping[Cell, Sequence[Expr]], bounds: Bounds) -> None:
        body, (run,) = self._body, runs(self._walk, self._access)
        first = body.let("staged_at", offset - self._start)
        for place, cell in enumerate(run.cells):
            (word,) = body.let_all(["staged_word"], words[cell])
            with body.when(bounds.contains(cell)):
                body.store(self.memory, padded(first + place), word)

    def store(self, sink: Memory) -> None:
        """Every invocation must reach this."""
        body, walk, bits, local = (
            self._body,
            self._walk,
            self._access.element_bits,
            builtin("local_id"),
        )
        per_word, size, count = WORD_BITS // bits, walk.workgroup_size, self._count
        body.comment("Neighbouring threads store neighbouring words.")
        body.barrier()
        address = body.let("staged_address", argument(f"{sink.name}_base") + self._start)
        first = body.let("first_word", (address + (per_word - 1)) // per_word)
        head = body.let("head", first * per_word - address) if per_word > 1 else constant(0)
        whole = body.let("whole_words", (maximum(count, head) - head) // per_word)
        for turn in range(ceil_div(walk.unroll * walk.cells, per_word)):
            number = body.let("word_number", local + turn * size)
            with body.when(number < whole):
                at, word = head + number * per_word, constant(0)
                for place in range(per_word):
                    word |= self.memory[padded(at + place)] << place * bits
                body.emit("atomic_store" if sink.atomic else "store", sink, first + number, word)
        if per_word > 1:
            body.comment("Other workgroups have the rest of the first word and of the last.")
            tail = head + whole * per_word + local
            for at, is_own in ((local, (local < head) & (local < count)), (tail, tail < count)):
                with body.when(is_own):
                    element = body.let("element", self.memory[padded(at)])
                    body.store_item(sink, bits, address, at, element)
