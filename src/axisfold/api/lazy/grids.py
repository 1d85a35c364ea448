"""How arrays on disk are cut into blocks, each of which is made of whole chunks."""

import itertools
import math
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from axisfold.api.disk_arrays import DiskArray
from axisfold.api.lazy.graphs import Chunks, Index, Layer
from axisfold.operations.blockwise import Region
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.storage import ceil_div
from axisfold.tensors.values import Values

#: An array without chunks is read in stretches of a block over this: 256 KiB, so seeks are rare.
STRETCHES_PER_BLOCK = 32


def block_of(x: DiskArray, most: int, first: Collection[int] = ()) -> Shape:
    """The largest of up to `most` elements, or else one chunk."""
    chunk = x.chunks or grown(x.shape, (1,) * len(x.shape), most // STRETCHES_PER_BLOCK)
    return grown(x.shape, chunk, most, first)


def grown(shape: Shape, chunk: Shape, most: int, first: Collection[int] = ()) -> Shape:
    """Whole chunks, along the `first` axes and then from the last axis back."""
    block = [max(min(pair), 1) for pair in zip(chunk, shape, strict=True)]
    for axis in sorted(range(len(shape)), key=lambda axis: (axis not in first, -axis)):
        block[axis] = max(min(block[axis] * max(most // math.prod(block), 1), shape[axis]), 1)
    return tuple(block)


def in_blocks_near(x: DiskArray, wanted: Shape) -> Any:
    """As a Dask array, whose blocks are the nearest that whole chunks allow."""
    own = x.chunks or (1,) * len(wanted)
    counts = [
        ceil_div(n, chunk) if size >= n else max(size // chunk, 1)
        for n, size, chunk in zip(x.shape, wanted, own, strict=True)
    ]
    if x.dask is not None:
        return x.dask.rechunk(tuple(map(_joined, x.dask.chunks, counts)), method="tasks")
    chunks = tuple(
        lengths_of(n, count * chunk) for n, count, chunk in zip(x.shape, counts, own, strict=True)
    )
    layer = Layer(f"axisfold-read-{uuid4().hex}")
    for index, region in regions_of(chunks):
        layer.tasks[layer.name, *index] = (partial(_read, x, region),)
    return layer.array([], chunks, as_dtype(x.dtype))


def regions_of(chunks: Chunks) -> Iterator[tuple[Index, Region]]:
    ends = (itertools.pairwise([0, *itertools.accumulate(sizes)]) for sizes in chunks)
    regions = itertools.product(*([slice(*pair) for pair in each] for each in ends))
    return zip(np.ndindex(*map(len, chunks)), regions, strict=True)


def lengths_of(extent: int, size: int) -> tuple[int, ...]:
    return tuple(min(size, extent - at) for at in range(0, extent, size)) if extent else (0,)


def _joined(sizes: tuple[int, ...], count: int) -> tuple[int, ...]:
    return tuple(sum(sizes[at : at + count]) for at in range(0, len(sizes), count))


def _read(x: DiskArray, region: Region) -> Values:
    return np.asarray(x.read(region), as_dtype(x.dtype).numpy)
