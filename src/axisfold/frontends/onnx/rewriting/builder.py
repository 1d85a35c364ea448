"""Making the nodes that take one node's place, in the spelling of the model's opset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.rewriting.scope import Facts, Scope
from axisfold.frontends.onnx.translation import name_of

#: The opsets from which these are inputs. Before, they are attributes.
AXES_INPUT, USUAL_AXES_INPUT = {"ReduceSum": 13, "Squeeze": 13, "Unsqueeze": 13}, 18
PADS_INPUT = BOUNDS_INPUT = 11
BROADCASTING_MAX = 8
#: Before this opset, a Constant holds only floats.
INTEGER_CONSTANTS = 9

#: A number, or the name of a value that holds it at run time, as a list of one.
Number = int | str


class Builder:
    """Each method adds nodes, and returns the name of the last one's output."""

    def __init__(self, scope: Scope, replaced: onnx.NodeProto) -> None:
        self.scope, self.replaced = scope, replaced
        self.nodes: list[onnx.NodeProto] = []

    def add(self, kind: str, *inputs: str, facts: Facts | None = None, **attributes: Any) -> str:
        """`facts` are those of the output. A later rewrite needs them of a reduction's input."""
        name = self._new_name(kind)
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        if facts:
            self.scope.facts[name] = facts
        return name

    def again(self, *inputs: str) -> str:
        """The node that is replaced, with its name and attributes, on other leading inputs."""
        node = onnx.NodeProto()
        node.CopyFrom(self.replaced)
        node.name = name_of(self.replaced)  # so that it is reported by one name throughout
        node.input[: len(inputs)] = inputs
        node.output[0] = self._new_name("result")
        self.nodes.append(node)
        return str(node.output[0])

    def finish(self) -> None:
        """The last node gives the replaced node's output."""
        (output,) = self.replaced.output
        self.nodes[-1].output[0] = output
        self.scope.replace({output: self.nodes})

    def constant(self, values: Any, dtype: str | None = "int64") -> str:
        array = np.asarray(values, dtype)
        if array.dtype.kind != "f" and self.scope.opset < INTEGER_CONSTANTS:
            return self.cast(self.constant(values, "float64"), array.dtype.name)
        name = self._new_name("Constant", array)
        tensor = numpy_helper.from_array(array)
        self.nodes.append(helper.make_node("Constant", [], [name], name, value=tensor))
        return name

    def numbers(self, items: Sequence[Number]) -> str:
        """Not by Concat: ONNX Runtime would fuse that into a -1, which fails on an empty batch."""
        listed = self.constant([item if isinstance(item, int) else 0 for item in items])
        for name in (item for item in items if isinstance(item, str)):
            place = self.constant([item == name for item in items])
            listed = self.add("Add", listed, self.add("Mul", place, name))
        return listed

    def cast(self, x: str, dtype: str) -> str:
        source = self.scope.facts[x]
        facts = Facts(dtype, source.extents, source.sizes)
        return self.add("Cast", x, facts=facts, to=graphs.element_of(dtype))

    def over(self, kind: str, x: str, axes: Sequence[int], **attributes: Any) -> str:
        if self.scope.opset < AXES_INPUT.get(kind, USUAL_AXES_INPUT):
            return self.add(kind, x, axes=list(axes), **attributes)
        return self.add(kind, x, self.constant(axes), **attributes)

    def clip(self, x: str, low: float, high: float, dtype: str) -> str:
        if self.scope.opset < BROADCASTING_MAX:
            return self.add("Clip", x, min=low, max=high)
        bounds = self.constant(low, dtype), self.constant(high, dtype)
        if self.scope.opset < BOUNDS_INPUT:  # the provider does not have that Clip
            return self.add("Min", self.add("Max", x, bounds[0]), bounds[1])
        return self.add("Clip", x, *bounds)

    def pad(self, x: str, pads: Sequence[Number], filler: float | None) -> str:
        """With no `filler`, the last element repeats."""
        mode = "edge" if filler is None else "constant"
        if self.scope.opset < PADS_INPUT:
            return self.add("Pad", x, pads=pads, mode=mode, value=filler)
        value = [] if filler is None else [self.constant(filler, self.scope.facts[x].dtype)]
        return self.add("Pad", x, self.numbers(pads), *value, mode=mode)

    def _new_name(self, what: str, constant: Any = None) -> str:
        return self.scope.new_name(f"{name_of(self.replaced)}/{what}", constant)
