"""Results that pass through shared memory, so that a workgroup stores whole lines of them.

Rows of an odd length start within words and sectors. Stored by their own threads, they send each
sector to the shared cache several times, and an H200 takes only about 120 sectors a nanosecond.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.extents.symbolic import highest
from axisfold.planning.device.limits import KIB, Limits
from axisfold.planning.device.machines import MACHINES
from axisfold.planning.schedule.stretching import typical_job
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.tiling import SECTOR_BYTES, WORD_BITS, Access, Tiling
from axisfold.tensors.storage import WORD_BYTES, Storage

#: A gap after each row of banks keeps the threads' tiles from starting in the same few.
BANKS = 32
#: Staging paid from this `store_scatter`: 0.5 times the time at 8, and 1.08 times at 4 to 6. A
#: map has less else to do, and gained from the second.
STAGED_SCATTER, MAP_STAGED_SCATTER = 6, 2.6
MOST_STAGED_BYTES = 40 * KIB
#: Where teams share words, their atomics took 4 to 5 ps an element, whatever the tile.
ATOMIC_SCATTER = 30


def store_scatter(tiling: Tiling, access: Access, size: Any, threads: Any, simd_width: int) -> Any:
    """The sectors that store instructions touch, for each one that the results fill."""
    if access.storage is not Storage.BUFFER or access.packed or access.still:
        return np.ones_like(threads, float)
    if access.shares_words:
        return np.full_like(threads, ATOMIC_SCATTER, float)
    itemsize, operand = access.element_bits // 8, len(tiling.inputs) + tiling.outputs.index(access)
    run = tiling.run_elements(access) * itemsize
    pairs = zip(tiling.axes, tiling.counts, strict=True)
    steps = [abs(x.strides[operand].offset(tile)) * itemsize for (x, tile), n in pairs if n > 1]
    side_by_side = threads if tiling.is_row_walk and tiling.steps > 1 else size // threads
    if not steps or steps[0] > run:
        side_by_side = np.ones_like(threads)
    side_by_side = np.minimum(side_by_side, min(tiling.row_tiles, simd_width))
    span, stretches = side_by_side * run, simd_width / side_by_side
    aligned_to = np.gcd(span, math.gcd(SECTOR_BYTES, *steps[1:]))
    apart = np.minimum((span + SECTOR_BYTES - aligned_to) / SECTOR_BYTES, side_by_side)
    if len(steps) > 1 and tiling.is_row_walk:  # Short rows share sectors with the next.
        apart = np.minimum(apart, steps[1] / SECTOR_BYTES + 1 / stretches)
    stores = tiling.transfers(access) / tiling.runs(access)
    touched = stores * stretches * apart
    return np.maximum(touched * SECTOR_BYTES / (simd_width * run), 1)


def is_staged(tiling: Tiling, size: Any, threads: Any, unroll: Any, limits: Limits) -> Any:
    """For one schedule, or NumPy columns of many. It leaves a quarter of shared memory free."""
    if not can_stage(tiling, limits):
        return np.zeros_like(threads, bool)
    if tiling.job.is_open:
        usual = Tiling(typical_job(tiling.job), tiling.tile)
        is_held = threads * unroll >= highest(tiling.steps)
        return is_held and is_staged(usual, size, threads, unroll, limits)
    (access,), simd_width = tiling.outputs, MACHINES[limits.device_class].simd_width
    room = min(MOST_STAGED_BYTES, limits.shared_bytes * 3 // 4) // WORD_BYTES
    least = STAGED_SCATTER if tiling.job.box.count > 1 else MAP_STAGED_SCATTER
    return (
        (
            has_wide_stores(tiling)
            | (store_scatter(tiling, access, size, threads, simd_width) > least)
        )
        & (threads * unroll >= tiling.steps)
        & (padded(size * unroll * tiling.elements) <= room)
        & (size >= WORD_BITS // access.element_bits)
    )


def has_wide_stores(tiling: Tiling) -> bool:
    """Threads that each store more than a sector fill the unit's cache with unfinished lines."""
    return any(tiling.run_elements(x) * x.element_bits > 8 * SECTOR_BYTES for x in tiling.outputs)


def can_stage(tiling: Tiling, limits: Limits) -> bool:
    """Whether the teams of a workgroup cover one unbroken stretch of the only result."""
    access, *others = tiling.outputs
    if others or limits.device_class == "cpu" or not tiling.is_large:
        return False
    if access.storage is not Storage.BUFFER or access.packed or access.element_bits > WORD_BITS:
        return False
    if tiling.runs(access) > 1:  # as where a tile has several rows of a run-time length
        return False
    length, is_whole = 1, True
    for (axis, tile), count in zip(tiling.axes, tiling.counts, strict=True):
        if axis.output.step != length or (not is_whole and (axis.reduced or tile > 1)):
            return False
        length, is_whole = length * axis.extent, is_whole and (axis.reduced or count == 1)
    return True


def staged(walk: Walk) -> Walk:
    (access,) = walk.outputs
    by_elements = replace(access, granule_bits=access.element_bits, halves=False, staged=True)
    return replace(walk, outputs=(by_elements,))


def padded(index: Any) -> Any:
    return index + index // BANKS


def staged_words(walk: Walk) -> int:
    """A word for each element."""
    words: int = padded(walk.workgroup_size * walk.unroll * walk.cells)
    return words * walk.outputs[0].staged
