"""The places in a subgraph that become nodes: one operator, or those of a written-out norm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from axisfold.frontends.node import Extent, Node, Operand
from axisfold.frontends.norms.finding import WrittenNorm
from axisfold.frontends.norms.nodes import written_node
from axisfold.frontends.tflite.fused_operators import FUSED_OPS, translate_fused
from axisfold.frontends.tflite.graph import Graph, Operator
from axisfold.frontends.tflite.translation import OPS, translate
from axisfold.frontends.tflite.written_norms import terms_of, written_norms


@dataclass(frozen=True, eq=False)
class Site:
    graph: Graph
    #: Its operator, or the last of a written-out norm's.
    operator: Operator
    #: What the file says of its inputs, by index. The first is the one that it is called on.
    stored: Mapping[int, Operand]
    norm: WrittenNorm[Operator] | None = None

    @property
    def source(self) -> int:
        return next(iter(self.stored))

    @property
    def is_fused(self) -> bool:
        return bool(self.norm) or self.operator.kind in FUSED_OPS

    def node(self, operands: Mapping[int, Operand] | None = None) -> Node | None:
        """`None` for a pool whose window is not the whole map."""
        graph, operator, known = self.graph, self.operator, operands or self.stored
        name, x = graph.name(operator.outputs[0]), known[self.source]
        if self.norm:
            parts = [(graph.name(each.outputs[0]), each.kind) for each in self.norm.means]
            return written_node(self.norm, name, parts, {str(i): known[i] for i in known})
        node = Node(name, operator.kind, ((OPS | FUSED_OPS)[operator.kind],), x.shape, x.dtype)
        setting = known[operator.inputs[1]].values if operator.inputs[1:] else None
        return (translate_fused if self.is_fused else translate)(node, graph, operator, setting)

    def model_node(self, shapes: Mapping[int, tuple[Extent, ...]]) -> Node | None:
        """With these shapes in place of the file's, and with the file's constants."""
        known = {i: replace(x, shape=shapes.get(i, x.shape)) for i, x in self.stored.items()}
        node, open_axes = self.node(known), self.graph.open_axes(self.source)
        # On a larger map, a pool would be no reduction.
        is_tied = "POOL" in self.operator.kind and not open_axes.isdisjoint((1, 2))
        return node and replace(node, is_resizable=bool(open_axes) and not is_tied)


def sites_of(graph: Graph, fused: bool) -> list[Site]:
    sites: dict[Operator, Site] = {}
    inside: set[Operator] = set()
    if fused and any(operator.kind == "MEAN" for operator in graph.operators):
        terms, norms = terms_of(graph), written_norms(graph)
        for norm in norms:
            # A float16 model's weights are constants only after a cast.
            stored = {
                int(name): replace(graph.operand(int(name)), values=terms.constant(name))
                for name in filter(None, (norm.input, norm.gain, norm.bias))
            }
            sites[norm.nodes[-1]] = Site(graph, norm.nodes[-1], stored, norm)
        inside = {each for norm in norms for each in norm.nodes if each not in norm.shared}
    for operator in graph.operators:
        if operator not in inside and operator.kind in (OPS | FUSED_OPS if fused else OPS):
            sites[operator] = Site(graph, operator, {i: graph.operand(i) for i in operator.inputs})
    return [sites[operator] for operator in graph.operators if operator in sites]
