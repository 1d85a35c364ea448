"""The places in a graph that become nodes: one operator, or all those of a written-out norm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from axisfold.engine.devices.device import Device
from axisfold.frontends.loading import reported_as
from axisfold.frontends.node import Node, Operand
from axisfold.frontends.norms.finding import WrittenNorm
from axisfold.frontends.norms.nodes import written_node
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.fused_operators import OPERATORS, translate_fused
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.pools import POOLS, translate_pool
from axisfold.frontends.onnx.translation import (
    STANDARD_DOMAINS,
    axes_input,
    is_reduction,
    name_of,
    translate,
)
from axisfold.frontends.onnx.written_norms import find_written_norms
from axisfold.tensors.dtypes import as_dtype

Operands = Mapping[str, Operand]


@dataclass(frozen=True, eq=False)
class Site:
    model: Model
    #: Its operator, or the last of a written-out norm's.
    proto: onnx.NodeProto
    norm: WrittenNorm[onnx.NodeProto] | None = None

    @property
    def protos(self) -> tuple[onnx.NodeProto, ...]:
        return self.norm.nodes if self.norm else (self.proto,)

    @property
    def inputs(self) -> list[str]:
        """The values that its node depends on. The first is the one that it is called on."""
        norm = self.norm
        return list(filter(None, (norm.input, norm.gain, norm.bias) if norm else self.proto.input))

    @property
    def names_read(self) -> list[str]:
        """Also the constants of a written-out norm, which ONNX Runtime would need to run it."""
        made = {name for each in self.protos for name in each.output}
        read = (name for each in self.protos for name in graphs.names_read(each))
        return [name for name in dict.fromkeys(read) if name not in made]

    @property
    def outputs(self) -> list[str]:
        return list(filter(None, self.proto.output))

    def node(self, operands: Operands) -> Node | None:
        """`None` for a pool whose window is smaller than its map."""
        proto = self.proto
        with reported_as(f"{self.model.label} has a bad {proto.op_type}, {proto.name!r}"):
            source = operands[self.inputs[0]]
            if self.norm:
                means = [(name_of(each), each.op_type) for each in self.norm.means]
                return written_node(self.norm, name_of(proto), means, operands)
            if proto.op_type in POOLS:
                return translate_pool(proto, source)
            if proto.op_type in OPERATORS:
                return translate_fused(proto, self.model.opset, operands)
            axes = operands[name].values if (name := axes_input(proto)) else None
            return translate(proto, source.shape, source.dtype, axes)

    def node_for(self, values: Mapping[str, Any]) -> Node | None:
        """The node as it is for these values of its inputs."""
        node = self.node({name: Operand.of(values[name]) for name in self.inputs})
        # An initializer that is also an input is only a default.
        for name, assumed in self.norm.constants.items() if self.norm else ():
            if node and not np.array_equal(values.get(name, assumed), assumed):
                return replace(node, refusal=f"{name!r} was given another value than the model's")
        return node

    def run(self, node: Node, values: Mapping[str, Any], device: Device) -> dict[str, Any]:
        returned = node(values[self.inputs[0]], device)
        results = returned if isinstance(returned, tuple) else (returned,)
        return dict(zip(self.outputs, results, strict=True))

    def output_dtypes(self, dtypes: Mapping[str, np.dtype[Any]]) -> list[np.dtype[Any]]:
        """From those of its inputs. What follows the first is indices, or a norm's statistics."""
        node = self.node({name: Operand(None, dtypes[name].name) for name in self.inputs})
        options = node.options if node else {}
        first = "int64" if self.proto.op_type.startswith("Arg") else options.get("result_dtype")
        later = list(filter(None, options.get("statistics", ()))) or ["int64"]
        listed = [
            as_dtype(each).numpy if each else dtypes[self.inputs[0]] for each in (first, *later)
        ]
        return listed[: len(self.outputs)]


def is_site(proto: onnx.NodeProto, fused: bool) -> bool:
    is_new = proto.op_type in OPERATORS or proto.op_type in POOLS
    return is_reduction(proto) or (fused and is_new and proto.domain in STANDARD_DOMAINS)


def steps_of(model: Model, fused: bool, operands: Operands) -> list[Site | onnx.NodeProto]:
    """The main graph in running order: its sites, and every other operator as it is."""
    norms = find_written_norms(model, operands) if fused else []
    ends = {id(norm.nodes[-1]): norm for norm in norms}
    inside = {id(each) for norm in norms for each in norm.nodes}
    inside -= {id(each) for norm in norms for each in norm.shared}
    steps: list[Site | onnx.NodeProto] = []
    for proto in model.nodes:
        if id(proto) in ends:
            steps.append(Site(model, proto, ends[id(proto)]))
        elif id(proto) not in inside:
            site = Site(model, proto)
            steps.append(site if is_site(proto, fused) and site.node(operands) else proto)
    return steps
