"""TIFF files. An array is a series, in the shape that its ImageJ, OME or other metadata gives."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from axisfold.api import disk_arrays
from axisfold.api.disk_arrays import DiskArray
from axisfold.api.file_regions import read_region
from axisfold.cli.files.contents import Contents, FileFormatError, stored_array
from axisfold.frontends.loading import needing_extra

#: Classic and BigTIFF, in each byte order.
SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def tiff_contents(path: Path, files: ExitStack) -> Contents:
    with needing_extra("tiff"):
        import tifffile
        import zarr  # noqa: F401

    with _refusing_damage():
        file = files.enter_context(tifffile.TiffFile(path))
        every = file.series
        if len(every) > 1 and _are_frames(every):
            pages = [series.keyframe for series in every]
            shape, axes = (len(pages), *pages[0].shape), "I" + pages[0].axes
            every = [tifffile.TiffPageSeries(pages, shape, pages[0].dtype, axes, parent=file)]
    names = [None] if len(every) == 1 else map(str, range(len(every)))
    return {name: partial(_array, each) for name, each in zip(names, every, strict=True)}


def _are_frames(every: Sequence[Any]) -> bool:
    """tifffile makes a series of each image that is appended, where a viewer shows one stack."""
    are_images = all(x.kind == "shaped" and x.size == x.keyframe.size for x in every)
    return are_images and len({(each.shape, each.keyframe.hash) for each in every}) == 1


def _array(series: Any) -> DiskArray:
    import zarr

    with _refusing_damage():
        _check_whole(series)
        if series.dataoffset is not None:
            dtype = series.dtype.newbyteorder(series.parent.byteorder)
            path = series.keyframe.parent.filehandle.path  # which in OME may be another file
            read = partial(read_region, path, series.dataoffset, series.shape, dtype)
            return DiskArray(series.shape, dtype, None, read)
        # A strip may be a single row, and Zarr takes far longer to ask for one than to read it.
        unit = "page" if series.keyframe.nbytes <= disk_arrays.BLOCK_BYTES else "strile"
        store = series.aszarr(level=0, chunkmode=unit, maxworkers=1)
        return stored_array(zarr.open_array(store, mode="r"), None)


def _check_whole(series: Any) -> None:
    """tifffile would give zeros for what is missing."""
    for page in series:
        if page is None:
            raise FileFormatError("lacks images that its metadata lists; copy all of its files")
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)), default=0)
        if end > (size := page.parent.filehandle.size):
            raise FileFormatError(
                f"is truncated or corrupt: it claims {end:,} bytes, but there are {size:,}; "
                "save or copy it again"
            )


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Of a file that was cut short, tifffile logs an error and gives the images before the cut."""
    errors: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(note)
    try:
        yield
    finally:
        logger.removeFilter(note)
    if errors:
        raise FileFormatError(f"is truncated or corrupt: {errors[0]}; save or copy it again")
