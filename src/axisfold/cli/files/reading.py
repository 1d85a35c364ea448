"""Opening an array file of any format, which its first bytes tell."""

import stat
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from axisfold.cli.files.mapping import FileFormatError
from axisfold.cli.files.npy import read_npy, read_npz
from axisfold.cli.files.safetensors import LENGTH_BYTES, read_safetensors

SNIFFED_BYTES = 64
ZIP_MAGIC = b"PK"
PICKLE_MAGIC = b"\x80"
GIT_LFS_MAGIC = b"version https://git-lfs"


def read_array(path: Path, key: str | None = None, key_flag: str = "--key") -> NDArray[Any]:
    """The array in a .npy, .npz or .safetensors file, memory-mapped and read-only."""
    status = path.stat()
    try:
        if not stat.S_ISREG(status.st_mode):
            raise FileFormatError("is a folder, pipe or device; name a file on disk")
        with path.open("rb") as file:
            return _read(file, status.st_size, key)
    except FileFormatError as error:
        reason = str(error).replace("--key", key_flag, 1)
        raise FileFormatError(f"{path} {reason}") from error


def _read(file: IO[bytes], size: int, key: str | None) -> NDArray[Any]:
    start = file.read(SNIFFED_BYTES)
    file.seek(0)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        if key is not None:
            raise FileFormatError("is a .npy file, whose one array has no name; leave out --key")
        return read_npy(file, size)
    # Before the shorter signatures, since a header's length may spell one of them.
    if start[LENGTH_BYTES - 2 : LENGTH_BYTES + 1] == b"\0\0{":
        return read_safetensors(file, size, key)
    if start.startswith(ZIP_MAGIC):
        return read_npz(file, key)
    if start.startswith(PICKLE_MAGIC):
        raise FileFormatError("looks like a pickle, which is never loaded; use numpy.save")
    if start.startswith(GIT_LFS_MAGIC):
        raise FileFormatError("is a Git LFS pointer, not the data; run `git lfs pull`")
    raise FileFormatError("is not a .npy, .npz or .safetensors file" if start else "is empty")
