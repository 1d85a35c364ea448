"""The workloads, as a user of NumPy writes them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from axisfold.cli.benchmarking.ops import squared_error
from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import axis_argument
from harness.contestants.formulas import PAIRED_OPS, aligned, paired_formula

Function = Callable[..., Any]


def numpy_function(workload: Workload) -> Function:
    op = workload.op
    if op == "histogram":
        return _histogram(workload)
    if op == "sum_by":
        return lambda labels, x: np.bincount(labels.ravel(), x.ravel(), workload.groups)
    if op == "group_norm":
        return partial(_group_norm, groups=workload.groups)
    if op == "squared_error":
        return partial(squared_error.__wrapped__, axis=workload.axes)
    axis = axis_argument(workload)
    if op in PAIRED_OPS:
        formula = paired_formula(workload, partial(np.sum, axis=axis), np.where)
        return lambda *values: formula(*aligned(workload, values))
    if op == "argmax" and len(workload.axes) > 1:
        return lambda x: as_rows(np.moveaxis, x, workload.axes).argmax(-1)
    options = {"keepdims": True} if workload.keepdims else {"k": workload.k} if workload.k else {}
    return partial(_LACKING.get(op) or getattr(np, op), axis=axis, **options)


def as_rows(move: Function, values: Any, axes: tuple[int, ...]) -> Any:
    """The peers' argmax takes one axis, so their users must merge several."""
    kept = values.ndim - len(axes)
    moved = move(values, tuple(axes), tuple(range(kept, values.ndim)))
    return moved.reshape(*moved.shape[:kept], -1)


def _histogram(workload: Workload) -> Function:
    if workload.dtype == "uint8" and workload.bins == 256:
        return lambda x: np.bincount(x.ravel(), minlength=256)
    return partial(np.histogram, bins=workload.bins, range=workload.call.options["range"])


def _logsumexp(x: Any, axis: Any, keepdims: bool = False) -> Any:
    peak = x.max(axis, keepdims=True)
    result = np.log(np.exp(x - peak).sum(axis, keepdims=True)) + peak
    return result if keepdims else result.squeeze(axis)


def _softmax(x: Any, axis: Any) -> Any:
    grown = np.exp(x - x.max(axis, keepdims=True))
    return grown / grown.sum(axis, keepdims=True)


def _layer_norm(x: Any, weight: Any, bias: Any, axis: Any) -> Any:
    if isinstance(axis, int):
        weight, bias = (each.reshape(-1, *[1] * (x.ndim - axis - 1)) for each in (weight, bias))
    centred = x - x.mean(axis, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(axis, keepdims=True) + 1e-5) * weight + bias


def _group_norm(x: Any, weight: Any, bias: Any, groups: int) -> Any:
    grouped = x.reshape(len(x), groups, len(weight) // groups, -1)
    return _layer_norm(grouped, weight.reshape(groups, -1, 1), bias.reshape(groups, -1, 1), (2, 3))


def _top_k(x: Any, k: int, axis: int) -> Any:
    best = np.take(np.argpartition(x, -k, axis), range(-k, 0), axis)
    values = np.take_along_axis(x, best, axis)
    order = np.argsort(-values, axis)
    return np.take_along_axis(values, order, axis), np.take_along_axis(best, order, axis)


_LACKING: dict[str, Function] = {
    "logsumexp": _logsumexp,
    "softmax": _softmax,
    "log_softmax": lambda x, axis: x - _logsumexp(x, axis, keepdims=True),
    "layer_norm": _layer_norm,
    "rms_norm": lambda x, w, axis: x / np.sqrt((x * x).mean(axis, keepdims=True) + 1e-6) * w,
    "normalize": lambda x, axis: x / np.linalg.vector_norm(x, axis=axis, keepdims=True),
    "top_k": _top_k,
}
