"""Compiles kernels, binds them to resources, and launches them."""

import struct
import weakref
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_int32, c_size_t, c_void_p, cast
from functools import partial
from typing import Any

import pyopencl as cl
from pyopencl import _cl
from pyopencl.characterize import has_src_build_cache

from axisfold.dialects.shader import Shader
from axisfold.errors import DeviceError
from axisfold.runtimes.base import Dispatch
from axisfold.runtimes.cache_folder import CachedCode
from axisfold.runtimes.opencl import library
from axisfold.runtimes.opencl.resources import BorrowedBuffer, Texture
from axisfold.tensors.storage import VECTOR_BYTES

NO_WARNINGS = b"-w"
DIMENSIONS = 3
Sizes = c_size_t * DIMENSIONS
#: Checking the types of its nine arguments would take longer than some drivers' launch.
_enqueue_unchecked: Any = type(library.enqueue_kernel)(cast(library.enqueue_kernel, c_void_p).value)
_enqueue_unchecked.restype = c_int32


class Program:
    def __init__(self, queue: cl.CommandQueue, shader: Shader) -> None:
        self.entry = shader.entry
        self.workgroup_size = shader.workgroup_size
        build = _build if has_src_build_cache(queue.device) else _build_through_cache
        self.native = build(queue, shader.text)


def _build(queue: cl.CommandQueue, text: str) -> Any:
    # `cl.Program` would warn of any build log, and leave files behind after an error.
    program = _cl._Program(queue.context, text)
    try:
        program._build(options=NO_WARNINGS, devices=[queue.device])
    except cl.Error as error:
        log = program.get_build_info(queue.device, cl.program_build_info.LOG)
        raise DeviceError(f"OpenCL could not compile a kernel: {error}\n{log}") from error
    return program


def _build_through_cache(queue: cl.CommandQueue, text: str) -> Any:
    """For drivers that are not known to keep what they compile."""
    device = queue.device
    key = device.platform.version, device.name, device.driver_version, text
    entry = CachedCode("opencl-programs-v1", repr(key).encode())
    if binary := entry.load():
        with suppress(cl.Error):  # A driver may refuse any binary, and then the source serves.
            program = _cl._Program(queue.context, [device], [binary])
            program._build(options=NO_WARNINGS, devices=[device])
            return program
    program = _build(queue, text)
    with suppress(cl.Error):
        place = program.get_info(cl.program_info.DEVICES).index(device)
        entry.save(bytes(program.get_info(cl.program_info.BINARIES)[place]))
    return program


class Launch:
    """A dispatch as a kernel object of its own, with every argument already set."""

    def __init__(self, dispatch: Dispatch, queue_pointer: c_void_p) -> None:
        program: Program = dispatch.program
        status = c_int32()
        kernel = library.create_kernel(program.native.int_ptr, program.entry.encode(), status)
        library.check(status.value, library.create_kernel)
        weakref.finalize(self, library.release_kernel, kernel).atexit = False
        # A kernel does not keep its arguments alive.
        self._bindings = dispatch.bindings
        resources = [binding.resource for binding in dispatch.bindings]
        pointers = [bytes(c_void_p(native_memory(each).int_ptr)) for each in resources]
        starts = [
            struct.pack("I", offset // VECTOR_BYTES)
            for resource, offset, _ in dispatch.bindings
            if not isinstance(resource, Texture)
        ]
        for index, argument in enumerate([*pointers, dispatch.arguments, *starts]):
            library.check(
                library.set_kernel_argument(kernel, index, len(argument), argument),
                library.set_kernel_argument,
            )
        x, y, z = dispatch.groups
        global_size = Sizes(x * program.workgroup_size, y, z)
        local_size = Sizes(program.workgroup_size, 1, 1)
        self._range = (c_void_p(kernel), DIMENSIONS, None, global_size, local_size, 0, None)
        #: On the queue that it was made for. The result is a status, for `check_enqueued`.
        self.enqueue = self.enqueuer(queue_pointer)

    def enqueuer(self, queue_pointer: c_void_p) -> Callable[[], int]:
        return partial(_enqueue_unchecked, queue_pointer, *self._range, None)

    def enqueue_with_event(self, queue_pointer: c_void_p) -> cl.Event:
        event = c_void_p()
        status = library.enqueue_kernel(queue_pointer, *self._range, byref(event))
        check_enqueued(status)
        return cl.Event.from_int_ptr(event.value, retain=False)


check_enqueued = partial(library.check, function=library.enqueue_kernel)


def native_memory(resource: Any) -> cl.MemoryObject:
    return resource.native if isinstance(resource, Texture | BorrowedBuffer) else resource
