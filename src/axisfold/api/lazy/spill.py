"""A temporary copy on disk, for reading an array across its chunks."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from axisfold.api.disk_arrays import DiskArray
from axisfold.api.file_regions import read_region, shape_of
from axisfold.api.lazy.passes import run_pass
from axisfold.operations.blockwise import Region
from axisfold.tensors.values import Values


@contextmanager
def spilled(blocks: Any) -> Iterator[DiskArray]:
    """A Dask array, from one pass over it. The file holds its blocks one after another."""
    dtype = blocks.dtype
    offsets: list[tuple[Region, int]] = []

    def write(region: Region, block: Values) -> None:
        offsets.append((region, file.tell()))
        file.write(np.ascontiguousarray(block, dtype).reshape(-1).view(np.uint8).data)

    def read(wanted: Region) -> Values:
        values = np.empty(shape_of(wanted), dtype)
        for region, offset in offsets:
            pairs = zip(region, wanted, strict=True)
            both = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
            if min(shape_of(both)) > 0:
                at = _within(both, region)
                values[_within(both, wanted)] = read_region(
                    file, offset, shape_of(region), dtype, at
                )
        return values

    with tempfile.TemporaryFile() as file:
        run_pass([blocks], [write], blocks.nbytes)
        file.flush()
        yield DiskArray(blocks.shape, dtype, None, read)


def _within(part: Region, whole: Region) -> Region:
    pairs = zip(part, whole, strict=True)
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)
