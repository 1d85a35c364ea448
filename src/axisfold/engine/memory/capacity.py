"""Whether the host has room for an array, asked before any work is done towards it."""

import functools
import math
import os
import sys

from axisfold.errors import OutOfMemoryError
from axisfold.tensors.tensor import Tensor

#: Some systems grant any allocation, and kill the process that fills it. This leaves room for swap
#: of three times the memory, where installers set up twice at the most.
MOST_OVERCOMMIT = 4


def check_host_holds(tensor: Tensor, what: str) -> None:
    described = f"{what} of {tensor.dtype} {tensor.shape}"
    if tensor.nbytes > MOST_OVERCOMMIT * _physical_bytes():
        raise OutOfMemoryError(
            f"{described} takes {tensor.nbytes} bytes, and the host has {_physical_bytes()} "
            "bytes of memory; check the shape and the axes"
        )
    if (
        not tensor.size
        and math.prod(filter(None, tensor.shape)) * tensor.dtype.itemsize > sys.maxsize
    ):
        raise OutOfMemoryError(f"{described} is empty, but too large for NumPy; check the shape")


@functools.cache
def _physical_bytes() -> int:
    try:
        pages = os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        pages = -1  # Windows, which grants only what it can back.
    return pages * os.sysconf("SC_PAGE_SIZE") if pages > 0 else sys.maxsize // MOST_OVERCOMMIT
