"""Reading and writing one lane's elements, each by itself, for a compiler to gather in vectors."""

from collections.abc import Callable, Iterator, Sequence

from axisfold.kernels.access.tiles import Cell, runs
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import WORD_BITS, Access
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, argument, constant, to_words, vector
from axisfold.syntax.statements import ITEM_BITS, Memory
from axisfold.tensors.storage import ceil_div


def load_lane(
    body: Body, walk: Walk, memory: Memory, access: Access, address: Expr, lane: Expr
) -> dict[Cell, list[Expr]]:
    """The words of each element."""
    items = ceil_div(access.element_bits, max(ITEM_BITS))
    bits, loaded = access.element_bits // items, dict[Cell, list[Expr]]()
    for cell, first, index in _places(walk, access, address, lane):
        for number in range(items):
            item = memory.item(bits, first * items, index * items + number)
            loaded.setdefault(cell, []).extend(to_words(body.let(f"{memory.name}_data", item)))
    return loaded


def store_lane(
    body: Body,
    walk: Walk,
    memory: Memory,
    access: Access,
    address: Expr,
    words_of: Callable[[Cell], Sequence[Expr]],
    lane: Expr,
) -> None:
    for cell, first, index in _places(walk, access, address, lane):
        words = words_of(cell)
        if access.dtype is not None and access.element_bits in ITEM_BITS:
            body.store_item(memory, access.element_bits, first, index, vector(words))
            continue
        for number, word in enumerate(words):
            body.store_item(
                memory, WORD_BITS, first * len(words), index * len(words) + number, word
            )


def _places(
    walk: Walk, access: Access, address: Expr, lane: Expr
) -> Iterator[tuple[Cell, Expr, Expr]]:
    """Each cell with its address in two parts, of which the first is the same in every lane."""
    assert walk.lanes
    axis, found = walk.lanes.axis, list(runs(walk, access))
    step = sum(len(run.cells) for run in found)
    for offset, cells in found:
        for number, cell in enumerate(cells):
            if axis in access.still:
                yield cell, address + offset, constant(number)
            elif access.name in walk.lanes.adjacent:
                yield cell, address + offset, lane * step + number
            else:  # The stride may be negative, and then the sum must wrap.
                moved = lane * argument(f"axis{axis}_{access.strides_of}_stride")
                yield cell, constant(0), address + offset + moved + number
