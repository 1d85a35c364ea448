"""Makes buffers and textures, which are ModernGL's own objects, and copies to and from them."""

import contextlib
from dataclasses import dataclass
from typing import Any

import moderngl

from axisfold.planning.device.limits import MIB
from axisfold.runtimes.base import Bytes
from axisfold.runtimes.opengl.functions import Context, Functions
from axisfold.tensors.storage import TEXEL_COMPONENTS, VECTOR_BYTES, Storage, TextureFormat

GL_TEXTURE_UPDATE_BARRIER_BIT = 0x100
GL_BUFFER_UPDATE_BARRIER_BIT = 0x200
GL_STREAM_READ = 0x88E1
GL_COPY_READ_BUFFER = 0x8F36
GL_COPY_WRITE_BUFFER = 0x8F37

#: Bounds our staging buffer.
CHUNK_BYTES = 16 * MIB
#: Bounds the driver's. On an H100, chunks of 16 MiB went up a third slower than one large write.
UPLOAD_CHUNK_BYTES = 256 * MIB
COMPONENT_LETTERS = {"float": "f", "signed": "i", "unsigned": "u"}


@dataclass(frozen=True, eq=False)
class Resource:
    """A buffer or a texture."""

    native: Any


class Resources:
    def __init__(self, context: Context, gl: Functions) -> None:
        self._context = context
        self._gl = gl
        self._staging = self.buffer(VECTOR_BYTES)
        self._staging_bytes = 0

    def buffer(self, nbytes: int) -> Resource:
        with contextlib.ExitStack() as undo:
            with self._gl.checking(f"allocate a buffer of {nbytes:,} bytes"):
                native = self._context.buffer(reserve=nbytes)
                undo.callback(native.release)
                # Drivers put off finding the memory until its first use, which must not fail later.
                native.write(bytes(VECTOR_BYTES), offset=nbytes - VECTOR_BYTES)
            undo.pop_all()
        return Resource(native)

    def texture(self, format: TextureFormat) -> Resource:
        make, size = {
            Storage.TEXTURE_2D: (self._context.texture, format.size[:2]),
            Storage.TEXTURE_3D: (self._context.texture3d, format.size),
            Storage.TEXTURE_ARRAY: (self._context.texture_array, format.size),
        }[format.storage]
        component = format.component
        with contextlib.ExitStack() as undo:
            with self._gl.checking(f"allocate a texture of {format.nbytes:,} bytes"):
                native = make(
                    size,
                    TEXEL_COMPONENTS,
                    dtype=f"{COMPONENT_LETTERS[component.kind]}{component.itemsize}",
                )
                undo.callback(native.release)
                # With any other filter an integer texture is incomplete, and reads as zeros.
                native.filter = (moderngl.NEAREST, moderngl.NEAREST)
                # A first use, as for buffers.
                native.write(
                    bytes(TEXEL_COMPONENTS * component.itemsize), viewport=(1,) * len(size)
                )
            undo.pop_all()
        return Resource(native)

    def write(self, buffer: Resource, data: Bytes, offset: int) -> None:
        gl = self._gl
        gl.memory_barrier(GL_BUFFER_UPDATE_BARRIER_BIT)
        gl.bind_buffer(GL_COPY_WRITE_BUFFER, buffer.native.glo)
        for start in range(0, len(data), UPLOAD_CHUNK_BYTES):
            chunk = data[start : start + UPLOAD_CHUNK_BYTES]
            gl.buffer_sub_data(GL_COPY_WRITE_BUFFER, offset + start, len(chunk), _address(chunk))
        gl.check("write a buffer")

    def read(self, buffer: Resource, into: Bytes, offset: int) -> None:
        """Staged, since NVIDIA's driver moves a buffer that the host reads into host memory."""
        gl = self._gl
        gl.memory_barrier(GL_BUFFER_UPDATE_BARRIER_BIT)
        gl.bind_buffer(GL_COPY_READ_BUFFER, buffer.native.glo)
        gl.bind_buffer(GL_COPY_WRITE_BUFFER, self._staging.native.glo)
        self._grow_staging(min(len(into), CHUNK_BYTES))
        for start in range(0, len(into), CHUNK_BYTES):
            chunk = into[start : start + CHUNK_BYTES]
            gl.copy_buffer_sub_data(
                GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, offset + start, 0, len(chunk)
            )
            gl.get_buffer_sub_data(GL_COPY_WRITE_BUFFER, 0, len(chunk), _address(chunk))
        gl.check("read a buffer")

    def write_texture(self, texture: Resource, data: Bytes) -> None:
        with self._gl.checking("write a texture"):
            self._gl.memory_barrier(GL_TEXTURE_UPDATE_BARRIER_BIT)
            texture.native.write(data)

    def read_texture(self, texture: Resource, into: Bytes) -> None:
        with self._gl.checking("read a texture"):
            self._gl.memory_barrier(GL_TEXTURE_UPDATE_BARRIER_BIT)
            texture.native.read_into(into)

    def _grow_staging(self, nbytes: int) -> None:
        if nbytes > self._staging_bytes:
            self._staging_bytes = 0
            self._gl.buffer_data(GL_COPY_WRITE_BUFFER, nbytes, None, GL_STREAM_READ)
            self._gl.check("allocate a staging buffer")
            self._staging_bytes = nbytes


def _address(data: Bytes) -> int:
    return data.ctypes.data
