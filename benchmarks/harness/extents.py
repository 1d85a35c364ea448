"""A workload with one extent changed: to another number, or to a dimension."""

import bisect
import dataclasses
from typing import Any

import axisfold as af
from axisfold.cli.benchmarking.workloads import Workload
from axisfold.tensors.layouts import BUFFER


def with_extent(workload: Workload, axis: int, extent: Any) -> Workload:
    """A second operand follows, unless it is broadcast along that axis."""
    shape, other = list(workload.shape), list(workload.other or ())
    from_the_end = axis - len(shape)
    if -from_the_end <= len(other) and other[from_the_end] == shape[axis]:
        other[from_the_end] = extent
    shape[axis] = extent
    return dataclasses.replace(workload, shape=tuple(shape), other=tuple(other) or None)


def largest_axis(workload: Workload, innermost: bool = False) -> int:
    """Of equal extents the outermost, unless told."""
    axes = [n for n, extent in enumerate(workload.shape) if extent == max(workload.shape)]
    return axes[-1 if innermost else 0]


def upper_bound(workload: Workload, axis: int, reach: int, device: af.Device) -> int:
    """`reach` times the extent, or as much as one of the device's bindings or textures holds."""
    own = workload.shape[axis]
    if workload.layout == BUFFER:
        largest = max(tensor.nbytes for tensor in workload.problem.tensors)
        return max(min(reach * own, device.limits.binding_bytes * own // largest), own)

    def is_refused(extent: int) -> bool:
        try:
            with_extent(workload, axis, extent).call.plan(device=device)
        except af.UnsupportedError:
            return True
        return False

    return own + bisect.bisect_left(range(own + 1, reach * own + 1), True, key=is_refused)


def shrunk(workload: Workload, most_elements: int) -> Workload:
    """With its largest extents halved. Channels in groups, and a row of a top k, stay valid."""
    while workload.size > most_elements:
        least = [workload.k or 1] * len(workload.shape)
        if workload.op == "group_norm":
            least[1] = workload.shape[1]
        axes = [n for n, extent in enumerate(workload.shape) if extent >= 2 * least[n]]
        if not axes:
            break
        axis = max(axes, key=workload.shape.__getitem__)
        workload = with_extent(workload, axis, workload.shape[axis] // 2)
    return workload
