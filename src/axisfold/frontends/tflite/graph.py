"""One subgraph of a .tflite file. Its tensors go by their indices."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from axisfold.errors import UnsupportedError
from axisfold.frontends.node import Operand
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import DTYPES
from axisfold.tensors.quant import QUANTIZED_DTYPES, Quant
from axisfold.tensors.values import Values

OPEN_EXTENT = ABSENT_TENSOR = -1
#: A buffer's offset is 0 or 1 unless its data follows the flatbuffer, as in models past 2 GB.
FIRST_REAL_OFFSET = 2


def names_in(enumeration: Any) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


KINDS, TYPES = names_in(schema.BuiltinOperator), names_in(schema.TensorType)


@dataclass(frozen=True, eq=False)
class Operator:
    kind: str
    position: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Any  # one of the schema's `…OptionsT`, or None
    custom_name: str | None

    def option(self, name: str) -> Any:
        """LiteRT takes 0 for all of them where a file has none."""
        return getattr(self.options, name, 0)


class Graph:
    def __init__(self, data: bytes, number: int) -> None:
        self._data, self._root = data, schema.Model.GetRootAs(data)
        table = self._root.Subgraphs(number)
        self.number = number
        self.inputs = [table.Inputs(i) for i in range(table.InputsLength())]
        self.outputs = [table.Outputs(i) for i in range(table.OutputsLength())]
        self.operators = [self._operator(table, i) for i in range(table.OperatorsLength())]
        self._tensor = cache(lambda index: schema.TensorT.InitFromObj(table.Tensors(index)))

    def name(self, index: int) -> str:
        return (self._tensor(index).name or b"").decode(errors="replace") or f"tensor {index}"

    def dtype(self, index: int) -> str:
        return TYPES[self._tensor(index).type].lower()

    def shape(self, index: int) -> Shape:
        return _integers(self._tensor(index).shape)

    def open_axes(self, index: int) -> set[int]:
        signature = _integers(self._tensor(index).shapeSignature)
        return {axis for axis, extent in enumerate(signature) if extent == OPEN_EXTENT}

    def operand(self, index: int) -> Operand:
        return Operand(self.shape(index), self.dtype(index), self.constant(index))

    def constant(self, index: int) -> Values | None:
        tensor, shape, dtype = self._tensor(index), self.shape(index), DTYPES.get(self.dtype(index))
        buffer = self._root.Buffers(tensor.buffer)
        if buffer.Offset() >= FIRST_REAL_OFFSET:
            data = self._data[buffer.Offset() : buffer.Offset() + buffer.Size()]
        else:
            data = buffer.DataAsNumpy().tobytes() if buffer.DataLength() else b""
        if dtype is None or tensor.sparsity or (not data and 0 not in shape):
            return None
        return np.ndarray(shape, dtype.numpy, data)

    def quant(self, index: int) -> Quant | None:
        given = self._tensor(index).quantization
        scales = [] if given is None or given.scale is None else given.scale
        if DTYPES.get(self.dtype(index)) not in QUANTIZED_DTYPES or not np.any(scales):
            return None
        if len(scales) > 1:
            raise UnsupportedError("it is quantized for each channel; axisfold takes one scale")
        return Quant(scales[0], next(iter(_integers(given.zeroPoint)), 0))

    def ancestors(self, operators: Iterable[Operator]) -> list[Operator]:
        """These, and all that they depend on, in running order."""
        found = set(operators)
        wanted: set[int] = set()
        for operator in reversed(self.operators):
            if operator in found or wanted.intersection(operator.outputs):
                found.add(operator)
                wanted.update(operator.inputs)
        return [operator for operator in self.operators if operator in found]

    def _operator(self, table: Any, position: int) -> Operator:
        entry = schema.OperatorT.InitFromObj(table.Operators(position))
        code = self._root.OperatorCodes(entry.opcodeIndex)
        # Old files have only the 8-bit code, and new ones cap it.
        kind = KINDS.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()), "")
        custom = (code.CustomCode() or b"").decode(errors="replace") if kind == "CUSTOM" else None
        inputs = tuple(index for index in _integers(entry.inputs) if index != ABSENT_TENSOR)
        outputs = _integers(entry.outputs)
        return Operator(kind, position, inputs, outputs, entry.builtinOptions, custom)


def _integers(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(map(int, vector))
