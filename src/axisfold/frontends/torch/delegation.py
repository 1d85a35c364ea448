"""Swapping the reductions of an FX graph for calls to axisfold."""

import warnings
from collections.abc import Callable
from typing import Any

import torch

from axisfold.api.other_libraries import from_torch
from axisfold.engine.devices.device import Device
from axisfold.frontends.node import Node
from axisfold.frontends.torch.extents import example_extent
from axisfold.frontends.torch.graphs import (
    arguments_of,
    calls_in,
    graphs_in,
    name_of,
    traced_arguments,
)
from axisfold.frontends.torch.tensors import to_torch
from axisfold.frontends.torch.translation import is_reduction, translate


def delegate(module: Any, device: Device) -> tuple[list[Node], dict[str, str]]:
    """Change `module` in place. Returns the nodes that were taken, and why others were not."""
    taken, refusals = [], {}
    for call in reductions_in(module):
        node = traced_node(call, example_extent)
        if refusal := node.refusal_on(device):
            refusals[node.name] = refusal
        else:
            call.target = _replacement(node.name, call.target, device)
            taken.append(node)
    for graph in graphs_in(module):
        graph.recompile()
    return taken, refusals


def reductions_in(module: Any) -> list[Any]:
    return [call for call in calls_in(module) if is_reduction(call)]


def traced_node(call: Any, extent: Callable[[Any], Any]) -> Node:
    """A graph's reduction, from what tracing recorded about its arguments."""
    return translate(name_of(call), call.target, traced_arguments(call), extent)


def _replacement(name: str, target: Any, device: Device) -> Callable[..., Any]:
    def axisfold_reduction(*args: Any, **kwargs: Any) -> Any:
        given = arguments_of(target, args, kwargs)
        node = translate(name, target, given)

        def in_pytorch(x: Any) -> Any:
            return target(x, *args[1:], **kwargs)

        def on_device(x: Any) -> Any:
            returned = node(from_torch(x.detach()), device)
            if isinstance(returned, tuple):
                return tuple(to_torch(each).to(x.device) for each in returned)
            return to_torch(returned).to(x.device)

        # Under dynamic shapes the planner has seen only an example.
        if refusal := node.refusal_on(device):
            results = in_pytorch(args[0])
            warn_of_refusal(name, refusal)
            return results
        return _WithGradient.apply(args[0], on_device, in_pytorch)

    return axisfold_reduction


def warn_of_refusal(name: str, reason: str) -> None:
    warnings.warn(f"node {name!r} stays in PyTorch: {reason}", stacklevel=2)


class _WithGradient(torch.autograd.Function):  # type: ignore[misc]
    """axisfold gives the values, and PyTorch's own operator the gradient, should one be wanted."""

    @staticmethod
    def forward(context: Any, x: Any, on_device: Any, in_pytorch: Any) -> Any:
        context.save_for_backward(x)
        context.in_pytorch = in_pytorch
        return on_device(x)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        (x,), keeps_graph = context.saved_tensors, torch.is_grad_enabled()
        with torch.enable_grad():
            returned = context.in_pytorch(x)
        results = returned if isinstance(returned, tuple) else (returned,)
        pairs = [pair for pair in zip(results, gradients, strict=True) if pair[0].requires_grad]
        outputs, weights = zip(*pairs, strict=True)
        return *torch.autograd.grad(outputs, x, weights, create_graph=keeps_graph), None, None
