"""The OpenGL calls that ModernGL lacks or makes slowly, loaded through its context."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from ctypes import c_char_p, c_int, c_int64, c_ssize_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any

import moderngl

from axisfold.errors import DeviceError, OutOfMemoryError, UnsupportedError

#: A `moderngl.Context`.
Context = Any

GL_MAP_READ_BIT = 0x1
GL_TEXTURE_INTERNAL_FORMAT = 0x1003
GL_VERSION = 0x1F02
GL_OUT_OF_MEMORY = 0x0505
GL_ERRORS = {
    0x0500: "the driver reported GL_INVALID_ENUM",
    0x0501: "the driver reported GL_INVALID_VALUE",
    0x0502: "the driver reported GL_INVALID_OPERATION",
    GL_OUT_OF_MEMORY: "memory ran out; free some arrays or use smaller ones",
    0x0507: "the device was lost (a driver reset, or a kernel that ran too long); "
    "restart the process",
}


class Functions:
    """Named as in C, without the `gl`. Call them only where the context is current."""

    def __init__(self, context: Context) -> None:
        self._address_of = context.mglo._context.load_opengl_function

        # These keep the GIL: taking it back from a busy thread costs 5 ms a call.
        quick = self._loader(ctypes.PYFUNCTYPE)
        self.active_texture = quick("glActiveTexture", c_uint)
        self.bind_buffer = quick("glBindBuffer", c_uint, c_uint)
        self.bind_buffer_range = quick("glBindBufferRange", *[c_uint] * 3, *[c_ssize_t] * 2)
        self.bind_image_texture = quick(
            "glBindImageTexture", c_uint, c_uint, c_int, c_ubyte, c_int, c_uint, c_uint
        )
        self.bind_sampler = quick("glBindSampler", c_uint, c_uint)
        self.bind_texture = quick("glBindTexture", c_uint, c_uint)
        self.buffer_data = quick("glBufferData", c_uint, c_ssize_t, c_void_p, c_uint)
        self.copy_buffer_sub_data = quick("glCopyBufferSubData", c_uint, c_uint, *[c_ssize_t] * 3)
        self.dispatch_compute = quick("glDispatchCompute", c_uint, c_uint, c_uint)
        self.flush = quick("glFlush")
        self.gen_queries = quick("glGenQueries", c_int, c_void_p)
        self.memory_barrier = quick("glMemoryBarrier", c_uint)
        self.use_program = quick("glUseProgram", c_uint)
        self._get_error = quick("glGetError", returns=c_uint)
        self._get_integer = quick("glGetInteger64v", c_uint, c_void_p)
        self._get_indexed_integer = quick("glGetInteger64i_v", c_uint, c_uint, c_void_p)
        self._get_level = quick("glGetTexLevelParameteriv", c_uint, c_int, c_uint, c_void_p)
        self.is_es = quick("glGetString", c_uint, returns=c_char_p)(GL_VERSION)[:9] == b"OpenGL ES"

        self.query_counter: Callable[..., Any] = _refuse_to_time
        self._get_query: Callable[..., Any] = _refuse_to_time
        if not self.is_es or "GL_EXT_disjoint_timer_query" in context.extensions:
            suffix = "EXT" if self.is_es else ""
            self.query_counter = quick(f"glQueryCounter{suffix}", c_uint, c_uint)
            self._get_query = quick(f"glGetQueryObjectui64v{suffix}", c_uint, c_uint, c_void_p)

        # These may wait for the device, so other threads run meanwhile.
        slow = self._loader(ctypes.CFUNCTYPE)
        self.buffer_sub_data = slow("glBufferSubData", c_uint, c_ssize_t, c_ssize_t, c_void_p)
        self.finish = slow("glFinish")
        if not self.is_es:
            self.get_buffer_sub_data = slow(
                "glGetBufferSubData", c_uint, c_ssize_t, c_ssize_t, c_void_p
            )
            return

        # OpenGL ES reads buffers by mapping them, and textures through a framebuffer.
        self.get_buffer_sub_data = self._read_by_mapping
        self.bind_framebuffer = quick("glBindFramebuffer", c_uint, c_uint)
        self.check_framebuffer_status = quick("glCheckFramebufferStatus", c_uint, returns=c_uint)
        self.delete_framebuffers = quick("glDeleteFramebuffers", c_int, c_void_p)
        self.framebuffer_texture_2d = quick("glFramebufferTexture2D", *[c_uint] * 4, c_int)
        self.framebuffer_texture_layer = quick(
            "glFramebufferTextureLayer", *[c_uint] * 3, c_int, c_int
        )
        self.gen_framebuffers = quick("glGenFramebuffers", c_int, c_void_p)
        self.read_pixels = slow("glReadPixels", *[c_int] * 4, c_uint, c_uint, c_void_p)
        self.tex_storage_2d = slow("glTexStorage2D", c_uint, c_int, c_uint, *[c_int] * 2)
        self.tex_storage_3d = slow("glTexStorage3D", c_uint, c_int, c_uint, *[c_int] * 3)
        self._map_buffer_range = slow(
            "glMapBufferRange", c_uint, c_ssize_t, c_ssize_t, c_uint, returns=c_void_p
        )
        self._unmap_buffer = quick("glUnmapBuffer", c_uint, returns=c_ubyte)

    def integer(self, name: int, index: int | None = None) -> int:
        value = c_int64()
        if index is None:
            self._get_integer(name, ctypes.byref(value))
        else:
            self._get_indexed_integer(name, index, ctypes.byref(value))
        return value.value

    def texture_format(self, target: int) -> int:
        """The internal format of the texture that is bound there."""
        value = c_int()
        self._get_level(target, 0, GL_TEXTURE_INTERNAL_FORMAT, ctypes.byref(value))
        return value.value

    def query(self, query: int, name: int) -> int:
        value = c_uint64()
        self._get_query(query, name, ctypes.byref(value))
        return value.value

    def check(self, action: str) -> None:
        """Raise the error, if any, that OpenGL has noted since the last check."""
        if code := self._get_error():
            for _ in GL_ERRORS:  # a driver may hold one flag for each kind
                self._get_error()
            kind = OutOfMemoryError if code == GL_OUT_OF_MEMORY else DeviceError
            cause = GL_ERRORS.get(code, f"the driver reported error {code:#x}")
            raise kind(f"OpenGL could not {action}: {cause}")

    @contextlib.contextmanager
    def checking(self, action: str) -> Iterator[None]:
        """Turn a failure in the block, whether ModernGL's or the driver's, into our error."""
        try:
            yield
        except moderngl.Error as error:
            self.check(action)
            raise DeviceError(f"OpenGL could not {action}: {str(error).strip()}") from error
        self.check(action)

    def _read_by_mapping(self, target: int, offset: int, nbytes: int, into: int) -> None:
        if mapped := self._map_buffer_range(target, offset, nbytes, GL_MAP_READ_BIT):
            ctypes.memmove(into, mapped, nbytes)
        if not (mapped and self._unmap_buffer(target)):
            self.check("read a buffer")
            raise DeviceError("OpenGL could not read a buffer: the driver lost its mapping")

    def _loader(self, prototype: Callable[..., Any]) -> Callable[..., Callable[..., Any]]:
        def load(name: str, *parameters: Any, returns: Any = None) -> Any:
            address = self._address_of(name)
            if not address:
                raise DeviceError(f"the OpenGL driver lacks {name}; update it")
            return prototype(returns, *parameters)(address)

        return load


def _refuse_to_time(*_: Any) -> None:
    raise UnsupportedError(
        "this OpenGL ES driver has no clock (GL_EXT_disjoint_timer_query); time on another API"
    )
