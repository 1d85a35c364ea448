"""What can be known of a model's values without running it."""

import math
from collections import defaultdict
from collections.abc import Mapping

import onnx

from axisfold.frontends.feeds import Dims, open_extents
from axisfold.frontends.loading import reported_as
from axisfold.frontends.node import UNNAMED_EXTENT, Operand
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.model import SMALL_TENSOR_ELEMENTS, Model

#: ONNX Runtime has these in opsets where ONNX does not.
RUNTIME_NORMS = ("LayerNormalization", "SimplifiedLayerNormalization")


def unknown_operands() -> dict[str, Operand]:
    return defaultdict(lambda: Operand(None, None))


def inferred_operands(model: Model, dims: Dims) -> dict[str, Operand]:
    """The shape and dtype of any value, by name. An extent keeps the name that an input gave it."""
    still_open = open_extents(model.required_inputs, dims)
    with reported_as(f"{model.label} is not a valid ONNX model"):
        graph = onnx.shape_inference.infer_shapes(_outline(model, dims), data_prop=True).graph
    operands = unknown_operands()
    for value in (*graph.output, *graph.value_info, *graph.input):
        shape, dtype = graphs.declared_shape(value), graphs.declared_dtype(value)
        if shape is not None:
            shape = tuple(
                n if isinstance(n, int) or n in still_open else UNNAMED_EXTENT for n in shape
            )
        operands[value.name] = Operand(shape, None if dtype is None else dtype.name)
    return operands


def dependents_of_input_values(model: Model) -> set[str]:
    readers = (node for node in model.nodes if node.op_type not in ("Shape", "Size"))
    return graphs.dependents(readers, (each.name for each in model.required_inputs))


def of_varying_rank(model: Model, operands: Mapping[str, Operand]) -> set[str]:
    """The values whose rank may change from run to run, since an extent of 1 is squeezed out."""

    def varies(node: onnx.NodeProto) -> bool:
        if node.op_type == "If":  # as PyTorch exports the squeezing of one open extent
            return any(each.op_type == "Squeeze" for each in graphs.nested_nodes(node))
        return node.op_type == "Squeeze" and not (any(node.input[1:]) or node.attribute)

    found: set[str] = set()
    for node in model.nodes:
        if varies(node) or found.intersection(graphs.names_read(node)):
            found.update(name for name in node.output if operands[name].shape is None)
    return found


def _outline(model: Model, dims: Dims) -> onnx.ModelProto:
    """The model with `dims` filled in, and without the weights, which inference would copy."""
    inputs = {each.name: each for each in model.graph.input}
    for each in model.required_inputs:
        if each.shape is not None:
            element = inputs[each.name].type.tensor_type.elem_type
            shape = each.shape_with(dims)
            inputs[each.name] = onnx.helper.make_tensor_value_info(each.name, element, shape)
    for name, tensor in model.initializers.items():
        inputs[name] = onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
    weights = model.graph.initializer
    graph = onnx.helper.make_graph(
        [_known_to_inference(model, node) for node in model.nodes],
        "outline",
        list(inputs.values()),
        model.graph.output,
        [tensor for tensor in weights if math.prod(tensor.dims) <= SMALL_TENSOR_ELEMENTS],
        value_info=model.graph.value_info,
    )
    return onnx.helper.make_model(graph, opset_imports=model.proto.opset_import)


def _known_to_inference(model: Model, node: onnx.NodeProto) -> onnx.NodeProto:
    """A norm that ONNX does not know has the shape and dtype of a cast to its weight's."""
    if node.op_type not in RUNTIME_NORMS or onnx.defs.has(node.op_type, model.opset):
        return node
    if len(node.input) < 2 or (weight := model.initializers.get(node.input[1])) is None:
        return node
    return onnx.helper.make_node("Cast", node.input[:1], node.output[:1], to=weight.data_type)
