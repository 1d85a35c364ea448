"""ONNX's reduction operators, from opset 1 on, in axisfold's terms."""

from dataclasses import replace

import numpy as np
import onnx

from axisfold.frontends.node import Extent, Node, extreme_of_nothing, keeping_integers
from axisfold.frontends.onnx import graphs
from axisfold.tensors.dtypes import DTYPES, DType
from axisfold.tensors.values import Values

STANDARD_DOMAINS = ("", "ai.onnx")
OPS = {
    "ReduceSum": "sum",
    "ReduceMean": "mean",
    "ReduceProd": "prod",
    "ReduceMin": "min",
    "ReduceMax": "max",
    "ReduceSumSquare": "sum_of_squares",
    "ReduceL1": "vector_norm",
    "ReduceL2": "vector_norm",
    "ReduceLogSum": "log_sum",
    "ReduceLogSumExp": "logsumexp",
    "ArgMax": "argmax",
    "ArgMin": "argmin",
    "GlobalAveragePool": "mean",
    "GlobalMaxPool": "max",
    "GlobalLpPool": "vector_norm",
}
#: The global pools keep the batch and the channels.
FIRST_SPATIAL_AXIS = 2


def is_reduction(proto: onnx.NodeProto) -> bool:
    return proto.op_type in OPS and proto.domain in STANDARD_DOMAINS


def name_of(proto: onnx.NodeProto) -> str:
    return str(proto.name or proto.output[0])


def axes_input(proto: onnx.NodeProto) -> str | None:
    """The value that holds its axes. Before opset 18 (13 for ReduceSum) they are an attribute."""
    return next(iter(proto.input[1:]), None) or None


def translate(
    proto: onnx.NodeProto,
    shape: tuple[Extent, ...] | None,
    dtype: str | None,
    axes: Values | None = None,
) -> Node:
    """`axes` is the value of `axes_input(proto)`, where that is known."""
    kind = proto.op_type
    given = graphs.attributes(proto)
    keepdims = bool(given.get("keepdims", True))
    node = Node(name_of(proto), kind, (OPS[kind],), shape, dtype, keepdims=keepdims)
    if kind.startswith("Arg"):
        last = bool(given.get("select_last_index"))
        return replace(node, axes=(given.get("axis", 0),), options={"last": last})
    if node.ops == ("vector_norm",):
        node = replace(node, options={"ord": 1 if kind == "ReduceL1" else given.get("p", 2)})
    if dtype in DTYPES:
        node = _for_dtype(node, DTYPES[dtype])
    if kind.startswith("Global"):
        if shape is None:
            return replace(node, refusal="the rank of its input is known only at run time")
        return replace(node, axes=tuple(range(FIRST_SPATIAL_AXIS, len(shape))))
    if axes_input(proto) and axes is None:
        return replace(node, refusal="its axes are known only at run time")
    listed = tuple(np.ravel(given.get("axes", ()) if axes is None else axes).tolist())
    return replace(node, axes=listed if listed or given.get("noop_with_empty_axes") else None)


def _for_dtype(node: Node, dtype: DType) -> Node:
    """In ONNX a result has its input's dtype."""
    (op,) = node.ops
    if op in ("min", "max"):
        return replace(node, options={"initial": extreme_of_nothing(op, dtype.name)})
    if dtype.is_float:
        return node
    if op in ("vector_norm", "logsumexp", "log_sum") and node.kind != "ReduceL1":
        # The cast truncates, so the root of a square must not come out a little low.
        return replace(node, options={**node.options, "dtype": "float64"}, cast_to=dtype.name)
    return keeping_integers(node, dtype.name)
