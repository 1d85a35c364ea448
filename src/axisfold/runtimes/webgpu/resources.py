"""Creates and destroys wgpu's buffers and textures."""

import weakref
from dataclasses import dataclass

import wgpu

from axisfold.tensors.storage import OUR_FORM, Storage, TextureFormat

BUFFER_USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
TEXTURE_USAGE = (
    wgpu.TextureUsage.TEXTURE_BINDING
    | wgpu.TextureUsage.STORAGE_BINDING
    | wgpu.TextureUsage.COPY_SRC
    | wgpu.TextureUsage.COPY_DST
)
VIEW_DIMENSIONS = {
    Storage.TEXTURE_2D: "2d",
    Storage.TEXTURE_3D: "3d",
    Storage.TEXTURE_ARRAY: "2d-array",
}
#: The buffers and textures that a user holds too, and so may destroy at any time.
SHARED = weakref.WeakSet[wgpu.GPUObjectBase]()


@dataclass(frozen=True, eq=False)
class Texture:
    native: wgpu.GPUTexture
    view: wgpu.GPUTextureView
    format: TextureFormat


def create_texture(device: wgpu.GPUDevice, format: TextureFormat) -> Texture:
    native = device.create_texture(
        size=format.size,
        dimension="3d" if format.storage is Storage.TEXTURE_3D else "2d",
        format=OUR_FORM.format_name(format.component),
        usage=TEXTURE_USAGE,
    )
    return Texture(native, native.create_view(dimension=VIEW_DIMENSIONS[format.storage]), format)


def destroy(resource: Texture | wgpu.GPUBuffer) -> None:
    """Free the memory once queued work has run, even if a bind group still refers to it."""
    native = native_object(resource)
    native.destroy()
    native._release()


def native_object(resource: Texture | wgpu.GPUBuffer) -> wgpu.GPUObjectBase:
    return resource.native if isinstance(resource, Texture) else resource
