"""NumPy reductions that widen one small block at a time, never the whole array."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axisfold.tensors.axes import Shape, reduced_shape

#: A widened block and its temporaries fit in a core's cache.
BLOCK_ELEMENTS = 1 << 17
#: Of the rows that are sorted together.
PIECE_ELEMENTS = 1 << 20

Region = tuple[slice, ...]
#: Makes the terms of a reduction from the block's place in the input and its place in the output.
Terms = Callable[[Region, Region], NDArray[Any]]


def fold(
    values: NDArray[Any], axes: tuple[int, ...], combine: np.ufunc, start: np.generic, terms: Terms
) -> NDArray[Any]:
    """Combine `start` with the terms of every block, in its dtype. Reduced axes are kept."""
    totals = np.full(reduced_shape(values.shape, axes, keepdims=True), start)
    for block in regions(values):
        outputs = tuple(slice(None) if axis in axes else part for axis, part in enumerate(block))
        partial = combine.reduce(terms(block, outputs), axes, totals.dtype, keepdims=True)
        combine(totals[outputs], partial, out=totals[outputs])
    return totals


def regions(values: NDArray[Any]) -> Iterator[Region]:
    """Blocks that cover `values`, each as contiguous as its strides allow."""
    if values.size == 0:
        return iter(())
    order = sorted(range(values.ndim), key=lambda axis: abs(values.strides[axis]))
    return pieces(values.shape, BLOCK_ELEMENTS, order)


def pieces(shape: Shape, most: int, order: Iterable[int] | None = None) -> Iterator[Region]:
    """Each has `most` elements or fewer, but one at least. `order` is from the densest axis."""
    cuts = {}
    for axis in reversed(range(len(shape))) if order is None else order:
        extent = shape[axis]
        step = max(min(extent, most), 1)
        most //= step
        cuts[axis] = [slice(at, min(at + step, extent)) for at in range(0, extent, step)]
    return itertools.product(*(cuts[axis] for axis in range(len(shape))))
