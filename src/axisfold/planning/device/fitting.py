"""Whether a device can hold a tensor."""

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import lowest
from axisfold.planning.device.limits import Limits
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import FLOAT64, DType
from axisfold.tensors.layouts import BUFFER, IMAGE, PACKED_LAYOUTS, VOLUME, PackedLayout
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
    if tensor.layout and (
        excess := _excess(tensor.layout, tensor.storage, tensor.whole_shape, limits)
    ):
        family = tensor.layout.name.split("-")[0]
        others = [
            layout.name
            for layout in PACKED_LAYOUTS.values()
            if layout.name.startswith(family) and holds(layout, tensor.shape, tensor.dtype, limits)
        ]
        raise UnsupportedError(
            f"shape {tensor.whole_shape} in layout {tensor.layout.name} {excess}; "
            f"it would fit in layout {' or '.join([*others[:2], BUFFER])}"
        )


def holds(layout: PackedLayout, shape: Shape, dtype: DType, limits: Limits) -> bool:
    return (
        dtype.bits <= MAX_COMPONENT_BITS
        and not layout.refusal(shape)
        and not _excess(layout, layout.storage, shape, limits)
    )


def inherited_layout(
    source: Tensor, shape: Shape, dtype: DType, limits: Limits
) -> PackedLayout | None:
    """The source's, if that holds what is made from it. A plane of a volume is an image."""
    has_channels = source.layout is VOLUME and VOLUME.packed_axis(len(source.whole_shape))
    if has_channels and shape[-1:] == source.shape[-1:] and holds(IMAGE, shape, dtype, limits):
        return IMAGE
    return source.layout if source.layout and holds(source.layout, shape, dtype, limits) else None


def side_limits(storage: Storage) -> tuple[str, str, str]:
    """The names of those on a texture's x, y and z."""
    side = "texture_3d" if storage is Storage.TEXTURE_3D else "texture_2d"
    return side, side, "texture_layers" if storage is Storage.TEXTURE_ARRAY else side


def _excess(layout: PackedLayout, storage: Storage, shape: Shape, limits: Limits) -> str | None:
    if storage is Storage.BUFFER:
        return None
    shape = tuple(map(lowest, shape))  # Guards refuse the run-time extents that are too long.
    size = (1, 1, 1) if 0 in shape else layout.size(shape)
    needs = f"needs a {storage.value} of {' x '.join(map(str, size))} texels"
    for extent, name in zip(size, side_limits(storage), strict=True):
        if extent > getattr(limits, name):
            return f"{needs}, past this device's {name} limit of {getattr(limits, name)}"
    if 0 not in shape and sum(layout.coordinate_bits(shape)) > MAX_COORDINATE_BITS:
        return f"{needs}, past the limit of {MAX_COORDINATE_BITS} bits for x, y and z together"
    return None
