"""Copies between the host and the device, through staging buffers of a fixed size."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray
from wgpu.backends.wgpu_native import ffi, lib

from axisfold.errors import DeviceError
from axisfold.planning.device.limits import KIB, MIB
from axisfold.runtimes.base import Bytes
from axisfold.runtimes.webgpu.commands import Pointer, Queue
from axisfold.runtimes.webgpu.resources import Texture
from axisfold.tensors.storage import round_up

CHUNK_BYTES = 16 * MIB
#: Up to here a write goes through the queue's own staging, which never waits for the device.
SMALL_WRITE_BYTES = 256 * KIB
COPY_ALIGNMENT = 4
ROW_ALIGNMENT = 256
#: A buffer that the device has finished with maps at once, unless the device has failed.
MAP_PATIENCE_SECONDS = 10.0


class Piece(NamedTuple):
    """As much of a copy as one staging buffer holds."""

    rows: NDArray[np.uint8]  # on the host, two-dimensional
    pitch: int  # bytes from one row to the next in the staging buffer
    encode: Callable[[Pointer, Pointer], None]  # given an encoder and the staging buffer


class _StagingBuffer:
    def __init__(self, queue: Queue, usage: int, map_mode: int) -> None:
        self._queue = queue
        self._buffer = queue.device.create_buffer(size=CHUNK_BYTES, usage=usage)
        self._map_mode = map_mode
        self._last_submission = 0
        self._map_status = ffi.new("WGPUMapAsyncStatus *")
        self._on_mapped = ffi.new("WGPUBufferMapCallbackInfo *")
        self._on_mapped.mode = lib.WGPUCallbackMode_AllowProcessEvents
        self._on_mapped.callback = _store_status
        self._on_mapped.userdata1 = self._map_status

    def copy_on_device(self, piece: Piece) -> None:
        self._last_submission = self._queue.submit(piece.encode, self._buffer._internal)

    @contextmanager
    def mapped(self, piece: Piece) -> Iterator[NDArray[np.uint8]]:
        """Wait for the last copy, and show the memory that corresponds to `piece.rows`."""
        row_count, row_bytes = piece.rows.shape
        nbytes = row_count * piece.pitch
        buffer = self._buffer._internal
        self._queue.wait_for(self._last_submission)
        self._map_status[0] = 0
        try:
            lib.wgpuBufferMapAsync(buffer, self._map_mode, 0, nbytes, self._on_mapped[0])
            self._await_mapping()
            memory = ffi.buffer(lib.wgpuBufferGetMappedRange(buffer, 0, nbytes), nbytes)
            yield np.ndarray((row_count, row_bytes), np.uint8, memory, strides=(piece.pitch, 1))
        finally:
            lib.wgpuBufferUnmap(buffer)

    def _await_mapping(self) -> None:
        # The owner of a shared device may poll it too, and so run our callback on another thread.
        deadline = time.monotonic() + MAP_PATIENCE_SECONDS
        while not self._map_status[0] and time.monotonic() < deadline:
            self._queue.guard.check()
            self._queue.run_callbacks()
        self._queue.guard.check()
        if self._map_status[0] != lib.WGPUMapAsyncStatus_Success:
            raise DeviceError(
                "WebGPU could not map a staging buffer, so the device has probably been lost; "
                "restart the program"
            )


def _set_status(status: int, message: Pointer, destination: Pointer, unused: Pointer) -> None:
    ffi.cast("WGPUMapAsyncStatus *", destination)[0] = status


_store_status = ffi.callback("WGPUBufferMapCallback", _set_status)


class _StagingPair:
    """Two staging buffers, made on first use: the host works on one, the device on the other."""

    def __init__(self, queue: Queue, usage: int, map_mode: int) -> None:
        self._create = partial(_StagingBuffer, queue, usage, map_mode)
        self._buffers: dict[int, _StagingBuffer] = {}

    def __getitem__(self, turn: int) -> _StagingBuffer:
        side = turn % 2
        if side not in self._buffers:
            self._buffers[side] = self._create()
        return self._buffers[side]


class Copier:
    """All its methods are called inside the queue's guard."""

    def __init__(self, queue: Queue) -> None:
        usage = wgpu.BufferUsage
        self._queue = queue
        self._uploads = _StagingPair(queue, usage.MAP_WRITE | usage.COPY_SRC, wgpu.MapMode.WRITE)
        self._downloads = _StagingPair(queue, usage.MAP_READ | usage.COPY_DST, wgpu.MapMode.READ)
        self._upload_turn = 0

    def write(self, buffer: wgpu.GPUBuffer, data: Bytes, offset: int) -> None:
        if len(data) > SMALL_WRITE_BYTES:
            self._upload(_buffer_pieces(buffer, data, offset, _encode_buffer_write))
        elif padding := -len(data) % COPY_ALIGNMENT:
            self._queue.write(buffer, offset, data.tobytes() + bytes(padding))
        elif len(data):
            self._queue.write(buffer, offset, data)

    def read(self, buffer: wgpu.GPUBuffer, into: Bytes, offset: int) -> None:
        self._download(_buffer_pieces(buffer, into, offset, _encode_buffer_read))

    def write_texture(self, texture: Texture, data: Bytes) -> None:
        self._upload(_texture_pieces(texture, data, to_device=True))

    def read_texture(self, texture: Texture, into: Bytes) -> None:
        self._download(_texture_pieces(texture, into, to_device=False))

    def _upload(self, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            staging = self._uploads[self._upload_turn]
            self._upload_turn += 1
            with staging.mapped(piece) as memory:
                memory[...] = piece.rows
            staging.copy_on_device(piece)

    def _download(self, pieces: Sequence[Piece]) -> None:
        if pieces:
            self._downloads[0].copy_on_device(pieces[0])
        for turn, piece in enumerate(pieces):
            if turn + 1 < len(pieces):
                self._downloads[turn + 1].copy_on_device(pieces[turn + 1])
            with self._downloads[turn].mapped(piece) as memory:
                piece.rows[...] = memory


def _buffer_pieces(
    buffer: wgpu.GPUBuffer, host: Bytes, offset: int, encode: Callable[..., None]
) -> list[Piece]:
    pieces = []
    for start in range(0, len(host), CHUNK_BYTES):
        row = host[np.newaxis, start : start + CHUNK_BYTES]
        nbytes = round_up(row.size, COPY_ALIGNMENT)
        pieces.append(Piece(row, nbytes, partial(encode, buffer._internal, offset + start, nbytes)))
    return pieces


def _encode_buffer_write(
    buffer: Pointer, offset: int, nbytes: int, encoder: Pointer, staging: Pointer
) -> None:
    lib.wgpuCommandEncoderCopyBufferToBuffer(encoder, staging, 0, buffer, offset, nbytes)


def _encode_buffer_read(
    buffer: Pointer, offset: int, nbytes: int, encoder: Pointer, staging: Pointer
) -> None:
    lib.wgpuCommandEncoderCopyBufferToBuffer(encoder, buffer, offset, staging, 0, nbytes)


def _texture_pieces(texture: Texture, host: Bytes, to_device: bool) -> list[Piece]:
    """Runs of whole layers, or of rows where one layer is larger than a staging buffer."""
    width, height, depth = texture.format.size
    layers = host.reshape(depth, height, -1)
    row_bytes = layers.shape[-1]
    pitch = round_up(row_bytes, ROW_ALIGNMENT)
    row_step = min(CHUNK_BYTES // pitch, height)
    layer_step = max(CHUNK_BYTES // (pitch * height), 1)
    pieces = []
    for z in range(0, depth, layer_step):
        for y in range(0, height, row_step):
            box = layers[z : z + layer_step, y : y + row_step]
            extent = (width, box.shape[1], box.shape[0])
            encode = partial(_encode_texture_copy, texture, (0, y, z), extent, pitch, to_device)
            pieces.append(Piece(box.reshape(-1, row_bytes), pitch, encode))
    return pieces


def _encode_texture_copy(
    texture: Texture,
    origin: tuple[int, int, int],
    extent: tuple[int, int, int],
    pitch: int,
    to_device: bool,
    encoder: Pointer,
    staging: Pointer,
) -> None:
    linear = {"buffer": staging, "layout": {"bytesPerRow": pitch, "rowsPerImage": extent[1]}}
    texels = {
        "texture": texture.native._internal,
        "origin": origin,
        "aspect": lib.WGPUTextureAspect_All,
    }
    buffer_side = ffi.new("WGPUTexelCopyBufferInfo *", linear)
    texture_side = ffi.new("WGPUTexelCopyTextureInfo *", texels)
    size = ffi.new("WGPUExtent3D *", extent)
    if to_device:
        lib.wgpuCommandEncoderCopyBufferToTexture(encoder, buffer_side, texture_side, size)
    else:
        lib.wgpuCommandEncoderCopyTextureToBuffer(encoder, texture_side, buffer_side, size)
