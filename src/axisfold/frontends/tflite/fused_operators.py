"""TFLite's softmax, norm, top-k, scan and pools in axisfold's terms."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from axisfold.frontends.node import Node
from axisfold.frontends.tflite import functions
from axisfold.frontends.tflite.graph import Graph, Operator, names_in
from axisfold.frontends.tflite.translation import with_quant
from axisfold.tensors.values import Values

FUSED_OPS = {
    "SOFTMAX": "softmax",
    "LOG_SOFTMAX": "log_softmax",
    "L2_NORMALIZATION": "normalize",
    "TOPK_V2": "top_k",
    "CUMSUM": "cumsum",
    "AVERAGE_POOL_2D": "mean",
    "MAX_POOL_2D": "max",
    "L2_POOL_2D": "root_mean_square",
}
#: LiteRT's kernel divides by no less.
L2_NORMALIZATION_EPS = 1e-6
POOL_RANK, HEIGHT, WIDTH = 4, 1, 2
ACTIVATIONS = names_in(schema.ActivationFunctionType)
ACTIVATION_RANGES = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0.0, math.inf),
    "RELU_N1_TO_1": (-1.0, 1.0),
    "RELU6": (0.0, 6.0),
}


def translate_fused(
    node: Node, graph: Graph, operator: Operator, setting: Values | None
) -> Node | None:
    """`setting` is its second input. `None` is for a pool whose window is not the whole map."""
    node = replace(node, axes=(-1,), is_fused=True)
    if node.ops == ("top_k",):
        return _top_k(node, graph.dtype(operator.outputs[1]), setting)
    node, result = with_quant(node, graph, operator), graph.dtype(operator.outputs[0])
    if node.ops == ("cumsum",):
        return _cumsum(node, operator, setting)
    if node.ops == ("softmax",) and (operator.option("beta") != 1 or result != node.dtype):
        return _by(functions.softmax, node, result, beta=float(operator.option("beta")))
    if node.ops == ("normalize",) and node.quant:
        return _by(functions.normalize, node, result, eps=L2_NORMALIZATION_EPS)
    if node.ops == ("normalize",):
        return replace(node, options={"eps": L2_NORMALIZATION_EPS})
    return _pool(node, operator, result) if "POOL" in node.kind else node


def _by(function: Callable[..., Any], node: Node, result: str, **options: Any) -> Node:
    if quant := node.options.get("out_quant"):
        options |= {"result_dtype": result, "scale": quant.scale}
        options["zero_point"] = float(quant.zero_point)
    return replace(node, function=function, options=options)


def _top_k(node: Node, index_dtype: str, k: Values | None) -> Node:
    """Stored integers are in the order of their real values, so they need no scale."""
    if k is None:
        return replace(node, refusal="its k is known only at run time")
    cast_to = None if index_dtype == "int64" else index_dtype
    return replace(node, options={"k": int(k.item())}, cast_to=cast_to)


def _cumsum(node: Node, operator: Operator, axis: Values | None) -> Node:
    if axis is None:
        return replace(node, axes=None, refusal="its axis is known only at run time")
    options: dict[str, Any] = {
        name: bool(operator.option(name)) for name in ("reverse", "exclusive")
    }
    if "int" in (node.dtype or "") and not node.quant:
        options["dtype"] = node.dtype  # NumPy's would widen
    return replace(node, axes=(int(axis.item()),), options={**node.options, **options})


def _pool(node: Node, operator: Operator, result: str) -> Node | None:
    if (shape := node.shape) is None or len(shape) != POOL_RANK:
        return None
    node = replace(node, axes=(HEIGHT, WIDTH), keepdims=True)
    for extent, side in ((shape[HEIGHT], "Height"), (shape[WIDTH], "Width")):
        window, stride = operator.option(f"filter{side}"), operator.option(f"stride{side[0]}")
        if isinstance(extent, str):
            return None  # some of its sizes are larger than any window
        is_padded = operator.option("padding") == schema.Padding.SAME
        if not (0 < extent <= min(window, stride) if is_padded else extent == window):
            return None
    activation = ACTIVATIONS.get(operator.option("fusedActivationFunction"), "unknown")
    if activation not in ACTIVATION_RANGES:
        return replace(node, refusal=f"its activation, {activation}, is not one of a pool's")
    if activation == "NONE" and node.ops != ("root_mean_square",):
        return node
    low, high = ACTIVATION_RANGES[activation]
    return _by(functions.pool, node, result, op=node.ops[0], low=low, high=high)
