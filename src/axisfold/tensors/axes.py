"""The rules for shapes and axes."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from axisfold.errors import AxisError, InvalidValueError, UnsupportedError

Shape = tuple[int, ...]
AxisSpec = int | Iterable[int] | None

#: Both are NumPy's own, so no array is beyond them.
MAX_RANK = 64
MAX_EXTENT = (1 << 63) - 1


def as_integers(spec: Any) -> tuple[int, ...]:
    """One integer, or several, as a tuple. Raises `TypeError` for anything else."""
    is_many = isinstance(spec, Iterable) and getattr(spec, "ndim", 1) > 0
    items = tuple(spec) if is_many else (spec,)
    if isinstance(spec, str | bytes) or any(isinstance(item, bool | np.bool_) for item in items):
        raise TypeError(spec)
    return tuple(operator.index(item) for item in items)


def as_shape(spec: Any) -> Shape:
    try:
        shape = as_integers(spec)
    except TypeError:
        raise InvalidValueError(f"a shape is a tuple of integers, not {spec!r}") from None
    if len(shape) > MAX_RANK:
        raise InvalidValueError(f"a shape has at most {MAX_RANK} axes, not {len(shape)}")
    if any(abs(extent) > MAX_EXTENT for extent in shape):
        raise UnsupportedError("an extent of 2^63 or more fits in no memory; check the shape")
    if any(extent < 0 for extent in shape):
        raise InvalidValueError(f"shape {shape} has a negative extent")
    return shape


def as_axes(spec: Any, rank: int) -> tuple[int, ...]:
    """The axes that `spec` names, non-negative and in the order given. `None` names all."""
    if spec is None:
        return tuple(range(rank))
    try:
        given = as_integers(spec)
    except TypeError:
        raise AxisError(
            f"axis must be an integer, a tuple of integers or None, not {spec!r}"
        ) from None
    for axis in given:
        if not -rank <= axis < rank:
            valid = f"use {-rank} to {rank - 1}" if rank else "it has no axes"
            raise AxisError(f"axis {axis} is out of bounds for an array of rank {rank}; {valid}")
    axes = tuple(axis % rank for axis in given)
    if len(set(axes)) < len(axes):
        raise AxisError(f"axes {given} hold a duplicate; name each axis once")
    return axes


def reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    if keepdims:
        return tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))
    return tuple(extent for axis, extent in enumerate(shape) if axis not in axes)


def dense_strides(shape: Shape) -> tuple[int, ...]:
    """The strides of C order, in elements."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)
