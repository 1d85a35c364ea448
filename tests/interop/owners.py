"""A user's wgpu device, and ModernGL and OpenCL contexts, behind the calls that the tests make."""

import numpy as np

from support.machine import open_device

_CHANNELS = {1: "r", 2: "rg", 4: "rgba"}
_KINDS = {"f": "float", "i": "sint", "u": "uint"}
#: A wgpu texture's usage, for it to be an `out` that a test reads back.
WRITABLE = "TEXTURE_BINDING|STORAGE_BINDING|COPY_SRC"


class Owner:
    def channels_for(self, wanted: int, dtype: str) -> int:
        """As many as wanted, if the driver has such textures."""
        return wanted


class Wgpu(Owner):
    """A device with the default limits, and no features unless told, as most programs ask for."""

    def __init__(self, *features: str):
        open_device("webgpu")
        import wgpu

        self.device = wgpu.gpu.request_adapter_sync().request_device_sync(
            required_features=list(features)
        )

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


class ModernGl(Owner):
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
        component = f"{texels.dtype.kind}{texels.itemsize}"
        if normalized:
            component = {"u1": "f1", "u2": "nu2"}[component]
        return make(size, channels, texels.tobytes(), dtype=component)

    def read(self, buffer) -> bytes:
        return buffer.read()

    def read_texture(self, texture, texel_bytes: int) -> bytes:
        return texture.read()

    def free(self, resource) -> None:
        resource.release()

    def close(self) -> None:
        self.context.release()


class OpenCl(Owner):
    def __init__(self):
        hardware = open_device("opencl").hardware.backend.runtime.queue.device
        import pyopencl

        self.cl, self.queue = pyopencl, pyopencl.CommandQueue(pyopencl.Context([hardware]))
        self.is_pocl = hardware.platform.name == "Portable Computing Language"

    def channels_for(self, wanted: int, dtype: str) -> int:
        return 4 if self.is_pocl and (wanted == 2 or dtype == "float16") else wanted

    def buffer(self, data: bytes, access="READ_WRITE"):
        return self.cl.Buffer(self.queue.context, self._flags(access), hostbuf=data)

    def texture(self, texels, kind="2d", normalized=False, usage=None, access="READ_WRITE"):
        cl, (z, y, x, channels) = self.cl, texels.shape
        prefix = "UNORM" if normalized else "UNSIGNED" if texels.dtype.kind == "u" else "SIGNED"
        floats = {"float32": "FLOAT", "float16": "HALF_FLOAT"}
        format = cl.ImageFormat(
            getattr(cl.channel_order, _CHANNELS[channels].upper()),
            getattr(
                cl.channel_type, floats.get(texels.dtype.name, f"{prefix}_INT{8 * texels.itemsize}")
            ),
        )
        return cl.create_image(
            self.queue.context,
            self._flags(access),
            format,
            shape=(x, y) if kind == "2d" else (x, y, z),
            hostbuf=np.ascontiguousarray(texels),
            is_array=kind == "array",
        )

    def read(self, buffer) -> bytes:
        data = np.empty(buffer.size, np.uint8)
        self.cl.enqueue_copy(self.queue, data, buffer)
        return data.tobytes()

    def read_texture(self, image, texel_bytes: int) -> bytes:
        region = image.width, image.height, image.depth or image.array_size or 1
        data = np.empty((*region, texel_bytes), np.uint8)
        self.cl.enqueue_copy(self.queue, data, image, origin=(0, 0, 0), region=region)
        return data.tobytes()

    def _flags(self, access: str) -> int:
        return getattr(self.cl.mem_flags, access) | self.cl.mem_flags.COPY_HOST_PTR
