"""The arrays that `axisfold reduce` reads from files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from axisfold.cli.files.reading import read_array
from axisfold.cli.operands import Operand
from axisfold.cli.options import option
from axisfold.cli.parsing import parse_shape
from axisfold.errors import DTypeError, InvalidValueError
from axisfold.operations.definition import WHERE
from axisfold.tensors.dtypes import BFLOAT16, BOOL, as_dtype
from axisfold.tensors.values import Values

#: The .npy format has no name for bfloat16, so NumPy saves it as two raw bytes.
RAW_BFLOAT16 = np.dtype("V2")


@dataclass(frozen=True)
class Keys:
    """Which array to take from each file that has several."""

    key: Annotated[
        str | None, option("--key", "NAME", "Which array of a .npz or .safetensors file.")
    ] = None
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


def read_input(file: Path, key: str | None, dtype: str | None) -> Values:
    return _converted(read_array(file, key), dtype, file, "--dtype")


def read_operand(operand: Operand, key: str | None, input_file: Path | None) -> Values | None:
    """`None` if it is not given, or is a shape beside `--random`."""
    file = _file_of(operand, key, input_file)
    if file is None:
        return None
    values = read_array(file, key, operand.flag("key"))
    if operand.name != WHERE:
        return _converted(values, operand.dtype, file, operand.flag("dtype"))
    stored = as_dtype(values.dtype)
    if as_dtype(operand.dtype or stored) is not BOOL:
        raise DTypeError(
            f"a mask must be bool, and {file} holds {stored}; with --where-dtype bool, every "
            "value but zero is true"
        )
    return values.astype(bool, copy=False)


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


def _converted(values: Values, dtype: str | None, file: Path, flag: str) -> Values:
    """The file's values in the dtype that `flag` asked for."""
    wanted = None if dtype is None else as_dtype(dtype)
    if values.dtype == RAW_BFLOAT16:
        if wanted is not BFLOAT16:
            raise DTypeError(f"{file} holds raw 2-byte values; try {flag} bfloat16")
        return values.view(BFLOAT16.numpy)
    stored = as_dtype(values.dtype)
    if wanted is None or wanted is stored:
        return values
    if not (wanted.is_float or np.can_cast(stored.numpy, wanted.numpy)):
        raise DTypeError(
            f"{file} holds {stored}, which {wanted} cannot hold; {flag} is the input's dtype, "
            "and --out-dtype the result's"
        )
    return values.astype(wanted.numpy)
