"""Swapping the reductions of an FX graph for calls to axisfold."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from axisfold.api.other_libraries import from_torch
from axisfold.engine.devices.device import Device
from axisfold.frontends.node import Node
from axisfold.frontends.torch.extents import example_extent
from axisfold.frontends.torch.graphs import graphs_in
from axisfold.frontends.torch.sites import Site, sites_in
from axisfold.frontends.torch.tensors import as_tuple, to_torch
from axisfold.operations.definition import X


def delegate(module: Any, device: Device, fused: bool) -> tuple[list[Node], dict[str, str]]:
    """Change `module` in place. Returns the nodes that were taken, and why others were not."""
    taken, refusals = [], {}
    for site in sites_in(module, fused):
        if (node := site.traced_node(example_extent)) is None:
            continue
        if refusal := node.refusal_on(device):
            refusals[node.name] = refusal
        else:
            site.call.target = _replacement(site, device)
            taken.append(node)
    for graph in graphs_in(module):
        graph.recompile()
    return taken, refusals


def _replacement(site: Site, device: Device) -> Callable[..., Any]:
    traced = site.call.meta["val"]
    orders = [_memory_order(each) for each in as_tuple(traced)]

    def axisfold_reduction(*args: Any, **kwargs: Any) -> Any:
        # Under dynamic shapes the planner has seen only an example.
        node, tensors = site.node(args, kwargs), site.tensors(args)
        if node is None or (refusal := node.refusal_on(device)):
            results = site.target(*args, **kwargs)
            if node and refusal:
                warn_of_refusal(node.name, refusal)
            return results

        def on_device(*inputs: Any) -> tuple[Any, ...]:
            arrays = {n: from_torch(x.detach()) for n, x in zip(tensors, inputs, strict=True)}
            returned = as_tuple(node(arrays.pop(X), device, **arrays))
            results = (to_torch(each).to(inputs[0].device) for each in returned)
            return tuple(map(_in_order, results, orders))

        def in_pytorch(inputs: Sequence[Any], ours: Sequence[Any]) -> tuple[Any, ...]:
            if node.ops == ("top_k",):  # PyTorch may choose others among equal elements
                return (inputs[0].gather(*node.reduced_axes or (), ours[1]),)
            given = {site.places[name]: x for name, x in zip(tensors, inputs, strict=True)}
            return as_tuple(site.target(*(given.get(n, x) for n, x in enumerate(args)), **kwargs))

        results = _WithGradient.apply(on_device, in_pytorch, *tensors.values())
        if isinstance(traced, torch.Tensor):
            return results[0]
        return (*results, *[None] * (len(orders) - len(results)))  # the graph uses none of those

    return axisfold_reduction


def _memory_order(traced: Any) -> list[int]:
    return sorted(range(traced.ndim), key=lambda axis: -example_extent(traced.stride(axis)))


def _in_order(result: Any, order: list[int]) -> Any:
    """The graph's later views rely on the strides that were traced, such as channels-last."""
    if result.permute(order).is_contiguous():
        return result
    return torch.empty_permuted(
        result.shape, order, dtype=result.dtype, device=result.device
    ).copy_(result)


def warn_of_refusal(name: str, reason: str) -> None:
    warnings.warn(f"node {name!r} stays in PyTorch: {reason}", stacklevel=2)


class _WithGradient(torch.autograd.Function):  # type: ignore[misc]
    """axisfold gives the values, and PyTorch's own operator the gradient, should one be wanted."""

    @staticmethod
    def forward(context: Any, on_device: Any, in_pytorch: Any, *inputs: Any) -> Any:
        results = on_device(*inputs)
        context.save_for_backward(*inputs)
        context.in_pytorch = in_pytorch
        context.indices = [None if x.is_floating_point() else x.clone() for x in results]
        return results

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        keeps_graph = torch.is_grad_enabled()
        with torch.enable_grad():
            # Each is a view, so that an input that was made from another passes nothing on here.
            inputs = [each.view_as(each) for each in context.saved_tensors]
            results = context.in_pytorch(inputs, context.indices)
        pairs = [pair for pair in zip(results, gradients, strict=False) if pair[0].requires_grad]
        outputs, weights = zip(*pairs, strict=True)
        wanted = [each for each in inputs if each.requires_grad]
        found = iter(torch.autograd.grad(outputs, wanted, weights, create_graph=keeps_graph))
        return None, None, *(next(found) if each.requires_grad else None for each in inputs)
