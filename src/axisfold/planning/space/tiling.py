"""Tiles: the block of elements that one thread takes in one step.

A tile is what makes loads and stores wide. With 16-byte loads of float32:

    row walk          column walk       narrow columns      short rows
    (n, [m])          ([n], m)          ([n], 3)            (n, [3])
    a a a a . . .     a b c d . . .     a b c               a a a
    . . . . . . .     . . . . . . .     a b c               b b b
                                        a b c               c c c
                                        a b c               d d d

where brackets mark the reduced axis and each partial is one accumulator. In the last two, a tiny
axis is baked in whole so that four of its rows make three vectors.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from axisfold.planning.space.canonical import Axis, Side
from axisfold.planning.space.jobs import Job, Operand
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import TEXEL_COMPONENTS, VECTOR_BYTES, Storage, ceil_div

WORD_BITS = 32
VECTOR_BITS = 8 * VECTOR_BYTES
#: The least that a GPU's shared cache moves.
SECTOR_BYTES = 32
#: Each baked extent is a program of its own, and longer rows load well without baking.
MAX_BAKED_ELEMENTS = 8
#: A large job of narrow elements gains from baking rows up to this length too.
MAX_WHOLE_ROW = 32
#: Beyond these, a thread's tile and states no longer fit in a GPU's registers.
MAX_TILE_BITS = 8 * VECTOR_BITS
MAX_TILE_ELEMENTS = 64
MAX_STATE_WORDS = 64
#: From this size a job may get a kernel that few other shapes share. Smaller ones are over in
#: about the time of a dispatch, whatever their kernel.
LARGE_BYTES = 4 << 20


@dataclass(frozen=True)
class Access:
    """How a kernel reads or writes a tile.

    `run` lists the axes along which the tile is contiguous, innermost first. Runs move in aligned
    granules; one under a word means that a run can start or stop within a word.
    """

    storage: Storage
    dtype: DType | None
    element_bits: int
    run: tuple[int, ...]
    granule_bits: int
    packed: bool
    result: int = 0  # which of the fused reducers a target takes


@dataclass(frozen=True)
class Tiling:
    """A job with a tile's extent along each of its axes."""

    job: Job
    tile: tuple[int, ...]

    @cached_property
    def axes(self) -> list[tuple[Axis, int]]:
        return list(zip(self.job.box.axes, self.tile, strict=True))

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The tiles along each axis."""
        return tuple(ceil_div(axis.extent, tile) for axis, tile in self.axes)

    @cached_property
    def teams(self) -> int:
        """The tiles across the kept axes. A team is the threads that share one of them."""
        return math.prod(
            n for (a, _), n in zip(self.axes, self.counts, strict=True) if not a.reduced
        )

    @cached_property
    def steps(self) -> int:
        """The tiles that each team reduces."""
        return math.prod(n for (a, _), n in zip(self.axes, self.counts, strict=True) if a.reduced)

    @cached_property
    def elements(self) -> int:
        return math.prod(self.tile)

    @cached_property
    def slots(self) -> int:
        """The outputs in a tile."""
        return math.prod(tile for axis, tile in self.axes if not axis.reduced)

    @cached_property
    def has_ragged_rows(self) -> bool:
        """Whether the last tile along a reduced axis is not full."""
        return any(axis.reduced and axis.extent % tile for axis, tile in self.axes)

    @cached_property
    def depth(self) -> int:
        """A tile's elements for each of its outputs."""
        return self.elements // self.slots

    @cached_property
    def loops(self) -> list[tuple[Axis, int, int]]:
        """The reduced axes of more than one tile, each with its tile and their count."""
        triples = zip(self.job.box.axes, self.tile, self.counts, strict=True)
        return [(axis, tile, n) for axis, tile, n in triples if axis.reduced and n != 1]

    @cached_property
    def full_steps(self) -> int:
        """The leading tiles that the end of the outermost reduced axis does not cut short."""
        ragged = [n for axis, tile, n in self.loops[-1:] if axis.extent % tile]
        return self.steps - sum(self.steps // n for n in ragged)

    @cached_property
    def has_ragged_inner_rows(self) -> bool:
        return any(axis.extent % tile for axis, tile, _ in self.loops[:-1])

    @cached_property
    def is_large(self) -> bool:
        return _is_large(self.job)

    @cached_property
    def has_rising_positions(self) -> bool:
        """Whether a thread's tiles come in the order of the arg functions' indices."""
        weight, is_whole = 1, True
        for axis, tile in self.axes:
            if axis.reduced:
                if axis.weight != weight or (tile > 1 and not is_whole):
                    return False
                weight, is_whole = weight * axis.extent, is_whole and tile == axis.extent
        return True

    @cached_property
    def row_tiles(self) -> int:
        """The tiles along the innermost axis that has several."""
        return next((count for count in self.counts if count > 1), 1)

    @cached_property
    def is_row_walk(self) -> bool:
        """Whether neighbouring tiles in memory belong to the same outputs."""
        return next(
            (a.reduced for (a, _), n in zip(self.axes, self.counts, strict=True) if n > 1), True
        )

    @cached_property
    def source(self) -> Access:
        return self._access("source", self.job.source)

    @cached_property
    def targets(self) -> tuple[Access, ...]:
        return tuple(self._access("target", operand) for operand in self.job.targets)

    def run_elements(self, access: Access) -> int:
        length = math.prod(self.tile[number] for number in access.run)
        return min(length, TEXEL_COMPONENTS) if access.packed else length

    def _run(self, side: Side, operand: Operand) -> tuple[int, ...]:
        tiled = [(n, axis) for n, (axis, tile) in enumerate(self.axes) if tile > 1]
        if operand.packed:
            return tuple(number for number, axis in tiled if axis.stride(side).packed)
        run, length = [], 1
        for number, axis in sorted(tiled, key=lambda pair: pair[1].stride(side).step):
            if axis.stride(side).step == length:
                run.append(number)
                length *= self.tile[number]
                if self.counts[number] > 1:
                    break
        return tuple(run)

    def _access(self, side: Side, operand: Operand) -> Access:
        run = self._run(side, operand)
        length = (
            TEXEL_COMPONENTS if operand.packed else math.prod(self.tile[number] for number in run)
        )
        boundaries = [self.job.box.base(side)]
        for number, (axis, tile) in enumerate(self.axes):
            stride = axis.stride(side)
            if self.counts[number] > 1:
                boundaries.append(stride.offset(tile))
            if tile > 1 and (number not in run or stride.packed):
                boundaries.append(stride.step)
        if side == "target" and not operand.packed:
            boundaries += [length, *self._cut_short(run, operand)]
        granule = math.gcd(
            min(VECTOR_BITS, 1 << (length * operand.element_bits - 1).bit_length()),
            8 * operand.nbytes if operand.storage is Storage.BUFFER else 0,
            *(boundary * operand.element_bits for boundary in boundaries),
        )
        number = operand.resource.number if operand.resource.role == "result" else 0
        return Access(
            operand.storage,
            operand.dtype,
            operand.element_bits,
            run,
            granule,
            operand.packed,
            number,
        )

    def _cut_short(self, run: tuple[int, ...], operand: Operand) -> list[int]:
        """The length of the last run along its axis, unless only padding follows it."""
        if not run:
            return []
        axis, tile = self.axes[run[-1]]
        if self.job.box.target_base + axis.target.offset(axis.extent) == operand.end:
            return []
        return [axis.extent % tile * axis.target.step]


def tilings(job: Job, state_words: int, widest_bits: int) -> list[Tiling]:
    """The tilings worth comparing. The first is the smallest that the layouts allow."""
    axes = job.box.axes
    choices = [{}, *_contiguous_tiles(job, widest_bits), *_texel_columns(job), *_whole_rows(job)]
    choices += [wider for choice in choices for wider in _filling_words(job, choice)]

    def tile_along(axis: Axis, wanted: int) -> int:
        if axis.is_packed and (wanted % TEXEL_COMPONENTS or not job.source.packed):
            wanted = TEXEL_COMPONENTS
        return max(min(wanted, axis.extent), 1)

    tiles = (
        tuple(tile_along(a, choice.get(n, 1)) for n, a in enumerate(axes)) for choice in choices
    )
    found = [Tiling(job, tile) for tile in dict.fromkeys(tiles)]
    return found[:1] + [
        tiling
        for tiling in found[1:]
        if tiling.elements <= MAX_TILE_ELEMENTS
        and tiling.elements * job.source.element_bits <= max(MAX_TILE_BITS, widest_bits)
        and tiling.slots * state_words <= MAX_STATE_WORDS
    ]


def _contiguous_tiles(job: Job, widest_bits: int) -> list[dict[int, int]]:
    """Whole inner axes, then enough of the next to fill each width from half a word up."""
    widths = [widest_bits >> n for n in range(widest_bits.bit_length() - 4)]
    choices: list[dict[int, int]] = []
    whole: dict[int, int] = {}
    length = 1
    for number, axis in enumerate(job.box.axes):
        if job.source.packed or axis.source.step != length:
            break
        bits = length * job.source.element_bits
        choices += [whole | {number: width // math.gcd(width, bits)} for width in widths]
        length *= axis.extent
        if not 0 < length <= MAX_BAKED_ELEMENTS:
            break
        whole = whole | {number: axis.extent}
        choices.append(whole)
    return choices


def _whole_rows(job: Job) -> list[dict[int, int]]:
    """A short row of narrow elements, where masks and steps would cost more than the elements."""
    is_worth_it = job.source.element_bits < WORD_BITS and not job.source.packed and _is_large(job)
    return [
        {0: axis.extent}
        for axis in job.box.axes[:1]
        if is_worth_it and axis.reduced and axis.source.step == 1 and axis.extent <= MAX_WHOLE_ROW
    ]


def _is_large(job: Job) -> bool:
    return job.box.size * job.source.element_bytes >= LARGE_BYTES


def _texel_columns(job: Job) -> list[dict[int, int]]:
    """Texels above one another: a GPU stores a texture in blocks of several rows."""
    row = TEXEL_COMPONENTS << job.source.coordinate_bits[0]
    return [
        {number: rows * (TEXEL_COMPONENTS if axis.is_packed else 1)}
        for number, axis in enumerate(job.box.axes)
        for rows in (2, 4)
        if job.source.storage is not Storage.BUFFER and axis.source.step == row
    ]


def _filling_words(job: Job, choice: dict[int, int]) -> list[dict[int, int]]:
    """The same tile with enough neighbouring outputs to store a whole word."""
    per_word = max(WORD_BITS // min(operand.element_bits for operand in job.targets), 1)
    kept = sorted(enumerate(job.box.axes), key=lambda pair: pair[1].target.step)
    wider, length = [], 1
    for number, axis in kept:
        if axis.target.step == length and length % per_word:
            enough = per_word // math.gcd(per_word, length)
            wider += [choice | {number: enough}] * (choice.get(number, 1) < enough)
            if choice.get(number, 1) >= axis.extent:  # The tile's outputs go on in the next axis.
                length *= axis.extent
    return wider
