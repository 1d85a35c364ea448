"""Transposes, slices and reshapes as new strides over the same memory."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.errors import AxisError, IndexingError, InvalidValueError, LayoutError
from axisfold.tensors.axes import as_axes, as_integers
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


def transposed(tensor: Tensor, axes: Any) -> Tensor:
    rank = len(tensor.shape)
    order = as_axes(axes, rank)[:: -1 if axes is None else 1]
    if len(order) != rank:
        raise AxisError(f"a transpose must name each of the {rank} axes once, not {axes!r}")
    return viewed(tensor, lambda ghost: ghost.transpose(order))


def indexed(tensor: Tensor, key: Any) -> Tensor:
    try:
        items = [_basic(item) for item in (key if isinstance(key, tuple) else (key,))]
        # With an ellipsis NumPy returns a view, never an element.
        items += [...] * (... not in items)
        return viewed(tensor, lambda ghost: ghost[tuple(items)])
    except LayoutError:
        raise
    except (IndexError, TypeError, ValueError) as error:
        raise IndexingError(f"cannot index shape {tensor.shape} so: {error}") from None


def reshaped(tensor: Tensor, spec: Any) -> Tensor:
    try:
        shape = np.broadcast_to(0, tensor.shape).reshape(as_integers(spec)).shape
    except (TypeError, ValueError):
        raise InvalidValueError(f"cannot reshape {tensor.shape} into {spec!r}") from None

    def without_copying(ghost: Values) -> Values:
        try:
            return ghost.reshape(shape, copy=False)
        except ValueError:
            raise LayoutError(
                f"reshaping this view of shape {tensor.shape} into {shape} needs a copy; "
                "call .copy() first"
            ) from None

    return viewed(tensor, without_copying)


def _basic(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        raise TypeError("only integers, slices, None and ... give views; use .numpy() for the rest")
    return operator.index(item)


def viewed(tensor: Tensor, change: Callable[[Values], Values]) -> Tensor:
    """NumPy does the arithmetic, on an array of one-byte elements that is never read."""
    if tensor.layout:
        raise LayoutError(
            f"an array in layout {tensor.layout_name} has no views; "
            "convert it with axisfold.asarray(x, layout='buffer')"
        )
    ghost = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), tensor.shape, tensor.strides)
    view = change(ghost)
    moved = view.__array_interface__["data"][0] - ghost.__array_interface__["data"][0]
    offset = tensor.offset + moved if view.size else 0
    return replace(tensor, shape=view.shape, strides=view.strides, offset=offset)
