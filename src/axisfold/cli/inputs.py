"""The arrays that the commands read from files."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from axisfold.api.disk_arrays import DiskArray, mapped
from axisfold.cli.files.contents import Stored
from axisfold.cli.files.reading import open_array
from axisfold.cli.operands import Operand
from axisfold.cli.options import KeyOption, option
from axisfold.cli.parsing import parse_shape
from axisfold.errors import DTypeError, InvalidValueError
from axisfold.operations.definition import WHERE
from axisfold.tensors.dtypes import BFLOAT16, BOOL, DType, as_dtype

#: The .npy format has no name for bfloat16, so NumPy saves it as two raw bytes.
RAW_BFLOAT16 = np.dtype("V2")


@dataclass(frozen=True)
class Keys:
    """Which array to take from each file that has several."""

    key: KeyOption = None
    where_key: Annotated[
        str | None, option("--where-key", "NAME", "The same for the mask; INPUT may hold it.")
    ] = None
    weights_key: Annotated[
        str | None, option("--weights-key", "NAME", "The same for the weights.")
    ] = None
    other_key: Annotated[
        str | None, option("--other-key", "NAME", "The same for the second operand.")
    ] = None
    weight_key: Annotated[
        str | None, option("--weight-key", "NAME", "The same for a norm's weight.")
    ] = None
    bias_key: Annotated[str | None, option("--bias-key", "NAME", "The same for its bias.")] = None

    def of(self, operand: Operand) -> str | None:
        key: str | None = getattr(self, f"{operand.name}_key")
        return key


def read_input(file: Path, key: str | None, dtype: str | None, files: ExitStack) -> Stored:
    return converted(open_array(file, key, files), dtype, file, "--dtype")


def read_operand(
    operand: Operand, key: str | None, input_file: Path | None, files: ExitStack
) -> Stored | None:
    """`None` if it is not given, or is a shape beside `--random`."""
    file = _file_of(operand, key, input_file)
    if file is None:
        return None
    values = open_array(file, key, files, operand.flag("key"))
    if operand.name != WHERE:
        return converted(values, operand.dtype, file, operand.flag("dtype"))
    stored = as_dtype(values.dtype)
    if as_dtype(operand.dtype or stored) is not BOOL:
        raise DTypeError(
            f"a mask must be bool, and {file} holds {stored}; with --where-dtype bool, every "
            "value but zero is true"
        )
    return _elementwise(values, np.ndarray.astype, BOOL) if stored is not BOOL else values


def _file_of(operand: Operand, key: str | None, input_file: Path | None) -> Path | None:
    text = operand.text
    if text is not None and not _is_shape(text):
        return Path(text)
    if input_file is None:
        if key is not None:
            raise InvalidValueError(
                f"{operand.flag('key')} names an array in a file; give that to {operand.flag()}"
            )
        return None
    if text is None:
        return None if key is None else input_file
    if not Path(text).exists():
        raise InvalidValueError(
            f"{operand.flag()} takes a file here; a shape such as {text} goes with --random"
        )
    return Path(text)


def _is_shape(text: str) -> bool:
    try:
        parse_shape(text)
    except InvalidValueError:
        return False
    return True


def converted(values: Stored, dtype: str | None, file: Path, flag: str) -> Stored:
    """The file's values in the dtype that `flag` asked for."""
    wanted = None if dtype is None else as_dtype(dtype)
    if values.dtype == RAW_BFLOAT16:
        if wanted is not BFLOAT16:
            raise DTypeError(f"{file} holds raw 2-byte values; try {flag} bfloat16")
        return _elementwise(values, np.ndarray.view, BFLOAT16)
    stored = as_dtype(values.dtype)
    if wanted is None or wanted is stored:
        return values
    if not (wanted.is_float or np.can_cast(stored.numpy, wanted.numpy)):
        raise DTypeError(
            f"{file} holds {stored}, which {wanted} cannot hold; {flag} is the input's dtype, "
            "and --out-dtype the result's"
        )
    return _elementwise(values, np.ndarray.astype, wanted)


def _elementwise(values: Stored, cast: Callable[..., Any], dtype: DType) -> Stored:
    if isinstance(values, DiskArray):
        return mapped(values, lambda block: cast(block, dtype.numpy), dtype.numpy)
    result: Stored = cast(values, dtype.numpy)
    return result
