"""The canonical form of a problem: the fewest axes, in the order of the input's memory."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from axisfold.tensors.axes import dense_strides
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Tensor

Side = Literal["source", "target"]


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
    """`weight` is its stride in the position that the arg functions return."""

    extent: int
    reduced: bool
    source: Stride
    target: Stride = STILL
    weight: int = 0

    def stride(self, side: Side) -> Stride:
        return self.source if side == "source" else self.target

    @property
    def is_packed(self) -> bool:
        return self.source.packed or self.target.packed


@dataclass(frozen=True)
class Box:
    """A block of input elements, and where their results go. Axes run from the smallest stride."""

    axes: tuple[Axis, ...]
    source_base: int = 0
    target_base: int = 0
    position_base: int = 0

    @staticmethod
    def canonical(axes: Iterable[Axis], source: int, target: int, position: int = 0) -> "Box":
        forward = []
        for axis in axes:
            if axis.reduced and axis.source.step < 0 and axis.extent:
                source += axis.source.offset(axis.extent - 1)
                position += axis.weight * (axis.extent - 1)
                axis = replace(axis, source=Stride(-axis.source.step), weight=-axis.weight)
            if axis.extent != 1:
                forward.append(axis)
        # A broadcast axis goes last: neighbouring threads gain nothing from following it.
        forward.sort(key=lambda a: (abs(a.source.step) or math.inf, a.target.step, abs(a.weight)))
        return Box(_merged(forward), source, target, position)

    @property
    def size(self) -> int:
        return self.outputs * self.count

    @property
    def outputs(self) -> int:
        return math.prod(axis.extent for axis in self.axes if not axis.reduced)

    @property
    def count(self) -> int:
        return math.prod(axis.extent for axis in self.axes if axis.reduced)

    def base(self, side: Side) -> int:
        return self.source_base if side == "source" else self.target_base

    def span(self, side: Side) -> tuple[int, int]:
        """The lowest address that it touches, and one past the highest."""
        reaches = [axis.stride(side).offset(max(axis.extent - 1, 0)) for axis in self.axes]
        base = self.base(side)
        return base + sum(min(0, r) for r in reaches), base + sum(max(0, r) for r in reaches) + 1

    def sliced(self, number: int, start: int, stop: int) -> "Box":
        """A range of one axis. On a packed axis it must start on a texel."""
        axis = self.axes[number]
        axes = (*self.axes[:number], replace(axis, extent=stop - start), *self.axes[number + 1 :])
        return Box.canonical(
            axes,
            self.source_base + axis.source.offset(start),
            self.target_base + axis.target.offset(start),
            self.position_base + axis.weight * start,
        )


def tensor_axes(
    source: Tensor, reduced: Sequence[int], result: Tensor, weights: Sequence[int]
) -> list[Axis]:
    """Pair each axis of `source` with its axis in `result`. `weights` has one for each reduced."""
    rank = len(source.shape)
    kept = [axis for axis in range(rank) if axis not in reduced]
    result_axes = kept if len(result.shape) == rank else range(len(kept))
    targets = {
        axis: Stride(result.strides[own], own == result.packed_axis)
        for axis, own in zip(kept, result_axes, strict=True)
    }
    weight_of = dict(zip(reduced, weights, strict=True))
    return [
        Axis(
            source.shape[axis],
            axis in reduced,
            Stride(source.strides[axis], axis == source.packed_axis),
            targets.get(axis, Stride(0)),
            weight_of.get(axis, 0),
        )
        for axis in range(rank)
    ]


def position_weights(shape: Sequence[int], reduced: Sequence[int]) -> tuple[int, ...]:
    """Positions are flat, in C order over the reduced axes."""
    return dense_strides(tuple(shape[axis] for axis in reduced))


def _merged(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    merged: list[Axis] = []
    for outer in axes:
        inner = merged[-1] if merged else None
        if (
            inner is not None
            and inner.reduced == outer.reduced
            and inner.source.continues_as(outer.source, inner.extent)
            and inner.target.continues_as(outer.target, inner.extent)
            and inner.weight * inner.extent == outer.weight
        ):
            merged[-1] = replace(inner, extent=inner.extent * outer.extent)
        else:
            merged.append(outer)
    return tuple(merged)
