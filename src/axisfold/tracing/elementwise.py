"""Ufuncs and NumPy's other element-wise functions, on traced arrays."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.formulas.ufuncs import UFUNCS
from axisfold.operations.norms import ROOT_MEAN_SQUARE
from axisfold.tensors.dtypes import BOOL, FLOAT32, INT64, UINT64, DType, as_dtype
from axisfold.tracing.promotion import common_dtype, is_weak, loop_dtypes, recorder_of
from axisfold.tracing.values import Recorder, Scalar, Value

COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_MIRRORED: dict[np.ufunc, np.ufunc] = {
    np.less: np.greater,
    np.less_equal: np.greater_equal,
    np.greater: np.less,
    np.greater_equal: np.less_equal,
    np.equal: np.equal,
    np.not_equal: np.not_equal,
}
_ON_TRUTHS = {"add": "logical_or", "multiply": "logical_and", "invert": "logical_not"}
#: NumPy's own `**` takes these ways too.
_POWERS: dict[float, str] = {2: "square", 1: "positive"}
REAL_POWERS = {**_POWERS, 0.5: "sqrt", -1: "reciprocal"}


def call_ufunc(ufunc: np.ufunc, operands: Sequence[Any], dtype: Any = None) -> Any:
    recorder, name = recorder_of(operands), ufunc.__name__
    if not any(isinstance(each, Value) for each in operands):
        return recorder.derived(ufunc, operands, f"{name}({', '.join(['{}'] * len(operands))})")
    recorder.count()
    if ufunc is np.divmod:
        return call_ufunc(np.floor_divide, operands), call_ufunc(np.remainder, operands)
    if name not in UFUNCS or ufunc is not getattr(np, name, None):
        raise UnsupportedError(f"the ufunc {name} cannot be traced")
    if name.startswith("logical"):
        return recorder.elementwise(name, [_truth(recorder, each) for each in operands], BOOL)
    if dtype is not None:
        operands = [astype(each, dtype) if isinstance(each, Value) else each for each in operands]
    *dtypes, result = loop_dtypes(ufunc, operands)
    if ufunc in COMPARISONS:
        return _compared(recorder, ufunc, operands, dtypes)
    nodes = [recorder.operand(*pair) for pair in zip(operands, dtypes, strict=True)]
    if ufunc is np.power and not isinstance(exponent := operands[1], Value):
        if not result.is_float:
            checked = _checked_exponent(recorder, exponent)
            nodes[1] = recorder.operand(checked, dtypes[1])
        shorter = REAL_POWERS if result.is_float else _POWERS
        if not isinstance(exponent, Scalar) and exponent in shorter:
            name, nodes = shorter[exponent], nodes[:1]
    if result is BOOL:
        name = _ON_TRUTHS.get(name, name)
    if name == "multiply" and nodes[0] == nodes[1]:
        name, nodes = "square", nodes[:1]
    if name == "sqrt" and (root := _root_mean_square(recorder, nodes[0])) is not None:
        return recorder.array(root, result)
    return recorder.elementwise(name, nodes, result)


def astype(x: Any, dtype: Any, *, copy: bool = True) -> Any:
    """It rounds, also to the dtype that the array has already."""
    recorder, wanted = recorder_of([x]), as_dtype(dtype)
    recorder.count()
    if not copy and x.element is wanted:
        x.node = recorder.operand(x, wanted, rounds=True)
        return x
    return recorder.array(recorder.operand(x, wanted, rounds=True), wanted)


def where(condition: Any, *choices: Any) -> Any:
    if len(choices) != 2:
        raise UnsupportedError("where cannot be traced with a condition alone; give both choices")
    recorder = recorder_of([condition, *choices])
    recorder.count()
    dtype = common_dtype(choices)
    nodes = [_truth(recorder, condition), *(recorder.operand(each, dtype) for each in choices)]
    return recorder.elementwise("where", nodes, dtype)


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    bounds = (a_min if min is None else min), (a_max if max is None else max)
    for bound, ufunc, side in zip(bounds, (np.maximum, np.minimum), (-1, 1), strict=True):
        # As in NumPy, a Python integer beyond the dtype bounds nothing.
        if bound is not None and not (isinstance(a, Value) and _beyond(bound, a.element) == side):
            a = ufunc(a, bound)
    return np.copy(a)


def rounded(a: Value, decimals: int = 0) -> Any:
    if type(decimals) is not int:
        raise UnsupportedError("round takes its decimals as a Python integer")
    if not a.element.is_float:
        return astype(a if decimals >= 0 else _nearest_multiple(a, 10**-decimals), a.element)
    if not decimals:
        return call_ufunc(np.rint, [a])
    there, back = (np.multiply, np.divide)[:: 1 if decimals > 0 else -1]
    scale = 10.0 ** abs(decimals)
    return back(np.rint(call_ufunc(there, [a, scale])), scale)


def _nearest_multiple(a: Value, step: int) -> Any:
    """Of an even step. A tie goes to the even multiple."""
    dtype = next((each for each in (a.element, INT64) if not _beyond(step, each)), None)
    if dtype is None:
        return full_like(a, 0)
    steps, rest = divmod(astype(a, dtype), step)
    return (steps + (rest + (steps & 1) > step // 2)) * step


def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if not x.element.is_float:
        return astype(x, x.element)
    largest = float(np.nextafter(*np.array([np.inf, 0], x.dtype)))
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return where(np.isnan(x), nan, where(np.isinf(x), where(x > 0, full_like(x, high), low), x))


def full_like(a: Value, fill_value: Any, dtype: Any = None) -> Any:
    recorder, element = (
        recorder_of([a, fill_value]),
        a.element if dtype is None else as_dtype(dtype),
    )
    recorder.count()
    return recorder.array(
        recorder.spread(recorder.operand(fill_value, element), a.extents), element
    )


def _truth(recorder: Recorder, x: Any) -> int:
    return recorder.operand(x if isinstance(x, Value | Scalar) else bool(x), BOOL)


def _beyond(x: Any, dtype: DType) -> int:
    """-1 or 1 for a Python integer that is below or above an integer dtype, and otherwise 0."""
    if type(x) is not int or dtype.is_float:
        return 0
    low, high = dtype.bounds
    return (x > high) - (x < low)


def _compared(
    recorder: Recorder, ufunc: np.ufunc, operands: Sequence[Any], dtypes: Sequence[DType]
) -> Any:
    """Integers compare by their values, whatever their dtypes."""
    sides = [_beyond(*pair) for pair in zip(operands, dtypes, strict=True)]
    if any(sides):
        array = next(each for each in operands if isinstance(each, Value))
        return full_like(array, bool(ufunc(*sides)), BOOL)
    for side, each in enumerate(operands):
        is_long = isinstance(each, Value) and not each.element.is_float and each.element.bits >= 32
        if is_long and dtypes[side] is FLOAT32:
            return _with_real(
                recorder, _MIRRORED[ufunc] if side else ufunc, each, operands[1 - side]
            )
    if dtypes[0] is not dtypes[1]:  # int64 and uint64
        signed = int(dtypes[0] is UINT64)
        nodes = [recorder.operand(each, UINT64) for each in operands]
        if_negative = bool(ufunc(signed, 1 - signed))
        return where(
            operands[signed] < 0, if_negative, recorder.elementwise(ufunc.__name__, nodes, BOOL)
        )
    # A number equals the 16-bit float that it would be stored as.
    nodes = [recorder.operand(x, dtypes[0], rounds=is_weak(x)) for x in operands]
    return recorder.elementwise(ufunc.__name__, nodes, BOOL)


def _with_real(recorder: Recorder, ufunc: np.ufunc, whole: Any, real: Any) -> Any:
    """float32 cannot tell large integers apart, and not every device has float64."""
    if ufunc is np.not_equal:
        return ~_with_real(recorder, np.equal, whole, real)
    dtype = whole.element
    if isinstance(real, Value):
        near, is_held = astype(whole, FLOAT32), astype(real, FLOAT32) < float(dtype.bounds[1] + 1)
        if_tied = where(is_held, ufunc(whole, astype(real, dtype)), bool(ufunc(0, 1)))
        return where(near == real, if_tied, ufunc(near, real))
    ends = {
        f"{name}_{dtype}_{ufunc.__name__}({{}})": partial(_end_of_truth, ufunc, dtype, end)
        for end, name in enumerate(("least", "greatest"))
    }
    low, high = (
        recorder.derived(end, [real], form) if isinstance(real, Scalar) else end(real)
        for form, end in ends.items()
    )
    return (whole >= low) & (whole <= high)


def _end_of_truth(ufunc: np.ufunc, dtype: DType, end: int, real: Any) -> Any:
    """The least or the greatest integer for which the comparison holds; if none does, 1 or 0."""
    (low, high), real = dtype.bounds, float(real)
    if math.isfinite(real):
        if not ufunc(0, 1):
            low = max(low, math.ceil(real) if ufunc(0, 0) else math.floor(real) + 1)
        if not ufunc(1, 0):
            high = min(high, math.floor(real) if ufunc(0, 0) else math.ceil(real) - 1)
    is_empty = low > high or not (math.isfinite(real) or ufunc(0, real))
    return dtype.numpy.type(((1, 0) if is_empty else (low, high))[end])


def _checked_exponent(recorder: Recorder, exponent: Any) -> Any:
    if isinstance(exponent, Scalar):
        return recorder.derived(_not_negative, [exponent], "{}")
    return _not_negative(exponent)


def _not_negative(exponent: Any) -> Any:
    if exponent < 0:
        raise InvalidValueError("integers have no negative integer powers; use a float")
    return exponent


def _root_mean_square(recorder: Recorder, number: int) -> int | None:
    """The root of a mean of squares as one reduction, in which no square is out of range."""
    view = recorder.nodes[number]
    mean = recorder.nodes[view.operands[0]] if view.op == "view" else view
    if mean.op != "reduce" or mean.detail.operation.name != "mean" or mean.detail.further:
        return None
    squares = recorder.nodes[mean.operands[0]]
    if squares.op != "square" or not squares.dtype.is_float or squares.dtype is not mean.dtype:
        return None
    operation = replace(mean.detail.operation, name=ROOT_MEAN_SQUARE.name)
    detail = mean.detail._replace(operation=operation)
    root = recorder.add("reduce", squares.operands, mean.shape, mean.dtype, detail)
    return root if view is mean else recorder.add("view", [root], *view[2:])
