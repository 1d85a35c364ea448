"""The `Runtime` protocol on one Vulkan device."""

import atexit
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import vulkan as vk

from axisfold.dialects.shader import Shader, Target
from axisfold.errors import OutOfMemoryError, UnsupportedError
from axisfold.runtimes.base import Binding, Bytes, Dispatch
from axisfold.runtimes.texture_limits import check_texture_size
from axisfold.runtimes.vulkan.barriers import BEFORE_DISPATCH
from axisfold.runtimes.vulkan.binding import NULL, CData, call, create, ffi, lib
from axisfold.runtimes.vulkan.hardware import Hardware, open_device
from axisfold.runtimes.vulkan.memory import Allocator
from axisfold.runtimes.vulkan.pipelines import STAGE, Pipelines, Program
from axisfold.runtimes.vulkan.queue import Cleanup, Queue, submission
from axisfold.runtimes.vulkan.resources import Buffer, Resources, Texture
from axisfold.runtimes.vulkan.staging import Staging, buffer_chunks, texture_chunks
from axisfold.tensors.storage import TextureFormat, round_up

BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
#: A timestamp at this stage is written once all earlier commands have finished.
WHEN_FINISHED = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
TIMESTAMP_FLAGS = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT


@dataclass(frozen=True, eq=False)
class Recording:
    commands: CData
    submission: CData
    destroy: Cleanup


class VulkanRuntime:
    def __init__(self, hardware: Hardware) -> None:
        self.target: Target = "vulkan-addressed" if hardware.uses_addresses else "vulkan"
        self.limits = hardware.limits
        self._hardware = hardware
        self._device = device = open_device(hardware)
        self._queue = Queue(device, hardware.queue_family)
        allocator = Allocator(device, hardware.memory_types, hardware.uses_addresses)
        self._resources = Resources(device, self._queue, allocator)
        self._staging = Staging(device, self._queue, self._resources)
        self._pipelines = Pipelines(device, hardware.full_subgroup_size)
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
        self._staging.download(buffer_chunks(buffer, offset, len(into)), into)

    def write_texture(self, texture: Texture, data: Bytes) -> None:
        self._staging.upload(texture_chunks(texture), data)

    def read_texture(self, texture: Texture, into: Bytes) -> None:
        self._staging.download(texture_chunks(texture), into)

    def compile(self, shader: Shader) -> Program:
        return self._pipelines.compile(shader)

    def record(self, dispatches: Sequence[Dispatch]) -> Recording:
        self._queue.collect()
        with contextlib.ExitStack() as undo:
            sets = self._describe(dispatches, undo)
            with self._queue.recording(vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) as commands:
                _encode_dispatches(commands, dispatches, sets)
            undo.callback(self._queue.free, commands)
            return Recording(commands, submission([commands]), undo.pop_all().close)

    def submit(self, recordings: Sequence[Recording]) -> None:
        if len(recordings) == 1:
            self._queue.submit(recordings[0].submission)
        else:
            self._queue.submit(submission([recording.commands for recording in recordings]))

    def time(self, dispatches: Sequence[Dispatch], repeats: int) -> list[float]:
        if not self._hardware.timestamp_bits:
            raise UnsupportedError("this Vulkan device has no timestamps; time on another device")
        undo = contextlib.ExitStack()
        try:
            sets = self._describe(dispatches, undo)
            timestamps = create(
                "QueryPool", self._device, queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2
            )
            undo.callback(lib.vkDestroyQueryPool, self._device, timestamps, NULL)
            # One command buffer holds a whole run, so the device never waits for the host.
            with self._queue.recording(usage=0) as commands:
                lib.vkCmdResetQueryPool(commands, timestamps, 0, 2)
                lib.vkCmdWriteTimestamp(commands, WHEN_FINISHED, timestamps, 0)
                _encode_dispatches(commands, dispatches, sets)
                lib.vkCmdWriteTimestamp(commands, WHEN_FINISHED, timestamps, 1)
            undo.callback(self._queue.free, commands)
            return [self._time_once(commands, timestamps) for _ in range(repeats)]
        finally:
            self._queue.defer(undo.close)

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

    def _time_once(self, commands: CData, timestamps: CData) -> float:
        self._queue.wait(self._queue.checkpoint(commands))
        ticks = ffi.new("uint64_t[2]")
        destination = (ffi.sizeof(ticks), ticks, ffi.sizeof("uint64_t"))
        call("vkGetQueryPoolResults", self._device, timestamps, 0, 2, *destination, TIMESTAMP_FLAGS)
        elapsed: int = (ticks[1] - ticks[0]) % (1 << self._hardware.timestamp_bits)
        return elapsed * self._hardware.timestamp_seconds


def _encode_dispatches(
    commands: CData, dispatches: Sequence[Dispatch], sets: Sequence[CData]
) -> None:
    bound = None
    for (program, bindings, arguments, groups), descriptors in zip(dispatches, sets, strict=True):
        # State is set ahead of the barrier, where the device can take it in during the last kernel.
        if program is not bound:
            lib.vkCmdBindPipeline(commands, BIND_POINT, program.pipeline)
            bound = program
        layout = program.layout
        if descriptors is not None:
            lib.vkCmdBindDescriptorSets(commands, BIND_POINT, layout, 0, 1, [descriptors], 0, NULL)
        if program.takes_addresses:
            starts = [
                b.resource.address + b.offset for b in bindings if isinstance(b.resource, Buffer)
            ]
            arguments += np.array(starts, np.uint64).tobytes()
        if program.push_constants:
            lib.vkCmdPushConstants(commands, layout, STAGE, 0, len(arguments), arguments)
        BEFORE_DISPATCH.encode(commands)
        lib.vkCmdDispatch(commands, *groups)
