"""An FX graph's calls, and what tracing recorded about them."""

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
    given = {**defaults, **dict(zip(defaults, args, strict=False)), **kwargs}
    for name in ("ord", "correction", "eps"):
        if isinstance(given.get(name), torch.SymInt | torch.SymFloat):
            given[name] = example_extent(given[name])
    return given


def traced_values(call: Any) -> tuple[Any, Any]:
    """Its positional and named arguments, with fake tensors."""
    args, kwargs = torch.fx.node.map_arg(
        (call.args, call.kwargs), lambda each: each.meta.get("val")
    )
    return args, kwargs


def is_check(call: Any) -> bool:
    """Export puts one of these before each cast."""
    return operator_of(call) == "_assert_tensor_metadata"


def gather(last: Any, inputs: Sequence[Any]) -> None:
    """Make `last` one call that does all the work from `inputs`, which are its first arguments.

    What lay between them is removed, unless the rest of the graph needs it too.
    """
    inner, arguments, pending = {last}, list(inputs), [last]
    while pending:
        for each in pending.pop().all_input_nodes:
            is_work = each.op == "call_function" and not isinstance(
                each.meta.get("val"), torch.SymInt
            )
            if each not in inner and each not in arguments:
                pending += [each] * is_work
                (inner.add if is_work else arguments.append)(each)
    part = torch.fx.Graph()
    copies = {each: part.placeholder(f"argument{n}") for n, each in enumerate(arguments)}
    for call in sorted(inner):
        copies[call] = part.node_copy(call, copies.__getitem__)
    part.output(copies[last])
    module = torch.fx.GraphModule({}, part)

    def written_out(*args: Any) -> Any:
        return module(*args)

    last.target, last.args, last.kwargs = written_out, tuple(arguments), {}
    for call in sorted(inner - {last}, reverse=True):
        if all(map(is_check, call.users)):
            for each in (*call.users, call):
                last.graph.erase_node(each)
