"""An ONNX model, read and checked. Large external weights stay in their files."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import external_data_helper, numpy_helper

from axisfold.errors import InvalidValueError
from axisfold.frontends.feeds import Input, check_names
from axisfold.frontends.loading import FilePath, ModelError, first_bytes, reported_as
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.translation import STANDARD_DOMAINS, is_reduction
from axisfold.tensors.values import Values

#: A tensor of up to this many elements may hold axes or a shape, so shape inference needs it.
SMALL_TENSOR_ELEMENTS = 256
#: Before this version, every initializer also had to be listed as an input.
IR_WITH_OPTIONAL_INPUTS = 4

ModelSource = FilePath | bytes | onnx.ModelProto


class Model:
    def __init__(self, source: ModelSource, like: "Model | None" = None) -> None:
        """`like` is the model that `source` was made from, whose weights it refers to."""
        in_memory = isinstance(source, bytes | onnx.ModelProto)
        self.label: str = "the model" if in_memory else str(source)
        self.folder: Path = Path.cwd() if in_memory else Path(self.label).absolute().parent
        if like:
            self.label, self.folder = like.label, like.folder
        self.proto = self._parsed(source)
        with reported_as(f"{self.label} is not a valid ONNX model"):
            if self.proto.functions:
                self.proto = onnx.inliner.inline_local_functions(self.proto)
            self.graph = self.proto.graph
            self.nodes = graphs.in_running_order(self.graph)
            self._check_wiring()
        self.initializers = {each.name: each for each in self.graph.initializer}
        self.constant_nodes = {
            node.output[0]: node
            for node in self.nodes
            if node.op_type == "Constant" and node.domain in STANDARD_DOMAINS
        }
        self._find_external_data()

    @property
    def opset(self) -> int:
        """The version of the standard operators."""
        imports = self.proto.opset_import
        return max((each.version for each in imports if each.domain in STANDARD_DOMAINS), default=1)

    @property
    def required_inputs(self) -> list[Input]:
        inputs = self.graph.input
        return [graphs.as_input(each) for each in inputs if each.name not in self.initializers]

    @property
    def optional_inputs(self) -> list[Input]:
        """Those that have an initializer as their default."""
        inputs = self.graph.input if self.proto.ir_version >= IR_WITH_OPTIONAL_INPUTS else []
        return [graphs.as_input(each) for each in inputs if each.name in self.initializers]

    def checked(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """`feeds`, with each tensor as an array of the declared dtype and shape."""
        inputs = {each.name: each for each in (*self.required_inputs, *self.optional_inputs)}
        check_names(feeds, inputs, "input")
        if missing := [each.name for each in self.required_inputs if each.name not in feeds]:
            raise InvalidValueError(f"the model needs a value for {', '.join(missing)}")
        checked = dict(feeds)
        for name, given in feeds.items():
            if (dtype := inputs[name].dtype) is not None:
                checked[name] = np.asarray(given, None if hasattr(given, "dtype") else dtype)
                inputs[name].check(checked[name])
        return checked

    def constant(self, name: str) -> Values | None:
        """The value of an initializer or a Constant node. `None` for any other."""
        held: Any = self.initializers.get(name)
        with reported_as(f"{self.label} has a bad constant {name!r}"):
            if name in self.constant_nodes:
                held = onnx.helper.get_attribute_value(self.constant_nodes[name].attribute[0])
            if isinstance(held, onnx.TensorProto):
                return numpy_helper.to_array(held, str(self.folder))
            if isinstance(held, int | float | list):
                return _listed_numbers(held)
        return None

    def _parsed(self, source: ModelSource) -> onnx.ModelProto:
        proto = onnx.ModelProto()
        failure = ModelError(f"{self.label} is truncated or corrupt, or is not an ONNX model")
        try:
            if isinstance(source, onnx.ModelProto):
                proto.CopyFrom(source)
            elif isinstance(source, bytes):
                proto.ParseFromString(source)
            else:
                first_bytes(source)
                proto.ParseFromString(Path(source).read_bytes())
        except DecodeError as error:
            raise failure from error
        # Protobuf reads a file that ends between two fields without complaint.
        if not (proto.graph.output and proto.opset_import):
            raise failure
        return proto

    def _check_wiring(self) -> None:
        known = graphs.given_names(self.graph).union(*(node.output for node in self.nodes))
        wanted = [name for node in self.nodes for name in graphs.names_read(node)]
        for name in (*wanted, *(each.name for each in self.graph.output)):
            if name not in known:
                raise ValueError(f"nothing computes the value {name!r}")
        # Protobuf hands over text that is not UTF-8 as bytes.
        if any(isinstance(name, bytes) for name in known):
            raise ValueError("a name in it is not text")
        context = onnx.checker.C.CheckerContext()
        context.ir_version = onnx.IR_VERSION
        context.opset_imports = {
            "" if each.domain in STANDARD_DOMAINS else each.domain: each.version
            for each in self.proto.opset_import
        }
        for node in self.nodes:
            for each in filter(is_reduction, (node, *graphs.nested_nodes(node))):
                each.domain = ""
                onnx.checker.check_node(each, context)

    def _find_external_data(self) -> None:
        for tensor in filter(external_data_helper.uses_external_data, self.graph.initializer):
            with reported_as(f"{self.label} has bad external data for {tensor.name!r}"):
                location = external_data_helper.ExternalDataInfo(tensor).location
                if not (self.folder / location).is_file():
                    raise ModelError(f"{self.label} keeps weights in {location}, which is missing")
                if math.prod(tensor.dims) <= SMALL_TENSOR_ELEMENTS:
                    values = numpy_helper.to_array(tensor, str(self.folder))
                    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def _listed_numbers(held: Any) -> Values:
    values = np.asarray(held)
    is_float = values.size and values.dtype.kind == "f"
    return values.astype(np.float32 if is_float else np.int64)
