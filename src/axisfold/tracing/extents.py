"""What a traced function may work out from run-time extents, so that a bundle's host can too."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from axisfold.errors import OutOfRangeError, UnsupportedError
from axisfold.extents.evaluation import float_word
from axisfold.extents.symbolic import Symbolic, highest, lowest
from axisfold.tensors.dtypes import BOOL, FLOAT32, FLOAT64, DType

EXACT_IN_A_HOST = 1 << 53
_OPERATORS = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "neg",
    "lt",
    "le",
    "gt",
    "ge",
)
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(operator, name): getattr(operator, name) for name in _OPERATORS},
    operator.eq: lambda a, b: _are_equal(a, b),
    operator.ne: lambda a, b: not _are_equal(a, b),
}


def of_extents(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    allowed = function if isinstance(function, np.ufunc) else _FUNCTIONS.get(function)
    try:
        if allowed:
            return allowed(*operands)
    except TypeError:
        pass
    raise UnsupportedError(
        f"this use of {' and '.join(map(str, operands))} cannot be traced, as an extent is known "
        "only at run time; use arithmetic, np.sqrt, np.minimum or np.maximum on it"
    )


def _are_equal(a: Any, b: Any) -> bool:
    """Unlike a `Symbolic`'s `==`, it refuses to answer unless that holds for every extent."""
    return not (a < b or a > b)


def unknown_bits(number: Any, dtype: DType) -> int:
    if dtype is FLOAT32:
        return float_word("float32", number)
    if dtype is FLOAT64:
        return float_word("float64_low", number) + float_word("float64_high", number) * 2**32
    if dtype.is_float or dtype is BOOL or not isinstance(number, Symbolic):
        raise UnsupportedError(
            f"{number} is known only at run time, and cannot become {dtype}; use it with float32"
        )
    least, most = max(dtype.bounds[0], -EXACT_IN_A_HOST), min(dtype.bounds[1], EXACT_IN_A_HOST)
    if lowest(number) < least or highest(number) > most:
        raise OutOfRangeError(f"the integer {number} may be out of bounds for {dtype}")
    return number if dtype.bits == 64 else number % 2**dtype.bits
