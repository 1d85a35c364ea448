"""NumPy's functions, when they are called on a traced array."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from axisfold.errors import Error, InvalidValueError, UnsupportedError
from axisfold.extents.symbolic import is_open, lowest
from axisfold.operations.numpy_calls import NUMPY_REDUCTIONS, as_reduction
from axisfold.tensors import views
from axisfold.tensors.axes import as_axes, as_open_shape, broadcast
from axisfold.tensors.tensor import Tensor
from axisfold.tracing import elementwise
from axisfold.tracing.promotion import common_dtype, fits_in_place, recorder_of
from axisfold.tracing.reductions import as_array, reduce_traced
from axisfold.tracing.values import Scalar, Value, unwrapped

_UFUNC_REDUCTIONS = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
    np.fmax: "nanmax",
    np.fmin: "nanmin",
    np.logical_and: "all",
    np.logical_or: "any",
    np.logaddexp: "logsumexp",
}


def view_of(x: Value, change: Callable[[Tensor], Tensor]) -> Any:
    return _sharing_memory(x, x.recorder.view(x.node, change(x.tensor)))


def _sharing_memory(x: Value, node: int) -> Any:
    x.recorder.count()
    view = x.recorder.array(node, x.element)
    x.is_shared = view.is_shared = True
    return view


def _by_numpy(function: Callable[..., Any], x: Value, *args: Any, **kwargs: Any) -> Any:
    """One of NumPy's functions that only ever make views."""
    try:
        return view_of(x, lambda t: views.viewed(t, lambda a: function(a, *args, **kwargs)))
    except (TypeError, ValueError) as error:
        if isinstance(error, Error):
            raise
        raise InvalidValueError(f"{function.__name__} of shape {x.extents}: {error}") from None


def _reshape(a: Value, shape: Any, order: str = "C") -> Any:
    if order != "C":
        raise UnsupportedError(f"reshape with order={order!r} cannot be traced; transpose first")
    return view_of(a, lambda tensor: views.reshaped(tensor, unwrapped(shape)))


def _squeeze(a: Value, axis: Any = None) -> Any:
    if axis is None and (unsure := [n for n in a.extents if is_open(n) and lowest(n) < 2]):
        raise UnsupportedError(
            f"whether squeeze drops the extent {unsure[0]} is known only at run time; pass axis="
        )
    return _by_numpy(np.squeeze, a, axis)


def _broadcast_to(array: Value, shape: Any) -> Any:
    wanted = as_open_shape(unwrapped(shape))
    if broadcast(array.extents, wanted) != wanted:
        raise InvalidValueError(f"shape {array.extents} does not broadcast to {wanted}")
    return _sharing_memory(array, array.recorder.spread(array.node, wanted))


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    if n < 0:
        raise InvalidValueError(f"diff takes an order of 0 or more, not {n}")
    for _ in range(n):
        last = np.moveaxis(a, axis, -1)
        ufunc = np.not_equal if a.dtype == bool else np.subtract
        a = np.moveaxis(ufunc(last[..., 1:], last[..., :-1]), -1, axis)
    return a


def _norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None and (len(x.shape) if axis is None else np.size(axis)) > 1:
        raise UnsupportedError("a matrix norm cannot be traced; use np.linalg.vector_norm")
    return reduce_traced(["vector_norm"], x, axis, {"ord": ord, "keepdims": keepdims})[0]


def _result_type(*operands: Any) -> Any:
    is_number = (isinstance(x, Value | Scalar | int | float | np.generic) for x in operands)
    pairs = zip(operands, is_number, strict=True)
    return common_dtype([x if as_is else np.dtype(x).type(0) for x, as_is in pairs]).numpy


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: elementwise.where,
    np.clip: elementwise.clip,
    np.round: elementwise.rounded,
    np.around: elementwise.rounded,
    np.astype: elementwise.astype,
    np.nan_to_num: elementwise.nan_to_num,
    np.full_like: elementwise.full_like,
    np.zeros_like: lambda a, dtype=None: elementwise.full_like(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: elementwise.full_like(a, 1, dtype),
    np.copy: lambda a: a.copy(),
    np.diff: _diff,
    np.linalg.norm: _norm,
    np.linalg.vecdot: lambda x, y, axis=-1: reduce_traced(["vecdot"], x, axis, {"other": y})[0],
    np.result_type: _result_type,
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: len(a.shape),
    np.size: lambda a, axis=None: math.prod(a.shape[n] for n in as_axes(axis, len(a.shape))),
    np.broadcast_to: _broadcast_to,
    np.reshape: _reshape,
    np.squeeze: _squeeze,
    np.ravel: lambda a, order="C": _reshape(a, -1, order),
    **{
        function: partial(_by_numpy, function)
        for function in (
            *(np.transpose, np.swapaxes, np.moveaxis, np.matrix_transpose, np.flip),
            np.expand_dims,
        )
    },
}
#: Of scalars alone, these give another.
_KEEP_SCALARS = (np.where, np.clip, np.round, np.around, np.astype, np.nan_to_num, np.copy)
_TAKE_SCALARS = (np.where, np.clip, np.result_type)


