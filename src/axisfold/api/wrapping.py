"""Adopting a buffer or texture of wgpu, ModernGL or OpenCL, with no copy."""

import importlib
from dataclasses import replace
from typing import Any

from axisfold.api.array import Array
from axisfold.api.inputs import is_opencl_array
from axisfold.api.other_libraries import is_in_opencl
from axisfold.engine.devices.sharing import ForeignMemory, device_of
from axisfold.engine.memory.pool import Block
from axisfold.errors import DTypeError, InvalidValueError, LayoutError
from axisfold.planning.device.fitting import check_fits
from axisfold.runtimes.foreign import ForeignBuffer, ForeignTexture
from axisfold.tensors.axes import as_shape
from axisfold.tensors.dtypes import DType, as_dtype
from axisfold.tensors.layouts import BUFFER, IMAGE, VOLUME, PackedLayout, as_layout
from axisfold.tensors.quant import Quant
from axisfold.tensors.storage import (
    TEXEL_COMPONENTS,
    WORD_BYTES,
    Storage,
    TextureForm,
    component_dtype,
    round_up,
)
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.views import indexed

#: Each library, and the runtime that knows its objects.
LIBRARIES = {"wgpu": "webgpu", "moderngl": "opengl", "pyopencl": "opencl"}


def wrap(
    resource: Any,
    shape: Any = None,
    dtype: Any = None,
    layout: str | None = None,
    *,
    quant: Quant | None = None,
    queue: Any = None,
) -> Array:
    """A buffer, texture or array of wgpu, ModernGL or OpenCL, as an `Array` on its own device.

    Nothing is copied, so later reductions see later changes. A buffer needs a `dtype`, and is flat
    unless given a `shape`. A 2D texture is an "image" of (height, width, channels) by default, and
    a 3D or array texture a "volume". `queue` is for a `pyopencl.Buffer` or `Image`, which has none.
    """
    is_array = is_opencl_array(resource) or is_in_opencl(resource)
    if queue is not None and (is_array or not _comes_from(resource, "pyopencl")):
        raise InvalidValueError("only a pyopencl.Buffer or Image takes queue=")
    if is_array:
        from axisfold.api.opencl_arrays import wrap_array

        if any(given is not None for given in (shape, dtype, layout)):
            raise InvalidValueError("an OpenCL array has its own shape, dtype and layout")
        return wrap_array(resource, quant)
    foreign = _described(resource, queue)
    if isinstance(foreign, ForeignBuffer):
        tensor = _in_buffer(foreign, shape, dtype, layout, quant)
        handle, write_refusal = foreign.handle, foreign.write_refusal
    else:
        tensor = _in_texture(foreign, shape, dtype, layout, quant)
        handle, write_refusal = foreign.handles[tensor.storage], _write_refusal(foreign, tensor)
    device = device_of(foreign.owner)
    check_fits(tensor, device.limits)
    block = Block(handle, nbytes=tensor.nbytes)
    memory = ForeignMemory(device, block, tensor.nbytes, resource, write_refusal)
    return Array(tensor, memory, device)


def _described(resource: Any, queue: Any) -> ForeignBuffer | ForeignTexture:
    for library, runtime in LIBRARIES.items():
        if _comes_from(resource, library):
            module = importlib.import_module(f"axisfold.runtimes.{runtime}.foreign")
            given = (resource,) if queue is None else (resource, queue)
            found: ForeignBuffer | ForeignTexture | None = module.describe(*given)
            if found:
                return found
    if _comes_from(resource, "pygfx"):
        raise InvalidValueError("wrap a pygfx resource's ._wgpu_object, which its first draw makes")
    raise InvalidValueError(
        "wrap takes a buffer or a 2D, 3D or array texture of wgpu, ModernGL or PyOpenCL, or an "
        f"OpenCL array, not a {type(resource).__name__}; host data goes through axisfold.asarray"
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
    packing = _texture_layout(texture, layout)
    width, height, depth = texture.size
    if shape is not None:
        extents = as_shape(shape)
    elif packing.has_views:
        extents = (*[depth] * (packing is VOLUME), height, width, texture.channels)
    else:
        raise InvalidValueError(f"layout {layout} needs the tensor's shape; pass shape=")
    if packing is IMAGE and len(extents) == 2 and texture.channels == 1:
        return indexed(_in_texture(texture, (*extents, 1), dtype, layout, quant), (..., 0))
    element = texture.component if dtype is None else as_dtype(dtype)
    _check_reads_as(texture, element)
    form = TextureForm(
        texture.channels,
        is_normalized=component_dtype(element) is texture.stored,
        is_layered=packing.storage not in texture.handles,
    )
    tensor = replace(Tensor.whole(extents, element, packing, quant), form=form)
    needed = (*packing.size(extents), tensor.channels if packing.has_views else TEXEL_COMPONENTS)
    found = (*texture.size, texture.channels)
    if any(need > has for need, has in zip(needed, found, strict=True)):
        raise InvalidValueError(
            f"the texture is too small: it has {_texels(found)}, and shape {extents} in layout "
            f"{packing.name} needs {_texels(needed)}"
        )
    return tensor


def _texture_layout(texture: ForeignTexture, layout: str | None) -> PackedLayout:
    if layout is None:
        return IMAGE if Storage.TEXTURE_2D in texture.handles else VOLUME
    packing = as_layout(layout)
    storages = [packing.storage if packing else Storage.BUFFER]
    storages += [Storage.TEXTURE_ARRAY] * (packing is VOLUME)
    if packing is None or texture.handles.keys().isdisjoint(storages):
        wanted, kind = " or a ".join(each.value for each in storages), next(iter(texture.handles))
        raise LayoutError(f"layout {layout} is for a {wanted}, not for a {kind.value}")
    return packing


def _check_reads_as(texture: ForeignTexture, dtype: DType) -> None:
    if component_dtype(dtype) not in (texture.component, texture.stored):
        reason = ", since it is normalized" * texture.is_normalized
        stored = f", or as its stored {texture.stored}" * bool(texture.stored)
        raise DTypeError(
            f"a texture of format {texture.format} reads as {texture.component}{reason}{stored}, "
            f"not as {dtype}; leave dtype out"
        )


def _texels(size: tuple[int, ...]) -> str:
    return "{} x {} x {} texels of {} channels".format(*size)


def _write_refusal(texture: ForeignTexture, tensor: Tensor) -> str | None:
    if not texture.is_normalized or tensor.form.is_normalized:
        return texture.write_refusal
    way_out = f"; wrap it with dtype='{texture.stored}'" * bool(texture.stored)
    return f"a normalized texture is written only as unsigned, linear integers{way_out}"
