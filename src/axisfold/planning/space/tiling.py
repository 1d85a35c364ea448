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
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from axisfold.extents.symbolic import common_factor, is_open, magnitude, open_one, typical
from axisfold.planning.space.canonical import STILL, Axis, Stride
from axisfold.planning.space.jobs import Job, Operand
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import (
    OUR_FORM,
    TEXEL_COMPONENTS,
    VECTOR_BYTES,
    Storage,
    TextureForm,
    ceil_div,
)

WORD_BITS = 32
VECTOR_BITS = 8 * VECTOR_BYTES
#: The least that a GPU's shared cache moves.
SECTOR_BYTES = 32
#: From this size a job may get a kernel that few other shapes share. Smaller ones are over in
#: about the time of a dispatch, whatever their kernel.
LARGE_BYTES = 4 << 20


@dataclass(frozen=True)
class Access:
    """How a kernel reads or writes an operand's part of a tile.

    `run` lists the axes along which the tile is contiguous, innermost first. Runs move in aligned
    granules; one under a word means that a run can start or stop within a word.
    """

    name: str
    storage: Storage
    dtype: DType | None
    element_bits: int
    run: tuple[int, ...]
    granule_bits: int
    packed: bool
    still: tuple[int, ...]  # the axes along which it does not move
    strides_of: str  # outputs with equal strides share the arguments that hold them
    result: int
    halves: bool = False  # it stores each element by itself, since its runs may share words
    staged: bool = False  # it stores through shared memory
    form: TextureForm = OUR_FORM

    @property
    def shares_words(self) -> bool:
        """Whether an output is written by atomics."""
        return self.granule_bits < WORD_BITS and not self.halves


@dataclass(frozen=True)
class Tiling:
    """A job with a tile's extent along each of its axes."""

    job: Job
    tile: tuple[int, ...]
    #: Reduced axes along which the kernel loops, even if this job has only one tile there.
    varying: tuple[int, ...] = ()

    @cached_property
    def axes(self) -> list[tuple[Axis, int]]:
        return list(zip(self.job.box.axes, self.tile, strict=True))

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The tiles along each axis. A run-time extent is never baked in, even if one holds it."""
        counts = ((axis.extent, ceil_div(axis.extent, tile)) for axis, tile in self.axes)
        return tuple(open_one(n) if count == 1 and is_open(n) else count for n, count in counts)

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
        """The reduced axes that a thread steps along, each with its tile and their count."""
        return [(*self.axes[number], self.counts[number]) for number in self.loop_axes]

    @cached_property
    def loop_axes(self) -> list[int]:
        return [
            number
            for number, axis in enumerate(self.job.box.axes)
            if axis.reduced and (self.counts[number] != 1 or number in self.varying)
        ]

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
        return is_large(self.job)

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
        return next((count for count in self.counts if _is_several(count)), 1)

    @cached_property
    def is_row_walk(self) -> bool:
        """Whether neighbouring tiles in memory belong to the same outputs."""
        return next(
            (a.reduced for (a, _), n in zip(self.axes, self.counts, strict=True) if _is_several(n)),
            True,
        )

    @cached_property
    def inputs(self) -> tuple[Access, ...]:
        return tuple(map(self._access, range(len(self.job.inputs))))

    @cached_property
    def outputs(self) -> tuple[Access, ...]:
        return tuple(map(self._access, range(len(self.job.inputs), len(self.job.operands))))

    @property
    def lead(self) -> Access:
        return self.inputs[0]

    @cached_property
    def loaded_bits(self) -> int:
        """Those of one tile, in the inputs that change from step to step."""
        loaded = (each for each in self.inputs if not self.is_invariant(each))
        return sum(self.cells(each) * each.element_bits for each in loaded)

    def is_invariant(self, access: Access) -> bool:
        """Whether a further input is the same in all of a thread's tiles, and so loaded once."""
        return access is not self.lead and all(n in access.still for n in self.loop_axes)

    def cells(self, access: Access) -> int:
        """An operand's distinct elements in one tile."""
        return math.prod(tile for n, tile in enumerate(self.tile) if n not in access.still)

    def run_elements(self, access: Access) -> int:
        length = math.prod(self.tile[number] for number in access.run)
        return min(length, TEXEL_COMPONENTS) if access.packed else length

    def runs(self, access: Access) -> int:
        return ceil_div(self.cells(access), self.run_elements(access))

    def transfers(self, access: Access) -> int:
        """The load or store instructions for one tile."""
        if access.storage is not Storage.BUFFER:
            return self.runs(access)
        if access.halves:
            return self.cells(access)
        bits = self.run_elements(access) * access.element_bits
        reach = bits + max(WORD_BITS - access.granule_bits, 0)
        return self.runs(access) * ceil_div(reach, max(access.granule_bits, WORD_BITS))

    def _run(self, strides: Sequence[Stride], operand: Operand) -> tuple[int, ...]:
        tiled = [number for number, tile in enumerate(self.tile) if tile > 1]
        if operand.packed:
            return tuple(number for number in tiled if strides[number].packed)
        run, length = [], 1
        for number in sorted(tiled, key=lambda number: magnitude(strides[number].step)):
            if strides[number].step == length:
                run.append(number)
                length *= self.tile[number]
                if _is_several(self.counts[number]):
                    break
        return tuple(run)

    def _access(self, index: int) -> Access:
        job = self.job
        operand, is_output = job.operands[index], index >= len(job.inputs)
        strides = [axis.strides[index] for axis in job.box.axes]
        run = self._run(strides, operand)
        length = TEXEL_COMPONENTS if operand.packed else math.prod(self.tile[n] for n in run)
        boundaries = [job.box.bases[index]]
        for number, (stride, tile) in enumerate(zip(strides, self.tile, strict=True)):
            if _is_several(self.counts[number]):
                boundaries.append(stride.offset(tile))
            if tile > 1 and (number not in run or stride.packed):
                boundaries.append(stride.step)
        if is_output and not operand.packed:
            boundaries += [length, *self._cut_short(run, index)]
        widest = min(VECTOR_BITS, 1 << (length * operand.element_bits - 1).bit_length())
        granule = common_factor(
            widest,
            8 * operand.nbytes if operand.storage is Storage.BUFFER else 0,
            *(boundary * operand.element_bits for boundary in boundaries),
        )
        if granule < widest and not (is_output or self.is_large):
            granule = min(granule, WORD_BITS)  # Half vectors would not earn back their programs.
        peers = range(len(job.inputs) if is_output else index, index + 1)
        alike = (n for n in peers if all(a.strides[n] == a.strides[index] for a in job.box.axes))
        return Access(
            operand.name,
            operand.storage,
            operand.dtype,
            operand.element_bits,
            run,
            granule,
            operand.packed,
            tuple(number for number, stride in enumerate(strides) if stride == STILL),
            job.operands[next(alike)].name,
            operand.result,
            operand.has_half_stores and granule < WORD_BITS,
            form=operand.form,
        )

    def _cut_short(self, run: tuple[int, ...], output: int) -> list[int]:
        """The length of the last run along its axis, unless only padding follows it."""
        if not run:
            return []
        axis, tile = self.axes[run[-1]]
        stride = axis.strides[output]
        if self.job.box.bases[output] + stride.offset(axis.extent) == self.job.operands[output].end:
            return []
        return [axis.extent % tile * stride.step]


def is_large(job: Job) -> bool:
    return typical(job.box.size) * job.lead.element_bytes >= LARGE_BYTES


def _is_several(count: int) -> bool:
    """Or may be, at run time."""
    return count not in (0, 1)
