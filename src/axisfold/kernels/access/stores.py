"""Writing a tile of results or of partial states."""

from collections.abc import Callable, Sequence

from axisfold.kernels.access.loads import granule_index
from axisfold.kernels.access.tiles import Bounds, Cell, runs, texel_coordinates
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import WORD_BITS, Access
from axisfold.reducers.numbers import Number
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import F32, Expr, constant, convert, select, to_bits, vector
from axisfold.syntax.functions import function
from axisfold.syntax.statements import Memory
from axisfold.tensors.dtypes import BFLOAT16, FLOAT16
from axisfold.tensors.storage import TEXEL_COMPONENTS, Storage, ceil_div


def store_tile(
    body: Body,
    walk: Walk,
    memory: Memory,
    access: Access,
    address: Expr,
    words_of: Callable[[Cell], Sequence[Expr]],
    bounds: Bounds,
) -> None:
    for run in runs(walk, access):
        inside = [bounds.contains(cell) for cell in run.cells]
        elements = [words_of(cell) for cell in run.cells]
        if access.packed or access.shares_words:
            # Padding is zero, and so are the bits that another team will fill.
            elements = [
                [select(ok, words[0], 0)] for ok, words in zip(inside, elements, strict=True)
            ]
        if access.packed:
            elements += [[constant(0)]] * (TEXEL_COMPONENTS - len(elements))
        words = [word for element in elements for word in element]
        start = body.let("destination", address + run.offset)
        if access.storage is not Storage.BUFFER:
            if access.form.is_normalized:
                words = [_fraction(access, word) for word in words]
            with body.when(inside[0]):
                body.emit(
                    "store_texel", memory, *texel_coordinates(start, memory.name), vector(words)
                )
        elif access.halves:
            for place, (is_inside, word) in enumerate(zip(inside, words, strict=True)):
                with body.when(is_inside):
                    body.emit("store_half", memory, start + place, word)
        elif access.shares_words:
            _store_within_words(body, memory, access, start, words, inside)
        else:
            _store_granules(body, memory, access, start, _packed(words, access), inside)


def stored_words(body: Body, access: Access, number: Number) -> Sequence[Expr]:
    """A result as `store_tile` takes it."""
    number = Number(number.dtype, body.let("result", number.bits))
    if access.storage is Storage.BUFFER or number.dtype is BFLOAT16:
        return number.stored()
    # Already rounded to 16 bits, the value passes through the texture unit unchanged.
    return [to_bits(number.to_real(F32)) if number.dtype is FLOAT16 else number.bits]


def _fraction(access: Access, stored: Expr) -> Expr:
    """A quarter of a step above it, since a device may round to the nearest step or down."""
    largest = (1 << access.element_bits) - 1
    return to_bits((convert(stored & largest, F32) + 0.25) * (1 / largest))


def _packed(values: Sequence[Expr], access: Access) -> list[Expr]:
    per_word = max(WORD_BITS // access.element_bits, 1)
    words = [constant(0)] * ceil_div(len(values), per_word)
    for position, value in enumerate(values):
        words[position // per_word] |= value << position % per_word * access.element_bits
    return words


def _store_granules(
    body: Body,
    memory: Memory,
    access: Access,
    start: Expr,
    words: Sequence[Expr],
    inside: Sequence[Expr],
) -> None:
    first, width = (
        body.let(f"{memory.name}_index", granule_index(start, access)),
        memory.element.words,
    )
    for granule, word in enumerate(range(0, len(words), width)):
        with body.when(inside[word * WORD_BITS // access.element_bits]):
            body.store(memory, first + granule, vector(words[word : word + width]))


def _store_within_words(
    body: Body,
    memory: Memory,
    access: Access,
    start: Expr,
    values: Sequence[Expr],
    inside: Sequence[Expr],
) -> None:
    """A word that several teams share is changed by integer atomics, each on its own bits.

    The outcome does not depend on their order, nor on what the word held.
    """
    per_word, ones = WORD_BITS // access.element_bits, (1 << access.element_bits) - 1
    first, shift = body.let_all(
        [f"{memory.name}_index", f"{memory.name}_shift"],
        [start // per_word, start % per_word * access.element_bits],
    )
    zero = [constant(0)]
    words = zero + [body.let("packed_word", word) for word in _packed(values, access)] + zero
    masks = (
        zero
        + [body.let("owned", m) for m in _packed([select(ok, ones, 0) for ok in inside], access)]
        + zero
    )
    reach = len(values) * access.element_bits + WORD_BITS - access.granule_bits
    for n in range(ceil_div(reach, WORD_BITS)):
        word = body.let("new_bits", _funnel_left(words[n], words[n + 1], shift))
        mask = body.let("own_bits", _funnel_left(masks[n], masks[n + 1], shift))
        with body.when(mask.equals(-1)):
            body.emit("atomic_store", memory, first + n, word)
        with body.when(mask.differs(-1) & mask.differs(0)):
            body.emit("atomic_and", memory, first + n, ~mask)
            body.emit("atomic_or", memory, first + n, word)


@function
def _funnel_left(low: Expr, high: Expr, shift: Expr) -> Expr:
    return high << shift | low >> 1 >> 31 - shift
