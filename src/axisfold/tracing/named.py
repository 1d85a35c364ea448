"""The checks and the dtypes of softmax and the norms, and their names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from axisfold.errors import AxisError, InvalidValueError, OptionError, UnsupportedError
from axisfold.extents.dim import as_dim
from axisfold.extents.guards import MultipleOf
from axisfold.extents.symbolic import is_open
from axisfold.operations.checks import as_number, as_ord
from axisfold.operations.definition import BIAS, WEIGHT, WHERE, X, floating
from axisfold.operations.inputs import Input
from axisfold.operations.named import Named, define_named
from axisfold.tensors.axes import Shape, as_axes, as_integers
from axisfold.tensors.quant import Quant, check_quant
from axisfold.tensors.tensor import Tensor
from axisfold.tracing import normalizing
from axisfold.tracing.promotion import recorder_of
from axisfold.tracing.reductions import reduce_traced
from axisfold.tracing.task import FusedTask
from axisfold.tracing.trace import ArrayArgument, ScalarArgument, trace
from axisfold.tracing.values import Scalar, Value

#: For each, its default `eps` and its further options.
_OPTIONS: dict[str, tuple[float | None, tuple[str, ...]]] = {
    "softmax": (None, (WHERE, "out_quant")),
    "log_softmax": (None, (WHERE, "out_quant")),
    "layer_norm": (1e-5, (WEIGHT, BIAS, "eps")),
    "rms_norm": (1e-6, (WEIGHT, "eps")),
    "group_norm": (1e-5, (WEIGHT, BIAS, "eps", "groups", "channel_axis")),
    "normalize": (1e-12, ("eps", "ord")),
}
NORMALIZING = tuple(_OPTIONS)


def call_traced(names: Sequence[str], x: Any, axis: Any, options: Mapping[str, Any]) -> list[Any]:
    """One of axisfold's own functions, within a fused one."""
    if names[0] not in _OPTIONS:
        return reduce_traced(names, x, axis, options)
    recorder_of([x, *(each for each in options.values() if isinstance(each, Value | Scalar))])
    return [normalized(names[0], x, axis, options)]


def normalized(name: str, x: Any, axis: Any, options: Mapping[str, Any]) -> Any:
    """One of them on a traced array. A float keeps its dtype, whatever the weight's is."""
    eps, known = _OPTIONS[name]
    given = {option: value for option, value in options.items() if value is not None}
    if unknown := sorted(given.keys() - {*known} | given.keys() & {"out_quant"}):
        raise OptionError(f"{name} takes no option {unknown[0]!r} within a fused function")
    if eps is not None and not isinstance(given.setdefault("eps", eps), Scalar):
        given["eps"] = _eps(given["eps"])
    dtype = floating(x.element)
    real = x if x.element.is_float else x.astype(dtype)
    if name == "group_norm":
        given |= _groups(x.extents, axis, given)
        axes: tuple[int, ...] = (given["channel_axis"],)
    else:
        axes = as_axes(axis, x.ndim)
        given["axes"] = axes
    if name == "normalize":
        given["ord"] = as_ord(given.get("ord", 2))
    for option in given.keys() & {WEIGHT, BIAS}:
        given[option] = _along(option, given[option], x.extents, axes, name == "group_norm")
    if 0 in x.extents:
        return real.astype(dtype)
    result = getattr(normalizing, name)(real, **given)
    return result if result.element is dtype else result.astype(dtype)


def _eps(value: Any) -> float:
    if not 0 <= (eps := as_number("eps", value)) < math.inf:
        raise InvalidValueError(f"eps must be finite and not negative, not {value!r}")
    return eps


def _groups(shape: Shape, axis: Any, given: Mapping[str, Any]) -> dict[str, int]:
    if axis is not None:
        raise OptionError("group_norm takes channel_axis, and no axis")
    channels = as_axes(given.get("channel_axis", 1), len(shape))
    if len(channels) != 1 or channels == (0,):
        raise AxisError("channel_axis must be one axis, and not 0, which is the batch")
    try:
        (groups,) = as_integers(given.get("groups"))
    except (TypeError, ValueError):
        raise InvalidValueError(f"groups must be an integer, not {given.get('groups')!r}") from None
    if groups < 1 or shape[channels[0]] % groups:
        always = " for every extent" * is_open(shape[channels[0]])
        raise InvalidValueError(
            f"{shape[channels[0]]} channels do not make {groups} equal groups{always}"
        )
    return {"groups": groups, "channel_axis": channels[0]}


