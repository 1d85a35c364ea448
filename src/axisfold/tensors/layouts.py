"""Packed layouts: four neighbours along one axis share a texel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axisfold.errors import InvalidValueError
from axisfold.extents.symbolic import highest
from axisfold.tensors.axes import Shape
from axisfold.tensors.storage import TEXEL_COMPONENTS, Storage, ceil_div

#: The name of the plain, strided layout. It has no `PackedLayout`.
BUFFER = "buffer"


@dataclass(frozen=True, eq=False)
class PackedLayout:
    """Where each element goes. Dimensions are letters; one that a rank lacks has extent 1.

    Each of `x`, `y` and `z` lists the dimensions that make up that coordinate, most significant
    first. There the `packed` dimension counts in slices of four.
    """

    name: str
    storage: Storage
    ranks: Mapping[int, str]
    packed: str
    x: str
    y: str = ""
    z: str = ""
    packed_limit: int | None = None

    @property
    def has_views(self) -> bool:
        """Whether each axis is one coordinate or a texel's components, as slices need."""
        return self.packed_limit is not None

    def refusal(self, shape: Shape) -> str | None:
        """Why no tensor of this shape has this layout."""
        if len(shape) not in self.ranks:
            low, high = min(self.ranks), max(self.ranks)
            ranks = f"{low} to {high}" if low < high else str(low)
            return f"layout {self.name} holds tensors of rank {ranks}, not shape {shape}"
        if self.packed_limit and highest(self._extents(shape)[self.packed]) > self.packed_limit:
            return f"layout {self.name} holds up to {self.packed_limit} channels, not shape {shape}"
        return None

    def packed_axis(self, rank: int) -> int | None:
        position = self.ranks[rank].find(self.packed)
        return None if position < 0 else position

    def size(self, shape: Shape) -> tuple[int, int, int]:
        """The texels along x, y and z."""
        counts = self._texel_counts(shape)
        x, y, z = (math.prod(counts[name] for name in names) for names in (self.x, self.y, self.z))
        return x, y, z

    def coordinate_bits(self, shape: Shape) -> tuple[int, int, int]:
        """The widths of x, y and z in a texture address.

        Coordinates are bit fields of one integer, so that a texture is strided like a buffer
        and a kernel gets them back with shifts.
        """
        x, y, z = (max(highest(extent) - 1, 0).bit_length() for extent in self.size(shape))
        return x, y, z

    def strides(self, shape: Shape) -> tuple[int, ...]:
        """The address step of each axis, in components. The packed axis steps by a slice."""
        counts = self._texel_counts(shape)
        x_bits, y_bits, _ = self.coordinate_bits(shape)
        steps = {}
        for names, shift in ((self.x, 0), (self.y, x_bits), (self.z, x_bits + y_bits)):
            step = TEXEL_COMPONENTS << shift
            for name in reversed(names):
                steps[name] = step
                step *= counts[name]
        return tuple(steps[name] for name in self.ranks[len(shape)])

    def pack(self, values: NDArray[Any]) -> NDArray[Any]:
        """`values` as texels of shape (z, y, x, 4), with zero padding."""
        texels = np.zeros((*self.size(values.shape)[::-1], TEXEL_COMPONENTS), values.dtype)
        for component, elements in self._components(texels, values):
            component[...] = elements
        return texels

    def unpack(self, texels: NDArray[Any], shape: Shape) -> NDArray[Any]:
        values = np.empty(shape, texels.dtype)
        for component, elements in self._components(texels, values):
            elements[...] = component
        return values

    def _components(
        self, texels: NDArray[Any], values: NDArray[Any]
    ) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """Each component of `texels`, less its padding, and its part of `values`, as views."""
        order = self.z + self.y + self.x
        names = self.ranks[values.ndim]
        names += "".join(name for name in order if name not in names)
        counts = self._texel_counts(values.shape)
        ordered = values[(..., *[None] * (len(names) - values.ndim))]
        ordered = ordered.transpose([names.index(name) for name in order])
        grid = texels.reshape(*(counts[name] for name in order), TEXEL_COMPONENTS)
        axis = order.index(self.packed)
        before = (slice(None),) * axis
        pairs = []
        for component in range(TEXEL_COMPONENTS):
            elements = ordered[(*before, slice(component, None, TEXEL_COMPONENTS))]
            pairs.append((grid[..., component][(*before, slice(elements.shape[axis]))], elements))
        return pairs

    def _extents(self, shape: Shape) -> dict[str, int]:
        given = dict(zip(self.ranks[len(shape)], shape, strict=True))
        return {name: given.get(name, 1) for name in self.x + self.y + self.z}

    def _texel_counts(self, shape: Shape) -> dict[str, int]:
        extents = self._extents(shape)
        return extents | {self.packed: ceil_div(extents[self.packed], TEXEL_COMPONENTS)}

    def __reduce__(self) -> tuple[Any, ...]:
        return as_layout, (self.name,)


_BHWC = {1: "b", 2: "bc", 3: "bwc", 4: "bhwc"}
_BHWDC = _BHWC | {5: "bhwdc"}
_NCHW = {1: "w", 2: "hw", 3: "chw", 4: "nchw"}
_DHWC = {3: "dhw", 4: "dhwc"}

IMAGE = PackedLayout("image", Storage.TEXTURE_2D, {3: "hwc"}, "c", "w", "h", "c", TEXEL_COMPONENTS)
VOLUME = PackedLayout("volume", Storage.TEXTURE_3D, _DHWC, "c", "w", "h", "dc", TEXEL_COMPONENTS)
PACKED_LAYOUTS = {
    layout.name: layout
    for layout in (
        PackedLayout("tflite-buffer", Storage.BUFFER, _BHWDC, "c", "dchwb"),
        PackedLayout("tflite-texture2d", Storage.TEXTURE_2D, _BHWDC, "c", "wbd", "hc"),
        PackedLayout("tflite-texture3d", Storage.TEXTURE_3D, _BHWDC, "c", "wb", "h", "dc"),
        PackedLayout("tflite-texture-array", Storage.TEXTURE_ARRAY, _BHWDC, "c", "wb", "h", "dc"),
        PackedLayout("tflite-phwc4", Storage.BUFFER, _BHWC, "c", "bchw"),
        PackedLayout("executorch-width", Storage.TEXTURE_3D, _NCHW, "w", "w", "h", "nc"),
        PackedLayout("executorch-height", Storage.TEXTURE_3D, _NCHW, "h", "w", "h", "nc"),
        PackedLayout("executorch-channels", Storage.TEXTURE_3D, _NCHW, "c", "w", "h", "nc"),
        IMAGE,
        VOLUME,
    )
}


def as_layout(name: object) -> PackedLayout | None:
    """The packed layout of this name, or `None` for a plain buffer."""
    if isinstance(name, str) and (name == BUFFER or name in PACKED_LAYOUTS):
        return PACKED_LAYOUTS.get(name)
    raise InvalidValueError(
        f"unknown layout {name!r}; use one of {', '.join([BUFFER, *PACKED_LAYOUTS])}"
    )
