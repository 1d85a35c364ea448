"""Views of a whole tensor whose shape has run-time extents, which NumPy cannot work out."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.errors import IndexingError, InvalidValueError, UnsupportedError
from axisfold.extents.symbolic import Symbolic, highest, larger, lowest, smaller
from axisfold.tensors.axes import Shape, dense_strides
from axisfold.tensors.storage import ceil_div
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


def rearranged(tensor: Tensor, change: Callable[[Values], Values]) -> Tensor:
    """By a function that only moves, flips, adds or drops axes. A stride tells which it was."""
    shape, numbers = tensor.shape, range(1, len(tensor.shape) + 1)
    stand_in = [1 if extent == 1 else 2 for extent in shape]
    view = change(np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), stand_in, numbers))
    axes, offset = [], tensor.offset
    for length, number in zip(view.shape, view.strides, strict=True):
        if length == 1:
            axes.append((1, 0))
            continue
        extent, stride = shape[abs(number) - 1], tensor.strides[abs(number) - 1]
        axes.append((extent, stride if number > 0 else -stride))
        offset += (extent - 1) * stride * (number < 0)
    return _with_axes(tensor, axes, offset)


def indexed(tensor: Tensor, items: Sequence[Any]) -> Tensor:
    """The items are integers, slices, `None` and one ellipsis."""
    given = sum(item is not None and item is not ... for item in items)
    if given > len(tensor.shape) or items.count(...) > 1:
        raise IndexingError(f"cannot index shape {tensor.shape} with {tuple(items)}")
    own, axes, offset = zip(tensor.shape, tensor.strides, strict=True), [], tensor.offset
    for item in items:
        if item is None:
            axes.append((1, 0))
        elif item is ...:
            axes += [next(own) for _ in range(len(tensor.shape) - given)]
        elif isinstance(item, slice):
            extent, stride = next(own)
            start, length, step = _range_of(item, extent)
            axes.append((length, stride * step))
            offset += start * stride
        else:
            extent, stride = next(own)
            if not -extent <= item < extent:
                raise IndexingError(f"index {item} is out of bounds for an extent of {extent}")
            offset += (item + extent * (item < 0)) * stride
    return _with_axes(tensor, axes, offset)


def reshaped(tensor: Tensor, wanted: Shape) -> Tensor:
    rest = math.prod(extent for extent in wanted if extent != -1)
    shape = tuple(tensor.size // rest if extent == -1 and rest else extent for extent in wanted)
    if (
        wanted.count(-1) > 1
        or math.prod(shape) != tensor.size
        or min(map(lowest, shape or [0])) < 0
    ):
        raise InvalidValueError(f"cannot reshape {tensor.shape} into {wanted} for every extent")
    return replace(tensor, shape=shape, strides=dense_strides(shape))


def slice_parts(items: Sequence[Any]) -> list[Any]:
    return [x for each in items if isinstance(each, slice) for x in (each.start, each.stop)]


def _range_of(item: slice, extent: int) -> tuple[int, int, int]:
    """Its start, its length and its step, which must follow one rule for every extent."""
    step = 1 if item.step is None else item.step
    if isinstance(step, Symbolic) or not (step := operator.index(step)):
        raise IndexingError(f"a slice's step is an integer other than 0, not {step}")

    def limits(end: Any, default: int) -> tuple[int, int]:
        if end is None:
            return default, default
        end = end if isinstance(end, Symbolic) else operator.index(end)
        return end + extent * (end < 0), default

    starts = limits(item.start, 0 if step > 0 else extent - 1)
    stops = limits(item.stop, extent if step > 0 else -1)
    # Not the clipped ends' difference, whose bounds would not show that `x[-2:]` has an element.
    spans = [stop - start if step > 0 else start - stop for start in starts for stop in stops]
    length = ceil_div(_least(spans), abs(step))
    if lowest(length) <= 0 < highest(length):
        raise UnsupportedError(
            f"this slice of an extent of {extent} may be empty; narrow the dimension's bounds"
        )
    return (larger if step > 0 else smaller)(*starts), larger(length, 0), step


def _least(numbers: Sequence[int]) -> int:
    """In one form, whatever their order."""
    distinct = sorted({*numbers}, key=str)
    kept: list[int] = []
    for each in distinct:
        if all(highest(other - each) > 0 for other in kept):
            kept = [*(other for other in kept if highest(each - other) > 0), each]
    return functools.reduce(smaller, kept)


def _with_axes(tensor: Tensor, axes: Sequence[tuple[int, int]], offset: int) -> Tensor:
    shape, strides = (tuple(each[side] for each in axes) for side in (0, 1))
    return replace(tensor, shape=shape, strides=strides, offset=0 if 0 in shape else offset)
