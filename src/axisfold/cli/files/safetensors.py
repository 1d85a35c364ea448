"""The .safetensors format: a length, a JSON header, then the data.

It is read here because the format's own library copies a whole tensor into memory.
"""

import json
from collections.abc import Mapping
from functools import partial
from typing import IO, Any

from numpy.typing import NDArray

from axisfold.cli.files.contents import Contents, FileFormatError, UnsupportedArrayError
from axisfold.cli.files.mapping import check_size, map_array
from axisfold.tensors.axes import as_integers
from axisfold.tensors.dtypes import BFLOAT16, BOOL, DTYPES, as_dtype

LENGTH_BYTES = 8
MAX_HEADER_BYTES = 100_000_000  # the format's own limit
METADATA_KEY = "__metadata__"
KIND_LETTERS = {"float": "F", "signed": "I", "unsigned": "U"}
DTYPE_CODES = {"BF16": BFLOAT16, "BOOL": BOOL} | {
    f"{KIND_LETTERS[dtype.kind]}{dtype.bits}": dtype
    for dtype in DTYPES.values()
    if dtype not in (BFLOAT16, BOOL)
}


def safetensors_contents(file: IO[bytes], size: int) -> Contents:
    header_bytes = int.from_bytes(file.read(LENGTH_BYTES), "little")
    data_start = LENGTH_BYTES + header_bytes
    if data_start > size or header_bytes > MAX_HEADER_BYTES:
        raise FileFormatError(
            f"is truncated or corrupt: it claims a header of {header_bytes:,} bytes, "
            f"and has {size:,} in all"
        )
    try:
        entries = {
            name: (str(entry["dtype"]), as_integers(entry["shape"]), _span(entry["data_offsets"]))
            for name, entry in json.loads(file.read(header_bytes)).items()
            if name != METADATA_KEY
        }
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise FileFormatError("is corrupt: its .safetensors header is unreadable") from error
    claimed = data_start + max((end for _, _, (_, end) in entries.values()), default=0)
    if claimed > size:
        raise FileFormatError(
            f"is truncated or corrupt: its header claims {claimed:,} bytes, "
            f"but there are {size:,}; save or copy it again"
        )

    def read(name: str) -> NDArray[Any]:
        code, shape, (begin, end) = entries[name]
        if code not in DTYPE_CODES:
            raise UnsupportedArrayError(
                f"holds {name!r} as {code!r}, which is not one of {', '.join(DTYPE_CODES)}"
            )
        dtype = DTYPE_CODES[code].numpy
        check_size(shape, dtype, end - begin)
        return map_array(file, data_start + begin, shape, dtype)

    return {name: partial(read, name) for name in entries}


def write_safetensors(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    codes = {dtype: code for code, dtype in DTYPE_CODES.items()}
    # The widest first, so that each is aligned.
    ordered = sorted(arrays.items(), key=lambda item: -item[1].itemsize)
    entries, end = {}, 0
    for name, each in ordered:
        code, span = codes[as_dtype(each.dtype)], (end, end := end + each.nbytes)
        entries[name] = {"dtype": code, "shape": each.shape, "data_offsets": span}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % LENGTH_BYTES)
    file.write(len(header).to_bytes(LENGTH_BYTES, "little") + header)
    for _, each in ordered:
        file.write(each.ravel().view("u1").data)


def _span(offsets: Any) -> tuple[int, int]:
    begin, end = as_integers(offsets)
    if not 0 <= begin <= end:
        raise ValueError(offsets)
    return begin, end
