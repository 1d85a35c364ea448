"""The `Runtime` protocol on a wgpu device."""

from collections.abc import Callable, Sequence
from functools import cached_property
from weakref import WeakValueDictionary

import wgpu

from axisfold.dialects.shader import Shader, Target
from axisfold.errors import OutOfMemoryError
from axisfold.runtimes.base import Binding, Bytes, Dispatch, Handle
from axisfold.runtimes.polling import polling_seconds
from axisfold.runtimes.texture_limits import check_texture_size
from axisfold.runtimes.webgpu.commands import Queue
from axisfold.runtimes.webgpu.encoding import Encoder, Launch
from axisfold.runtimes.webgpu.limits import read_limits
from axisfold.runtimes.webgpu.programs import Program
from axisfold.runtimes.webgpu.resources import (
    BUFFER_USAGE,
    SHARED,
    Texture,
    create_texture,
    destroy,
    native_object,
)
from axisfold.runtimes.webgpu.staging import Copier
from axisfold.runtimes.webgpu.timing import Stopwatch
from axisfold.tensors.storage import TextureFormat

ARGUMENT_USAGE = wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_DST


class WebGpuRuntime:
    """Runs on any wgpu device, ours or a user's. Its buffers are plain `wgpu.GPUBuffer`s."""

    target: Target = "wgpu"

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = device
        self.limits = read_limits(device.adapter.info, device.features, device.limits)
        self._queue = Queue(device, polling_seconds(self.limits))
        self._guard = self._queue.guard
        self._encoder = Encoder()
        self._copier = Copier(self._queue)
        self._argument_buffers = WeakValueDictionary[bytes, wgpu.GPUBuffer]()

    def allocate(self, nbytes: int) -> wgpu.GPUBuffer:
        if nbytes > self.limits.buffer_bytes:
            raise OutOfMemoryError(
                f"a buffer of {nbytes:,} bytes is larger than the {self.limits.buffer_bytes:,} "
                "that this WebGPU device allows; use a smaller array, or another device"
            )
        return self._create(lambda: self.device.create_buffer(size=nbytes, usage=BUFFER_USAGE))

    def allocate_texture(self, format: TextureFormat) -> Handle:
        check_texture_size(format, self.limits)
        return self._create(lambda: create_texture(self.device, format))

    def release(self, handle: Handle) -> None:
        if isinstance(handle, list):
            handle.clear()
        elif not self._guard.lost:
            with self._guard:
                destroy(handle)

    def hand_over(self, handle: Handle) -> wgpu.GPUObjectBase:
        with self._guard:
            self._queue.flush()
        SHARED.add(native_object(handle))
        return native_object(handle)

    def write(self, buffer: wgpu.GPUBuffer, data: Bytes, offset: int = 0) -> None:
        with self._guard:
            self._copier.write(buffer, data, offset)

    def read(self, buffer: wgpu.GPUBuffer, into: Bytes, offset: int = 0) -> None:
        with self._guard:
            self._copier.read(buffer, into, offset)

    def write_texture(self, texture: Texture, data: Bytes) -> None:
        with self._guard:
            self._copier.write_texture(texture, data)

    def read_texture(self, texture: Texture, into: Bytes) -> None:
        with self._guard:
            self._copier.read_texture(texture, into)

    def compile(self, shader: Shader) -> Program:
        with self._guard:
            return Program(self.device, shader)

    def record(self, dispatches: Sequence[Dispatch]) -> list[Launch]:
        with self._guard:
            launches = {
                each: self._encoder.launch(each, self._argument_buffer(each.arguments))
                for each in dict.fromkeys(dispatches)
            }
        return [launches[each] for each in dispatches]

    def submit(self, recordings: Sequence[list[Launch]], next_read: Binding | None = None) -> None:
        with self._guard:
            self._queue.submit(self._encoder.encode, recordings)

    def time(self, recording: list[Launch], repeats: int) -> list[float]:
        with self._guard:
            return self._stopwatch.time(recording, repeats)

    def synchronize(self) -> None:
        with self._guard:
            self._queue.finish()

    @cached_property
    def _stopwatch(self) -> Stopwatch:
        return Stopwatch(self._queue, self._encoder, self._copier)

    def _argument_buffer(self, arguments: bytes) -> wgpu.GPUBuffer:
        """One for all equal blocks, since it then stays in the cache: 0.3 us on an H100."""
        buffer = self._argument_buffers.get(arguments)
        if buffer is None:
            buffer = self.device.create_buffer(size=len(arguments), usage=ARGUMENT_USAGE)
            self._queue.write(buffer, 0, arguments)
            self._argument_buffers[arguments] = buffer
        return buffer

    def _create(self, create: Callable[[], Handle]) -> Handle:
        try:
            with self._guard:
                return create()
        except OutOfMemoryError:
            self.synchronize()  # queued work may be holding memory that has been released
        with self._guard:
            return create()
