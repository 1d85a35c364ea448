"""The tiles that are worth trying on a job."""

import math
from collections.abc import Sequence

from axisfold.planning.space.canonical import Axis
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tiling import VECTOR_BITS, WORD_BITS, Tiling, is_large
from axisfold.tensors.storage import TEXEL_COMPONENTS, Storage

#: A CPU's: four cache lines.
WIDEST_TILE_BITS = 2048
#: Each baked extent is a program of its own, and longer rows load well without baking.
MAX_BAKED_ELEMENTS = 8
#: A large job of narrow elements gains from baking rows up to this length too.
MAX_WHOLE_ROW = 32
#: Beyond these, a thread's tile and states no longer fit in a GPU's registers.
MAX_TILE_BITS = 8 * VECTOR_BITS
MAX_TILE_ELEMENTS = 64
MAX_STATE_WORDS = 64


def tilings(
    job: Job, state_words: int, widest_bits: int, followed: Sequence[int] = (0,)
) -> list[Tiling]:
    """The tilings worth comparing. The first is the smallest that the layouts allow.

    The others are contiguous in one of the `followed` operands.
    """
    axes = job.box.axes
    contiguous = (tile for n in followed for tile in _contiguous_tiles(job, n, widest_bits))
    choices = [{}, *contiguous, *_texel_columns(job), *_whole_rows(job)]
    choices += [wider for choice in choices for wider in _filling_words(job, choice)]

    def tile_along(axis: Axis, wanted: int) -> int:
        if axis.is_packed and (wanted % TEXEL_COMPONENTS or not job.lead.packed):
            wanted = TEXEL_COMPONENTS
        return max(min(wanted, axis.extent), 1)

    tiles = (
        tuple(tile_along(a, choice.get(n, 1)) for n, a in enumerate(axes)) for choice in choices
    )
    found = [Tiling(job, tile) for tile in dict.fromkeys(tiles)]
    widest_element = max(min(each.element_bits, 64) for each in job.inputs)
    if job.reads_states:
        widest_element = job.lead.element_bits
    return found[:1] + [
        tiling
        for tiling in found[1:]
        if tiling.elements <= MAX_TILE_ELEMENTS
        and tiling.elements * widest_element <= max(MAX_TILE_BITS, widest_bits)
        and tiling.slots * state_words <= MAX_STATE_WORDS
    ]


def _contiguous_tiles(job: Job, operand: int, widest_bits: int) -> list[dict[int, int]]:
    """Whole inner axes, then enough of the next to fill each width from half a word up."""
    widths = [widest_bits >> n for n in range(widest_bits.bit_length() - 4)]
    choices: list[dict[int, int]] = []
    whole: dict[int, int] = {}
    length = 1
    for number, axis in enumerate(job.box.axes):
        if job.operands[operand].packed or axis.strides[operand].step != length:
            break
        bits = length * job.operands[operand].element_bits
        choices += [whole | {number: width // math.gcd(width, bits)} for width in widths]
        length *= axis.extent
        if not 0 < length <= MAX_BAKED_ELEMENTS:
            break
        whole = whole | {number: axis.extent}
        choices.append(whole)
    return choices


def _whole_rows(job: Job) -> list[dict[int, int]]:
    """A short row of narrow elements, where masks and steps would cost more than the elements."""
    is_worth_it = job.lead.element_bits < WORD_BITS and not job.lead.packed and is_large(job)
    return [
        {0: axis.extent}
        for axis in job.box.axes[:1]
        if is_worth_it and axis.reduced and axis.lead.step == 1 and axis.extent <= MAX_WHOLE_ROW
    ]


def _texel_columns(job: Job) -> list[dict[int, int]]:
    """Texels above one another: a GPU stores a texture in blocks of several rows."""
    row = TEXEL_COMPONENTS << job.lead.coordinate_bits[0]
    return [
        {number: rows * (TEXEL_COMPONENTS if axis.is_packed else 1)}
        for number, axis in enumerate(job.box.axes)
        for rows in (2, 4)
        if job.lead.storage is not Storage.BUFFER and axis.lead.step == row
    ]


def _filling_words(job: Job, choice: dict[int, int]) -> list[dict[int, int]]:
    """The same tile with enough neighbouring outputs to store a whole word."""
    per_word = max(WORD_BITS // min(operand.element_bits for operand in job.outputs), 1)
    kept = sorted(enumerate(job.box.axes), key=lambda pair: pair[1].output.step)
    wider, length = [], 1
    for number, axis in kept:
        if axis.output.step == length and length % per_word:
            enough = per_word // math.gcd(per_word, length)
            wider += [choice | {number: enough}] * (choice.get(number, 1) < enough)
            if choice.get(number, 1) >= axis.extent:  # The tile's outputs go on in the next axis.
                length *= axis.extent
    return wider
