"""The workloads that are no reductions, as a user of PyTorch writes them."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from axisfold.cli.benchmarking.workloads import Workload

Function = Callable[..., Any]


def _dim(workload: Workload) -> int:
    (axis,) = workload.axes
    return axis


def _over_last_axes(workload: Workload, norm: Function, eps: float) -> Function:
    last = tuple(range(-len(workload.axes), 0))

    def moved(x: torch.Tensor, *affine: torch.Tensor) -> torch.Tensor:
        result = norm(x.movedim(workload.axes, last), affine[0].shape, *affine, eps=eps)
        return result.movedim(last, workload.axes)

    return moved


def _histogram(workload: Workload) -> Function:
    low, high = workload.call.options["range"]
    if high - low == workload.bins and workload.dtype == "uint8":
        return lambda x: torch.bincount(x.reshape(-1), minlength=workload.bins)
    return lambda x: torch.histc(x, workload.bins, low, high)


def _median(workload: Workload) -> Function:
    """Of an even count it gives the lower one, which is less work than their mean."""
    is_whole = len(workload.axes) == len(workload.shape)
    return torch.median if is_whole else lambda x: x.median(_dim(workload)).values


def _sum_by(workload: Workload) -> Function:
    def sum_by(labels: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return x.new_zeros(workload.groups).index_add_(0, labels.reshape(-1), x.reshape(-1))

    return sum_by


FUNCTIONS: dict[str, Callable[[Workload], Function]] = {
    "softmax": lambda each: lambda x: torch.softmax(x, _dim(each)),
    "log_softmax": lambda each: lambda x: torch.log_softmax(x, _dim(each)),
    "normalize": lambda each: lambda x: functional.normalize(x, dim=each.axes),
    "layer_norm": lambda each: _over_last_axes(each, functional.layer_norm, 1e-5),
    "rms_norm": lambda each: _over_last_axes(each, functional.rms_norm, 1e-6),
    "group_norm": lambda each: lambda x, *affine: functional.group_norm(x, each.groups, *affine),
    "squared_error": lambda each: lambda x, y: ((x.float() - y) ** 2).mean(each.axes),
    "cumsum": lambda each: lambda x: x.cumsum(_dim(each)),
    "top_k": lambda each: lambda x: tuple(x.topk(each.k, _dim(each))),
    "histogram": _histogram,
    "median": _median,
    "sum_by": _sum_by,
}
