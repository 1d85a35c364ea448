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
from axisfold.frontends.onnx.inference import inferred_operands, unknown_operands
from axisfold.frontends.onnx.model import Model, ModelSource
from axisfold.frontends.onnx.runtime import Segment
from axisfold.frontends.onnx.sites import Site, steps_of


class Session:
    """Runs a model as `onnxruntime.InferenceSession` does. Every reduction pays for host copies.

    A reduction that the planner refuses runs on ONNX Runtime, with a warning, and `refusals`
    gets its name and the reason. `fused` adds softmax, the norms, top-k, scans and whole-map pools.
    """

    def __init__(
        self, path: ModelSource, device: Device | str | None = None, *, fused: bool = False
    ) -> None:
        self._model = model = Model(path)
        self.device = discovery.device(device)
        self.refusals: dict[str, str] = {}
        self.input_names = [each.name for each in model.required_inputs]
        self.output_names: list[str] = [each.name for each in model.graph.output]
        self._defaults = {each.name: model.constant(each.name) for each in model.optional_inputs}
        fed = {*self.input_names, *self._defaults}
        self._types = {each.name: each.type for each in model.graph.input if each.name in fed}
        self._steps = self._split(fused)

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

    def _split(self, fused: bool) -> "list[Segment | _Reduction]":
        model = self._model
        operands = inferred_operands(model, {}) if fused else unknown_operands()
        parts = [
            each
            for each in steps_of(model, fused, operands)
            if isinstance(each, Site) or not model.constant_nodes.keys() & each.output
        ]
        grouped = itertools.groupby(parts, lambda each: isinstance(each, Site))
        runs: list[tuple[bool, list[Any]]] = [(reduces, list(run)) for reduces, run in grouped]
        last_read = {
            name: number
            for number, (reduces, run) in enumerate(runs)
            for each in run
            for name in (each.names_read if reduces else graphs.names_read(each))
        } | dict.fromkeys(self.output_names, len(runs))
        steps: list[Segment | _Reduction] = []
        for number, (reduces, run) in enumerate(runs):
            if reduces:
                for site in run:
                    steps.append(_Reduction(site, self._types, self.device, self.refusals))
                    self._types |= steps[-1].output_types
                continue
            made = [name for node in run for name in node.output]
            if outputs := [name for name in made if last_read.get(name, number) > number]:
                steps.append(Segment(model, run, self._types, outputs))
                self._types |= steps[-1].output_types
        return steps


class _Reduction:
    """One node. It is planned for each input as it comes, since shapes and axes may change."""

    def __init__(
        self,
        site: Site,
        types: Mapping[str, onnx.TypeProto],
        device: Device,
        refusals: dict[str, str],
    ) -> None:
        self._site, self._device, self._refusals = site, device, refusals
        self._types = {name: types[name] for name in site.names_read if name in types}
        self.inputs = list(self._types)
        self._constants: dict[str, Any] = {
            name: site.model.constant(name) for name in site.inputs if name not in types
        }

    @property
    def output_types(self) -> dict[str, onnx.TypeProto]:
        helper, site = onnx.helper, self._site
        elements = {name: each.tensor_type.elem_type for name, each in self._types.items()}
        dtypes = {name: helper.tensor_dtype_to_np_dtype(each) for name, each in elements.items()}
        dtypes |= {name: each.dtype for name, each in self._constants.items()}
        return {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), None)
            for name, dtype in zip(site.outputs, site.output_dtypes(dtypes), strict=True)
        }

    def run(self, values: Mapping[str, Any]) -> dict[str, Any]:
        operands = self._constants | {name: values[name] for name in self.inputs}
        if (node := self._site.node_for(operands)) is None:
            return self._in_onnx_runtime.run(values)
        if (refusal := node.refusal_on(self._device)) is None:
            return self._site.run(node, operands, self._device)
        results = self._in_onnx_runtime.run(values)
        if node.name not in self._refusals:
            warnings.warn(f"node {node.name!r} ran on ONNX Runtime: {refusal}", stacklevel=3)
        self._refusals[node.name] = refusal
        return results

    @cached_property
    def _in_onnx_runtime(self) -> Segment:
        site = self._site
        return Segment(site.model, site.protos, self._types, site.outputs)
