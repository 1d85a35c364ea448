"""A workload as an ONNX model, whose input is `x`."""

from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import axis_argument

OPSET, IR_VERSION = 18, 9
NODES = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "min": "ReduceMin",
    "max": "ReduceMax",
    "prod": "ReduceProd",
    "logsumexp": "ReduceLogSumExp",
    "sum_of_squares": "ReduceSumSquare",
    "vector_norm": "ReduceL2",
    "argmin": "ArgMin",
    "argmax": "ArgMax",
}


def workload_model(workload: Workload, copies: int = 1, kind: str | None = None) -> ModelProto:
    """`kind` is an operator to use in place of the usual one, such as a global pool."""
    problem = workload.problem
    outputs = [f"y{copy}" for copy in range(copies)]
    nodes = [node for name in outputs for node in _nodes(workload, kind, name)]
    axes = numpy_helper.from_array(np.array(problem.settings["axes"], np.int64), "axes")

    def declare(name: str, tensor: Any) -> Any:
        element = helper.np_dtype_to_tensor_dtype(tensor.dtype.numpy)
        return helper.make_tensor_value_info(name, element, tensor.shape)

    graph = helper.make_graph(
        nodes,
        workload.name,
        [declare("x", problem.source)],
        [declare(name, problem.results[0]) for name in outputs],
        [axes] if "axes" in nodes[0].input else [],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def _nodes(workload: Workload, kind: str | None, y: str) -> list[NodeProto]:
    node, keepdims = helper.make_node, int(workload.keepdims)
    if workload.op == "softmax":
        return [node("Softmax", ["x"], [y], axis=axis_argument(workload))]
    if workload.op == "cumsum":
        return [node("CumSum", ["x", "axes"], [y])]
    if kind:
        return [node(kind, ["x"], [y])]
    if workload.op == "var":  # ONNX has none, so exporters write it out
        return [
            node("ReduceMean", ["x", "axes"], [f"{y}_mean"]),
            node("Sub", ["x", f"{y}_mean"], [f"{y}_centred"]),
            node("Mul", [f"{y}_centred"] * 2, [f"{y}_squares"]),
            node("ReduceMean", [f"{y}_squares", "axes"], [y], keepdims=keepdims),
        ]
    if workload.op.startswith("arg"):
        axis = axis_argument(workload)
        return [node(NODES[workload.op], ["x"], [y], axis=axis, keepdims=keepdims)]
    return [node(NODES[workload.op], ["x", "axes"], [y], keepdims=keepdims)]
