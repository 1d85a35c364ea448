"""Write model.onnx: a stand-in for a language model, with GPT-2's vocabulary and random weights."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

VOCABULARY, WIDTH = 50_257, 8

rng = np.random.default_rng(0)
weights = {
    "embedding": rng.standard_normal((VOCABULARY, WIDTH), np.float32),
    "head": rng.standard_normal((WIDTH, VOCABULARY), np.float32),
}
graph = helper.make_graph(
    [
        helper.make_node("Gather", ["embedding", "input_ids"], ["hidden"]),
        helper.make_node("MatMul", ["hidden", "head"], ["logits"]),
    ],
    "stand-in",
    [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "length"])],
    [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, "length", VOCABULARY])],
    [numpy_helper.from_array(values, name) for name, values in weights.items()],
)
opsets = [helper.make_opsetid("", 18)]
onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "model.onnx")
