"""What every format's reader gives: its arrays by name, of which none is read yet."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from axisfold.api.disk_arrays import DiskArray, as_disk_array
from axisfold.errors import InvalidValueError
from axisfold.tensors.values import Values

MAX_KEYS_SHOWN = 12
#: The attributes by which netCDF's conventions say that stored numbers stand for others.
CODING_ATTRIBUTES = ("scale_factor", "add_offset", "_FillValue", "missing_value")

Stored = Values | DiskArray
#: A function that opens each array. Where a format has one array with no name, its key is None.
#: A reader that is given a key may list only that one.
Contents = Mapping[str | None, Callable[[], Stored]]


class FileFormatError(InvalidValueError):
    """A file does not hold what it should. The message reads on from the file's name."""


class UnsupportedArrayError(FileFormatError):
    """The file is sound, but one of its arrays is not of numbers that axisfold reduces."""


def choose_key(contents: Contents, key: str | None) -> str | None:
    """The array that `--key` names. It may be left out where there is only one."""
    if key in contents:
        return key
    if not contents:
        raise FileFormatError("holds no arrays")
    if None in contents:
        raise FileFormatError("holds one array, which has no name; leave out --key")
    if key is None and len(contents) == 1:
        return next(iter(contents))
    shown = ", ".join(repr(name) for name in list(contents)[:MAX_KEYS_SHOWN])
    if len(contents) > MAX_KEYS_SHOWN:
        shown += f" and {len(contents) - MAX_KEYS_SHOWN} more"
    problem = f"holds {len(contents)} arrays" if key is None else f"has no array {key!r}"
    raise FileFormatError(f"{problem}; choose one with --key: {shown}")


def stored_array(array: Any, name: str | None) -> DiskArray:
    """Of an h5py dataset or a Zarr array."""
    called = "its array" if name is None else repr(name)
    if (on_disk := as_disk_array(array)) is None:
        raise UnsupportedArrayError(f"holds no values for {called}")
    if coding := [each for each in CODING_ATTRIBUTES if _changes_values(array.attrs, each)]:
        warnings.warn(
            f"{called} is read as stored, without its {' and '.join(coding)}; "
            "to apply that, open it with xarray in Python",
            stacklevel=1,
        )
    return on_disk


def _changes_values(attributes: Any, name: str) -> bool:
    """xarray gives every array of floats a fill value of NaN, which in Zarr 3 is a string."""
    value = np.asarray(attributes.get(name, np.nan))
    return value.dtype.kind in "fiu" and not np.isnan(value).all()
