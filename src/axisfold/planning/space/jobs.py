"""A box of elements, with the memory that is read and written for it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from axisfold.extents.symbolic import is_open, smaller
from axisfold.planning.space.canonical import STILL, Axis, Box
from axisfold.reducers import fused
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import OUR_FORM, VECTOR_BYTES, Storage, TextureForm, round_up
from axisfold.tensors.tensor import Tensor

#: What shaders call their operands. Further inputs keep the names of their options.
SOURCE, MASK, SINK = fused.SOURCE, "mask", "sink"
#: An operand's resource and name: two views of one array are two operands.
Key = tuple[int, str]


class Window(NamedTuple):
    """The bytes of a resource that one pass binds. A texture is bound whole, and has size 0."""

    resource: int  # in the recipe's table
    offset: int = 0
    size: int = 0


@dataclass(frozen=True)
class Operand:
    """Where a pass reads or writes: elements of `dtype`, or else partial states."""

    name: str
    resource: int
    dtype: DType | None
    element_bits: int
    nbytes: int
    #: The address just past the data, if from there to the next 16 bytes is ours to overwrite.
    end: int | None = None
    storage: Storage = Storage.BUFFER
    packed: bool = False
    coordinate_bits: tuple[int, int, int] = (0, 0, 0)
    result: int = 0  # which of the problem's results an output is
    #: Its job stands for chunks that lie multiples of so many elements further on.
    spacing: int = 0
    #: An input with an element for each output, which is read once the reductions are done.
    is_closing: bool = False
    #: An output whose 16-bit elements the device can store by themselves.
    has_half_stores: bool = False
    #: The elements after each address that a pass touches as well, such as a row's other bins.
    trailing: int = 0
    form: TextureForm = OUR_FORM

    @staticmethod
    def of(name: str, resource: int, tensor: Tensor, result: int = 0) -> "Operand":
        layout = tensor.layout
        is_dense = not tensor.offset and tensor.nbytes == tensor.size * tensor.dtype.itemsize
        return Operand(
            name,
            resource,
            tensor.dtype,
            tensor.dtype.bits,
            tensor.bindable_bytes,
            tensor.size if is_dense else None,
            tensor.storage,
            layout is not None,
            layout.coordinate_bits(tensor.whole_shape) if layout else (0, 0, 0),
            result,
            form=tensor.form,
        )

    @property
    def key(self) -> Key:
        return self.resource, self.name

    @property
    def element_bytes(self) -> int:
        return self.element_bits // 8

    def window(self, span: tuple[int, int], alignment: int) -> Window:
        if self.storage is not Storage.BUFFER:
            return Window(self.resource)
        unit = self._window_unit(alignment)
        start = span[0] * self.element_bytes // unit * unit
        stop = smaller(
            round_up((span[1] + self.trailing) * self.element_bytes, VECTOR_BYTES), self.nbytes
        )
        return Window(self.resource, start, stop - start)

    def widest_window(self, span: tuple[int, int], alignment: int) -> int:
        """In bytes, for any of the chunks that its job stands for."""
        if not self.spacing or self.storage is not Storage.BUFFER:
            return self.window(span, alignment).size
        unit, size = self._window_unit(alignment), self.element_bytes
        grain = math.gcd(unit, self.spacing * size)
        latest_start = unit - grain + span[0] * size % grain
        length = span[1] + self.trailing - span[0]
        return min(round_up(latest_start + length * size, VECTOR_BYTES), self.nbytes)

    def _window_unit(self, alignment: int) -> int:
        return math.lcm(alignment, VECTOR_BYTES, self.element_bytes)


@dataclass(frozen=True)
class Job:
    """The walk follows the memory order of the first input, its lead."""

    box: Box
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]

    @property
    def lead(self) -> Operand:
        return self.inputs[0]

    @property
    def operands(self) -> tuple[Operand, ...]:
        """In the order of each axis's strides."""
        return self.inputs + self.outputs

    @property
    def reads_states(self) -> bool:
        return self.lead.dtype is None

    @cached_property
    def is_open(self) -> bool:
        """Whether it stands for many, by its run-time extents."""
        box, sizes = self.box, (each.nbytes for each in self.operands)
        steps = (stride.step for axis in box.axes for stride in axis.strides)
        return is_open(*(axis.extent for axis in box.axes), *steps, *box.bases, *sizes)

    def distinct_bytes(self, operand: int) -> int:
        """Those of an operand's elements, with broadcast ones counted once."""
        extents = (axis.extent for axis in self.box.axes if axis.strides[operand].step)
        return math.prod(extents) * self.operands[operand].element_bytes

    def windows(self, alignment: int) -> list[Window]:
        return [each.window(self.box.span(n), alignment) for n, each in enumerate(self.operands)]

    def canonical(self) -> "Job":
        box, inputs = self.box, len(self.inputs)
        if box.count == 0:
            # Nothing is read, so all that matters of the inputs is that they are empty.
            unread = (STILL,) * inputs
            kept = [
                replace(a, strides=unread + a.strides[inputs:]) for a in box.axes if not a.reduced
            ]
            empty = Axis(0, reduced=True, strides=(STILL,) * len(self.operands))
            box = Box((*kept, empty), (0,) * inputs + box.bases[inputs:])
        return replace(self, box=box.canonical())

    def sliced(self, number: int, start: int, stop: int) -> "Job":
        stop = min(stop, self.box.axes[number].extent)
        return replace(self, box=self.box.sliced(number, start, stop))
