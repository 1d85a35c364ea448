"""Copies between host and device through a ring of mapped buffers.

Data moves in chunks, so the host fills or empties one buffer while the device copies another.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import vulkan as vk

from axisfold.planning.device.limits import MIB
from axisfold.runtimes.base import Binding, Bytes
from axisfold.runtimes.host_copies import copy_in_parallel
from axisfold.runtimes.vulkan.barriers import AFTER_COPY, BEFORE_COPY
from axisfold.runtimes.vulkan.binding import WHOLE_SIZE, CData, call, fetch, ffi, lib, struct
from axisfold.runtimes.vulkan.queue import Checkpoint, Queue
from axisfold.runtimes.vulkan.resources import IMAGE_LAYOUT, Buffer, Resources, Texture
from axisfold.tensors.storage import TEXEL_COMPONENTS, Storage

#: The host takes about a millisecond to fill one, against tens of microseconds to submit it.
CHUNK_BYTES = 8 * MIB
RING_LENGTH = 4


class Chunk(NamedTuple):
    """A run of the host's bytes, and how to copy it given (command buffer, staging buffer)."""

    start: int
    nbytes: int
    encode_upload: Callable[[CData, CData], None]
    encode_download: Callable[[CData, CData], None]


def buffer_chunks(buffer: Buffer, offset: int, nbytes: int) -> Iterator[Chunk]:
    for start in range(0, nbytes, CHUNK_BYTES):
        yield _buffer_chunk(buffer, offset + start, start, min(CHUNK_BYTES, nbytes - start))


