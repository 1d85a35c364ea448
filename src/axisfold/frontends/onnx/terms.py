"""An ONNX graph as the arithmetic in which written-out norms are found."""

import onnx

from axisfold.frontends.norms import terms
from axisfold.frontends.norms.terms import Step
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.translation import STANDARD_DOMAINS

FLOAT_ELEMENTS = {
    onnx.TensorProto.FLOAT16: "float16",
    onnx.TensorProto.BFLOAT16: "bfloat16",
    onnx.TensorProto.FLOAT: "float32",
    onnx.TensorProto.DOUBLE: "float64",
}
#: Of the operators that are not binary.
INPUT_COUNTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("Sqrt", "Reciprocal", "Cast", "Identity"), (1,)),
    "ReduceMean": (1, 2),
}
ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Pow", "Max", *INPUT_COUNTS)


class Terms(terms.Terms[onnx.NodeProto]):
    def __init__(self, model: Model) -> None:
        inputs = (each.name for each in model.required_inputs)
        outputs = (each.name for each in model.graph.output)
        super().__init__(map(_step, model.nodes), inputs, outputs, model.constant)


def is_standard(node: onnx.NodeProto, kind: str) -> bool:
    if node.op_type != kind or node.domain not in STANDARD_DOMAINS:
        return False
    # Before opset 7, an operator that has `axis` broadcasts by a rule of its own.
    return len(node.input) in INPUT_COUNTS.get(kind, (2,)) and "axis" not in graphs.attributes(node)


def _step(node: onnx.NodeProto) -> Step[onnx.NodeProto]:
    kind, outputs = node.op_type, tuple(node.output)
    if kind in ("Shape", "Size"):
        return Step(node, "Shape", tuple(node.input), outputs)
    if kind in ARITHMETIC and is_standard(node, kind):
        given, inputs = graphs.attributes(node), tuple(filter(None, node.input))
        if given.get("keepdims", True):
            dtype = FLOAT_ELEMENTS.get(given.get("to", 0))
            return Step(node, kind, inputs, outputs, tuple(given.get("axes", ())), dtype)
    return Step(node, "", tuple(graphs.names_read(node)), outputs)
