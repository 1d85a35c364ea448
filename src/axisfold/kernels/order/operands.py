"""What the selecting kernels read and write."""

from collections.abc import Sequence

from axisfold.kernels.grid.placement import Placement, offset_of
from axisfold.kernels.thread.trips import Visit
from axisfold.planning.order.specs import INDICES, VALUES, Best
from axisfold.planning.space.jobs import MASK, SOURCE
from axisfold.planning.space.tiling import WORD_BITS, Access
from axisfold.reducers.numbers import Number
from axisfold.reducers.ranks import Fraction, Quantiles, high_first
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import U32, Expr, argument, constant, select, vector
from axisfold.syntax.products import FRACTION_WORDS
from axisfold.syntax.statements import Memory
from axisfold.syntax.wide import widen


def element_of(visit: Visit, skips_nan: bool) -> tuple[Number, Expr]:
    """It, and whether it takes part."""
    number, present = visit.inputs[SOURCE].number, visit.valid
    if MASK in visit.inputs:
        present &= visit.inputs[MASK].number.is_nonzero()
    return number, present & ~number.is_nan() if skips_nan else present


def q_at(quantiles: Quantiles, number: Expr, q_count: int) -> Fraction:
    """One of the pass's arguments."""

    def chosen(suffix: str, is_real: bool = False) -> Expr:
        type = quantiles.real if is_real else U32
        value = argument(f"q0{suffix}", type)
        for other in range(1, q_count):
            value = select(number.equals(other), argument(f"q{other}{suffix}", type), value)
        return value

    return Fraction([chosen(f"_word{n}") for n in range(FRACTION_WORDS)], chosen("", is_real=True))


def row_address(placement: Placement, name: str) -> Expr:
    return argument(f"{name}_base") + offset_of(placement.kept, name)


def own_slot(placement: Placement) -> Expr:
    """In a job whose first axis numbers a row's searches, quantiles or candidates."""
    return placement.kept.get(0, constant(0))


def scattered(access: Access) -> Memory:
    """A result that is written an element at a time."""
    return Memory(access.name, writable=True, atomic=access.element_bits < WORD_BITS)


def store_slot(
    body: Body, placement: Placement, memory: Memory, slot: Expr, number: Number
) -> None:
    offset = slot * argument(f"{memory.name}_slot_stride")
    address = body.let(f"{memory.name}_at", row_address(placement, memory.name) + offset)
    word = body.let("result", vector(number.stored()))
    body.store_item(memory, number.dtype.bits, address, constant(0), word)


def store_best(
    body: Body,
    placement: Placement,
    outputs: Sequence[tuple[Access, Memory]],
    slot: Expr,
    element: Number,
    position: Expr,
) -> None:
    for access, memory in outputs:
        assert access.dtype and access.name in (VALUES, INDICES)
        index = widen(position) if position.type is U32 else position
        own = element.cast(access.dtype) if access.name == VALUES else Number(access.dtype, index)
        store_slot(body, placement, memory, slot, own)


def split_candidate(best: Best, words: Sequence[Expr]) -> tuple[Expr, Expr]:
    """Its bits and its position."""
    own = best.keys.type.words
    return vector(words[:own]), vector(words[own : best.candidate_words])


def candidate_key(best: Best, words: Sequence[Expr]) -> list[Expr]:
    """No two of a row's are equal, and the best is the least."""
    bits, position = split_candidate(best, words)
    key = best.keys.best_first(bits, best.largest).named("key")
    return [*high_first(key), *high_first(position)]
