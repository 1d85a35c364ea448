"""TFLite's reduction operators in axisfold's terms."""

from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.frontends.node import Node, extreme_of_nothing, keeping_integers
from axisfold.frontends.tflite.graph import Graph, Operator
from axisfold.tensors.dtypes import DTYPES
from axisfold.tensors.values import Values

OPS = {
    "MEAN": "mean",
    "SUM": "sum",
    "REDUCE_MIN": "min",
    "REDUCE_MAX": "max",
    "REDUCE_PROD": "prod",
    "REDUCE_ANY": "any",
    "REDUCE_ALL": "all",
    "ARG_MAX": "argmax",
    "ARG_MIN": "argmin",
}


def translate(node: Node, graph: Graph, operator: Operator, axes: Values | None) -> Node:
    """`node` has its name, op, shape and dtype so far."""
    node = replace(node, keepdims=bool(operator.option("keepDims")))
    if axes is None:
        return replace(node, refusal="its axes are known only at run time")
    # LiteRT ignores the axes of a scalar.
    node = replace(node, axes=tuple(np.ravel(axes).tolist()) if node.shape else ())
    (op,), dtype, result = node.ops, node.dtype or "", graph.dtype(operator.outputs[0])
    if dtype not in DTYPES or op in ("any", "all"):
        return node
    if op in ("argmin", "argmax"):
        return replace(node, cast_to=None if result == "int64" else result)
    options: dict[str, Any] = {}
    if op in ("min", "max"):
        options["initial"] = extreme_of_nothing(op, dtype)
    node = with_quant(replace(node, options=options), graph, operator)
    return (
        node
        if node.refusal or node.quant or DTYPES[dtype].is_float
        else keeping_integers(node, dtype)
    )


def with_quant(node: Node, graph: Graph, operator: Operator) -> Node:
    try:
        if quant := graph.quant(operator.inputs[0]):
            out_quant = graph.quant(operator.outputs[0]) or quant
            return replace(node, quant=quant, options={**node.options, "out_quant": out_quant})
    except (InvalidValueError, UnsupportedError) as error:
        return replace(node, refusal=str(error))
    return node
