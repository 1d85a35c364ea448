"""A model with float32 in place of float16 throughout.

The CPU provider runs most float16 nodes in float32, and seldom rounds between them. A rewrite's
casts change where it does, and a float32 output shows that, though a GPU rounds after every node.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from axisfold.frontends.onnx import graphs

FLOAT16, FLOAT32 = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")


def unround(graph: onnx.GraphProto, folder: Path) -> None:
    for each in graphs.parts(graph, onnx.TypeProto.Tensor):
        each.elem_type = FLOAT32 if each.elem_type == FLOAT16 else each.elem_type
    _unround_values(graph, folder)


def _unround_values(graph: onnx.GraphProto, folder: Path) -> None:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name in DTYPE_ATTRIBUTES and attribute.i == FLOAT16:
                attribute.i = FLOAT32
            elif attribute.t.data_type == FLOAT16:
                values = numpy_helper.to_array(attribute.t, str(folder))
                attribute.t.CopyFrom(numpy_helper.from_array(values.astype(np.float32)))
        for inner in graphs.subgraphs(node):
            _unround_values(inner, folder)
    # Weights are cast by a node, since they may be in a file, and too large for a message.
    for tensor in graph.initializer:
        if tensor.data_type == FLOAT16:
            name, tensor.name = tensor.name, f"{tensor.name} as it is stored"
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=FLOAT32))
