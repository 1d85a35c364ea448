"""Describes a user's buffers and images, and PyOpenCL's arrays: buffers with strides and events."""

from functools import partial
from typing import Any

import pyopencl as cl
import pyopencl.array

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.runtimes.base import Adapter, Handle
from axisfold.runtimes.foreign import ForeignBuffer, ForeignTexture, Owner
from axisfold.runtimes.opencl.adapters import describe_device
from axisfold.runtimes.opencl.failures import translating_errors
from axisfold.runtimes.opencl.resources import CHANNEL_TYPES, Texture
from axisfold.runtimes.opencl.runtime import OpenClRuntime, WaitingRuntime
from axisfold.tensors.dtypes import DTYPES, FLOAT32, UINT8, UINT16, as_dtype
from axisfold.tensors.storage import Storage, TextureFormat
from axisfold.tensors.tensor import Tensor

#: A `pyopencl.array.Array`.
ClArray = Any

POCL = "Portable Computing Language"
_STORAGES = {
    cl.mem_object_type.IMAGE2D: Storage.TEXTURE_2D,
    cl.mem_object_type.IMAGE3D: Storage.TEXTURE_3D,
    cl.mem_object_type.IMAGE2D_ARRAY: Storage.TEXTURE_ARRAY,
}
_CHANNELS = {
    cl.channel_order.R: 1,
    cl.channel_order.INTENSITY: 1,
    cl.channel_order.LUMINANCE: 1,
    cl.channel_order.RG: 2,
    cl.channel_order.RGBA: 4,
    cl.channel_order.BGRA: 4,
}
_COMPONENTS = {kind: DTYPES[name] for name, kind in CHANNEL_TYPES.items()}
#: Each with the integers that it stores, unless two of them read as -1.
_NORMALIZED = {
    cl.channel_type.UNORM_INT8: UINT8,
    cl.channel_type.UNORM_INT16: UINT16,
    cl.channel_type.SNORM_INT8: None,
    cl.channel_type.SNORM_INT16: None,
}


@translating_errors
def describe(resource: Any, queue: Any = None) -> ForeignBuffer | ForeignTexture | None:
    if not isinstance(resource, cl.MemoryObjectHolder):
        return None
    owner = owner_in(resource.context, queue)
    check_readable(resource)
    refusal = None if is_writable(resource) else "it was created READ_ONLY"
    # A reference of our own, and a plain object even where a memory pool made it.
    native = cl.MemoryObject.from_int_ptr(resource.int_ptr, retain=True)
    if resource.type == cl.mem_object_type.BUFFER:
        return ForeignBuffer(owner, native, native.size, refusal)
    return _texture(native, owner, refusal)


def owner_of(array: ClArray) -> Owner:
    if array.queue is None:
        raise InvalidValueError("this PyOpenCL array has no queue; use x.with_queue(queue)")
    return Owner("opencl", array.queue.int_ptr, partial(_adapter, array.queue))


def owner_in(context: cl.Context, queue: Any = None) -> Owner:
    if queue is None:
        return Owner("opencl", ("context", context.int_ptr), partial(_waiting_adapter, context))
    if not isinstance(queue, cl.CommandQueue) or queue.context != context:
        raise InvalidValueError("queue must be a pyopencl.CommandQueue of this memory's context")
    return Owner("opencl", queue.int_ptr, partial(_adapter, queue))


def _texture(image: cl.Image, owner: Owner, refusal: str | None) -> ForeignTexture:
    if image.type not in _STORAGES:
        raise UnsupportedError("a 1D image is not supported; use a 2D one of height 1")
    order, kind = image.format.channel_order, image.format.channel_data_type
    name = f"{cl.channel_order.to_string(order, '%#x')} {cl.channel_type.to_string(kind, '%#x')}"
    if order not in _CHANNELS or not (kind in _COMPONENTS or kind in _NORMALIZED):
        raise UnsupportedError(
            f"format {name} is not supported; use an R, RG or RGBA format with 8, 16 or 32 bits "
            "a channel"
        )
    is_pocl = image.context.devices[0].platform.name == POCL
    if is_pocl and (order, kind) == (cl.channel_order.R, cl.channel_type.HALF_FLOAT):
        raise UnsupportedError(f"PoCL reads wrong values from format {name}; use RGBA, or FLOAT")
    storage, component = _STORAGES[image.type], _COMPONENTS.get(kind, FLOAT32)
    size = (image.width, image.height, image.depth or image.array_size or 1)
    handles = {storage: Texture(image, TextureFormat(storage, component, size))}
    is_normalized, stored = kind in _NORMALIZED, _NORMALIZED.get(kind)
    return ForeignTexture(
        owner, handles, name, size, _CHANNELS[order], component, is_normalized, stored, refusal
    )


def tensor_of(array: ClArray) -> Tensor:
    dtype = as_dtype(array.dtype)
    if not array.dtype.isnative:
        raise UnsupportedError(f"a device reads its own byte order only, not {array.dtype.str}")
    if array.size == 0:
        return Tensor.whole(array.shape, dtype)
    if any(nbytes % dtype.itemsize for nbytes in (array.offset, *array.strides)):
        raise UnsupportedError(
            f"offset {array.offset} and strides {array.strides} are not whole {dtype} elements"
        )
    strides = tuple(int(step) // dtype.itemsize for step in array.strides)
    return Tensor(tuple(map(int, array.shape)), dtype, strides, int(array.offset) // dtype.itemsize)


@translating_errors
def buffer_of(array: ClArray, queue: cl.CommandQueue) -> cl.Buffer:
    """Its buffer, which `queue` will use only once the array's pending writes are done."""
    if not isinstance(array.base_data, cl.MemoryObjectHolder):
        raise UnsupportedError("this array is in shared virtual memory; allocate it as a buffer")
    if array.events:
        cl.enqueue_barrier(queue, wait_for=array.events)
    # A reference of our own, and a plain buffer even where a memory pool made the array.
    return cl.Buffer.from_int_ptr(array.base_data.int_ptr, retain=True)


def is_writable(buffer: cl.Buffer) -> bool:
    return not buffer.flags & cl.mem_flags.READ_ONLY


def check_readable(buffer: cl.Buffer) -> None:
    if buffer.flags & cl.mem_flags.WRITE_ONLY:
        raise InvalidValueError("kernels cannot read this memory; create it without WRITE_ONLY")


@translating_errors
def empty_array(like: ClArray, tensor: Tensor) -> ClArray:
    return pyopencl.array.Array(
        like.queue, tensor.shape, tensor.dtype.numpy, allocator=like.allocator
    )


@translating_errors
def copy_bytes(queue: cl.CommandQueue, source: Handle, target: Handle, span: range) -> None:
    """Between the same places in two buffers."""
    places = {"src_offset": span.start, "dst_offset": span.start}
    cl.enqueue_copy(queue, target, source, byte_count=len(span), **places)


@translating_errors
def fill_array(queue: cl.CommandQueue, array: ClArray, source: Handle) -> None:
    """Write a contiguous array's own bytes, and none around them."""
    if array.size:
        target = buffer_of(array, queue)
        array.add_event(
            cl.enqueue_copy(queue, target, source, byte_count=array.nbytes, dst_offset=array.offset)
        )


def _adapter(queue: cl.CommandQueue) -> Adapter:
    return describe_device(queue.device, partial(OpenClRuntime, queue))


@translating_errors
def _waiting_adapter(context: cl.Context) -> Adapter:
    queue = cl.CommandQueue(context, context.devices[0])
    return describe_device(queue.device, partial(WaitingRuntime, queue))
