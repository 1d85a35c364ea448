"""Transposes, slices and reshapes as new strides over the same memory."""

import itertools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.errors import AxisError, Error, IndexingError, InvalidValueError, LayoutError
from axisfold.extents.symbolic import Symbolic, is_open
from axisfold.tensors import open_views
from axisfold.tensors.axes import Shape, as_axes, as_extents, as_integers, dense_strides
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Region, Tensor
from axisfold.tensors.values import Values


def transposed(tensor: Tensor, axes: Any) -> Tensor:
    rank = len(tensor.shape)
    order = as_axes(axes, rank)[:: -1 if axes is None else 1]
    if len(order) != rank:
        raise AxisError(f"a transpose must name each of the {rank} axes once, not {axes!r}")
    return viewed(tensor, lambda ghost: ghost.transpose(order))


def indexed(tensor: Tensor, key: Any, is_traced: bool = False) -> Tensor:
    """The key of one that `is_traced` may have run-time extents."""
    try:
        items = [_basic(item) for item in (key if isinstance(key, tuple) else (key,))]
        # With an ellipsis NumPy returns a view, never an element.
        items += [...] * (... not in items)
        if is_traced and is_open(*tensor.shape, *items, *open_views.slice_parts(items)):
            return open_views.indexed(tensor, items)
        return viewed(tensor, lambda ghost: ghost[tuple(items)])
    except Error:
        raise
    except (IndexError, TypeError, ValueError) as error:
        raise IndexingError(f"cannot index shape {tensor.shape} so: {error}") from None


def reshaped(tensor: Tensor, spec: Any) -> Tensor:
    if is_open(*tensor.shape):
        return open_views.reshaped(tensor, as_extents(spec))
    try:
        shape = np.broadcast_to(0, tensor.shape).reshape(as_integers(spec)).shape
    except (TypeError, ValueError):
        raise InvalidValueError(f"cannot reshape {tensor.shape} into {spec!r}") from None

    def without_copying(ghost: Values) -> Values:
        if tensor.layout and tensor.size and not _only_splits(tensor.shape, shape):
            raise LayoutError(
                f"reshaping {tensor.shape} into {shape} joins axes that a texture keeps apart; "
                "convert it with axisfold.asarray(x, layout='buffer')"
            )
        try:
            return ghost.reshape(shape, copy=False)
        except ValueError:
            raise LayoutError(
                f"reshaping this view of shape {tensor.shape} into {shape} needs a copy; "
                "call .copy() first"
            ) from None

    return viewed(tensor, without_copying)


def in_whole_texels(view: Tensor) -> tuple[Tensor, Tensor]:
    """All the channels of the texels that a view touches, and the view of a plain copy of those."""
    steps = view.address_steps
    across = [axis for axis, step in enumerate(steps) if step % TEXEL_COMPONENTS == 0]
    shape, component = (
        (*(view.shape[n] for n in across), view.channels),
        view.offset % TEXEL_COMPONENTS,
    )
    texels = _in_texture(view, shape, (*(steps[n] for n in across), 1), view.offset - component)
    dense = dict(zip(across, dense_strides(shape), strict=False))
    strides = tuple(dense.get(axis, step) for axis, step in enumerate(steps))
    return texels, Tensor(view.shape, view.dtype, strides, component, quant=view.quant)


def _only_splits(old: Shape, new: Shape) -> bool:
    before, after = (
        set(itertools.accumulate(each, operator.mul, initial=1)) for each in (old, new)
    )
    return before <= after


def _basic(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice | Symbolic):
        return item
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        raise TypeError("only integers, slices, None and ... give views; use .numpy() for the rest")
    return operator.index(item)


def viewed(tensor: Tensor, change: Callable[[Values], Values]) -> Tensor:
    """NumPy does the arithmetic, on an array of one-byte elements that is never read."""
    if is_open(*tensor.shape):
        return open_views.rearranged(tensor, change)
    steps = tensor.strides
    if tensor.layout and tensor.layout.has_views:
        steps = tensor.address_steps
    elif tensor.layout:
        raise LayoutError(
            f"an array in layout {tensor.layout_name} has no views; "
            "convert it with axisfold.asarray(x, layout='buffer')"
        )
    ghost = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), tensor.shape, steps)
    view = change(ghost)
    moved = view.__array_interface__["data"][0] - ghost.__array_interface__["data"][0]
    offset = tensor.offset + moved if view.size else 0
    if tensor.layout:
        return _in_texture(tensor, view.shape, view.strides, offset)
    return replace(tensor, shape=view.shape, strides=view.strides, offset=offset)


def _in_texture(tensor: Tensor, shape: Shape, steps: tuple[int, ...], offset: int) -> Tensor:
    """Channels stay packed where one fetch serves them all. Others are picked from their texels."""
    assert tensor.layout
    whole_shape = tensor.whole_shape
    whole = replace(
        Tensor.whole(whole_shape, tensor.dtype, tensor.layout, tensor.quant), form=tensor.form
    )
    strides = [
        step * (extent > 1 and 0 not in shape) for extent, step in zip(shape, steps, strict=True)
    ]
    usual = [
        step * (extent > 1) for extent, step in zip(whole_shape, whole.address_steps, strict=True)
    ]
    if (shape, strides, offset) == (whole_shape, usual, 0):
        return whole
    within = [axis for axis, step in enumerate(strides) if step % TEXEL_COMPONENTS]
    packed = None
    if [strides[axis] for axis in within] == [1] and offset % TEXEL_COMPONENTS == 0:
        (packed,) = within
        x_bits, y_bits, _ = tensor.layout.coordinate_bits(whole_shape)
        strides[packed] = TEXEL_COMPONENTS << x_bits + y_bits  # as in the whole
    region = Region(whole_shape, packed)
    return replace(whole, shape=shape, strides=tuple(strides), offset=offset, region=region)
