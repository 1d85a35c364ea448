"""A .tflite file: its subgraphs, its inputs, and an interpreter for any part of the first."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from axisfold.frontends.feeds import Input, extent_name
from axisfold.frontends.loading import FilePath, ModelError, first_bytes, reported_as
from axisfold.frontends.tflite.graph import OPEN_EXTENT, Graph, Operator
from axisfold.tensors.values import Values

MAGIC, MAGIC_OFFSET = b"TFL3", 4
#: Where the table of a subgraph lists its operators, and how a flatbuffer stores an offset.
OPERATORS_SLOT, OFFSET = 10, struct.Struct("<I")


class Model:
    def __init__(self, path: FilePath) -> None:
        if not first_bytes(path).startswith(MAGIC, MAGIC_OFFSET):
            raise ModelError(f"{path} is not a TFLite model")
        self._failure = f"LiteRT cannot run {path}"
        self.corruption = f"{path} is truncated or corrupt, or too new for this LiteRT"
        self._data = Path(path).read_bytes()
        with reported_as(self.corruption):
            # The interpreter checks the file's offsets. The schema's readers would trust them.
            details = _interpreter(self._data).get_input_details()
            count = schema.Model.GetRootAs(self._data).SubgraphsLength()
            self.graphs = [Graph(self._data, number) for number in range(count)]
        self.inputs = [_as_input(each) for each in details]
        self._input_indices = {each["name"]: each["index"] for each in details}

    def run(
        self, operators: Sequence[Operator], feeds: Mapping[str, Values], wanted: Iterable[int]
    ) -> dict[int, Values]:
        """The wanted tensors of the first subgraph, from these of its operators alone."""
        with reported_as(self._failure):
            interpreter = _interpreter(self._with_only(operators))
            for name, values in feeds.items():
                interpreter.resize_tensor_input(self._input_indices[name], list(values.shape))
            interpreter.allocate_tensors()
            for name, values in feeds.items():
                interpreter.set_tensor(self._input_indices[name], values)
            interpreter.invoke()
            return {index: np.asarray(interpreter.get_tensor(index)) for index in wanted}

    def _with_only(self, operators: Sequence[Operator]) -> bytes:
        """Shortens the list where it lies. Packing the model anew would move its weights."""
        table = schema.Model.GetRootAs(self._data).Subgraphs(0)._tab
        start, data = table.Vector(table.Offset(OPERATORS_SLOT)), bytearray(self._data)
        OFFSET.pack_into(data, start - OFFSET.size, len(operators))
        for position, operator in enumerate(operators):
            place = start + position * OFFSET.size
            entry = table.Indirect(start + operator.position * OFFSET.size)
            OFFSET.pack_into(data, place, entry - place)
        return bytes(data)


def _interpreter(data: bytes) -> Any:
    return Interpreter(
        model_content=data,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )


def _as_input(details: Mapping[str, Any]) -> Input:
    name, dtype = details["name"], np.dtype(details["dtype"])
    shape = tuple(
        extent_name(name, axis) if extent == OPEN_EXTENT else int(extent)
        for axis, extent in enumerate(details["shape_signature"])
    )
    default = tuple(map(int, details["shape"]))
    return Input(name, shape, None if dtype.kind in "SUO" else dtype, default)
