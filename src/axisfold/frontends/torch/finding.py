"""The reductions of a .pt2 file, with their shapes, and with the values that they get."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from axisfold.api.other_libraries import from_torch
from axisfold.frontends.feeds import Dims, completed_feeds, open_extents
from axisfold.frontends.loading import FilePath, reported_as
from axisfold.frontends.node import Node
from axisfold.frontends.torch.delegation import reductions_in, traced_node
from axisfold.frontends.torch.graphs import arguments_of, name_of
from axisfold.frontends.torch.program import Program
from axisfold.frontends.torch.tensors import to_torch
from axisfold.frontends.torch.translation import is_reduction, translate
from axisfold.frontends.verification import Observation
from axisfold.tensors.dtypes import DTYPES
from axisfold.tensors.values import Values


def load(path: FilePath, dims: Dims | None = None, *, fused: bool = False) -> list[Node]:
    """The reductions, with those inside softmax and the norms. Loading a .pt2 can run code.

    An open extent that `dims` lacks is that of the program's example input.
    """
    program = Program(path)
    open_extents(program.inputs, dims or {})
    return [_traced(program, call, dims or {}) for call in reductions_in(program.module)]


def observe(
    path: FilePath, feeds: Mapping[str, Values], dims: Dims, *, fused: bool = False
) -> list[Observation]:
    """With no `feeds` and no `dims`, it runs on the example inputs that the file holds."""
    program = Program(path)
    arguments = program.traced | program.examples
    if feeds or dims or not program.examples:
        completed = completed_feeds(program.inputs, feeds, dims)
        arguments |= {name: to_torch(values) for name, values in completed.items()}
    watcher = _Watcher(program.module)
    with reported_as(program.failure), torch.no_grad():
        watcher.run(*arguments.values(), enable_io_processing=False)
    return [
        watcher.seen.get(call) or Observation(_traced(program, call, dims))
        for call in reductions_in(program.module)
    ]


def _traced(program: Program, call: Any, dims: Dims) -> Node:
    node = traced_node(call, lambda size: program.extent(size, dims))
    is_dynamic = not all(isinstance(size, int) for size in call.args[0].meta["val"].shape)
    return replace(node, is_resizable=is_dynamic)


class _Watcher(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self.seen: dict[Any, Observation] = {}

    def run_node(self, call: Any) -> Any:
        returned = super().run_node(call)
        if is_reduction(call):
            given = arguments_of(call.target, *self.fetch_args_kwargs_from_env(call))
            node = translate(name_of(call), call.target, given)
            results = returned if isinstance(returned, tuple) else (returned,)
            if not node.refusal and {node.dtype, node.options.get("dtype")} <= {None, *DTYPES}:
                # Copies, since the graph may go on to write to its inputs and buffers.
                values, *outputs = (from_torch(each).copy() for each in (given["self"], *results))
                self.seen[call] = Observation(node, values, tuple(outputs))
        return returned
