"""The description of a tensor in memory, without the memory."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from axisfold.errors import LayoutError
from axisfold.tensors.axes import Shape, dense_strides
from axisfold.tensors.dtypes import DType
from axisfold.tensors.layouts import BUFFER, PackedLayout
from axisfold.tensors.quant import Quant, check_quant
from axisfold.tensors.storage import (
    TEXEL_COMPONENTS,
    WORD_BYTES,
    Storage,
    TextureFormat,
    component_dtype,
    padded_bytes,
)

MAX_COMPONENT_BITS = 32


@dataclass(frozen=True)
class Tensor:
    """Strides and the offset count elements. A packed tensor's strides come from its layout."""

    shape: Shape
    dtype: DType
    strides: tuple[int, ...]
    offset: int = 0
    layout: PackedLayout | None = None
    quant: Quant | None = None
    capacity: int | None = None  # the bytes in its buffer, if that is not one of our padded ones

    @staticmethod
    def whole(
        shape: Shape, dtype: DType, layout: PackedLayout | None = None, quant: Quant | None = None
    ) -> "Tensor":
        """A tensor that fills its own memory."""
        if quant is not None:
            check_quant(quant, dtype)
        if layout is None:
            return (
                _dense(shape, dtype)
                if quant is None
                else Tensor(shape, dtype, dense_strides(shape), quant=quant)
            )
        if refusal := layout.refusal(shape):
            raise LayoutError(f"{refusal}; use layout {BUFFER!r}")
        if dtype.bits > MAX_COMPONENT_BITS:
            raise LayoutError(
                f"layout {layout.name} holds values of up to {MAX_COMPONENT_BITS} bits, "
                f"not {dtype}; use layout {BUFFER!r}"
            )
        return Tensor(shape, dtype, layout.strides(shape), layout=layout, quant=quant)

    def within(self, buffer_bytes: int) -> "Tensor":
        """The same tensor in someone else's buffer, of this size."""
        is_padded = buffer_bytes >= padded_bytes(self.nbytes)
        return (
            self if is_padded else replace(self, capacity=buffer_bytes // WORD_BYTES * WORD_BYTES)
        )

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def layout_name(self) -> str:
        return self.layout.name if self.layout else BUFFER

    @property
    def storage(self) -> Storage:
        return self.layout.storage if self.layout else Storage.BUFFER

    @property
    def packed_axis(self) -> int | None:
        return self.layout.packed_axis(len(self.shape)) if self.layout else None

    @cached_property
    def texture(self) -> TextureFormat | None:
        """The texture that holds it. No API makes an empty one, so it has at least one texel."""
        if self.layout is None or self.layout.storage is Storage.BUFFER:
            return None
        size = self.layout.size(self.shape) if self.size else (1, 1, 1)
        return TextureFormat(self.layout.storage, component_dtype(self.dtype), size)

    @cached_property
    def nbytes(self) -> int:
        """The bytes from the start of its memory to the end of its last element or texel."""
        if self.size == 0:
            return 0
        if self.layout:
            return math.prod(self.layout.size(self.shape)) * TEXEL_COMPONENTS * self.dtype.itemsize
        reaches = (max(0, (n - 1) * step) for n, step in zip(self.shape, self.strides, strict=True))
        return (self.offset + sum(reaches) + 1) * self.dtype.itemsize

    @property
    def first_byte(self) -> int:
        """Where the lowest element of an unpacked tensor is."""
        reaches = (min(0, (n - 1) * step) for n, step in zip(self.shape, self.strides, strict=True))
        return (self.offset + sum(reaches)) * self.dtype.itemsize

    @property
    def bindable_bytes(self) -> int:
        padded = padded_bytes(self.nbytes)
        return padded if self.capacity is None else min(padded, self.capacity)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it is packed, or in C order from the start of its memory."""
        if self.layout or self.size == 0:
            return True
        steps = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return self.offset == 0 and all(n == 1 or step == dense for n, step, dense in steps)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Kept, because every call looks its plan up by the input's tensor.
        return hash((self.shape, self.dtype.bits, self.strides, self.offset))


@lru_cache(maxsize=1024)
def _dense(shape: Shape, dtype: DType) -> Tensor:
    """Arrays that are alike share one, so that a call finds its plan without comparing them."""
    return Tensor(shape, dtype, dense_strides(shape))
