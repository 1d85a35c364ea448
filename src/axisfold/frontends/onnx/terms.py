"""Reading a graph backwards as arithmetic, whichever operators an exporter spelled it with."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx

from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.translation import STANDARD_DOMAINS, axes_input
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.values import Values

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


class Mean(NamedTuple):
    of: str
    axes: tuple[int, ...]


class Terms:
    """Each method takes a value's name, looks through casts to floats, and says what it is."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.makers = {name: node for node in model.nodes for name in node.output}

    def copies(self, name: str) -> list[str]:
        """The value, and each that it is a cast or a copy of."""
        names = [name]
        while (node := self.makers.get(names[-1])) and is_copy(node):
            names.append(node.input[0])
        return names

    def origin(self, name: str) -> str:
        return self.copies(name)[-1]

    def operands(self, name: str, kind: str) -> Iterator[list[str]]:
        """The inputs of the `kind` that made it, if one did; in both orders where those commute."""
        node = self.makers.get(self.origin(name))
        if node and is_standard(node, kind):
            yield list(node.input)
            if kind in ("Add", "Mul", "Max"):
                yield list(node.input)[::-1]

    def constant(self, name: str) -> Values | None:
        """Its value, after the casts."""
        *copies, origin = self.copies(name)
        values = self._model.constant(origin)
        for dtype in filter(None, (cast_dtype(self.makers[each]) for each in reversed(copies))):
            with np.errstate(over="ignore"):
                values = None if values is None else values.astype(as_dtype(dtype).numpy)
        return values

    def number(self, name: str) -> float | None:
        """A constant of one element."""
        values = self.constant(name)
        is_number = values is not None and values.size == 1 and values.dtype.kind not in "OSUc"
        return float(values.item()) if values is not None and is_number else None

    def base(self, name: str, exponent: float) -> str | None:
        """What it is this power of."""
        for base, power in self.operands(name, "Pow"):
            if self.number(power) == exponent:
                return base
        found: list[str | None] = []
        if exponent == 2:
            found += [a for a, b in self.operands(name, "Mul") if self.origin(a) == self.origin(b)]
        if exponent == 0.5:
            found += [a for (a,) in self.operands(name, "Sqrt")]
        if exponent == -1:
            found += [a for (a,) in self.operands(name, "Reciprocal")]
            found += [b for a, b in self.operands(name, "Div") if self.number(a) == 1]
        if exponent == -0.5:
            for outer, inner in ((-1, 0.5), (0.5, -1)):
                found += [(between := self.base(name, outer)) and self.base(between, inner)]
        return next(filter(None, found), None)

    def mean(self, name: str) -> Mean | None:
        """A mean over constant axes, which it keeps."""
        node = self.makers.get(self.origin(name))
        if not (node and is_standard(node, "ReduceMean")):
            return None
        given = graphs.attributes(node)
        axes = self.constant(held) if (held := axes_input(node)) else given.get("axes")
        if axes is None or not np.size(axes) or not given.get("keepdims", True):
            return None
        return Mean(node.input[0], tuple(sorted(set(np.ravel(axes).tolist()))))


def is_standard(node: onnx.NodeProto, kind: str) -> bool:
    if node.op_type != kind or node.domain not in STANDARD_DOMAINS:
        return False
    # Before opset 7, an operator that has `axis` broadcasts by a rule of its own.
    return len(node.input) in INPUT_COUNTS.get(kind, (2,)) and "axis" not in graphs.attributes(node)


def cast_dtype(node: onnx.NodeProto) -> str | None:
    """The float dtype that it casts to, if it does."""
    return (
        FLOAT_ELEMENTS.get(graphs.attributes(node).get("to", 0))
        if is_standard(node, "Cast")
        else None
    )


def is_copy(node: onnx.NodeProto) -> bool:
    return is_standard(node, "Identity") or cast_dtype(node) is not None