def _along(option: str, values: Any, shape: Shape, axes: tuple[int, ...], as_is: bool) -> Any:
    """With the axes of x, of which it has those in `axes`, in that order."""
    wanted = tuple(shape[axis] for axis in axes)
    if not isinstance(values, Value):
        raise UnsupportedError(
            f"{option} must be an argument of the fused function, or made of one"
        )
    array: Any = values
    if array.extents != wanted:
        what = "a value for each channel" if as_is else "the shape of the reduced axes"
        raise InvalidValueError(f"{option} has shape {array.extents}, and needs {what}, {wanted}")
    if as_is:
        return array
    ordered = array.transpose(sorted(range(len(axes)), key=axes.__getitem__))
    return ordered.reshape([n if axis in axes else 1 for axis, n in enumerate(shape)])


def quantized(x: Any, dtype: Any, scale: Any, zero_point: Any) -> Any:
    """Halves round away from zero, and NaN is zero."""
    steps = np.where(np.isnan(x), 0, x / scale)
    whole = np.copysign(np.floor(abs(steps) + 0.5), steps) + zero_point
    least, greatest = map(float, dtype.bounds)
    return np.clip(whole, least, greatest).astype(dtype)


def _pose(name: str, source: Tensor, axis: Any, **options: Any) -> FusedTask:
    tensors = {X: source} | {n: options.pop(n) for n in (WHERE, WEIGHT, BIAS) if n in options}
    quant: Quant | None = options.pop("out_quant", None)
    if quant is not None:
        if source.quant is None:
            raise InvalidValueError("out_quant needs a quantized input, whose dtype it keeps")
        check_quant(quant, source.dtype)
    scalars = {"scale": float(quant.scale), "zero_point": float(quant.zero_point)} if quant else {}
    if (eps := _OPTIONS[name][0]) is not None:
        scalars["eps"] = options["eps"] = _eps(options.get("eps", eps))

    def function(x: Any, scale: Any = None, zero_point: Any = None, **given: Any) -> Any:
        result = normalized(name, x, axis, options | given)
        return quantized(result, source.dtype, scale, zero_point) if quant else result

    multiples = _channel_multiples(source.shape, options) if name == "group_norm" else {}

    def in_whole_groups(extent: int) -> int:
        return extent // multiples.get(extent, 1) * multiples.get(extent, 1)

    arrays = {
        n: ArrayArgument(tuple(map(in_whole_groups, x.shape)), x.dtype, x.quant)
        for n, x in tensors.items()
    }
    traced = trace(function, (), arrays | {n: ScalarArgument(None, x) for n, x in scalars.items()})
    inputs = [Input.of(*pair) for pair in tensors.items()]
    task = FusedTask.of(name, traced, inputs, list(scalars.values()))
    axes = {} if name == "group_norm" else {"axes": tuple(sorted(as_axes(axis, len(source.shape))))}
    results = (Tensor.whole(source.shape, task.results[0].dtype, quant=quant),)
    guards = tuple(MultipleOf.of(*pair) for pair in multiples.items())
    return replace(task, results=results, options=tuple((axes | options).items()), multiples=guards)


def _channel_multiples(shape: Shape, options: Mapping[str, Any]) -> dict[Any, int]:
    """Where the channels are a dimension, it must make whole groups."""
    groups, axes = options.get("groups"), as_axes(options.get("channel_axis", 1), len(shape))
    dims = [dim for axis in axes if (dim := as_dim(shape[axis]))]
    is_several = isinstance(groups, int | np.integer) and groups > 1
    return dict.fromkeys(dims, int(groups or 1)) if is_several else {}


for _name, (_, _known) in _OPTIONS.items():
    define_named(Named(_name, partial(_pose, _name), _known, None if _name == "group_norm" else -1))
