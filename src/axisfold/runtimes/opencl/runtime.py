"""The `Runtime` protocol on an OpenCL command queue."""

from collections.abc import Sequence
from ctypes import c_void_p
from functools import cached_property, partial

import pyopencl as cl

from axisfold.dialects.shader import Shader, Target
from axisfold.errors import OutOfMemoryError, UnsupportedError
from axisfold.planning.device.limits import MIB
from axisfold.runtimes.base import Binding, Bytes, Dispatch, Handle
from axisfold.runtimes.holding_back import Spinner
from axisfold.runtimes.opencl.failures import translating_errors
from axisfold.runtimes.opencl.limits import read_limits
from axisfold.runtimes.opencl.programs import Launch, Program, check_enqueued, native_memory
from axisfold.runtimes.opencl.resources import BorrowedBuffer, Texture, create_texture
from axisfold.runtimes.opencl.timing import time_run
from axisfold.runtimes.texture_limits import check_texture_size
from axisfold.tensors.storage import VECTOR_BYTES, TextureFormat

#: Drivers may stage a whole copy, so a large one goes in chunks.
CHUNK_BYTES = 64 * MIB
#: Each unfinished launch holds memory, so the host stays about twice this many ahead at most.
LAUNCHES_AHEAD = 256
QUEUE_PROPERTIES = cl.command_queue_properties


class OpenClRuntime:
    """Runs on any in-order queue, ours or a user's. Its buffers are plain `pyopencl.Buffer`s."""

    target: Target = "opencl"

    @translating_errors
    def __init__(self, queue: cl.CommandQueue) -> None:
        if queue.properties & QUEUE_PROPERTIES.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise UnsupportedError("this OpenCL queue runs out of order; use an in-order queue")
        self.queue = queue
        self.limits = read_limits(queue.device)
        self._context = queue.context
        self._queue_pointer = c_void_p(queue.int_ptr)
        self._checkpoint: cl.Event | None = None
        self._since_checkpoint = 0

    @translating_errors
    def allocate(self, nbytes: int) -> cl.Buffer:
        if nbytes > self.limits.buffer_bytes:
            raise OutOfMemoryError(
                f"a buffer of {nbytes:,} bytes is larger than the {self.limits.buffer_bytes:,} "
                "that this OpenCL device allows; use a smaller array, or another device"
            )
        flags = cl.mem_flags.READ_WRITE
        if self.limits.device_class == "cpu":
            flags |= cl.mem_flags.ALLOC_HOST_PTR  # PoCL aborts if a later allocation fails.
        buffer = cl.Buffer(self._context, flags, nbytes)
        self._claim_memory(buffer)
        return buffer

    @translating_errors
    def allocate_texture(self, format: TextureFormat) -> Texture:
        check_texture_size(format, self.limits)
        texture = create_texture(self._context, format)
        self._claim_memory(texture.native)
        return texture

    @translating_errors
    def borrow(self, data: Bytes) -> Handle | None:
        """A read-only buffer that is `data` itself, or None where it has to be uploaded.

        That needs a CPU device, and data that starts on a 16-byte boundary. `data` must not change
        until the buffer is released, which waits for the queue.
        """
        fits = 0 < len(data) <= self.limits.buffer_bytes
        if self.limits.device_class != "cpu" or not fits or data.ctypes.data % VECTOR_BYTES:
            return None
        return BorrowedBuffer(self.queue, data)

    @translating_errors
    def release(self, handle: Handle) -> None:
        if isinstance(handle, list):
            handle.clear()
        elif isinstance(handle, Texture):
            handle.native.release()
        else:
            handle.release()

    @translating_errors
    def hand_over(self, handle: Handle) -> cl.MemoryObject:
        """It waits, since the user may go on to use it from any queue."""
        self.queue.finish()
        return native_memory(handle)

    @translating_errors
    def write(self, buffer: cl.Buffer, data: Bytes, offset: int = 0) -> None:
        for start in range(0, len(data), CHUNK_BYTES):
            chunk = data[start : start + CHUNK_BYTES]
            cl.enqueue_copy(self.queue, buffer, chunk, dst_offset=offset + start)

    @translating_errors
    def read(self, buffer: Handle, into: Bytes, offset: int = 0) -> None:
        for start in range(0, len(into), CHUNK_BYTES):
            chunk = into[start : start + CHUNK_BYTES]
            cl.enqueue_copy(self.queue, chunk, native_memory(buffer), src_offset=offset + start)

    @translating_errors
    def write_texture(self, texture: Texture, data: Bytes) -> None:
        region = texture.format.size
        cl.enqueue_copy(self.queue, texture.native, data, origin=(0, 0, 0), region=region)

    @translating_errors
    def read_texture(self, texture: Texture, into: Bytes) -> None:
        region = texture.format.size
        cl.enqueue_copy(self.queue, into, texture.native, origin=(0, 0, 0), region=region)

    @translating_errors
    def compile(self, shader: Shader) -> Program:
        return Program(self.queue, shader)

    @translating_errors
    def record(self, dispatches: Sequence[Dispatch]) -> list[Launch]:
        launches = {dispatch: Launch(dispatch, self._queue_pointer) for dispatch in set(dispatches)}
        return [launches[dispatch] for dispatch in dispatches]

    @translating_errors
    def submit(self, recordings: Sequence[list[Launch]], next_read: Binding | None = None) -> None:
        for recording in recordings:
            for launch in recording:
                if status := launch.enqueue():
                    check_enqueued(status)
            self._since_checkpoint += len(recording)
        self.queue.flush()
        if self._since_checkpoint >= LAUNCHES_AHEAD:
            if self._checkpoint is not None:
                self._checkpoint.wait()
            self._checkpoint, self._since_checkpoint = cl.enqueue_marker(self.queue), 0

    @translating_errors
    def time(self, recording: list[Launch], repeats: int) -> list[float]:
        spinner = self._spinner
        self.queue.finish()
        return spinner.time(
            partial(time_run, self._profiling_queue, recording), len(recording), repeats
        )

    @translating_errors
    def synchronize(self) -> None:
        self.queue.finish()

    @cached_property
    def _spinner(self) -> Spinner:
        return Spinner(self)

    @cached_property
    def _profiling_queue(self) -> cl.CommandQueue:
        """A queue of its own, because profiling slows every launch."""
        return cl.CommandQueue(self._context, self.queue.device, QUEUE_PROPERTIES.PROFILING_ENABLE)

    def _claim_memory(self, memory: cl.MemoryObject) -> None:
        """Drivers allocate on first use. Make that now, so that a failure is raised now."""
        flags = cl.mem_migration_flags.CONTENT_UNDEFINED
        cl.enqueue_migrate_mem_objects(self.queue, [memory], flags)


class WaitingRuntime(OpenClRuntime):
    """On our queue in a user's context. Their queues cannot wait for it, so each call does."""

    def submit(self, recordings: Sequence[list[Launch]], next_read: Binding | None = None) -> None:
        super().submit(recordings)
        self.synchronize()
