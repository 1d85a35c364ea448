"""Textures on OpenGL ES, which binds only immutable ones as images and has no `glGetTexImage`."""

import contextlib
import ctypes
from collections.abc import Iterator

import numpy as np

from axisfold.errors import UnsupportedError
from axisfold.runtimes.base import Bytes
from axisfold.runtimes.opengl.recording import IMAGE_FORMATS, TEXTURE_TARGETS
from axisfold.runtimes.opengl.resources import Resource, Resources
from axisfold.tensors.storage import TEXEL_COMPONENTS, Storage, TextureFormat

GL_FRAMEBUFFER_BARRIER_BIT = 0x400
GL_RGBA = 0x1908
GL_IMPLEMENTATION_COLOR_READ_TYPE = 0x8B9A
GL_IMPLEMENTATION_COLOR_READ_FORMAT = 0x8B9B
GL_READ_FRAMEBUFFER = 0x8CA8
GL_READ_FRAMEBUFFER_BINDING = 0x8CAA
GL_FRAMEBUFFER_COMPLETE = 0x8CD5
GL_COLOR_ATTACHMENT0 = 0x8CE0
GL_RGBA_INTEGER = 0x8D99
#: GL_FLOAT and its kin, by the name that ModernGL and NumPy share for the component.
PIXEL_TYPES = {
    "f4": 0x1406,
    "f2": 0x140B,
    "u4": 0x1405,
    "u2": 0x1403,
    "u1": 0x1401,
    "i4": 0x1404,
    "i2": 0x1402,
    "i1": 0x1400,
}


class EsResources(Resources):
    def texture(self, format: TextureFormat) -> Resource:
        gl, resource = self._gl, super().texture(format)
        target = TEXTURE_TARGETS[format.storage]
        texel = IMAGE_FORMATS[resource.native.dtype][TEXEL_COMPONENTS]
        with contextlib.ExitStack() as undo:
            undo.callback(resource.native.release)
            gl.bind_texture(target, resource.native.glo)
            if format.storage is Storage.TEXTURE_2D:
                gl.tex_storage_2d(target, 1, texel, *format.size[:2])
            else:
                gl.tex_storage_3d(target, 1, texel, *format.size)
            gl.check(f"allocate a texture of {format.nbytes:,} bytes")
            undo.pop_all()
        return resource

    def read_texture(self, texture: Resource, into: Bytes) -> None:
        gl, native = self._gl, texture.native
        width, height, *depth = native.size
        layers = into.view(native.dtype).reshape(-1, height, width, TEXEL_COMPONENTS)
        channels = GL_RGBA if native.dtype[0] == "f" else GL_RGBA_INTEGER
        with gl.checking("read a texture"), self._framebuffer():
            gl.memory_barrier(GL_FRAMEBUFFER_BARRIER_BIT)
            for z, layer in enumerate(layers):
                self._attach(native.glo, z if depth else None)
                component = self._readable(native.dtype, channels)
                read = layer if component == native.dtype else np.empty(layer.shape, component)
                pixel = PIXEL_TYPES[component]
                gl.read_pixels(0, 0, width, height, channels, pixel, read.ctypes.data)
                if read is not layer:
                    with np.errstate(invalid="ignore"):  # NaN is data
                        layer[...] = read

    def _readable(self, component: str, channels: int) -> str:
        """Every driver reads 32-bit components, and each has one more format of its choice."""
        choice = (GL_IMPLEMENTATION_COLOR_READ_FORMAT, GL_IMPLEMENTATION_COLOR_READ_TYPE)
        is_chosen = [*map(self._gl.integer, choice)] == [channels, PIXEL_TYPES[component]]
        return component if is_chosen else f"{component[0]}4"

    def _attach(self, texture: int, layer: int | None) -> None:
        gl, point = self._gl, (GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0)
        if layer is None:
            gl.framebuffer_texture_2d(*point, TEXTURE_TARGETS[Storage.TEXTURE_2D], texture, 0)
        else:
            gl.framebuffer_texture_layer(*point, texture, 0, layer)
        if gl.check_framebuffer_status(GL_READ_FRAMEBUFFER) != GL_FRAMEBUFFER_COMPLETE:
            raise UnsupportedError(
                "this OpenGL ES driver cannot download such a texture (floats need "
                "GL_EXT_color_buffer_float); convert it first, with af.asarray(x, layout='buffer')"
            )

    @contextlib.contextmanager
    def _framebuffer(self) -> Iterator[None]:
        gl, ours = self._gl, ctypes.c_uint()
        previous = gl.integer(GL_READ_FRAMEBUFFER_BINDING)
        gl.gen_framebuffers(1, ctypes.byref(ours))
        gl.bind_framebuffer(GL_READ_FRAMEBUFFER, ours)
        try:
            yield
        finally:
            gl.bind_framebuffer(GL_READ_FRAMEBUFFER, previous)
            gl.delete_framebuffers(1, ctypes.byref(ours))
