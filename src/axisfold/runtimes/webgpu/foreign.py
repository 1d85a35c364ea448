"""Describes a user's wgpu buffers and textures."""

import re
from functools import partial
from typing import Any

import wgpu

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.runtimes.base import Adapter
from axisfold.runtimes.foreign import ForeignBuffer, ForeignTexture, Owner
from axisfold.runtimes.interrupts import Section
from axisfold.runtimes.webgpu.adapters import driver_names
from axisfold.runtimes.webgpu.failures import Guard
from axisfold.runtimes.webgpu.limits import read_limits
from axisfold.runtimes.webgpu.resources import SHARED, VIEW_DIMENSIONS, Texture
from axisfold.runtimes.webgpu.runtime import WebGpuRuntime
from axisfold.tensors.dtypes import DTYPES, FLOAT32
from axisfold.tensors.storage import Storage, TextureFormat

_FORMAT = re.compile(r"(r|rg|rgba|bgra)(8|16|32)(float|sint|uint|[su]norm|unorm-srgb)")
_COMPONENT_NAMES = {"float": "float", "sint": "int", "uint": "uint"}


def describe(resource: Any) -> ForeignBuffer | ForeignTexture | None:
    if isinstance(resource, wgpu.GPUTextureView):
        raise InvalidValueError("a texture view cannot be wrapped; wrap its .texture")
    if not isinstance(resource, wgpu.GPUBuffer | wgpu.GPUTexture):
        return None
    device = resource._device
    owner = Owner("webgpu", id(device), partial(_adapter, device))
    SHARED.add(resource)
    return (_buffer if isinstance(resource, wgpu.GPUBuffer) else _texture)(resource, owner)


def _adapter(device: wgpu.GPUDevice) -> Adapter:
    info = device.adapter.info
    limits = read_limits(info, device.features, device.limits)
    return Adapter(*driver_names(info), limits, partial(WebGpuRuntime, device))


def _buffer(buffer: wgpu.GPUBuffer, owner: Owner) -> ForeignBuffer:
    if not buffer.usage & wgpu.BufferUsage.STORAGE:
        raise InvalidValueError(
            "shaders cannot read this buffer; create it with wgpu.BufferUsage.STORAGE in its usage"
        )
    if buffer.map_state != wgpu.BufferMapState.unmapped:
        raise InvalidValueError("this buffer is mapped; call its unmap() first")
    return ForeignBuffer(owner, buffer, buffer.size)


def _texture(texture: wgpu.GPUTexture, owner: Owner) -> ForeignTexture:
    if not texture.usage & wgpu.TextureUsage.TEXTURE_BINDING:
        raise InvalidValueError(
            "shaders cannot read this texture; "
            "create it with wgpu.TextureUsage.TEXTURE_BINDING in its usage"
        )
    parts = _FORMAT.fullmatch(texture.format)
    if not parts:
        raise UnsupportedError(
            f"format {texture.format} is not supported; use an R, RG or RGBA format with 8, 16 "
            "or 32 bits a channel"
        )
    if texture.sample_count > 1:
        raise UnsupportedError("a multisampled texture is not supported; resolve it first")
    channels, bits, kind = parts.groups()
    is_normalized = "norm" in kind
    component = FLOAT32 if is_normalized else DTYPES[_COMPONENT_NAMES[kind] + bits]
    size = (texture.width, texture.height, texture.depth_or_array_layers)
    handles = {}
    with Section(), Guard():
        for storage in _storages(texture):
            view = texture.create_view(dimension=VIEW_DIMENSIONS[storage], mip_level_count=1)
            handles[storage] = Texture(texture, view, TextureFormat(storage, component, size))
    stored = DTYPES[f"uint{bits}"] if kind == "unorm" else None
    refusal = None
    if channels == "bgra":
        refusal = "shaders write no BGRA texture"
    elif not texture.usage & wgpu.TextureUsage.STORAGE_BINDING:
        refusal = "its texture needs wgpu.TextureUsage.STORAGE_BINDING in its usage"
    return ForeignTexture(
        owner,
        handles,
        texture.format,
        size,
        len(channels),
        component,
        is_normalized,
        stored,
        refusal,
    )


def _storages(texture: wgpu.GPUTexture) -> list[Storage]:
    if texture.dimension == "1d":
        raise UnsupportedError("a 1D texture is not supported; use a 2D one of height 1")
    if texture.dimension == "3d":
        return [Storage.TEXTURE_3D]
    return [Storage.TEXTURE_2D] * (texture.depth_or_array_layers == 1) + [Storage.TEXTURE_ARRAY]
