"""A whole ONNX model: its reductions on axisfold, and what lies between on ONNX Runtime."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import onnx

from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.frontends.feeds import check_names
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.model import Model, ModelSource
from axisfold.frontends.onnx.runtime import Segment
from axisfold.frontends.onnx.translation import is_reduction, run_time_node


class Session:
    """Runs a model as `onnxruntime.InferenceSession` does. Every reduction pays for host copies.

    A reduction that the planner refuses runs on ONNX Runtime, with a warning, and `refusals`
    gets its name and the reason.
    """

    def __init__(self, path: ModelSource, device: Device | str | None = None) -> None:
        self._model = model = Model(path)
        self.device = discovery.device(device)
        self.refusals: dict[str, str] = {}
        self.input_names = [each.name for each in model.required_inputs]
        self.output_names: list[str] = [each.name for each in model.graph.output]
        self._defaults = {each.name: model.constant(each.name) for each in model.optional_inputs}
        fed = {*self.input_names, *self._defaults}
        self._types = {each.name: each.type for each in model.graph.input if each.name in fed}
        self._steps = self._split()

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """The named outputs, or all of them for `None`."""
        wanted = output_names or self.output_names
        check_names(wanted, self.output_names, "output")
        values = self._defaults | self._model.checked(input_feed)
        last_reader = {name: step for step in self._steps for name in step.inputs}
        for step in self._steps:
            values |= step.run(values)
            for name in step.inputs:
                if last_reader[name] is step and name not in wanted:
                    del values[name]
        return [values[name] if name in values else self._model.constant(name) for name in wanted]

    def _split(self) -> "list[Segment | _Reduction]":
        model = self._model
        nodes = [node for node in model.nodes if not model.constant_nodes.keys() & node.output]
        runs = [(reduces, list(run)) for reduces, run in itertools.groupby(nodes, is_reduction)]
        last_read = {
            name: number
            for number, (_, run) in enumerate(runs)
            for node in run
            for name in graphs.names_read(node)
        } | dict.fromkeys(self.output_names, len(runs))
        steps: list[Segment | _Reduction] = []
        for number, (reduces, run) in enumerate(runs):
            made = [name for node in run for name in node.output]
            if reduces:
                for node in run:
                    steps.append(_Reduction(model, node, self._types, self.device, self.refusals))
                    self._types |= steps[-1].output_types
            elif outputs := [name for name in made if last_read.get(name, number) > number]:
                steps.append(Segment(model, run, self._types, outputs))
                self._types |= steps[-1].output_types
        return steps


class _Reduction:
    """One node. It is planned for each input as it comes, since shapes and axes may change."""

    def __init__(
        self,
        model: Model,
        proto: onnx.NodeProto,
        types: Mapping[str, onnx.TypeProto],
        device: Device,
        refusals: dict[str, str],
    ) -> None:
        self._model, self._proto, self._types = model, proto, types
        self._device, self._refusals = device, refusals
        names = graphs.names_read(proto)
        self.inputs = [name for name in names if name in types]
        self._constants: dict[str, Any] = {
            name: model.constant(name) for name in names if name not in types
        }

    @property
    def output_types(self) -> dict[str, onnx.TypeProto]:
        source = self._proto.input[0]
        if self._proto.op_type.startswith("Arg"):
            element = int(onnx.TensorProto.INT64)
        elif source in self._constants:
            element = onnx.helper.np_dtype_to_tensor_dtype(self._constants[source].dtype)
        else:
            element = self._types[source].tensor_type.elem_type
        return {self._proto.output[0]: onnx.helper.make_tensor_type_proto(element, None)}

    def run(self, values: Mapping[str, Any]) -> dict[str, Any]:
        operands = self._constants | {name: values[name] for name in self.inputs}
        node = run_time_node(self._proto, operands)
        if (refusal := node.refusal_on(self._device)) is None:
            return {self._proto.output[0]: node(operands[self._proto.input[0]], self._device)}
        results = self._in_onnx_runtime.run(values)
        if node.name not in self._refusals:
            warnings.warn(f"node {node.name!r} ran on ONNX Runtime: {refusal}", stacklevel=3)
        self._refusals[node.name] = refusal
        return results

    @cached_property
    def _in_onnx_runtime(self) -> Segment:
        return Segment(self._model, [self._proto], self._types, self._proto.output)