def texture_chunks(texture: Texture) -> Iterator[Chunk]:
    """Whole planes where one fits in a chunk, and otherwise whole rows."""
    width, height, depth = texture.format.size
    row_bytes = width * TEXEL_COMPONENTS * texture.format.component.itemsize
    rows = min(height, CHUNK_BYTES // row_bytes)
    planes = max(1, CHUNK_BYTES // (height * row_bytes))
    for z in range(0, depth, planes):
        for y in range(0, height, rows):
            yield _texture_chunk(
                texture, row_bytes, range(height)[y : y + rows], range(depth)[z : z + planes]
            )


def _buffer_chunk(buffer: Buffer, offset: int, start: int, nbytes: int) -> Chunk:
    def upload(commands: CData, staging: CData) -> None:
        lib.vkCmdCopyBuffer(commands, staging, buffer.handle, 1, [(0, offset, nbytes)])

    def download(commands: CData, staging: CData) -> None:
        lib.vkCmdCopyBuffer(commands, buffer.handle, staging, 1, [(offset, 0, nbytes)])

    return Chunk(start, nbytes, upload, download)


def _texture_chunk(texture: Texture, row_bytes: int, rows: range, planes: range) -> Chunk:
    width, height, _ = texture.format.size
    is_3d = texture.format.storage is Storage.TEXTURE_3D
    depths, layers = (planes, range(1)) if is_3d else (range(1), planes)
    box = struct(
        "VkBufferImageCopy",
        imageSubresource={
            "aspectMask": vk.VK_IMAGE_ASPECT_COLOR_BIT,
            "baseArrayLayer": layers.start,
            "layerCount": len(layers),
        },
        imageOffset=(0, rows.start, depths.start),
        imageExtent=(width, len(rows), len(depths)),
    )

    def upload(commands: CData, staging: CData) -> None:
        lib.vkCmdCopyBufferToImage(commands, staging, texture.image, IMAGE_LAYOUT, 1, box)

    def download(commands: CData, staging: CData) -> None:
        lib.vkCmdCopyImageToBuffer(commands, texture.image, IMAGE_LAYOUT, staging, 1, box)

    start = (planes.start * height + rows.start) * row_bytes
    return Chunk(start, len(planes) * len(rows) * row_bytes, upload, download)


class StagingBuffer:
    """Mapped memory for one chunk. It need not be coherent with the host's caches."""

    def __init__(self, device: CData, buffer: Buffer) -> None:
        self.handle = buffer.handle
        self.last_copy: Checkpoint | None = None
        self._device = device
        memory = buffer.region.memory
        address = fetch("vkMapMemory", "void *", device, memory, 0, WHOLE_SIZE, 0)
        self._bytes = np.frombuffer(ffi.buffer(address, buffer.nbytes), np.uint8)
        self._range = struct("VkMappedMemoryRange", memory=memory, size=WHOLE_SIZE)

    def fill(self, data: Bytes) -> None:
        copy_in_parallel(self._bytes[: len(data)], data)
        call("vkFlushMappedMemoryRanges", self._device, 1, self._range)

    def empty(self, into: Bytes) -> None:
        call("vkInvalidateMappedMemoryRanges", self._device, 1, self._range)
        copy_in_parallel(into, self._bytes[: len(into)])


class Staging:
    def __init__(self, device: CData, queue: Queue, resources: Resources) -> None:
        self._queue = queue
        # Made now, so that results can still be read once memory has run out.
        self._ring = deque(
            StagingBuffer(device, resources.host_buffer(CHUNK_BYTES)) for _ in range(RING_LENGTH)
        )
        self._copied_ahead: Binding | None = None

    def upload(self, chunks: Iterable[Chunk], data: Bytes) -> None:
        for chunk in chunks:
            staging = self._next_buffer()
            if staging.last_copy is not None:  # An interrupt would leave the data half written.
                self._queue.wait(staging.last_copy, interruptible=False)
            staging.fill(data[chunk.start : chunk.start + chunk.nbytes])
            self._queue_copy(staging, chunk.encode_upload)

    def download(self, chunks: Iterable[Chunk], into: Bytes) -> None:
        arriving: deque[tuple[StagingBuffer, Bytes]] = deque()
        for chunk in chunks:
            if len(arriving) == RING_LENGTH:
                self._receive(*arriving.popleft())
            # No wait here: the barriers order this copy after an upload from the same buffer.
            staging = self._next_buffer()
            self._queue_copy(staging, chunk.encode_download)
            arriving.append((staging, into[chunk.start : chunk.start + chunk.nbytes]))
        for staging, part in arriving:
            self._receive(staging, part)

    def submit_and_copy_ahead(
        self, encode: Callable[[CData], None], contents: object, span: Binding
    ) -> None:
        """One submission for some commands and, if it is one chunk, the download of `span`."""
        if span.size > CHUNK_BYTES:
            self._queue.submit(encode, contents)
            return
        buffer, offset, nbytes = span
        staging = self._ring[0]  # not the next, so that a loop's commands stay the same

        def encode_both(commands: CData) -> None:
            encode(commands)
            BEFORE_COPY.encode(commands)
            lib.vkCmdCopyBuffer(commands, buffer.handle, staging.handle, 1, [(offset, 0, nbytes)])
            AFTER_COPY.encode(commands)

        staging.last_copy = self._queue.submit(encode_both, (contents, span, staging))
        self._copied_ahead = span

    def read(self, buffer: Buffer, into: Bytes, offset: int) -> None:
        staging = self._ring[0]
        is_current = staging.last_copy is self._queue.latest
        if is_current and self._copied_ahead == (buffer, offset, len(into)):
            self._receive(staging, into)
        else:
            self.download(buffer_chunks(buffer, offset, len(into)), into)

    def _next_buffer(self) -> StagingBuffer:
        self._copied_ahead = None
        self._ring.rotate()
        return self._ring[0]

    def _receive(self, staging: StagingBuffer, into: Bytes) -> None:
        if staging.last_copy is not None:
            self._queue.wait(staging.last_copy)
        staging.empty(into)

    def _queue_copy(self, staging: StagingBuffer, copy: Callable[[CData, CData], None]) -> None:
        staging.last_copy = self._queue.submit(partial(_encode_copy, copy, staging.handle))


def _encode_copy(copy: Callable[[CData, CData], None], staging: CData, commands: CData) -> None:
    BEFORE_COPY.encode(commands)
    copy(commands, staging)
    AFTER_COPY.encode(commands)
