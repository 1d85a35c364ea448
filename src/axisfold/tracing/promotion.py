"""NumPy's dtypes, but with float32 where it would make float64 or float16 of its own accord."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from axisfold.errors import DTypeError, UnsupportedError
from axisfold.tensors.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType, as_dtype
from axisfold.tracing.values import Recorder, Scalar, Value


def recorder_of(operands: Sequence[Any]) -> Recorder:
    """Once each operand has been found to be traced, or a number."""
    traced = [each.recorder for each in operands if isinstance(each, Value | Scalar)]
    for each in operands:
        if not isinstance(each, Value | Scalar | int | float | np.generic):
            is_array = hasattr(each, "shape") or isinstance(each, list | tuple)
            raise UnsupportedError(
                "an array that is no argument of a fused function cannot be traced; pass it as one"
                if is_array
                else f"a {type(each).__name__} cannot be an operand in a fused function"
            )
    if any(each is not traced[0] for each in traced):
        raise UnsupportedError("this array was traced in another call, and has no values")
    return traced[0]


def loop_dtypes(ufunc: np.ufunc, operands: Sequence[Any]) -> list[DType]:
    """Those to which the operands are cast, and then the result's."""
    try:
        found = ufunc.resolve_dtypes((*map(_stand_in, operands), None))
    except TypeError:
        listed = " and ".join(np.dtype(_stand_in(each)).name for each in operands)
        raise DTypeError(f"{ufunc.__name__} does not take {listed}") from None
    return [_narrowed(as_dtype(each), operands) for each in found]


def common_dtype(operands: Sequence[Any]) -> DType:
    kinds = [kind() if isinstance(kind, type) else kind for kind in map(_stand_in, operands)]
    return _narrowed(as_dtype(np.result_type(*kinds)), operands)


def fits_in_place(result: DType, own: DType) -> bool:
    """NumPy's "same_kind" casting."""
    kinds = ("bool", "unsigned", "signed", "float")
    return kinds.index(result.kind) <= kinds.index(own.kind)


def is_weak(x: Any) -> bool:
    """Python's own numbers take the dtype of the array beside them."""
    return _own_dtype(x) is None


def _own_dtype(x: Any) -> DType | None:
    if isinstance(x, Value):
        return x.element
    sample = x.sample if isinstance(x, Scalar) else x
    return as_dtype(type(sample)) if isinstance(sample, bool | np.generic) else None


def _stand_in(x: Any) -> Any:
    """NumPy promotes bfloat16 only in part, and float16 is as wide."""
    if own := _own_dtype(x):
        return (FLOAT16 if own is BFLOAT16 else own).numpy
    return int if isinstance(x.sample if isinstance(x, Scalar) else x, int) else float


def _narrowed(dtype: DType, operands: Sequence[Any]) -> DType:
    if dtype is FLOAT64:
        return dtype if any(map(_asks_for_float64, operands)) else FLOAT32
    if dtype is FLOAT16:
        halves = {own for own in map(_own_dtype, operands) if own is FLOAT16 or own is BFLOAT16}
        return halves.pop() if len(halves) == 1 else FLOAT32
    return dtype


def _asks_for_float64(x: Any) -> bool:
    """`np.sqrt(2)` is a float64 too, but only an array or an argument is an input."""
    if isinstance(x, Scalar):
        arguments = x.recorder.samples[: len(x.recorder.samples) - len(x.recorder.calls)]
        return _own_dtype(x) is FLOAT64 and np.float64 in map(type, arguments)
    return isinstance(x, Value) and x.element is FLOAT64
