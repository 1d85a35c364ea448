"""Changes to a job that leave its axes in their order, and none of them flipped."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from axisfold.extents.symbolic import magnitude
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride
from axisfold.planning.space.jobs import Job, Operand
from axisfold.tensors.storage import TEXEL_COMPONENTS

T = TypeVar("T")


def sliced(job: Job, number: int, start: int, stop: int) -> Job:
    box, axis = job.box, job.box.axes[number]
    shorter = replace(axis, extent=min(stop, axis.extent) - start)
    bases = (base + s.offset(start) for base, s in zip(box.bases, axis.strides, strict=True))
    position = box.position_base + axis.weight * start
    return replace(job, box=Box(_put(box.axes, number, shorter), tuple(bases), position))


def slices(job: Job, number: int, length: int) -> Iterator[Job]:
    for start in range(0, job.box.axes[number].extent, length):
        yield sliced(job, number, start, start + length)


def only(job: Job, operands: Sequence[int]) -> Job:
    """A job that reads these of its operands, and writes nothing."""
    axes = (replace(a, strides=tuple(a.strides[n] for n in operands)) for a in job.box.axes)
    box = replace(job.box, axes=tuple(axes), bases=tuple(job.box.bases[n] for n in operands))
    return Job(box, tuple(job.operands[n] for n in operands), ())


def with_output(job: Job, operand: Operand, strides: Mapping[int, Stride], base: int = 0) -> Job:
    return with_operand(job, len(job.operands), operand, strides, base)


def with_operand(
    job: Job, number: int, operand: Operand, strides: Mapping[int, Stride], base: int = 0
) -> Job:
    """In the place of one that it has, or after them all."""
    axes = (
        replace(axis, strides=_put(axis.strides, number, strides.get(n, STILL)))
        for n, axis in enumerate(job.box.axes)
    )
    box = replace(job.box, axes=tuple(axes), bases=_put(job.box.bases, number, base))
    operands, inputs = _put(job.operands, number, operand), len(job.inputs)
    return Job(box, operands[:inputs], operands[inputs:])


def dense_steps(
    axes: Mapping[int, Axis], order: Callable[[Axis], float], step: int = 1
) -> dict[int, Stride]:
    steps = {}
    for number, axis in sorted(axes.items(), key=lambda pair: order(pair[1])):
        steps[number] = Stride(step)
        step *= axis.extent
    return steps


def row_steps(job: Job, step: int = 1) -> dict[int, Stride]:
    """For scratch that has so many items for each row, in the order of the job's axes."""
    kept = {n: axis for n, axis in enumerate(job.box.axes) if not axis.reduced}
    return dense_steps(kept, lambda _: 0, step)


def over_rows(job: Job, first: Axis, source: Operand, step: int = 1) -> Job:
    """A job that reads such scratch, and writes as this one does. `first` is its inner axis."""
    inputs, steps = len(job.inputs), row_steps(job, step)
    kept = (
        replace(job.box.axes[n], strides=(stride, *job.box.axes[n].strides[inputs:]))
        for n, stride in steps.items()
    )
    first = replace(first, strides=(*first.strides, *[STILL] * len(job.outputs)))
    return Job(Box((first, *kept), (0, *job.box.bases[inputs:])), (source,), job.outputs)


def upright(job: Job) -> Job:
    """Canonical, but its one reduced axis keeps its direction, and stays even at an extent of 1."""
    (along,) = (axis for axis in job.box.axes if axis.reduced)
    kept = replace(job.box, axes=tuple(a for a in job.box.axes if not a.reduced)).canonical()
    axes = sorted([along, *kept.axes], key=lambda axis: magnitude(axis.lead.step) or math.inf)
    return replace(job, box=replace(kept, axes=tuple(axes)))


def kept_components(job: Job) -> Iterator[Job]:
    """Jobs with no packed axis among the kept ones, so that a tile can be of one row."""
    packed = (n for n, axis in enumerate(job.box.axes) if axis.is_packed and not axis.reduced)
    if (number := next(packed, None)) is None:
        yield job
        return
    axis = job.box.axes[number]
    texels, rest = divmod(axis.extent, TEXEL_COMPONENTS)
    for start, count, components in ((0, texels, TEXEL_COMPONENTS), (axis.extent - rest, 1, rest)):
        if count and components:
            box = sliced(job, number, start, axis.extent).box
            inner, outer = (
                Axis(extent, False, tuple(Stride(each.offset(step)) for each in axis.strides))
                for extent, step in ((components, 1), (count, TEXEL_COMPONENTS))
            )
            axes = (*_put(box.axes, number, inner), outer)
            yield from kept_components(replace(job, box=replace(box, axes=axes)))


def _put(items: Sequence[T], number: int, item: T) -> tuple[T, ...]:
    return (*items[:number], item, *items[number + 1 :])
