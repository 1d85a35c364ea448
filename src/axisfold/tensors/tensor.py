"""The description of a tensor in memory, without the memory."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from axisfold.errors import LayoutError
from axisfold.extents.symbolic import larger
from axisfold.tensors.axes import Shape, dense_strides
from axisfold.tensors.dtypes import DType
from axisfold.tensors.layouts import BUFFER, PackedLayout
from axisfold.tensors.quant import Quant, check_quant
from axisfold.tensors.storage import (
    OUR_FORM,
    TEXEL_COMPONENTS,
    WORD_BYTES,
    Storage,
    TextureForm,
    TextureFormat,
    component_dtype,
    padded_bytes,
)

MAX_COMPONENT_BITS = 32


class Region(NamedTuple):
    """What a view of a texture has beyond strides and an offset."""

    whole_shape: Shape  # of the tensor that fills the texture
    packed_axis: int | None  # along which it takes a texel's leading components, in order


@dataclass(frozen=True)
class Tensor:
    """Strides and the offset count elements, or in a packed layout the components of texels."""

    shape: Shape
    dtype: DType
    strides: tuple[int, ...]
    offset: int = 0
    layout: PackedLayout | None = None
    quant: Quant | None = None
    capacity: int | None = None  # the bytes in its buffer, if that is not one of our padded ones
    region: Region | None = None
    form: TextureForm = OUR_FORM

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
            way_out = "" if layout.refusal((*shape, 1)) else "add an axis of one channel, or "
            raise LayoutError(f"{refusal}; {way_out}use layout {BUFFER!r}")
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
        if self.layout is None:
            return Storage.BUFFER
        return Storage.TEXTURE_ARRAY if self.form.is_layered else self.layout.storage

    @property
    def whole_shape(self) -> Shape:
        """The shape that a packed tensor's layout is applied to."""
        return self.region.whole_shape if self.region else self.shape

    @property
    def packed_axis(self) -> int | None:
        if self.region:
            return self.region.packed_axis
        return self.layout.packed_axis(len(self.shape)) if self.layout else None

    @cached_property
    def texture(self) -> TextureFormat | None:
        """The texture that holds it. No API makes an empty one, so it has at least one texel."""
        if self.layout is None or self.layout.storage is Storage.BUFFER:
            return None
        size = (1, 1, 1) if 0 in self.whole_shape else self.layout.size(self.whole_shape)
        return TextureFormat(self.storage, component_dtype(self.dtype), size)

    @cached_property
    def nbytes(self) -> int:
        """The bytes from the start of its memory to the end of its last element or texel."""
        if 0 in self.whole_shape:
            return 0
        if self.layout:
            texels = math.prod(self.layout.size(self.whole_shape))
            return texels * TEXEL_COMPONENTS * self.dtype.itemsize
        reaches = (
            larger(0, (n - 1) * step) for n, step in zip(self.shape, self.strides, strict=True)
        )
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
        """Whether it is all of a packed tensor, or in C order from the start of its memory."""
        if self.region:
            is_all = self.size == math.prod(self.whole_shape) and not self.splits_texels
            return is_all and self.unpacked().is_whole
        if self.layout or self.size == 0:
            return True
        steps = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return self.offset == 0 and all(n == 1 or step == dense for n, step, dense in steps)

    def unpacked(self, components: int | None = None) -> "Tensor":
        """An image, a volume or a view of one, as a view of a plain (z, y, x, components) array.

        That has as many components as there are channels, unless told.
        """
        assert self.layout and self.layout.has_views
        width, height, _ = self.layout.size(self.whole_shape)
        x_bits, y_bits, _ = self.layout.coordinate_bits(self.whole_shape)
        per_texel = components or self.channels

        def position(address: int) -> int:
            texel, component = divmod(address, TEXEL_COMPONENTS)
            row, x = divmod(texel, 1 << x_bits)
            z, y = divmod(row, 1 << y_bits)
            return ((z * height + y) * width + x) * per_texel + component

        first = position(self.offset)
        strides = tuple(position(self.offset + step) - first for step in self.address_steps)
        return Tensor(self.shape, self.dtype, strides, first, quant=self.quant)

    @property
    def channels(self) -> int:
        """Of the image or volume that it is, or is a view of."""
        assert self.layout
        axis = self.layout.packed_axis(len(self.whole_shape))
        return 1 if axis is None else self.whole_shape[axis]

    @property
    def splits_texels(self) -> bool:
        """Whether it is a view of some channels, or of all in another order."""
        if self.region is None or self.size == 0:
            return False
        return self.channels != (1 if self.packed_axis is None else self.shape[self.packed_axis])

    @property
    def address_steps(self) -> tuple[int, ...]:
        """Its strides, with that of an image's or a volume's channels as the plain 1 that it is."""
        packed = self.packed_axis
        return tuple(1 if axis == packed else step for axis, step in enumerate(self.strides))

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
