"""The rules for shapes and axes."""

import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from axisfold.errors import AxisError, InvalidValueError, UnsupportedError
from axisfold.extents.evaluation import dimensions_in, evaluated
from axisfold.extents.symbolic import Symbolic, is_open, lowest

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


def as_extents(spec: Any) -> Shape:
    """Like `as_integers`, but any may be known only at run time."""
    items = tuple(spec) if isinstance(spec, tuple | list) else (spec,)
    if not is_open(*items):
        return as_integers(spec)
    return tuple(x if isinstance(x, Symbolic) else as_integers([x])[0] for x in items)


def as_open_shape(spec: Any) -> Shape:
    """A plan's, which may have dimensions."""
    if not is_open(*(spec if isinstance(spec, tuple | list) else [spec])):
        return as_shape(spec)
    try:
        shape = as_extents(spec)
    except TypeError:
        raise InvalidValueError(f"a shape is a tuple of integers and Dims, not {spec!r}") from None
    if low := [each for each in shape if isinstance(each, Symbolic) and lowest(each) < 1]:
        raise InvalidValueError(
            f"the extent {low[0]} may be less than 1; raise its dimension's min"
        )
    if falling := list(filter(_falls, shape)):
        raise InvalidValueError(
            f"the extent {falling[0]} falls as a dimension grows; give it a Dim of its own"
        )
    as_shape([lowest(each) for each in shape])
    return shape


def _falls(extent: int) -> bool:
    dimensions = dimensions_in(extent)
    least = {each.name: each.min for each in dimensions}
    ends = (evaluated(extent, least | {each.name: each.max}) for each in dimensions)
    return any(end < evaluated(extent, least) for end in ends)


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


def broadcast(*shapes: Shape) -> Shape | None:
    """Not NumPy's function, which takes only 32 axes and known sizes that fit in memory."""
    backward = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    axes = [{*extents} - {1} or {1} for extents in backward]
    return None if any(len(each) > 1 for each in axes) else tuple(x for (x,) in reversed(axes))


def dense_strides(shape: Shape) -> tuple[int, ...]:
    """The strides of C order, in elements."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * (shape[axis] or 1)
    return tuple(strides)
