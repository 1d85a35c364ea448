"""The calls of an FX graph that become nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from axisfold.frontends.node import Extent, Node, Operand
from axisfold.frontends.torch.fused_operators import OPERATORS, Call
from axisfold.frontends.torch.graphs import arguments_of, graphs_in, name_of, traced_values
from axisfold.frontends.torch.tensors import dtype_name
from axisfold.frontends.torch.translation import is_reduction, translate
from axisfold.frontends.torch.written_norms import Translation, gather_norms
from axisfold.operations.definition import BIAS, WEIGHT, X

ReadExtent = Callable[[Any], Extent]


@dataclass(frozen=True, eq=False)
class Site:
    """Its methods take the call's arguments, whose tensors may be fake."""

    call: Any
    target: Any  # the call's own, before any delegation
    #: Of a written-out norm: the roles of its first arguments, and how to make its node.
    roles: tuple[str, ...] = ()
    translation: Translation | None = None

    @property
    def places(self) -> dict[str, int]:
        """Of the arguments that may be its input, weight and bias."""
        names = self.roles or [X, *(each.name for each in self.target._schema.arguments[1:])]
        return {name: place for place, name in enumerate(names) if name in (X, WEIGHT, BIAS)}

    def tensors(self, args: Sequence[Any]) -> dict[str, Any]:
        given = {name: args[place] for name, place in self.places.items() if place < len(args)}
        return {name: each for name, each in given.items() if each is not None}

    @property
    def later_dtypes(self) -> tuple[str, ...]:
        """Of its results after the first, if the graph uses any of them."""
        results = self.call.meta["val"]
        if isinstance(results, torch.Tensor) or not any(
            u.args[1] and u.users for u in self.call.users
        ):
            return ()
        return tuple(dtype_name(each.dtype) for each in results[1:])

    def node(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], extent: ReadExtent = int
    ) -> Node | None:
        """`None` for a pool whose window is not the whole map."""
        tensors, name = self.tensors(args), name_of(self.call)
        operands = {
            role: Operand(tuple(map(extent, each.shape)), dtype_name(each.dtype))
            for role, each in tensors.items()
        }
        if self.translation:
            return self.translation(operands)
        given = arguments_of(self.target, args, kwargs)
        if self.target not in OPERATORS:
            return translate(name, self.target, given, extent)
        (op, translate_fused), x = OPERATORS[self.target], operands.pop(X)
        node = Node(name, str(self.target), (op,), x.shape, x.dtype, is_fused=True)
        if tensors[X].layout is not torch.strided:
            node = replace(node, refusal="its input is not a dense tensor")
        return translate_fused(node, Call(given, operands, self.later_dtypes, extent))

    def traced_node(self, extent: ReadExtent) -> Node | None:
        return self.node(*traced_values(self.call), extent)


def sites_in(module: Any, fused: bool) -> list[Site]:
    """With `fused`, each written-out norm of `module` becomes one call, with the same result."""
    sites = []
    for each in graphs_in(module):
        written = gather_norms(each.graph) if fused else {}
        sites += [
            Site(call, call.target, *written.get(call, ()))
            for call in each.graph.nodes
            if call in written or is_reduction(call) or (fused and call.target in OPERATORS)
        ]
    return sites
