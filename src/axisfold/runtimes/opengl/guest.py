"""Running on a user's context, among the user's own objects and calls."""

import contextlib
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import moderngl

from axisfold.errors import DeviceError
from axisfold.runtimes.base import Binding, Dispatch
from axisfold.runtimes.opengl.functions import Context
from axisfold.runtimes.opengl.recording import GL_TEXTURE0, Recording
from axisfold.runtimes.opengl.resources import Resource
from axisfold.runtimes.opengl.runtime import ContextRuntime
from axisfold.tensors.storage import Storage

GL_ALL_BARRIER_BITS = 0xFFFFFFFF
GL_SAMPLER_BINDING = 0x8919


def is_released(native: Any) -> bool:
    return isinstance(native.mglo, moderngl.InvalidObject)


def _as_guest(method: Callable[..., Any]) -> Callable[..., Any]:
    def entered(runtime: "GuestRuntime", *arguments: Any) -> Any:
        runtime._enter()
        return method(runtime, *arguments)

    return entered


class GuestRuntime(ContextRuntime):
    """Checks the thread and the user's objects before it calls OpenGL, which would not."""

    def __init__(self, context: Context) -> None:
        context.clear_errors()
        super().__init__(context)
        self._thread = threading.get_ident()
        # With its own filter a texture may be incomplete, and then it reads as zeros.
        self._sampler = context.sampler(filter=(moderngl.NEAREST, moderngl.NEAREST))
        self._unwanted: deque[Resource | Recording] = deque()
        self._recorded = weakref.WeakKeyDictionary[Recording, Sequence[Dispatch]]()
        self._read_units = set[int]()  # at which any recording has read a texture

    allocate = _as_guest(ContextRuntime.allocate)
    allocate_texture = _as_guest(ContextRuntime.allocate_texture)
    write = _as_guest(ContextRuntime.write)
    read = _as_guest(ContextRuntime.read)
    write_texture = _as_guest(ContextRuntime.write_texture)
    read_texture = _as_guest(ContextRuntime.read_texture)
    compile = _as_guest(ContextRuntime.compile)
    synchronize = _as_guest(ContextRuntime.synchronize)

    def release(self, handle: Resource | Recording) -> None:
        """Left for the next call: a finalizer runs on any thread, with any context current."""
        self._unwanted.append(handle)

    def hand_over(self, handle: Resource) -> Any:
        return handle.native

    def record(self, dispatches: Sequence[Dispatch]) -> Recording:
        self._enter()
        _check_intact(dispatches)
        recording = super().record(dispatches)
        self._recorded[recording] = dispatches
        self._read_units.update(
            unit
            for dispatch in dispatches
            for unit, slot in enumerate(dispatch.program.slots)
            if slot.storage is not Storage.BUFFER and not slot.writable
        )
        return recording

    def submit(self, recordings: Sequence[Recording], next_read: Binding | None = None) -> None:
        self._enter()
        for recording in recordings:
            _check_intact(self._recorded[recording])
        with self._unfiltered():
            super().submit(recordings)
        self._gl.memory_barrier(GL_ALL_BARRIER_BITS)  # The user may use a result in any way.

    def time(self, recording: Recording, repeats: int) -> list[float]:
        self._enter()
        _check_intact(self._recorded[recording])
        with self._unfiltered():
            return super().time(recording, repeats)

    def _enter(self) -> None:
        if threading.get_ident() != self._thread:
            raise DeviceError(
                "an OpenGL context works only on its own thread; "
                "use these arrays on the thread that wrapped them"
            )
        if is_released(self._context):
            raise DeviceError("the OpenGL context of this array was released")
        self._context.clear_errors()  # or the user's would be taken for ours
        while self._unwanted:
            super().release(self._unwanted.popleft())

    @contextlib.contextmanager
    def _unfiltered(self) -> Iterator[None]:
        users_samplers = {}
        try:
            for unit in self._read_units:
                self._gl.active_texture(GL_TEXTURE0 + unit)
                users_samplers[unit] = self._gl.integer(GL_SAMPLER_BINDING)
                self._gl.bind_sampler(unit, self._sampler._glo)
            yield
        finally:
            for unit, sampler in users_samplers.items():
                self._gl.bind_sampler(unit, sampler)


def _check_intact(dispatches: Sequence[Dispatch]) -> None:
    """Recordings bind by number, and OpenGL gives a released object's number to the next."""
    for dispatch in dispatches:
        for resource, offset, size in dispatch.bindings:
            if is_released(resource.native):
                raise DeviceError("this array's buffer or texture was released by its owner")
            if size and resource.native.size < offset + size:
                raise DeviceError("this array's buffer has shrunk; wrap it again")
