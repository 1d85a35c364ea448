"""Makes and destroys buffers and textures."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import vulkan as vk

from axisfold.errors import OutOfMemoryError
from axisfold.runtimes.vulkan.binding import NULL, CData, call, create, fetch, ffi, lib, struct
from axisfold.runtimes.vulkan.memory import LARGEST_SLOT, ON_HOST, Allocator, Region
from axisfold.runtimes.vulkan.queue import Cleanup, Queue
from axisfold.tensors.storage import Storage, TextureFormat

COPY_USAGE = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
BUFFER_USAGE = (
    COPY_USAGE | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
)
IMAGE_USAGE = (
    vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
    | vk.VK_IMAGE_USAGE_SAMPLED_BIT
    | vk.VK_IMAGE_USAGE_STORAGE_BIT
)
#: Images stay in the one layout that serves every use, so recordings need no transitions.
IMAGE_LAYOUT = vk.VK_IMAGE_LAYOUT_GENERAL
IMAGE_AND_VIEW_TYPES = {
    Storage.TEXTURE_2D: (vk.VK_IMAGE_TYPE_2D, vk.VK_IMAGE_VIEW_TYPE_2D),
    Storage.TEXTURE_3D: (vk.VK_IMAGE_TYPE_3D, vk.VK_IMAGE_VIEW_TYPE_3D),
    Storage.TEXTURE_ARRAY: (vk.VK_IMAGE_TYPE_2D, vk.VK_IMAGE_VIEW_TYPE_2D_ARRAY),
}
NUMERIC_FORMATS = {"float": "SFLOAT", "signed": "SINT", "unsigned": "UINT"}


@dataclass(frozen=True, eq=False)
class Buffer:
    handle: CData
    nbytes: int
    region: Region
    destroy: Cleanup
    address: int = 0


@dataclass(frozen=True, eq=False)
class Texture:
    image: CData
    view: CData
    format: TextureFormat
    destroy: Cleanup


class Resources:
    def __init__(self, device: CData, queue: Queue, allocator: Allocator) -> None:
        self._device = device
        self._queue = queue
        self._allocator = allocator

    def buffer(self, nbytes: int) -> Buffer:
        take = partial(self._allocator.take, is_image=False)
        if not self._allocator.uses_addresses:
            return self._buffer(nbytes, BUFFER_USAGE, take)
        buffer = self._buffer(
            nbytes, BUFFER_USAGE | lib.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, take
        )
        info = struct("VkBufferDeviceAddressInfo", buffer=buffer.handle)
        return replace(buffer, address=self._address_of(self._device, info))

    @cached_property
    def _address_of(self) -> CData:
        name = "vkGetBufferDeviceAddressKHR"
        return ffi.cast(f"PFN_{name}", lib.vkGetDeviceProcAddr(self._device, name.encode()))

    def host_buffer(self, nbytes: int) -> Buffer:
        """A buffer for copies, whose memory is its own and can be mapped."""
        take = partial(self._allocator.take_whole, preferences=ON_HOST)
        return self._buffer(nbytes, COPY_USAGE, take)

    def texture(self, format: TextureFormat) -> Texture:
        image_type, view_type = IMAGE_AND_VIEW_TYPES[format.storage]
        channels = "".join(f"{channel}{format.component.bits}" for channel in "RGBA")
        texel_format = getattr(vk, f"VK_FORMAT_{channels}_{NUMERIC_FORMATS[format.component.kind]}")
        width, height, planes = format.size
        depth, layers = (planes, 1) if format.storage is Storage.TEXTURE_3D else (1, planes)
        whole = {"aspectMask": vk.VK_IMAGE_ASPECT_COLOR_BIT, "levelCount": 1, "layerCount": layers}
        with contextlib.ExitStack() as undo:
            image = create(
                "Image",
                self._device,
                imageType=image_type,
                format=texel_format,
                extent=(width, height, depth),
                mipLevels=1,
                arrayLayers=layers,
                samples=vk.VK_SAMPLE_COUNT_1_BIT,
                tiling=vk.VK_IMAGE_TILING_OPTIMAL,
                usage=IMAGE_USAGE,
            )
            undo.callback(lib.vkDestroyImage, self._device, image, NULL)
            self._bind_memory("Image", image, partial(self._allocator.take, is_image=True), undo)
            view = create(
                "ImageView",
                self._device,
                image=image,
                viewType=view_type,
                format=texel_format,
                subresourceRange=whole,
            )
            undo.callback(lib.vkDestroyImageView, self._device, view, NULL)
            self._queue.submit(partial(_encode_first_layout, image, whole))
            return Texture(image, view, format, undo.pop_all().close)

    def _buffer(self, nbytes: int, usage: int, take: Callable[[CData], Region]) -> Buffer:
        with contextlib.ExitStack() as undo:
            handle = create("Buffer", self._device, size=nbytes, usage=usage)
            undo.callback(lib.vkDestroyBuffer, self._device, handle, NULL)
            region = self._bind_memory("Buffer", handle, take, undo)
            return Buffer(handle, nbytes, region, undo.pop_all().close)

    def _bind_memory(
        self, kind: str, handle: CData, take: Callable[[CData], Region], undo: contextlib.ExitStack
    ) -> Region:
        requirements = fetch(
            f"vkGet{kind}MemoryRequirements", "VkMemoryRequirements", self._device, handle
        )
        self._queue.collect(eagerly=requirements.size > LARGEST_SLOT)
        try:
            region = take(requirements)
        except OutOfMemoryError:
            self._queue.drain()  # released resources hold their memory until their work has run
            region = take(requirements)
        undo.callback(self._allocator.give_back, region)
        call(f"vkBind{kind}Memory", self._device, handle, region.memory, region.offset)
        return region


def _encode_first_layout(image: CData, whole: dict[str, int], commands: CData) -> None:
    transition = struct(
        "VkImageMemoryBarrier",
        dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
        oldLayout=vk.VK_IMAGE_LAYOUT_UNDEFINED,
        newLayout=IMAGE_LAYOUT,
        srcQueueFamilyIndex=vk.VK_QUEUE_FAMILY_IGNORED,
        dstQueueFamilyIndex=vk.VK_QUEUE_FAMILY_IGNORED,
        image=image,
        subresourceRange=whole,
    )
    everything = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
    lib.vkCmdPipelineBarrier(commands, everything, everything, 0, 0, NULL, 0, NULL, 1, transition)
