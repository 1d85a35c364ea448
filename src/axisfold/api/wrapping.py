"""Adopting a buffer or texture of wgpu or ModernGL, with no copy."""

import importlib
from typing import Any

from axisfold.api.array import Array
from axisfold.api.inputs import is_opencl_array
from axisfold.engine.devices.sharing import ForeignMemory, device_of
from axisfold.engine.memory.pool import Block
from axisfold.errors import DTypeError, InvalidValueError, LayoutError
from axisfold.planning.device.fitting import check_fits
from axisfold.runtimes.foreign import ForeignBuffer, ForeignTexture
from axisfold.tensors.axes import as_shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import BUFFER, as_layout
from axisfold.tensors.quant import Quant
from axisfold.tensors.storage import (
    TEXEL_COMPONENTS,
    WORD_BYTES,
    Storage,
    component_dtype,
    round_up,
)
from axisfold.tensors.tensor import Tensor

#: Each library, and the runtime that knows its objects.
LIBRARIES = {"wgpu": "webgpu", "moderngl": "opengl"}
IMAGE = "image"


def wrap(
    resource: Any,
    shape: Any = None,
    dtype: Any = None,
    layout: str | None = None,
    *,
    quant: Quant | None = None,
) -> Array:
    """A wgpu or ModernGL buffer or texture, or a PyOpenCL array, as an `Array` on its own device.

    Nothing is copied, so later reductions see later changes. A buffer needs a `dtype`, and is flat
    unless given a `shape`. A 2D texture is an "image" of (height, width, channels) by default.
    """
    if is_opencl_array(resource):
        from axisfold.api.opencl_arrays import wrap_array

        if any(given is not None for given in (shape, dtype, layout)):
            raise InvalidValueError("a PyOpenCL array has its own shape, dtype and layout")
        return wrap_array(resource, quant)
    foreign = _described(resource)
    if isinstance(foreign, ForeignBuffer):
        tensor = _in_buffer(foreign, shape, dtype, layout, quant)
        handle, write_refusal = foreign.handle, None
    else:
        tensor = _in_texture(foreign, shape, dtype, layout, quant)
        handle, write_refusal = foreign.handles[tensor.storage], _write_refusal(foreign)
    device = device_of(foreign.owner)
    check_fits(tensor, device.limits)
    block = Block(handle, nbytes=tensor.nbytes)
    memory = ForeignMemory(device, block, tensor.nbytes, resource, write_refusal)
    return Array(tensor, memory, device)


def _described(resource: Any) -> ForeignBuffer | ForeignTexture:
    for library, runtime in LIBRARIES.items():
        if _comes_from(resource, library):
            module = importlib.import_module(f"axisfold.runtimes.{runtime}.foreign")
            found: ForeignBuffer | ForeignTexture | None = module.describe(resource)
            if found:
                return found
    raise InvalidValueError(
        "wrap takes a buffer or a 2D, 3D or array texture of wgpu or ModernGL, or a PyOpenCL "
        f"array, not a {type(resource).__name__}; host data goes through axisfold.asarray"
    )


def _comes_from(resource: Any, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(resource).__mro__)


def _in_buffer(
    buffer: ForeignBuffer, shape: Any, dtype: Any, layout: str | None, quant: Quant | None
) -> Tensor:
    if dtype is None:
        raise InvalidValueError("a buffer does not say what it holds; pass dtype=")
    element, packing = as_dtype(dtype), as_layout(BUFFER if layout is None else layout)
    if packing and packing.storage is not Storage.BUFFER:
        raise LayoutError(f"layout {layout} is for a {packing.storage.value}, not for a buffer")
    if shape is None and (packing or buffer.nbytes % element.itemsize):
        raise InvalidValueError(f"the shape of these {buffer.nbytes} bytes is unclear; pass shape=")
    extents = (buffer.nbytes // element.itemsize,) if shape is None else as_shape(shape)
    tensor = Tensor.whole(extents, element, packing, quant)
    needed = round_up(max(tensor.nbytes, 1), WORD_BYTES)
    if buffer.nbytes < needed:
        reason = f", since shaders read {WORD_BYTES} at a time" * (needed > tensor.nbytes)
        raise InvalidValueError(
            f"the buffer is too small: it has {buffer.nbytes} bytes, and {element} of shape "
            f"{extents} needs {needed}{reason}"
        )
    return tensor.within(buffer.nbytes)


def _in_texture(
    texture: ForeignTexture, shape: Any, dtype: Any, layout: str | None, quant: Quant | None
) -> Tensor:
    kind = next(iter(texture.handles)).value
    if layout is None and Storage.TEXTURE_2D not in texture.handles:
        raise LayoutError(f"a {kind} needs a layout=, such as 'executorch-width', and a shape=")
    packing = as_layout(IMAGE if layout is None else layout)
    if packing is None or packing.storage not in texture.handles:
        wanted = (packing.storage if packing else Storage.BUFFER).value
        raise LayoutError(f"layout {layout} is for a {wanted}, not for a {kind}")
    is_image = packing.name == IMAGE
    if shape is None and not is_image:
        raise InvalidValueError(f"layout {layout} needs the tensor's shape; pass shape=")
    width, height, _ = texture.size
    extents = (height, width, texture.channels) if shape is None else as_shape(shape)
    element = texture.component if dtype is None else as_dtype(dtype)
    if component_dtype(element) is not texture.component:
        reason = ", since it is normalized" * texture.is_normalized
        raise DTypeError(
            f"a texture of format {texture.format} reads as {texture.component}{reason}, not as "
            f"{element}; leave dtype out"
        )
    tensor = Tensor.whole(extents, element, packing, quant)
    needed = (*packing.size(extents), extents[-1] if is_image else TEXEL_COMPONENTS)
    found = (*texture.size, texture.channels)
    if any(need > has for need, has in zip(needed, found, strict=True)):
        raise InvalidValueError(
            f"the texture is too small: it has {_texels(found)}, and shape {extents} in layout "
            f"{packing.name} needs {_texels(needed)}"
        )
    return tensor


def _texels(size: tuple[int, ...]) -> str:
    return "{} x {} x {} texels of {} channels".format(*size)


def _write_refusal(texture: ForeignTexture) -> str | None:
    if texture.channels != TEXEL_COMPONENTS or texture.is_normalized:
        return "shaders write only RGBA textures of floats or integers, not normalized ones"
    if texture.missing_for_writes:
        return f"its texture needs {texture.missing_for_writes} in its usage"
    return None
