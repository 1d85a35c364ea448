"""ONNX's softmax, norms, top-k and scan, in every opset, in axisfold's terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from axisfold.frontends import functions
from axisfold.frontends.node import Node, Operand
from axisfold.frontends.norms.nodes import as_norm
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.terms import FLOAT_ELEMENTS
from axisfold.frontends.onnx.translation import FIRST_SPATIAL_AXIS, name_of
from axisfold.operations.definition import BIAS, WEIGHT

#: From this opset on, softmax takes one axis, and no longer all from that one on.
SOFTMAX_OF_ONE_AXIS = 13
#: From this opset on, a group norm has a weight for each channel, and no longer for each group.
GROUP_NORM_BY_CHANNEL = 21
#: An attribute is a float32.
DEFAULT_EPS, DEFAULT_EPS_AFTER_ROOT = float(np.float32(1e-5)), float(np.float32(1e-9))


@dataclass(frozen=True)
class _Call:
    opset: int
    given: Mapping[str, Any]
    #: Those after the first. `None` is an optional one that is left out.
    inputs: Sequence[Operand | None]
    outputs: Sequence[str]

    @property
    def eps(self) -> float:
        return float(self.given.get("epsilon", DEFAULT_EPS))

    @property
    def affine(self) -> dict[str, Operand]:
        return {name: each for name, each in zip((WEIGHT, BIAS), self.inputs, strict=False) if each}

    @property
    def setting(self) -> int | None:
        """The number in its second input."""
        values = self.inputs[0].values if self.inputs[0] else None
        return None if values is None else int(values.item())


def translate_fused(proto: onnx.NodeProto, opset: int, operands: Mapping[str, Operand]) -> Node:
    op, translate = OPERATORS[proto.op_type]
    source, further = (
        operands[proto.input[0]],
        [operands[n] if n else None for n in proto.input[1:]],
    )
    node = Node(name_of(proto), proto.op_type, (op,), source.shape, source.dtype, is_fused=True)
    return translate(node, _Call(opset, graphs.attributes(proto), further, proto.output))


def _from_axis(node: Node, first: int) -> Node:
    if first < 0:
        return replace(node, axes=tuple(range(first, 0)))
    if node.shape is None:
        return replace(node, refusal="the rank of its input is known only at run time")
    return replace(node, axes=(first, *range(first + 1, len(node.shape))))


def _softmax(node: Node, call: _Call) -> Node:
    if call.opset < SOFTMAX_OF_ONE_AXIS:
        return _from_axis(node, call.given.get("axis", 1))
    return replace(node, axes=(call.given.get("axis", -1),))


def _log_softmax(node: Node, call: _Call) -> Node:
    """The faster `af.log_softmax` loses only results that are too small for a float16."""
    function = None if node.dtype == "float16" else functions.log_softmax
    return replace(_softmax(node, call), function=function)


def _norm(node: Node, call: _Call) -> Node:
    """The result has the weight's dtype. Later outputs are statistics, in the stash type."""
    stash = FLOAT_ELEMENTS.get(call.given.get("stash_type", onnx.TensorProto.FLOAT), "float32")
    statistics = tuple(stash if name else None for name in call.outputs[1:])
    node = _from_axis(node, call.given.get("axis", -1))
    return as_norm(node, call.eps, call.affine, call.affine[WEIGHT].dtype, statistics)


def _instance_norm(node: Node, call: _Call) -> Node:
    node = replace(node, further=call.affine, options={"eps": call.eps})
    return _from_axis(replace(node, function=functions.instance_norm), FIRST_SPATIAL_AXIS)


def _group_norm(node: Node, call: _Call) -> Node:
    options = {"eps": call.eps, "groups": call.given["num_groups"]}
    function = functions.group_norm if call.opset < GROUP_NORM_BY_CHANNEL else None
    return _from_axis(replace(node, further=call.affine, options=options, function=function), 1)


def _lp_norm(node: Node, call: _Call) -> Node:
    axes, options = (call.given.get("axis", -1),), {"ord": call.given.get("p", 2)}
    return replace(node, axes=axes, options=options, function=functions.normalize)


def _standardize(node: Node, call: _Call) -> Node:
    axes = tuple(call.given.get("axes", (0, 2, 3))) or None
    options = {"eps": call.given.get("epsilon", DEFAULT_EPS_AFTER_ROOT)}
    return replace(node, axes=axes, options=options, function=functions.standardize)


def _top_k(node: Node, call: _Call) -> Node:
    """The results are always sorted, which `sorted=0` allows too."""
    node = replace(node, axes=(call.given.get("axis", -1),))
    if (k := call.setting if call.inputs else call.given["k"]) is None:
        return replace(node, refusal="its k is known only at run time")
    return replace(node, options={"k": k, "largest": bool(call.given.get("largest", True))})


def _cumsum(node: Node, call: _Call) -> Node:
    if (axis := call.setting) is None:
        return replace(node, refusal="its axis is known only at run time")
    flags = {name: bool(call.given.get(name)) for name in ("reverse", "exclusive")}
    # Integers keep their dtype, where NumPy's widen.
    widens = node.dtype is not None and "int" in node.dtype
    return replace(node, axes=(axis,), options=flags | ({"dtype": node.dtype} if widens else {}))


OPERATORS: dict[str, tuple[str, Callable[[Node, _Call], Node]]] = {
    "Softmax": ("softmax", _softmax),
    "LogSoftmax": ("log_softmax", _log_softmax),
    "LayerNormalization": ("layer_norm", _norm),
    "RMSNormalization": ("rms_norm", _norm),
    "SimplifiedLayerNormalization": ("rms_norm", _norm),
    "InstanceNormalization": ("layer_norm", _instance_norm),
    "GroupNormalization": ("group_norm", _group_norm),
    "LpNormalization": ("normalize", _lp_norm),
    "MeanVarianceNormalization": ("layer_norm", _standardize),
    "TopK": ("top_k", _top_k),
    "CumSum": ("cumsum", _cumsum),
}
