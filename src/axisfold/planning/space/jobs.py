"""A box of elements, with the memory at both of its ends."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from axisfold.planning.space.canonical import Box, Side
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import VECTOR_BYTES, Storage, round_up
from axisfold.tensors.tensor import Tensor


class Resource(NamedTuple):
    """A buffer or texture of a recipe."""

    role: Literal["input", "result", "scratch"]
    number: int = 0


class Window(NamedTuple):
    """The bytes of a resource that one pass binds. A texture is bound whole, and has size 0."""

    resource: Resource
    offset: int = 0
    size: int = 0


@dataclass(frozen=True)
class Operand:
    """Where a pass reads or writes: elements of `dtype`, or else partial states."""

    resource: Resource
    dtype: DType | None
    element_bits: int
    nbytes: int
    #: The address just past the data. From there to the next 16 bytes is ours to overwrite.
    end: int
    storage: Storage = Storage.BUFFER
    packed: bool = False
    coordinate_bits: tuple[int, int, int] = (0, 0, 0)

    @staticmethod
    def of(tensor: Tensor, resource: Resource) -> "Operand":
        layout = tensor.layout
        return Operand(
            resource,
            tensor.dtype,
            tensor.dtype.bits,
            tensor.bindable_bytes,
            tensor.size,
            tensor.storage,
            layout is not None,
            layout.coordinate_bits(tensor.shape) if layout else (0, 0, 0),
        )

    @property
    def element_bytes(self) -> int:
        return self.element_bits // 8

    def window(self, span: tuple[int, int], alignment: int) -> Window:
        if self.storage is not Storage.BUFFER:
            return Window(self.resource)
        unit = math.lcm(alignment, VECTOR_BYTES, self.element_bytes)
        start = span[0] * self.element_bytes // unit * unit
        stop = min(round_up(span[1] * self.element_bytes, VECTOR_BYTES), self.nbytes)
        return Window(self.resource, start, stop - start)


@dataclass(frozen=True)
class Job:
    """All targets have the same strides. Several are the results of fused reducers."""

    box: Box
    source: Operand
    targets: tuple[Operand, ...]

    @property
    def operands(self) -> list[tuple[Side, Operand]]:
        return [("source", self.source), *(("target", operand) for operand in self.targets)]

    def windows(self, alignment: int) -> list[Window]:
        return [operand.window(self.box.span(side), alignment) for side, operand in self.operands]
