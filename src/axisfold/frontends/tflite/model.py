"""A .tflite file: its reduction operators, its inputs, and an interpreter for it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from axisfold.frontends.feeds import Input, extent_name
from axisfold.frontends.loading import FilePath, ModelError, first_bytes, reported_as
from axisfold.frontends.tflite.translation import DTYPE_NAMES, KINDS, Operator
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values

MAGIC, MAGIC_OFFSET = b"TFL3", 4
OPEN_EXTENT = -1
#: A buffer's offset is 0 or 1 unless its data follows the flatbuffer, as in models past 2 GB.
FIRST_REAL_OFFSET = 2


class Model:
    def __init__(self, path: FilePath) -> None:
        if not first_bytes(path).startswith(MAGIC, MAGIC_OFFSET):
            raise ModelError(f"{path} is not a TFLite model")
        self.failure = f"LiteRT cannot run {path}"
        self._data = Path(path).read_bytes()
        with reported_as(f"{path} is truncated or corrupt, or too new for this LiteRT"):
            # The interpreter checks the file's offsets. The schema's readers would trust them.
            self.interpreter = Interpreter(
                model_path=str(path),
                experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                experimental_preserve_all_tensors=True,
            )
            self._root = schema.Model.GetRootAs(self._data)
            self.operators = list(self._reductions())
            details = self.interpreter.get_input_details()
        self.inputs = [_as_input(each) for each in details]
        self.input_indices = {each["name"]: each["index"] for each in details}

    def resize(self, shapes: Mapping[str, Any]) -> None:
        """Give the inputs these shapes, and work out all the others."""
        with reported_as(self.failure):
            for name, shape in shapes.items():
                self.interpreter.resize_tensor_input(self.input_indices[name], list(shape))
            self.interpreter.allocate_tensors()

    def _reductions(self) -> Iterator[Operator]:
        for number in range(self._root.SubgraphsLength()):
            graph = self._root.Subgraphs(number)
            for position in range(graph.OperatorsLength()):
                entry = graph.Operators(position)
                code = self._root.OperatorCodes(entry.OpcodeIndex())
                # Old files have only the 8-bit code, and new ones cap it.
                if kind := KINDS.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode())):
                    yield self._operator(kind, number, schema.OperatorT.InitFromObj(entry))

    def _operator(self, kind: str, subgraph: int, entry: Any) -> Operator:
        graph = self._root.Subgraphs(subgraph)
        indices = int(entry.inputs[0]), int(entry.inputs[1]), int(entry.outputs[0])
        source, axes, result = (schema.TensorT.InitFromObj(graph.Tensors(i)) for i in indices)
        keepdims = bool(getattr(entry.builtinOptions, "keepDims", False))
        return Operator(kind, subgraph, indices, source, result, keepdims, self._constant(axes))

    def _constant(self, tensor: Any) -> Values | None:
        buffer = self._root.Buffers(tensor.buffer)
        if buffer.Offset() >= FIRST_REAL_OFFSET:
            data = self._data[buffer.Offset() : buffer.Offset() + buffer.Size()]
        else:
            data = buffer.DataAsNumpy().tobytes() if buffer.DataLength() else b""
        if not data and 0 not in stored_shape(tensor):
            return None
        return np.frombuffer(data, DTYPE_NAMES[tensor.type])


def stored_shape(tensor: Any) -> Shape:
    return () if tensor.shape is None else tuple(map(int, tensor.shape))


def is_resizable(tensor: Any) -> bool:
    return tensor.shapeSignature is not None and OPEN_EXTENT in tensor.shapeSignature


def _as_input(details: Mapping[str, Any]) -> Input:
    name, dtype = details["name"], np.dtype(details["dtype"])
    shape = tuple(
        extent_name(name, axis) if extent == OPEN_EXTENT else int(extent)
        for axis, extent in enumerate(details["shape_signature"])
    )
    default = tuple(map(int, details["shape"]))
    return Input(name, shape, None if dtype.kind in "SUO" else dtype, default)
