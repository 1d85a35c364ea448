"""The reductions of a .pt2 file, with their shapes, and with the values that they get."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from axisfold.api.other_libraries import from_torch
from axisfold.frontends.bounded_extents import Bounds
from axisfold.frontends.feeds import Dims, default_extents, unsized_extents
from axisfold.frontends.loading import FilePath, reported_as
from axisfold.frontends.node import Node, Operand
from axisfold.frontends.torch.program import Program
from axisfold.frontends.torch.sites import Site, sites_in
from axisfold.frontends.torch.tensors import as_tuple, dtype_name
from axisfold.frontends.verification import Observation
from axisfold.frontends.windows import OPEN_MAP
from axisfold.operations.definition import X
from axisfold.tensors.dtypes import DTYPES
from axisfold.tensors.values import Values


def load(
    path: FilePath, dims: Dims | None = None, *, fused: bool = False, bounds: Bounds | None = None
) -> list[Node]:
    """The reductions. Loading a .pt2 can run code.

    Softmax and each norm is one node with `fused`, and otherwise the reductions inside it. An open
    extent that `dims` lacks is the example input's. With `bounds`, even empty ones, it stays open.
    """
    program, dims, keep_open = Program(path, fused), dims or {}, bounds is not None
    names = unsized_extents(program.inputs, dims, bounds or ())
    nodes = (_traced(program, site, dims, keep_open) for site in sites_in(program.module, fused))
    return [replace(node, open_extents=names if keep_open else ()) for node in nodes if node]


def own_extents(path: FilePath) -> dict[str, int]:
    return default_extents(Program(path, fused=False).inputs)


def observe(
    path: FilePath, feeds: Mapping[str, Values], dims: Dims, *, fused: bool = False
) -> list[Observation]:
    """With no `feeds` and no `dims`, it runs on the example inputs that the file holds."""
    program = Program(path, fused)
    arguments, sites = program.arguments(feeds, dims), sites_in(program.module, fused)
    watcher = _Watcher(program.module, sites)
    with reported_as(program.failure), torch.no_grad():
        watcher.run(*arguments, enable_io_processing=False)

    def unseen(site: Site) -> Observation | None:
        node = _traced(program, site, dims, keep_open=False)
        return Observation(node) if node else None

    seen = (watcher.seen[site] if site in watcher.seen else unseen(site) for site in sites)
    return list(filter(None, seen))


def _traced(program: Program, site: Site, dims: Dims, keep_open: bool) -> Node | None:
    if (node := site.traced_node(program.extent_reader(dims, keep_open))) is None:
        # A pool that takes the whole of the example's map stays listed.
        at_example = site.traced_node(program.extent_reader(dims, keep_open=False))
        return at_example and replace(at_example, refusal=OPEN_MAP)
    calls = site.tensors(site.call.args)
    further = {
        name: replace(each, values=program.constant(calls[name]))
        for name, each in node.further.items()
    }
    is_open = [not isinstance(size, int) for size in calls[X].meta["val"].shape]
    if node.is_fused and "pool" in node.kind and any(is_open[axis] for axis in node.axes or ()):
        is_open = []  # on a larger map, it would be no reduction
    return replace(node, further=further, is_resizable=any(is_open))


class _Watcher(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, sites: list[Site]) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._sites = {site.call: site for site in sites}
        self.seen: dict[Site, Observation | None] = {}

    def run_node(self, call: Any) -> Any:
        returned = super().run_node(call)
        if site := self._sites.get(call):
            args, kwargs = self.fetch_args_kwargs_from_env(call)
            node, tensors, results = site.node(args, kwargs), site.tensors(args), as_tuple(returned)
            dtypes = {dtype_name(each.dtype) for each in (*tensors.values(), *results)}
            if node is None:
                self.seen[site] = None
            elif not node.refusal and node.reduced_axes is not None and dtypes <= {*DTYPES}:
                self.seen[site] = _observation(site, node, tensors, results)
        return returned


def _observation(site: Site, node: Node, tensors: Mapping[str, Any], results: Any) -> Observation:
    if node.ops == ("top_k",):  # `topk` leaves the order of equal elements open, and may not sort
        (axis,), options = node.axes or (), node.options
        ordered = tensors[X].sort(dim=axis, descending=options["largest"], stable=True)
        results = [each.narrow(axis, 0, options["k"]) for each in ordered]
    elif node.is_fused and not site.later_dtypes:
        results = results[:1]
    # Copies, since the graph may go on to write to its inputs and buffers.
    values = {name: from_torch(each.detach()).copy() for name, each in tensors.items()}
    further = {name: Operand.of(values[name]) for name in node.further}
    outputs = tuple(from_torch(each).copy() for each in results)
    return Observation(replace(node, further=further), values[X], outputs)
