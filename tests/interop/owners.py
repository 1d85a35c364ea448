"""A user's wgpu device and ModernGL context, behind the few calls that the tests make of both."""

import numpy as np

from support.machine import open_device

_CHANNELS = {1: "r", 2: "rg", 4: "rgba"}
_KINDS = {"f": "float", "i": "sint", "u": "uint"}


class Wgpu:
    """A device with the default limits and no features, as most programs ask for."""

    def __init__(self):
        open_device("webgpu")
        import wgpu

        self.device = wgpu.gpu.request_adapter_sync().request_device_sync()

    def buffer(self, data: bytes, usage="STORAGE|COPY_SRC|COPY_DST"):
        buffer = self.device.create_buffer(size=len(data), usage=usage)
        if "COPY_DST" in usage:
            self.write(buffer, data[: len(data) // 4 * 4])
        return buffer

    def write(self, buffer, data: bytes) -> None:
        self.device.queue.write_buffer(buffer, 0, data)

    def texture(self, texels, kind="2d", normalized=False, usage="TEXTURE_BINDING", format=None):
        """`texels` has shape (z, y, x, channels)."""
        z, y, x, channels = texels.shape
        component = f"{8 * texels.itemsize}{'unorm' if normalized else _KINDS[texels.dtype.kind]}"
        texture = self.device.create_texture(
            size=(x, y, z),
            dimension="3d" if kind == "3d" else "2d",
            format=format or _CHANNELS[channels] + component,
            usage=f"{usage}|COPY_DST",
        )
        rows = {"bytes_per_row": texels[0, 0].nbytes, "rows_per_image": y}
        self.device.queue.write_texture({"texture": texture}, texels.tobytes(), rows, texture.size)
        return texture

    def read(self, buffer) -> bytes:
        return bytes(self.device.queue.read_buffer(buffer))

    def read_texture(self, texture, texel_bytes: int) -> bytes:
        rows = {"bytes_per_row": texture.width * texel_bytes, "rows_per_image": texture.height}
        return bytes(self.device.queue.read_texture({"texture": texture}, rows, texture.size))

    def free(self, resource) -> None:
        resource.destroy()

    def close(self) -> None:
        self.device.destroy()


class ModernGl:
    def __init__(self):
        open_device("opengl")
        import moderngl

        from axisfold.runtimes.opengl.headless import EGL_SETTINGS, USES_EGL

        self.context = moderngl.create_context(430, True, **(EGL_SETTINGS if USES_EGL else {}))

    def buffer(self, data: bytes):
        return self.context.buffer(data)

    def write(self, buffer, data: bytes) -> None:
        buffer.write(data)

    def texture(self, texels: np.ndarray, kind="2d", normalized=False, usage=None):
        z, y, x, channels = texels.shape
        make, size = {
            "2d": (self.context.texture, (x, y)),
            "3d": (self.context.texture3d, (x, y, z)),
            "array": (self.context.texture_array, (x, y, z)),
        }[kind]
        component = "f1" if normalized else f"{texels.dtype.kind}{texels.itemsize}"
        return make(size, channels, texels.tobytes(), dtype=component)

    def read(self, buffer) -> bytes:
        return buffer.read()

    def read_texture(self, texture, texel_bytes: int) -> bytes:
        return texture.read()

    def free(self, resource) -> None:
        resource.release()

    def close(self) -> None:
        self.context.release()
