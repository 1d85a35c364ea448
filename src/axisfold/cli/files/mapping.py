"""Mapping the bytes of an array that lies whole in a file."""

import math
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from axisfold.cli.files.contents import FileFormatError
from axisfold.tensors.axes import Shape


def check_size(shape: Shape, dtype: np.dtype[Any], available: int) -> None:
    """Raise unless the header's array is exactly the `available` bytes."""
    if any(extent < 0 for extent in shape):
        raise FileFormatError(f"is corrupt: its header gives the shape {shape}")
    claimed = math.prod(shape) * dtype.itemsize
    if claimed != available:
        fault = "is truncated or corrupt" if claimed > available else "is corrupt or has extra data"
        raise FileFormatError(
            f"{fault}: its header claims {claimed:,} bytes, {dtype} of shape {shape}, "
            f"but there are {available:,}; save or copy it again"
        )


def map_array(
    file: IO[bytes], offset: int, shape: Shape, dtype: np.dtype[Any], fortran_order: bool = False
) -> NDArray[Any]:
    """A read-only view of the file, which stays valid after the file is closed."""
    try:
        if 0 in shape:  # no system maps zero bytes
            return np.empty(shape, dtype)
        return np.memmap(file, dtype, "r", offset, shape, "F" if fortran_order else "C")
    except (ValueError, OverflowError, TypeError) as error:
        raise FileFormatError(f"is corrupt: no array has the shape {shape}") from error
