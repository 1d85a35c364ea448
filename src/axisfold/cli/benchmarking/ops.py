"""The calls that a workloads file's ops stand for, where they are more than a reduction's name."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import axisfold as af
from axisfold.api.requests import NamedRequest
from axisfold.api.spec import Spec, tensor_of
from axisfold.operations.definition import BIAS, OTHER, WEIGHT, WEIGHTS, WHERE, X
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.tensors.axes import Shape, as_axes
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.values import Values

#: Of a histogram of floats. That of integers is their dtype's.
HISTOGRAM_RANGE = (-4, 4)


@af.fuse
def squared_error(x: Any, other: Any, axis: Any, keepdims: bool = False) -> Any:
    return np.mean((x.astype(np.float32) - other) ** 2, axis, keepdims=keepdims)


class Call(NamedTuple):
    function: str
    inputs: dict[str, Spec]
    axis: Any
    options: dict[str, Any]

    def plan(self, **where: Any) -> af.Plan:
        """`where` has the device, and any strategy."""
        if self.function == "squared_error":
            return squared_error.plan(**self.inputs, axis=self.axis, **self.options, **where)
        x, further = self.inputs[X], {name: x for name, x in self.inputs.items() if name != X}
        options = {"layout": x.layout, **further, **self.options, **where}
        return af.plan(self.function, x.shape, x.dtype, self.axis, **options)

    def pose(self) -> Task:
        if self.function == "squared_error":
            return self.plan(device="numpy").problem
        tensors = {name: tensor_of(spec) for name, spec in self.inputs.items()}
        return NamedRequest((self.function,), self.axis).pose(tensors, Limits(), self.options)

    def having(self, function: str | None = None, **more: Any) -> "Call":
        """With more inputs and options."""
        inputs = self.inputs | {name: x for name, x in more.items() if isinstance(x, Spec)}
        options = self.options | {name: x for name, x in more.items() if name not in inputs}
        return Call(function or self.function, inputs, self.axis, options)

    def like_x(self, shape: Shape, dtype: Any = None) -> Spec:
        return Spec(shape, dtype or self.inputs[X].dtype)

    def along(self, axis: Any) -> Spec:
        shape = self.inputs[X].shape
        return self.like_x(tuple(shape[each] for each in as_axes(axis, len(shape))))


class Op(NamedTuple):
    family: str
    keys: tuple[str, ...]  # that its rows need
    call: Callable[..., Call] = lambda call, **_: call


def _paired(function: str, name: str, dtype: str | None = None) -> Op:
    def paired(call: Call, other: Shape, **_: Any) -> Call:
        return call.having(function, **{name: call.like_x(other, dtype)})

    return Op("fused", ("axes", "other"), paired)


def _with_each(*names: str) -> Op:
    def weighted(call: Call, **_: Any) -> Call:
        return call.having(None, **dict.fromkeys(names, call.along(call.axis)))

    return Op("fused", ("axes",), weighted)


def _group_norm(call: Call, groups: int, **_: Any) -> Call:
    return call.having(groups=groups, weight=call.along(1), bias=call.along(1))._replace(axis=None)


def _histogram(call: Call, bins: int, **_: Any) -> Call:
    dtype = as_dtype(call.inputs[X].dtype)
    limits = HISTOGRAM_RANGE if dtype.is_float else (dtype.bounds[0], dtype.bounds[1] + 1)
    return call.having(bins=bins, range=limits)


def _sum_by(call: Call, groups: int, **_: Any) -> Call:
    x = call.inputs[X]
    labels = call.like_x(x.shape, "int32")
    return call.having("bincount", x=labels, weights=x, length=groups)._replace(axis=None)


OPS = {
    "masked_mean": _paired("mean", WHERE, "bool"),
    "weighted_mean": _paired("average", WEIGHTS),
    "vecdot": _paired("vecdot", OTHER),
    "squared_error": _paired("squared_error", OTHER),
    **dict.fromkeys(("softmax", "log_softmax", "normalize"), _with_each()),
    "layer_norm": _with_each(WEIGHT, BIAS),
    "rms_norm": _with_each(WEIGHT),
    "group_norm": Op("fused", ("groups",), _group_norm),
    **dict.fromkeys(("cumsum", "cumprod", "median"), Op("ordered", ("axes",))),
    "top_k": Op("ordered", ("axes", "k"), lambda call, k, **_: call.having(k=k)),
    "histogram": Op("ordered", ("bins",), _histogram),
    "sum_by": Op("ordered", ("groups",), _sum_by),
}


def grid_of_regions(shape: Shape, regions: int) -> Values:
    """Labels that cut each axis into the same number of equal parts."""
    parts = max(math.floor(regions ** (1 / max(len(shape), 1)) + 1e-9), 1)
    labels = np.zeros((), np.int32)
    for extent in shape:
        labels = np.add.outer(labels * parts, np.arange(extent) * parts // max(extent, 1))
    return np.asarray(labels, np.int32)
