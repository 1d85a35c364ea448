"""Whether a device can hold a tensor."""

from axisfold.errors import UnsupportedError
from axisfold.planning.device.limits import Limits
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import FLOAT64, DType
from axisfold.tensors.layouts import BUFFER, PACKED_LAYOUTS, PackedLayout
from axisfold.tensors.storage import Storage
from axisfold.tensors.tensor import MAX_COMPONENT_BITS, Tensor

#: A texture address is one word: the component in two bits, and x, y and z in the rest.
MAX_COORDINATE_BITS = 30


def check_dtype(dtype: DType, limits: Limits) -> None:
    if dtype is FLOAT64 and not limits.float64:
        raise UnsupportedError(
            "this device has no float64; use float32 for the data and for dtype=, or a device "
            "whose limits.float64 is true"
        )


def check_fits(tensor: Tensor, limits: Limits) -> None:
    check_dtype(tensor.dtype, limits)
    if tensor.layout and (excess := _excess(tensor.layout, tensor.shape, limits)):
        family = tensor.layout.name.split("-")[0]
        others = [
            layout.name
            for layout in PACKED_LAYOUTS.values()
            if layout.name.startswith(family) and holds(layout, tensor.shape, tensor.dtype, limits)
        ]
        raise UnsupportedError(
            f"shape {tensor.shape} in layout {tensor.layout.name} {excess}; "
            f"it would fit in layout {' or '.join([*others[:2], BUFFER])}"
        )


def holds(layout: PackedLayout, shape: Shape, dtype: DType, limits: Limits) -> bool:
    return (
        dtype.bits <= MAX_COMPONENT_BITS
        and not layout.refusal(shape)
        and not _excess(layout, shape, limits)
    )


def _excess(layout: PackedLayout, shape: Shape, limits: Limits) -> str | None:
    if layout.storage is Storage.BUFFER:
        return None
    side = "texture_3d" if layout.storage is Storage.TEXTURE_3D else "texture_2d"
    depth = "texture_layers" if layout.storage is Storage.TEXTURE_ARRAY else side
    size = (1, 1, 1) if 0 in shape else layout.size(shape)
    needs = f"needs a {layout.storage.value} of {' x '.join(map(str, size))} texels"
    for extent, name in zip(size, (side, side, depth), strict=True):
        if extent > getattr(limits, name):
            return f"{needs}, past this device's {name} limit of {getattr(limits, name)}"
    if 0 not in shape and sum(layout.coordinate_bits(shape)) > MAX_COORDINATE_BITS:
        return f"{needs}, past the limit of {MAX_COORDINATE_BITS} bits for x, y and z together"
    return None
