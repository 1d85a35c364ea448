"""A subgraph as the arithmetic in which written-out norms are found."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from axisfold.frontends.node import Operand
from axisfold.frontends.norms.finding import WrittenNorm, find_norms
from axisfold.frontends.norms.terms import Step, Terms, squared_difference
from axisfold.frontends.tflite.graph import Graph, Operator

ARITHMETIC = {
    **{kind.upper(): kind for kind in ("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Rsqrt")},
    "MAXIMUM": "Max",
}


def terms_of(graph: Graph) -> Terms[Operator]:
    """A value's name is its tensor's index."""
    steps = (step for operator in graph.operators for step in _steps(graph, operator))
    inputs, outputs = map(str, graph.inputs), map(str, graph.outputs)
    return Terms(
        steps, inputs, outputs, lambda n: graph.constant(int(n)) if n.isdecimal() else None
    )


def written_norms(graph: Graph) -> list[WrittenNorm[Operator]]:
    indices = {index for each in graph.operators for index in (*each.inputs, *each.outputs)}
    stored = {str(index): Operand(graph.shape(index), graph.dtype(index)) for index in indices}
    return find_norms(terms_of(graph), defaultdict(lambda: Operand(None, None), stored))


def _steps(graph: Graph, operator: Operator) -> Iterator[Step[Operator]]:
    kind = "" if operator.option("fusedActivationFunction") else operator.kind
    inputs, outputs = tuple(map(str, operator.inputs)), tuple(map(str, operator.outputs))
    if kind == "SQUARED_DIFFERENCE":
        yield from squared_difference(operator, inputs, outputs[0])
    elif kind == "SQUARE":
        yield Step(operator, "Mul", inputs * 2, outputs)
    elif kind in ("CAST", "DEQUANTIZE") and "float" in graph.dtype(operator.inputs[0]):
        yield Step(operator, "Cast", inputs, outputs, dtype=graph.dtype(operator.outputs[0]))
    elif kind == "MEAN" and operator.option("keepDims"):
        axes, rank = graph.constant(operator.inputs[1]), len(graph.shape(operator.inputs[0]))
        listed = () if axes is None else np.ravel(axes).tolist()
        merged = tuple(sorted({axis + rank * (axis < 0) for axis in listed}))
        yield Step(operator, "ReduceMean", inputs[:1], outputs, axes=merged)
    else:
        yield Step(operator, ARITHMETIC.get(kind, ""), inputs, outputs)
