"""The `Runtime` protocol on one Vulkan device."""

import atexit
import contextlib
from collections.abc import Sequence
from functools import partial

import numpy as np
import vulkan as vk

from axisfold.dialects.shader import Shader, Target
from axisfold.errors import OutOfMemoryError, UnsupportedError
from axisfold.runtimes.base import Binding, Bytes, Dispatch
from axisfold.runtimes.polling import polling_seconds
from axisfold.runtimes.texture_limits import check_texture_size
from axisfold.runtimes.vulkan.binding import NULL, CData, call, create, ffi, lib
from axisfold.runtimes.vulkan.encoding import Encoder, Recording
from axisfold.runtimes.vulkan.hardware import Hardware, open_device
from axisfold.runtimes.vulkan.memory import Allocator
from axisfold.runtimes.vulkan.pipelines import Pipelines, Program
from axisfold.runtimes.vulkan.queue import Queue
from axisfold.runtimes.vulkan.resources import Buffer, Resources, Texture
from axisfold.runtimes.vulkan.staging import Staging, buffer_chunks, texture_chunks
from axisfold.tensors.storage import TextureFormat, round_up

#: A recording this long gets a command buffer of its own: encoding a dispatch again takes 2 us.
PRERECORDED_DISPATCHES = 8
#: A timestamp at this stage is written once all earlier commands have finished.
WHEN_FINISHED = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
TIMESTAMP_FLAGS = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT


class VulkanRuntime:
    def __init__(self, hardware: Hardware) -> None:
        self.target: Target = "vulkan-addressed" if hardware.uses_addresses else "vulkan"
        self.limits = hardware.limits
        self._hardware = hardware
        self._device = device = open_device(hardware)
        self._queue = Queue(device, hardware.queue_family, polling_seconds(self.limits))
        self._encoder = Encoder(device)
        allocator = Allocator(device, hardware.memory_types, hardware.uses_addresses)
        self._resources = Resources(device, self._queue, allocator)
        self._staging = Staging(device, self._queue, self._resources)
        self._pipelines = Pipelines(device, hardware)
        atexit.register(self._queue.drain_at_exit)

    def allocate(self, nbytes: int) -> Buffer:
        self._check_fits(nbytes)
        return self._resources.buffer(nbytes)

    def allocate_texture(self, format: TextureFormat) -> Texture:
        check_texture_size(format, self.limits)
        self._check_fits(format.nbytes)
        return self._resources.texture(format)

    def release(self, handle: Buffer | Texture | Recording) -> None:
        self._queue.defer(handle.destroy)

    def write(self, buffer: Buffer, data: Bytes, offset: int = 0) -> None:
        self._staging.upload(buffer_chunks(buffer, offset, len(data)), data)

    def read(self, buffer: Buffer, into: Bytes, offset: int = 0) -> None:
        self._staging.read(buffer, into, offset)

    def write_texture(self, texture: Texture, data: Bytes) -> None:
        self._staging.upload(texture_chunks(texture), data)

    def read_texture(self, texture: Texture, into: Bytes) -> None:
        self._staging.download(texture_chunks(texture), into)

    def compile(self, shader: Shader) -> Program:
        return self._pipelines.compile(shader)

    def record(self, dispatches: Sequence[Dispatch]) -> Recording:
        with contextlib.ExitStack() as undo:
            launches = list(map(self._encoder.launch, dispatches, self._describe(dispatches, undo)))
            if len(launches) >= PRERECORDED_DISPATCHES:
                secondary = self._queue.secondary(partial(self._encoder.encode, launches), undo)
                launches = [self._encoder.execution(secondary)]
            return Recording(launches, undo.pop_all().close)

    def submit(self, recordings: Sequence[Recording], next_read: Binding | None = None) -> None:
        contents = tuple(recordings)
        encode = partial(self._encoder.encode_recordings, contents)
        if next_read is None:
            self._queue.submit(encode, contents)
        else:
            self._staging.submit_and_copy_ahead(encode, contents, next_read)

    def time(self, recording: Recording, repeats: int) -> list[float]:
        if not self._hardware.timestamp_bits:
            raise UnsupportedError("this Vulkan device has no timestamps; time on another device")
        timestamps = create(
            "QueryPool", self._device, queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2
        )
        try:
            return [self._time_once(recording, timestamps) for _ in range(repeats)]
        finally:
            self._queue.defer(partial(lib.vkDestroyQueryPool, self._device, timestamps, NULL))

    def synchronize(self) -> None:
        self._queue.drain()

    def _check_fits(self, nbytes: int) -> None:
        if nbytes > self.limits.buffer_bytes:
            raise OutOfMemoryError(
                f"{nbytes:,} bytes is more than the {self.limits.buffer_bytes:,} that this Vulkan "
                "device allows in one allocation; use a smaller array"
            )

    def _describe(self, dispatches: Sequence[Dispatch], undo: contextlib.ExitStack) -> list[CData]:
        """A descriptor set for each dispatch, or `None` where it has only addresses."""
        sets: list[CData | None] = []
        uniforms = iter(self._upload_arguments(dispatches, undo))
        for program, bindings, _, _ in dispatches:
            if program.takes_addresses and all(isinstance(b.resource, Buffer) for b in bindings):
                sets.append(None)
                continue
            arguments = () if program.push_constants else (next(uniforms),)
            sets.append(program.descriptor_sets.take((*bindings, *arguments)))
            undo.callback(program.descriptor_sets.give_back, sets[-1])
        return sets

    def _upload_arguments(
        self, dispatches: Sequence[Dispatch], undo: contextlib.ExitStack
    ) -> list[Binding]:
        """Put the arguments that are not push constants into one uniform buffer."""
        blocks = [each.arguments for each in dispatches if not each.program.push_constants]
        if not blocks:
            return []
        stride = round_up(max(map(len, blocks)), self._hardware.uniform_alignment)
        packed = b"".join(block.ljust(stride, b"\0") for block in blocks)
        buffer = self.allocate(len(packed))
        undo.callback(self.release, buffer)  # deferred, as the upload may not have run yet
        self.write(buffer, np.frombuffer(packed, np.uint8))
        return [Binding(buffer, index * stride, len(block)) for index, block in enumerate(blocks)]

    def _time_once(self, recording: Recording, timestamps: CData) -> float:
        def encode(commands: CData) -> None:
            lib.vkCmdResetQueryPool(commands, timestamps, 0, 2)
            lib.vkCmdWriteTimestamp(commands, WHEN_FINISHED, timestamps, 0)
            self._encoder.encode(recording.launches, commands)
            lib.vkCmdWriteTimestamp(commands, WHEN_FINISHED, timestamps, 1)

        self._queue.wait(self._queue.submit(encode))
        ticks = ffi.new("uint64_t[2]")
        destination = (ffi.sizeof(ticks), ticks, ffi.sizeof("uint64_t"))
        call("vkGetQueryPoolResults", self._device, timestamps, 0, 2, *destination, TIMESTAMP_FLAGS)
        elapsed: int = (ticks[1] - ticks[0]) % (1 << self._hardware.timestamp_bits)
        return elapsed * self._hardware.timestamp_seconds
