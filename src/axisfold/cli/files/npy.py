"""NumPy's .npy files, and the .npz archives that hold them."""

import shutil
import struct
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from axisfold.cli.files.contents import Contents, FileFormatError, UnsupportedArrayError
from axisfold.cli.files.mapping import check_size, map_array
from axisfold.tensors.axes import Shape

SUFFIX = ".npy"
READ_BYTES = 1 << 20
#: The header before each member of a zip file ends with the lengths of two fields that follow it.
ZIP_MEMBER_HEADER = struct.Struct("<26xHH")


def read_npy(file: IO[bytes], size: int) -> NDArray[Any]:
    shape, dtype, fortran_order = _read_header(file, size)
    return map_array(file, file.tell(), shape, dtype, fortran_order)


def npz_contents(file: IO[bytes], files: ExitStack) -> Contents:
    def read(member: zipfile.ZipInfo) -> NDArray[Any]:
        with _unzipping(), archive.open(member) as stream:
            return _map_member(file, member, stream)

    with _unzipping():
        archive = files.enter_context(zipfile.ZipFile(file))
    members = [member for member in archive.infolist() if member.filename.endswith(SUFFIX)]
    if not members:
        raise FileFormatError("is a zip archive with no .npy arrays; unpack it, or use numpy.savez")
    return {member.filename.removesuffix(SUFFIX): partial(read, member) for member in members}


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise FileFormatError(f"is truncated or corrupt: {error}; save or copy it again") from error


def _map_member(file: IO[bytes], member: zipfile.ZipInfo, stream: IO[bytes]) -> NDArray[Any]:
    shape, dtype, fortran_order = _read_header(stream, member.file_size)
    header_bytes = stream.tell()
    if member.compress_type != zipfile.ZIP_STORED:
        # Unpacked to disk, so that it may be larger than memory.
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(stream, unpacked, READ_BYTES)
            check_size(shape, dtype, unpacked.tell())
            unpacked.flush()
            return map_array(unpacked, 0, shape, dtype, fortran_order)
    while stream.read(READ_BYTES):  # zipfile tests the checksum when it reaches the end
        pass
    check_size(shape, dtype, stream.tell() - header_bytes)
    file.seek(member.header_offset)
    field_bytes = sum(ZIP_MEMBER_HEADER.unpack(file.read(ZIP_MEMBER_HEADER.size)))
    return map_array(file, file.tell() + field_bytes + header_bytes, shape, dtype, fortran_order)


def _read_header(stream: IO[bytes], size: int) -> tuple[Shape, np.dtype[Any], bool]:
    npy = np.lib.format
    try:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, fortran_order, dtype = read(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise FileFormatError("is truncated or corrupt: its .npy header is unreadable") from error
    if dtype.hasobject:
        raise UnsupportedArrayError(
            "holds pickled objects, which are never loaded; save numbers instead"
        )
    check_size(shape, dtype, size - stream.tell())
    return shape, dtype, fortran_order
