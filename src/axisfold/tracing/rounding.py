"""Where a graph's floats may be rounded more roughly than NumPy's, and where no more finely."""

from collections import Counter

from axisfold.formulas.formula import ROUNDED
from axisfold.formulas.ufuncs import UFUNCS
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tracing.graph import Graph, Node

#: A compiler sees through these, and can still join the product before them with a later sum.
_TRANSPARENT = ("view", "negative", "positive", "absolute", "fabs")
#: These reductions subtract one element from the others.
_CENTRING = ("var", "nanvar", "std", "nanstd", "logsumexp")


def with_rough_quotients(graph: Graph) -> Graph:
    """A quotient needs no last bit if all that depends on it is smooth, and ends in 16 bits."""
    exact = {n for n in graph.outputs if not _is_narrow(graph.nodes[n])}
    nodes = list(graph.nodes)
    for number, node in reversed(list(enumerate(nodes))):
        if number in exact or not _is_smooth(node):
            exact.update(node.operands)
        elif node.op == "divide" and node.dtype is FLOAT32:
            nodes[number] = node._replace(op="rough_divide")
    return Graph(tuple(nodes), graph.outputs)


def with_one_rounding(graph: Graph) -> Graph:
    """A value that is used twice must be the same both times, or `y - y.min()` may be negative.

    Compilers join a product with a sum, unrounded, and most ufuncs end in a product.
    """
    uses = Counter(each for node in graph.nodes for each in node.operands)
    shared, summed = {number for number, count in uses.items() if count > 1}, set[int]()
    nodes = list(graph.nodes)
    for number, node in reversed(list(enumerate(nodes))):
        if node.op in ("add", "subtract"):
            summed.update(node.operands)
        elif node.op == "reduce" and node.detail.operation.name in _CENTRING:
            summed.add(node.operands[0])
            shared.add(node.operands[0])
        elif node.op in _TRANSPARENT:
            for marked in (each for each in (shared, summed) if number in each):
                marked.update(node.operands)
        elif number in shared and number in summed and _is_inexact(node):
            nodes[number] = node._replace(detail=ROUNDED)
    return Graph(tuple(nodes), graph.outputs)


def _is_narrow(node: Node) -> bool:
    return node.dtype.is_float and node.dtype.bits == 16


def _is_smooth(node: Node) -> bool:
    return node.dtype.is_float and (node.op not in UFUNCS or UFUNCS[node.op].is_continuous)


def _is_inexact(node: Node) -> bool:
    return node.dtype.is_float and node.op in UFUNCS and UFUNCS[node.op].error > 0
