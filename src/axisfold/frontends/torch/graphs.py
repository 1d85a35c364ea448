"""Reading an FX graph: its calls, and what tracing recorded about them."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from axisfold.frontends.torch.extents import example_extent


def graphs_in(module: Any) -> list[Any]:
    """Its own graph, and the branches and bodies of its control flow."""
    return [each for each in module.modules() if isinstance(each, torch.fx.GraphModule)]


def calls_in(module: Any) -> list[Any]:
    return [call for each in graphs_in(module) for call in each.graph.nodes if operator_of(call)]


def operator_of(call: Any) -> str | None:
    """The name of the ATen operator that this node of a graph calls, without its overload."""
    is_aten = isinstance(call.target, torch._ops.OpOverload) and call.target.namespace == "aten"
    return call.target.overloadpacket.__name__ if is_aten else None


def name_of(call: Any, own: str | None = None) -> str:
    """The module that it came from, and then its name in the graph."""
    modules = [path for path, _ in call.meta.get("nn_module_stack", {}).values() if path]
    return "/".join([*modules[-1:], own or call.name])


def arguments_of(target: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """By name, with the defaults filled in."""
    parameters = target._schema.arguments
    defaults = {each.name: each.default_value for each in parameters}
    return {**defaults, **dict(zip(defaults, args, strict=False)), **kwargs}


def traced_arguments(call: Any) -> dict[str, Any]:
    """As `arguments_of`, with fake tensors."""
    args, kwargs = torch.fx.node.map_arg((call.args, call.kwargs), lambda each: each.meta["val"])
    given = arguments_of(call.target, args, kwargs)
    for name in ("ord", "correction"):
        if isinstance(given.get(name), torch.SymInt | torch.SymFloat):
            given[name] = example_extent(given[name])
    return given
