"""Reading a region of an array that lies in a file in C order."""

from typing import IO, Any

import numpy as np

from axisfold.api import disk_arrays
from axisfold.operations.blockwise import Region
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values


def shape_of(region: Region) -> Shape:
    return tuple(each.stop - each.start for each in region)


def read_region(
    file: str | IO[bytes], offset: int, shape: Shape, dtype: np.dtype[Any], region: Region
) -> Values:
    """Through a new mapping for each block's length, since mapped pages stay resident."""
    values = np.empty(shape_of(region), dtype)

    def mapped() -> Values:
        return np.memmap(file, dtype, "r", offset, shape)[region]

    for piece in _pieces(values.shape, mapped().strides):
        values[piece] = mapped()[piece]
    return values


def _pieces(shape: Shape, strides: Shape) -> list[tuple[int | slice, ...]]:
    """Each lies within a block's length of the file."""
    most = max(disk_arrays.BLOCK_BYTES, strides[-1])
    axis = next(axis for axis, stride in enumerate(strides) if stride <= most)
    step = most // strides[axis]
    starts = range(0, shape[axis], step)
    return [(*outer, slice(at, at + step)) for outer in np.ndindex(shape[:axis]) for at in starts]
