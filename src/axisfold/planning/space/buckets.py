"""Jobs that differ only in extents that tend to change, and so should share a kernel.

    a region of an image          a long column walk          a merge
    ([h], [w], 3), with gaps      ([n], m)                    ([splits], m)

Only reduced axes vary within a bucket, so all its jobs have the same outputs, and the number of
splits can take up the difference between them.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from axisfold.planning.device.limits import KIB, MIB
from axisfold.planning.space.canonical import Axis
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tile_shapes import MAX_BAKED_ELEMENTS, MAX_TILE_ELEMENTS
from axisfold.planning.space.tiling import is_large
from axisfold.tensors.storage import VECTOR_BYTES

#: The most bytes in each bucket of regions, and those of its typical job: one workgroup's work,
#: less than fills a GPU, and more. At 8 MiB a sum of bytes changes its state, and so its kernel.
REGION_BYTES = (
    (128 * KIB, 16 * KIB),
    (8 * MIB, 2 * MIB),
    (256 * MIB, 32 * MIB),
    (8192 * MIB, 1024 * MIB),
)
#: With more outputs, how they are spread over threads matters too much for such coarse buckets.
MOST_REGION_OUTPUTS = 64
#: More rows than an 8K frame has, if they are shorter than the widest tile, need a tile that fits.
MOST_SHORT_ROWS = 1 << 13
#: A smaller job without gaps is mostly waiting, which a kernel with no loop cuts short.
LEAST_BUCKETED_BYTES = 1 * MIB
#: The buckets of an outermost axis end at the powers of this. Up to the first it is more likely
#: to count channels than to change.
LENGTH_RATIO = 4
#: A merge's first bucket is planned for so many bytes of states, or splits if that is fewer.
TYPICAL_MERGE_BYTES = 64 * KIB
TYPICAL_MERGE_SPLITS = 256
MERGE_GROWTH = 64


class Bucket(NamedTuple):
    typical: Job  # it is never run: it only stands for the others
    varying: tuple[int, ...]  # the axes
    growth: float  # the elements of the largest job, over those of the typical one
    may_split: bool  # only if even the smallest job has enough to share out


def bucket_of(job: Job) -> Bucket | None:
    """`None` for a job that is planned for its own extents."""
    if not job.box.axes or not job.box.size or any(each.packed for each in job.inputs):
        return None
    return _of_regions(job) or _of_merges(job) or _of_lengths(job)


def _of_regions(job: Job) -> Bucket | None:
    axes = job.box.axes
    cut = [n for n, (inner, outer) in enumerate(pairwise(axes)) if _is_cut(inner, outer)]
    if not cut or job.reads_states or job.box.outputs > MOST_REGION_OUTPUTS:
        return None
    row = axes[cut[0]].extent
    if row < MAX_TILE_ELEMENTS and job.box.count > row * MOST_SHORT_ROWS:
        return None
    varying = cut + [len(axes) - 1] * axes[-1].reduced
    nbytes = job.box.size * job.lead.element_bytes
    most, typical = next(each for each in REGION_BYTES if nbytes <= each[0])
    fixed = nbytes // math.prod(axes[n].extent for n in varying)
    side = int((typical / fixed) ** (1 / len(varying)))
    extents = dict.fromkeys(varying, max(side, 2) | 1)
    extents[cut[0]] = max(side, MAX_TILE_ELEMENTS) | 1
    growth = max(most / (fixed * math.prod(extents.values())), 1)
    return _bucket(job, extents, growth, may_split=most > REGION_BYTES[0][0])


def _is_cut(axis: Axis, outer: Axis) -> bool:
    """Whether it is a reduced part of a longer axis, which is more than a pixel's channels."""
    room = abs(outer.lead.step) // axis.lead.step if axis.lead.step else 0
    return axis.reduced and room > max(axis.extent, MAX_BAKED_ELEMENTS)


def _of_merges(job: Job) -> Bucket | None:
    splits, split_bytes = job.box.axes[-1], job.box.outputs * job.lead.element_bytes
    typical = min(max(TYPICAL_MERGE_BYTES // split_bytes, LENGTH_RATIO), TYPICAL_MERGE_SPLITS)
    if not (job.reads_states and splits.reduced and splits.extent <= typical * MERGE_GROWTH):
        return None
    return _bucket(job, {len(job.box.axes) - 1: typical - 1 | 1}, MERGE_GROWTH, may_split=False)


def _of_lengths(job: Job) -> Bucket | None:
    outermost, nbytes = job.box.axes[-1], job.box.size * job.lead.element_bytes
    if not outermost.reduced or outermost.extent <= LENGTH_RATIO or nbytes < LEAST_BUCKETED_BYTES:
        return None
    most = LENGTH_RATIO
    while most < outermost.extent:
        most *= LENGTH_RATIO
    typical = most // 2 - 1
    return _bucket(job, {len(job.box.axes) - 1: typical}, most / typical, may_split=True)


def _bucket(job: Job, extents: Mapping[int, int], growth: float, may_split: bool) -> Bucket:
    """The extents are odd, so that the typical job's kernel masks the last tile along each."""
    axes = [replace(a, extent=extents.get(n, a.extent)) for n, a in enumerate(job.box.axes)]
    weights = _dense_weights(tuple(axes))
    if [axis.weight for axis in job.box.axes] != _dense_weights(job.box.axes):
        weights = [0] * len(axes)
    box = replace(
        job.box,
        axes=tuple(replace(a, weight=weight) for a, weight in zip(axes, weights, strict=True)),
        position_base=0,
    )
    # Of an input's size, a kernel depends only on whether it ends within a vector.
    inputs = (replace(x, nbytes=math.gcd(x.nbytes, VECTOR_BYTES), end=None) for x in job.inputs)
    typical = Job(box, tuple(inputs), job.outputs)
    keeps_alignment = is_large(typical) or len(extents) == 1
    bases = [_base(job, n, tuple(extents), keeps_alignment) for n in range(len(job.inputs))]
    box = replace(box, bases=(*bases, *box.bases[len(bases) :]))
    return Bucket(replace(typical, box=box), tuple(extents), growth, may_split)


def _dense_weights(axes: tuple[Axis, ...]) -> list[int]:
    """Those with which positions rise in the order of memory."""
    return [
        axis.reduced * math.prod(inner.extent for inner in axes[:number] if inner.reduced)
        for number, axis in enumerate(axes)
    ]


def _base(job: Job, operand: int, varying: tuple[int, ...], keeps_alignment: bool) -> int:
    """An input starts on a vector, or else as badly as a move along a varying axis leaves it."""
    base = job.box.bases[operand]
    if keeps_alignment and base * job.inputs[operand].element_bytes % VECTOR_BYTES == 0:
        return 0
    return math.gcd(base, VECTOR_BYTES, *(job.box.axes[n].strides[operand].step for n in varying))
