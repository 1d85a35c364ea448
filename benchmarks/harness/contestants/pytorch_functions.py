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


FUNCTIONS: dict[str, Callable[[Workload], Function]] = {
    "softmax": lambda each: lambda x: torch.softmax(x, _dim(each)),
    "log_softmax": lambda each: lambda x: torch.log_softmax(x, _dim(each)),
    "normalize": lambda each: lambda x: functional.normalize(x, dim=each.axes),
    "layer_norm": lambda each: _over_last_axes(each, functional.layer_norm, 1e-5),
    "rms_norm": lambda each: _over_last_axes(each, functional.rms_norm, 1e-6),
    "group_norm": lambda each: lambda x, *affine: functional.group_norm(x, each.groups, *affine),
    "squared_error": lambda each: lambda x, y: ((x.float() - y) ** 2).mean(each.axes),
}
