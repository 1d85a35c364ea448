"""Reads and makes `pyopencl.array.Array`s, which are buffers with strides and events."""

from functools import partial
from typing import Any

import pyopencl as cl
import pyopencl.array

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.runtimes.base import Adapter, Handle
from axisfold.runtimes.foreign import Owner
from axisfold.runtimes.opencl.adapters import describe_device
from axisfold.runtimes.opencl.failures import translating_errors
from axisfold.runtimes.opencl.runtime import OpenClRuntime
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.tensor import Tensor

#: A `pyopencl.array.Array`.
ClArray = Any


def owner_of(array: ClArray) -> Owner:
    if array.queue is None:
        raise InvalidValueError("this PyOpenCL array has no queue; use x.with_queue(queue)")
    return Owner("opencl", array.queue.int_ptr, partial(_adapter, array.queue))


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
        raise InvalidValueError("kernels cannot read this buffer; create it without WRITE_ONLY")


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
