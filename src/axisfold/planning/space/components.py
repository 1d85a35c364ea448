"""A kept packed axis as two plain ones, so that a thread can take one component of a texel."""

from dataclasses import replace

from axisfold.planning.space.canonical import Axis, Stride
from axisfold.planning.space.jobs import Job
from axisfold.tensors.storage import TEXEL_COMPONENTS


def by_components(job: Job) -> list[Job]:
    """For a job that writes states: one for its whole texels, and one for a last, partial texel."""
    number = _packed_axis(job)
    assert number is not None
    extent = job.box.axes[number].extent
    whole = extent - extent % TEXEL_COMPONENTS
    ranges = [(0, whole), (whole, extent)]
    return [_unpacked(job.sliced(number, start, stop)) for start, stop in ranges if start < stop]


def _packed_axis(job: Job) -> int | None:
    return next((number for number, axis in enumerate(job.box.axes) if axis.lead.packed), None)


def _unpacked(job: Job) -> Job:
    number = _packed_axis(job)
    if number is None:  # It has one component.
        return job
    axes = list(job.box.axes)
    axis = axes[number]
    components = min(axis.extent, TEXEL_COMPONENTS)
    axes[number : number + 1] = (
        Axis(extent, reduced=False, strides=tuple(Stride(s.offset(step)) for s in axis.strides))
        for extent, step in ((components, 1), (axis.extent // components, components))
    )
    return replace(job, box=replace(job.box, axes=tuple(axes))).canonical()
