"""ONNX's standard backend interface, for models of nothing but reductions. It has no fallback."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import onnx
from onnx.backend import base

from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.errors import Error, InvalidValueError, UnsupportedError
from axisfold.frontends.node import Node
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.finding import inferred_sites
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.sites import Site, is_site
from axisfold.frontends.onnx.translation import name_of, translate

#: ONNX's word for where inputs and outputs live. Here it means the backend's own device.
HOST = "CPU"


class PreparedModel(base.BackendRep):
    def __init__(self, model: Model, device: Device) -> None:
        self._model, self._device = model, device
        for proto in model.nodes:
            if not (is_site(proto, fused=True) or proto.output[0] in model.constant_nodes):
                raise UnsupportedError(
                    f"Backend runs only reductions, and {proto.op_type} is none; use Session"
                )
        self._sites = [Site(model, proto) for proto in model.nodes if is_site(proto, fused=True)]
        _, operands = inferred_sites(model, {}, fused=True)
        for site in self._sites:
            node = _whole(site, site.node(operands))
            if node.known_shape is None or node.refusal:
                # Its shape or its axes come with the input, so only its dtype can be tried now.
                shape = (1,) * len(node.shape or (1,))
                if node.is_fused:
                    node = Node(node.name, node.kind, ("sum",), shape, node.dtype)
                else:
                    node = replace(
                        translate(site.proto, shape, node.dtype, np.arange(0)), axes=None
                    )
            if node.dtype and (refusal := node.refusal_on(device)):
                raise UnsupportedError(f"node {node.name!r} cannot run on {device.name}: {refusal}")

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list in the model's order, a dict by name, or the one array."""
        model = self._model
        values = model.checked(self._named(inputs))
        outputs = [each.name for each in model.graph.output]
        read = [name for site in self._sites for name in site.inputs]
        for name in {*read, *outputs} - values.keys():
            values[name] = model.constant(name)
        for site in self._sites:
            values |= site.run(_whole(site, site.node_for(values)), values, self._device)
        return base.namedtupledict("Outputs", outputs)(*(values[name] for name in outputs))

    def _named(self, inputs: Any) -> Mapping[str, Any]:
        if isinstance(inputs, Mapping):
            return inputs
        listed = inputs if isinstance(inputs, list | tuple) else [inputs]
        names = [each.name for each in self._model.required_inputs]
        if len(listed) != len(names):
            raise InvalidValueError(f"the model takes {len(names)} inputs, not {len(listed)}")
        return dict(zip(names, listed, strict=True))


def _whole(site: Site, node: Node | None) -> Node:
    if node is None:
        raise UnsupportedError(
            f"the window of {name_of(site.proto)!r} is smaller than its map, so it is no "
            "reduction; use Session"
        )
    return node


class Backend(base.Backend):
    """`device` is an axisfold device or its name, or "CPU" for the default."""

    default_device: ClassVar[Device | str | None] = None

    @classmethod
    def on(cls, device: Device | str) -> "type[Backend]":
        """A backend with another default, for callers such as `BackendTest` that pass "CPU"."""
        return type(cls.__name__, (cls,), {"default_device": device})

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: Device | str = HOST, **kwargs: Any
    ) -> PreparedModel:
        return PreparedModel(Model(model), cls._device(device))

    @classmethod
    def is_compatible(
        cls, model: onnx.ModelProto, device: Device | str = HOST, **kwargs: Any
    ) -> bool:
        try:
            cls.prepare(model, device)
        except UnsupportedError:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: Device | str = HOST,
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`opset_version=` says which version of the operator is meant. Default: the latest."""
        graph = onnx.helper.make_graph(
            [node],
            "node",
            [onnx.ValueInfoProto(name=name) for name in graphs.names_read(node)],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", version)])
        arrays = [np.asarray(each) for each in inputs]
        return cls.prepare(model, device).run(arrays)

    @classmethod
    def supports_device(cls, device: Device | str) -> bool:
        try:
            cls._device(device)
        except Error:
            return False
        return True

    @classmethod
    def _device(cls, device: Device | str) -> Device:
        return discovery.device(cls.default_device if device == HOST else device)
