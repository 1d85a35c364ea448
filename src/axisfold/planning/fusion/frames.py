"""Which of an array's elements each point of a kernel's space stands for.

Views need no kernel: they only change the frame in which their operand is seen.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from axisfold.extents.symbolic import (
    highest,
    is_open,
    larger,
    long_division,
    lowest,
    magnitude,
    smaller,
)
from axisfold.planning.space.canonical import Stride
from axisfold.tensors.axes import Shape, dense_strides
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Tensor


class Frame(NamedTuple):
    """A position that moves by a step along each axis of the space."""

    start: int
    steps: tuple[int, ...]

    def plus(self, other: "Frame", times: int = 1) -> "Frame":
        pairs = zip(self.steps, other.steps, strict=True)
        return Frame(self.start + other.start * times, tuple(a + b * times for a, b in pairs))


class NotStridedError(Exception):
    """No steps describe it."""


class SplitNeededError(Exception):
    """Steps would describe it if this axis of the space were two, with so many in the inner one."""

    def __init__(self, axis: int, inner: int) -> None:
        self.axis, self.inner = axis, inner


def dense_frame(extents: Shape, axes: Iterable[int]) -> Frame:
    """It counts in C order over these axes."""
    ordered = sorted(axes)
    steps = dict(zip(ordered, dense_strides(tuple(extents[n] for n in ordered)), strict=True))
    return Frame(0, tuple(steps.get(axis, 0) for axis in range(len(extents))))


def through(
    frame: Frame, extents: Shape, shape: Shape, strides: Sequence[int], offset: int
) -> Frame:
    """From a position in C order over `shape`, to an address by these strides."""
    merged: list[tuple[int, int]] = []
    for extent, stride in zip(shape, strides, strict=True):
        if merged and merged[-1][1] == stride * extent:
            merged[-1] = merged[-1][0] * extent, stride
        elif extent != 1:
            merged.append((extent, stride))
    address = Frame(offset, (0,) * len(extents))
    indices = indices_along(frame, extents, tuple(extent for extent, _ in merged))
    for index, (_, stride) in zip(indices, merged, strict=True):
        address = address.plus(index, stride)
    return address


def in_memory(frame: Frame, extents: Shape, tensor: Tensor) -> tuple[int, tuple[Stride, ...]]:
    """The first address, and the stride along each axis of the space."""
    if (packed := tensor.packed_axis) is None:
        start, steps = through(frame, extents, tensor.shape, tensor.strides, tensor.offset)
        return start, tuple(map(Stride, steps))
    indices = indices_along(frame, extents, tensor.shape)
    address, along = Frame(tensor.offset, (0,) * len(extents)), indices[packed]
    for axis, index in enumerate(indices):
        address = address.plus(index, tensor.strides[axis] * (axis != packed))
    slices = Stride(tensor.strides[packed], packed=True)
    within = [axis for axis, step in enumerate(along.steps) if step % TEXEL_COMPONENTS]
    if within and not (
        len(within) == 1
        and along.steps[within[0]] == 1
        and not (along.start % TEXEL_COMPONENTS or address.steps[within[0]])
    ):
        raise NotStridedError
    strides = (
        slices if axis in within else Stride(own + slices.offset(step))
        for axis, (own, step) in enumerate(zip(address.steps, along.steps, strict=True))
    )
    return address.start + slices.offset(along.start), tuple(strides)


def indices_along(frame: Frame, extents: Shape, shape: Shape) -> list[Frame]:
    """The index along each axis of `shape`, none of which may ever carry into the next."""
    if len(shape) == 1:
        return [frame]
    strides = dense_strides(shape)

    def digits(position: int) -> list[int]:
        if is_open(position, *shape):
            return _open_digits(position, strides)
        return [position // stride % extent for extent, stride in zip(shape, strides, strict=True)]

    first = digits(frame.start)
    seconds = [digits(frame.start + step) for step in frame.steps]
    indices = [
        Frame(start, tuple(second[axis] - start for second in seconds))
        for axis, start in enumerate(first)
    ]
    if all(_stays_within(index, extents, n) for index, n in zip(indices, shape, strict=True)):
        return indices
    for axis, extent in enumerate(extents):
        runs = (_run(x, axis, n) for x, n in zip(indices, shape, strict=True) if x.steps[axis])
        run = min([extent, *runs], key=magnitude)
        if run not in (0, 1, extent) and lowest(run) > 0 and extent // run * run == extent:
            raise SplitNeededError(axis, run)
    raise NotStridedError


def _open_digits(position: int, strides: Shape) -> list[int]:
    """Those of a position for long extents. `_stays_within` shows if they hold for all others."""
    digits = []
    for stride in strides:
        digit, position = long_division(position, stride)
        digits.append(digit)
    return digits


def _stays_within(index: Frame, extents: Shape, bound: int) -> bool:
    reaches = [step * (extent - 1) for step, extent in zip(index.steps, extents, strict=True)]
    first, last = (index.start + sum(pick(0, x) for x in reaches) for pick in (smaller, larger))
    return lowest(first) >= 0 and highest(last - bound) < 0


def _run(index: Frame, axis: int, bound: int) -> int:
    """The points along one axis of the space before the index leaves its range."""
    step = index.steps[axis]
    room = bound - 1 - index.start if lowest(step) > 0 else index.start
    return room // larger(abs(step), 1) + 1
