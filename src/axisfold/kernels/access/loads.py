"""Reading runs of elements or of partial states."""

import math
from collections.abc import Sequence

from axisfold.kernels.access.tiles import texel_coordinates
from axisfold.planning.space.tiling import WORD_BITS, Access
from axisfold.reducers.numbers import Number, loaded_dtype
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    F32,
    U32,
    WORD_VECTORS,
    Expr,
    argument,
    convert,
    from_bits,
    minimum,
    select,
    to_words,
)
from axisfold.syntax.statements import Memory
from axisfold.tensors.storage import TEXEL_COMPONENTS, Storage, ceil_div, component_dtype


def memory_for(access: Access, writable: bool = False) -> Memory:
    name = access.name
    if access.storage is not Storage.BUFFER:
        assert access.dtype is not None
        storage, component = access.storage, component_dtype(access.dtype)
        return Memory(
            name, storage=storage, component=component, writable=writable, form=access.form
        )
    element = WORD_VECTORS[max(access.granule_bits // WORD_BITS, 1)]
    atomic = writable and access.shares_words
    return Memory(name, element, writable=writable, atomic=atomic, halves=access.halves)


def granule_index(address: Expr, access: Access) -> Expr:
    """The granule at which an aligned run starts."""
    common = math.gcd(access.element_bits, access.granule_bits)
    return address // (access.granule_bits // common) * (access.element_bits // common)


def load_run(
    body: Body, memory: Memory, access: Access, address: Expr, phase: Expr, inside: Sequence[Expr]
) -> list[Expr]:
    """The words of a run's elements; for a texture, a word for each component.

    What is outside the tensor is read from address 0 instead, for the caller to mask: a load
    behind a branch could not be in flight together with the others. `phase` is any address at the
    same place within its word.
    """
    if access.storage is not Storage.BUFFER:
        coordinates = texel_coordinates(select(inside[0], address, 0), memory.name)
        texel = to_words(body.let(f"{memory.name}_data", memory.fetch(coordinates)))
        is_whole = access.granule_bits == TEXEL_COMPONENTS * access.element_bits
        words = texel if is_whole else [_component(body, memory, texel, address)]
        if access.form.is_normalized:
            return [_stored_integer(body, access, word) for word in words[: len(inside)]]
        return words
    bits = len(inside) * access.element_bits
    if access.granule_bits < WORD_BITS:
        return _load_unaligned(body, memory, access, select(inside[0], address, 0), phase, bits)
    first = body.let(f"{memory.name}_index", select(inside[0], granule_index(address, access), 0))
    words = []
    for granule in range(ceil_div(bits, access.granule_bits)):
        needed = inside[granule * access.granule_bits // access.element_bits]
        is_sure = needed is inside[0]
        data = (
            memory.after(first, granule) if is_sure else memory[select(needed, first + granule, 0)]
        )
        words += to_words(body.let(f"{memory.name}_data", data))
    return words


def _component(body: Body, memory: Memory, texel: Sequence[Expr], address: Expr) -> Expr:
    is_even, is_low = body.let_all(
        ["is_even", "is_low"], [(address & 1).equals(0), (address & 2).equals(0)]
    )
    low, high = select(is_even, texel[0], texel[1]), select(is_even, texel[2], texel[3])
    return body.let(f"{memory.name}_word", select(is_low, low, high))


def _stored_integer(body: Body, access: Access, fraction: Expr) -> Expr:
    largest = float((1 << access.element_bits) - 1)
    return body.let(f"{access.name}_stored", convert(from_bits(fraction, F32) * largest + 0.5, U32))


def _load_unaligned(
    body: Body, memory: Memory, access: Access, address: Expr, phase: Expr, bits: int
) -> list[Expr]:
    """Read every word that the run may touch, and shift it to the start of the first."""
    per_word = WORD_BITS // access.element_bits
    first, shift = body.let_all(
        [f"{memory.name}_index", f"{memory.name}_shift"],
        [address // per_word, phase % per_word * access.element_bits],
    )
    touched = ceil_div(bits + WORD_BITS - access.granule_bits, WORD_BITS)
    last_word = argument(f"{memory.name}_last_word")
    words = [
        body.let(f"{memory.name}_data", memory[minimum(first + n, last_word) if n else first])
        for n in range(touched)
    ]
    if touched == 1:
        return [body.let(f"{memory.name}_word", words[0] >> shift)]
    # A product, since a shift by 32 is undefined.
    raised = body.let("raised", 2 << 31 - shift)
    return [
        body.let(
            f"{memory.name}_word",
            (words[n] >> shift) + (words[n + 1] * raised if n + 1 < touched else 0),
        )
        for n in range(ceil_div(bits, WORD_BITS))
    ]


def filled(
    body: Body,
    access: Access,
    words: Sequence[Expr],
    valid: Expr,
    length: Expr | None,
    neutral: int,
) -> list[Expr]:
    """A run's words with a neutral element in place of each that is absent.

    For narrow elements this is cheaper than masking them one by one. `length` counts those that
    are there, where the run may be cut short.
    """
    fill = sum(neutral << shift for shift in range(0, WORD_BITS, access.element_bits))
    if length is None:
        return [body.let("filled_word", select(valid, word, fill)) for word in words]
    bits = body.let("valid_bits", select(valid, length * access.element_bits, 0))
    edge = body.let("edge_bits", (1 << bits % WORD_BITS) - 1)
    keeps = [
        select(bits >= start + WORD_BITS, -1, select(bits >= start, edge, 0) if start else edge)
        for start in range(0, len(words) * WORD_BITS, WORD_BITS)
    ]
    return [
        body.let("filled_word", (word ^ fill) & keep ^ fill)
        for word, keep in zip(words, keeps, strict=True)
    ]


def number_at(access: Access, words: Sequence[Expr], position: int) -> Number:
    assert access.dtype is not None
    if access.storage is Storage.BUFFER:
        return Number.unpack(access.dtype, words, position)
    return Number.unpack(loaded_dtype(access.dtype, access.storage), [words[position]], 0)
