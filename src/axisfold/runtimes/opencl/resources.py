"""Creates OpenCL's images, and its buffers over host memory."""

import weakref
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyopencl as cl

from axisfold.runtimes.base import Bytes
from axisfold.tensors.storage import Storage, TextureFormat, padded_bytes

CHANNEL_TYPES = {
    "float32": cl.channel_type.FLOAT,
    "float16": cl.channel_type.HALF_FLOAT,
    "int8": cl.channel_type.SIGNED_INT8,
    "int16": cl.channel_type.SIGNED_INT16,
    "int32": cl.channel_type.SIGNED_INT32,
    "uint8": cl.channel_type.UNSIGNED_INT8,
    "uint16": cl.channel_type.UNSIGNED_INT16,
    "uint32": cl.channel_type.UNSIGNED_INT32,
}


@dataclass(frozen=True, eq=False)
class Texture:
    native: cl.Image
    format: TextureFormat


def create_texture(context: cl.Context, format: TextureFormat) -> Texture:
    image = cl.create_image(
        context,
        cl.mem_flags.READ_WRITE,
        cl.ImageFormat(cl.channel_order.RGBA, CHANNEL_TYPES[format.component.name]),
        shape=format.size[:2] if format.storage is Storage.TEXTURE_2D else format.size,
        is_array=format.storage is Storage.TEXTURE_ARRAY,
    )
    return Texture(image, format)


class BorrowedBuffer:
    """A host array that kernels read in place. It starts on a 16-byte boundary."""

    def __init__(self, queue: cl.CommandQueue, data: Bytes) -> None:
        # Padded like our own buffers. An aligned vector never crosses into an unmapped page.
        padded = np.lib.stride_tricks.as_strided(data, (padded_bytes(len(data)),), (1,))
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
        self.native = cl.Buffer(queue.context, flags, hostbuf=padded)
        # OpenCL keeps a buffer alive for queued kernels, but not the host memory behind it.
        self.release = weakref.finalize(self, _give_back, queue, self.native)


def _give_back(queue: cl.CommandQueue, buffer: cl.Buffer) -> None:
    with suppress(cl.Error):  # a device that has failed reads nothing more
        queue.finish()
    buffer.release()
