"""The canonical form of a problem: the fewest axes, in the order of its lead's memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from axisfold.extents.symbolic import larger, magnitude, smaller
from axisfold.tensors.axes import Shape, dense_strides
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Tensor


class Stride(NamedTuple):
    """How an address moves along an axis. A packed axis moves by `step` once in four elements."""

    step: int
    packed: bool = False

    def offset(self, index: int) -> int:
        if not self.packed:
            return index * self.step
        slices, component = divmod(index, TEXEL_COMPONENTS)
        return slices * self.step + component

    def continues_as(self, outer: "Stride", extent: int) -> bool:
        """Whether `extent` steps of this are one step of `outer`."""
        ends_on_a_texel = not self.packed or extent % TEXEL_COMPONENTS == 0
        return ends_on_a_texel and not outer.packed and self.offset(extent) == outer.step


STILL = Stride(0)


@dataclass(frozen=True)
class Axis:
    """It has a stride in each operand: the inputs, of which the first leads, then the outputs.

    `weight` is its stride in the position that the arg functions return.
    """

    extent: int
    reduced: bool
    strides: tuple[Stride, ...]
    weight: int = 0

    @property
    def lead(self) -> Stride:
        return self.strides[0]

    @property
    def output(self) -> Stride:
        return self.strides[-1]

    @property
    def is_packed(self) -> bool:
        return any(stride.packed for stride in self.strides)


@dataclass(frozen=True)
class Box:
    """A block of elements, and its first address in each operand. Axes run from the innermost."""

    axes: tuple[Axis, ...]
    bases: tuple[int, ...]
    position_base: int = 0

    def canonical(self) -> "Box":
        box = self
        for number, axis in enumerate(self.axes):
            if axis.reduced and axis.lead.step < 0 and axis.extent and not axis.is_packed:
                backward = tuple(Stride(-stride.step) for stride in axis.strides)
                flipped = replace(axis, strides=backward, weight=-axis.weight)
                box = box._moved(number, axis.extent - 1, flipped)
        # A broadcast axis goes last: neighbouring threads gain nothing from following it.
        axes = sorted(
            (axis for axis in box.axes if axis.extent != 1),
            key=lambda axis: (
                magnitude(axis.lead.step) or math.inf,
                magnitude(axis.output.step) * (-1 if axis.output.step < 0 else 1),
                magnitude(axis.weight),
            ),
        )
        if axes and axes[-1].lead == STILL and not any(axis.reduced for axis in axes):
            axes.sort(key=lambda axis: magnitude(axis.output.step))  # More is written than is read.
        return replace(box, axes=_merged(axes))

    @property
    def size(self) -> int:
        return self.outputs * self.count

    @property
    def outputs(self) -> int:
        return math.prod(axis.extent for axis in self.axes if not axis.reduced)

    @property
    def count(self) -> int:
        return math.prod(axis.extent for axis in self.axes if axis.reduced)

    def span(self, operand: int) -> tuple[int, int]:
        """The lowest address that it touches, and one past the highest."""
        reaches = [axis.strides[operand].offset(larger(axis.extent - 1, 0)) for axis in self.axes]
        base = self.bases[operand]
        low = base + sum(smaller(0, each) for each in reaches)
        return low, base + sum(larger(0, each) for each in reaches) + 1

    def sliced(self, number: int, start: int, stop: int) -> "Box":
        """A range of one axis. On a packed axis it must start on a texel."""
        shorter = replace(self.axes[number], extent=stop - start)
        return self._moved(number, start, shorter).canonical()

    def _moved(self, number: int, start: int, successor: Axis) -> "Box":
        axis = self.axes[number]
        pairs = zip(self.bases, axis.strides, strict=True)
        return Box(
            (*self.axes[:number], successor, *self.axes[number + 1 :]),
            tuple(base + stride.offset(start) for base, stride in pairs),
            self.position_base + axis.weight * start,
        )


#: A tensor, and for each of its axes the box's axis that it lies along.
Placed = tuple[Tensor, Sequence[int]]


def box_of(shape: Shape, weights: Mapping[int, int], operands: Sequence[Placed]) -> Box:
    """With its axes as they are in `shape`. `weights` has an entry for each reduced one."""
    columns = [
        {
            place: Stride(tensor.strides[own], own == tensor.packed_axis)
            for own, place in enumerate(places)
            if tensor.shape[own] == shape[place]
        }
        for tensor, places in operands
    ]
    axes = (
        Axis(extent, n in weights, tuple(c.get(n, STILL) for c in columns), weights.get(n, 0))
        for n, extent in enumerate(shape)
    )
    return Box(tuple(axes), tuple(tensor.offset for tensor, _ in operands))


def position_weights(shape: Sequence[int], reduced: Sequence[int]) -> dict[int, int]:
    """Positions are flat, in C order over the reduced axes."""
    return dict(zip(reduced, dense_strides(tuple(shape[axis] for axis in reduced)), strict=True))


def _merged(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    merged: list[Axis] = []
    for outer in axes:
        inner = merged[-1] if merged else None
        if (
            inner is not None
            and inner.reduced == outer.reduced
            and all(
                own.continues_as(next_, inner.extent)
                for own, next_ in zip(inner.strides, outer.strides, strict=True)
            )
            and inner.weight * inner.extent == outer.weight
        ):
            merged[-1] = replace(inner, extent=inner.extent * outer.extent)
        else:
            merged.append(outer)
    return tuple(merged)
