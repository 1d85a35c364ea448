"""TFLite's reduction operators in axisfold's terms."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.frontends.node import Node, extreme_of_nothing, keeping_integers
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import DTYPES
from axisfold.tensors.quant import QUANTIZED_DTYPES, Quant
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
KINDS = {getattr(schema.BuiltinOperator, kind): kind for kind in OPS}
DTYPE_NAMES = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}


@dataclass(frozen=True)
class Operator:
    """A reduction as its file has it. The tensors are the schema's `TensorT`."""

    kind: str
    subgraph: int
    indices: tuple[int, int, int]  # of its input, its axes and its result, in the subgraph
    source: Any
    result: Any
    keepdims: bool
    constant_axes: Values | None

    def translated(self, shape: Shape, axes: Values | None) -> Node:
        name = (self.result.name or b"").decode(errors="replace") or f"tensor {self.indices[-1]}"
        dtype = DTYPE_NAMES[self.source.type]
        node = Node(name, self.kind, (OPS[self.kind],), shape, dtype, keepdims=self.keepdims)
        if axes is None:
            return replace(node, refusal="its axes are known only at run time")
        # LiteRT ignores the axes of a scalar.
        node = replace(node, axes=tuple(np.ravel(axes).tolist()) if shape else ())
        try:
            return self._with_dtypes(node, dtype) if dtype in DTYPES else node
        except (InvalidValueError, UnsupportedError) as error:
            return replace(node, refusal=str(error))

    def _with_dtypes(self, node: Node, dtype: str) -> Node:
        (op,), result = node.ops, DTYPE_NAMES[self.result.type]
        if op in ("argmin", "argmax"):
            return replace(node, cast_to=None if result == "int64" else result)
        if op in ("any", "all"):
            return node
        options: dict[str, Any] = {}
        if op in ("min", "max"):
            options["initial"] = extreme_of_nothing(op, dtype)
        if quant := _quant(self.source):
            options["out_quant"] = _quant(self.result) or quant
        node = replace(node, options=options, quant=quant)
        return node if quant or DTYPES[dtype].is_float else keeping_integers(node, dtype)


def _quant(tensor: Any) -> Quant | None:
    given = tensor.quantization
    scales = [] if given is None or given.scale is None else given.scale
    if DTYPES.get(DTYPE_NAMES[tensor.type]) not in QUANTIZED_DTYPES or not np.any(scales):
        return None
    if len(scales) > 1:
        raise UnsupportedError("it is quantized for each channel; axisfold takes one scale")
    return Quant(scales[0], next(iter(() if given.zeroPoint is None else given.zeroPoint), 0))
