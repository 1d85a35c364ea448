"""Arrays that are read a region at a time: h5py's, Zarr's, and xarray's that are not loaded."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from axisfold.api.other_libraries import is_instance
from axisfold.operations.blockwise import Region
from axisfold.planning.device.limits import MIB
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values

#: Neighbouring chunks are read together up to this. A block is in memory about four times over:
#: as it is decoded, as an array, and on its way to a device that shares the host's memory.
BLOCK_BYTES = 8 * MIB


@dataclass(frozen=True)
class DiskArray:
    """Two are equal if they read the same object."""

    shape: Shape
    dtype: np.dtype[Any]
    chunks: Shape | None  # with none, it is in C order and any region can be read alone
    read: Callable[[Region], Any]
    dask: Any = field(default=None, compare=False)  # the Dask array that it stands for, if any

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_large(self) -> bool:
        return self.nbytes > BLOCK_BYTES

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Values:
        return np.asarray(self.read(tuple(slice(0, n) for n in self.shape)), dtype)


def as_disk_array(x: Any) -> DiskArray | None:
    if isinstance(x, DiskArray):
        return x
    if is_instance(x, "h5py", "Dataset") and x.shape is not None:
        return DiskArray(x.shape, x.dtype, x.chunks, x.__getitem__)
    if is_instance(x, "zarr", "Array"):
        shards = getattr(x, "shards", None)  # Zarr 2 has none.
        fits_block = shards and math.prod(shards) * x.dtype.itemsize <= BLOCK_BYTES
        return DiskArray(x.shape, x.dtype, x.shards if fits_block else x.chunks, x.__getitem__)
    if is_instance(x, "xarray", "DataArray"):
        x = x.variable
    # No public attribute says whether it is loaded, short of loading it.
    if is_instance(x, "xarray", "Variable") and not x._in_memory:
        return _of_xarray(x)
    return None


def in_regions(x: Values | DiskArray) -> DiskArray:
    return x if isinstance(x, DiskArray) else DiskArray(x.shape, x.dtype, None, x.__getitem__)


def mapped(x: DiskArray, function: Callable[[Values], Any], dtype: np.dtype[Any]) -> DiskArray:
    """With an elementwise function applied to whatever is read."""
    return DiskArray(x.shape, dtype, x.chunks, lambda at: function(np.asarray(x.read(at))))


def _of_xarray(x: Any) -> DiskArray | None:
    if not isinstance(x.dtype, np.dtype) or any(map(math.isnan, x.shape)):
        return None
    if x.chunks and is_instance(x.data, "dask.array", "Array"):
        return DiskArray(x.shape, x.dtype, x.data.chunksize, x.__getitem__, x.data)
    own = x.encoding.get("preferred_chunks") or {}
    chunks = tuple(int(np.max(own.get(name, 1))) for name in x.dims)
    return DiskArray(x.shape, x.dtype, chunks if own else None, x.__getitem__)
