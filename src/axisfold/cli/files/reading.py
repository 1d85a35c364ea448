"""Opening an array file of any format, which its first bytes tell."""

import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from axisfold.api.disk_arrays import DiskArray
from axisfold.cli.files import tiff
from axisfold.cli.files.contents import Contents, FileFormatError, Stored, choose_key
from axisfold.cli.files.hdf5 import hdf5_contents, is_hdf5
from axisfold.cli.files.npy import npz_contents, read_npy
from axisfold.cli.files.safetensors import LENGTH_BYTES, safetensors_contents
from axisfold.cli.files.zarr_stores import is_zarr, zarr_contents
from axisfold.errors import Error
from axisfold.operations.blockwise import Region
from axisfold.tensors.values import Values

FORMATS = ".npy, .npz, .safetensors, TIFF or HDF5 file, or a Zarr store"
SNIFFED_BYTES = 64
ZIP_MAGIC = b"PK"
PICKLE_MAGIC = b"\x80"
GIT_LFS_MAGIC = b"version https://git-lfs"


def read_array(path: Path, key: str | None = None) -> Values:
    """Memory-mapped where its format allows, and otherwise read whole."""
    with ExitStack() as files:
        return np.asanyarray(open_array(path, key, files))


def open_array(path: Path, key: str | None, files: ExitStack, key_flag: str = "--key") -> Stored:
    """The array that `key` names, or the only one. It can be read until `files` closes."""
    with _blaming(path, key_flag):
        contents = _contents(path, key, files)
        opener = contents[choose_key(contents, key)]
    return _opened(path, opener)


def open_arrays(path: Path, key: str | None, files: ExitStack) -> Contents:
    """The array that `key` names, or else all of them."""
    with _blaming(path):
        contents = _contents(path, key, files)
        names = contents if contents and key is None else [choose_key(contents, key)]
    return {name: partial(_opened, path, contents[name]) for name in names}


def _opened(path: Path, opener: Callable[[], Stored]) -> Stored:
    with _blaming(path):
        array = opener()
    if not isinstance(array, DiskArray):
        return array

    def read(region: Region) -> Any:
        with _blaming(path):
            return array.read(region)

    return replace(array, read=read)


@contextmanager
def _blaming(path: Path, key_flag: str = "--key") -> Iterator[None]:
    try:
        yield
    except FileFormatError as error:
        reason = str(error).replace("--key", key_flag, 1)
        raise type(error)(f"{path} {reason}") from error
    except (Error, MemoryError):
        raise
    except Exception as error:  # Each library and codec has its own for a damaged file.
        if isinstance(error, OSError) and error.filename:
            raise
        raise FileFormatError(f"{path} cannot be read: {error}") from error


def _contents(path: Path, key: str | None, files: ExitStack) -> Contents:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode) and is_zarr(path):
        return zarr_contents(path, key)
    if not stat.S_ISREG(status.st_mode):
        raise FileFormatError("is a folder, pipe or device; name a file on disk or a Zarr store")
    file, size = files.enter_context(path.open("rb")), status.st_size
    start = file.read(SNIFFED_BYTES)
    file.seek(0)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return {None: partial(read_npy, file, size)}
    # Before the shorter signatures, since a header's length may spell one of them.
    if start[LENGTH_BYTES - 2 : LENGTH_BYTES + 1] == b"\0\0{":
        return safetensors_contents(file, size)
    if start.startswith(tiff.SIGNATURES):
        return tiff.tiff_contents(path, files)
    if start.startswith(ZIP_MAGIC):
        return npz_contents(file, files)
    if start.startswith(PICKLE_MAGIC):
        raise FileFormatError("looks like a pickle, which is never loaded; use numpy.save")
    if start.startswith(GIT_LFS_MAGIC):
        raise FileFormatError("is a Git LFS pointer, not the data; run `git lfs pull`")
    if is_hdf5(file, size):
        return hdf5_contents(path, key, files)
    raise FileFormatError(f"is not a {FORMATS}" if start else "is empty")