def _on_the_host(function: Any, given: Sequence[Any], keywords: Sequence[str]) -> Any:
    count = len(given) - len(keywords)

    def call(*values: Any) -> Any:
        named = dict(zip(keywords, values[count:], strict=True))
        return np.asarray(function(*values[:count], **named))[()]

    recorder = recorder_of([each for each in given if isinstance(each, Scalar | np.ndarray | list)])
    listed = ", ".join(["{}"] * count + [f"{name}={{}}" for name in keywords])
    return recorder.derived(call, given, f"{function.__name__}({listed})")


def call_function(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if function in NUMPY_REDUCTIONS:
        reduction, x, axis, options = as_reduction(function, args, kwargs)
        return reduce_traced([reduction], x, axis, options)[0]
    if function not in _FUNCTIONS:
        raise UnsupportedError(f"{name} cannot be traced; call it outside the fused function")
    if kwargs.get("out") is not None:
        raise UnsupportedError(f"{name} with out= cannot be traced; use its result")
    kwargs = {key: value for key, value in kwargs.items() if key != "out"}
    given = [*args, *kwargs.values()]
    try:
        if function in _KEEP_SCALARS and not any(isinstance(each, Value) for each in given):
            return _on_the_host(function, given, list(kwargs))
        if args and isinstance(args[0], Scalar) and function not in _TAKE_SCALARS:
            args = [as_array(args[0].recorder, args[0]), *args[1:]]
        return _FUNCTIONS[function](*args, **kwargs)
    except TypeError as error:
        if isinstance(error, Error):
            raise
        raise UnsupportedError(f"{name} cannot be traced with these arguments: {error}") from None


def call_method(ufunc: np.ufunc, method: str, given: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """As `__array_ufunc__` gets it."""
    name = ufunc.__name__
    # NumPy turns one of its scalars into such an array before it compares.
    operands = [x[()] if type(x) is np.ndarray and not x.ndim else x for x in given]
    if method == "reduce" and ufunc in _UFUNC_REDUCTIONS:
        axis = kwargs.pop("axis", 0)
        return reduce_traced([_UFUNC_REDUCTIONS[ufunc]], operands[0], axis, kwargs)[0]
    if method != "__call__":
        raise UnsupportedError(f"{name}.{method} cannot be traced")
    if ufunc is np.vecdot:
        axis = kwargs.pop("axis", -1)
        return reduce_traced(["vecdot"], operands[0], axis, {**kwargs, "other": operands[1]})[0]
    outs, dtype = kwargs.pop("out", None), kwargs.pop("dtype", None)
    if kwargs:
        way_out = "; use np.where" * ("where" in kwargs)
        raise UnsupportedError(f"{name} with {next(iter(kwargs))}= cannot be traced{way_out}")
    result = elementwise.call_ufunc(ufunc, operands, dtype)
    return result if outs is None else _in_place(name, outs[0], result)


def _in_place(name: str, out: Any, result: Any) -> Any:
    if isinstance(out, Value) and not out.shape and not out.is_shared:
        return result  # NumPy would have a scalar here, which `+=` replaces.
    if not isinstance(out, Value) or out.is_shared:
        raise UnsupportedError(
            f"{name} in place would change an argument or a view, which cannot be traced; "
            "write x = x + y, and not x += y"
        )
    if result.extents != out.extents or not fits_in_place(result.element, out.element):
        raise InvalidValueError(
            f"{name} gives {result.element} {result.extents}, which cannot replace "
            f"{out.element} {out.extents} in place"
        )
    out.node = out.recorder.operand(result, out.element)
    return out
