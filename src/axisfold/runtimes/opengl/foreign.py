"""Describes a user's ModernGL buffers and textures."""

from functools import partial
from typing import Any

import moderngl

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.runtimes.base import Adapter
from axisfold.runtimes.foreign import ForeignBuffer, ForeignTexture, Owner
from axisfold.runtimes.opengl.functions import Context, Functions
from axisfold.runtimes.opengl.guest import GuestRuntime, is_released
from axisfold.runtimes.opengl.recording import TEXTURE_TARGETS
from axisfold.runtimes.opengl.resources import Resource
from axisfold.tensors.dtypes import DTYPES, FLOAT32, UINT8, UINT16
from axisfold.tensors.storage import Storage

_STORAGES = {
    moderngl.Texture: Storage.TEXTURE_2D,
    moderngl.Texture3D: Storage.TEXTURE_3D,
    moderngl.TextureArray: Storage.TEXTURE_ARRAY,
}
_COMPONENT_NAMES = {"f": "float", "i": "int", "u": "uint"}
#: Each with the integers that it stores, unless two of them read as -1.
_NORMALIZED = {"f1": UINT8, "nu1": UINT8, "nu2": UINT16, "ni1": None, "ni2": None}
#: From GL_SRGB to GL_SRGB8_ALPHA8.
_SRGB_FORMATS = range(0x8C40, 0x8C44)


def describe(resource: Any) -> ForeignBuffer | ForeignTexture | None:
    if not any(isinstance(resource, kind) for kind in (moderngl.Buffer, *_STORAGES)):
        return None
    context = resource.ctx
    if is_released(resource) or is_released(context):
        raise InvalidValueError(f"this {type(resource).__name__}, or its context, was released")
    owner = Owner("opengl", id(context), partial(_adapter, context))
    if isinstance(resource, moderngl.Buffer):
        return ForeignBuffer(owner, Resource(resource), resource.size)
    return _texture(resource, owner)


def _adapter(context: Context) -> Adapter:
    runtime = GuestRuntime(context)
    renderer, driver = context.info["GL_RENDERER"], f"OpenGL {context.info['GL_VERSION']}"
    return Adapter(f"{renderer}, {driver}", driver, runtime.limits, lambda: runtime)


def _texture(texture: Any, owner: Owner) -> ForeignTexture:
    storage = next(storage for kind, storage in _STORAGES.items() if isinstance(texture, kind))
    if storage is Storage.TEXTURE_2D and (texture.samples or texture.depth):
        kind = "multisampled" if texture.samples else "depth"
        raise UnsupportedError(f"a {kind} texture is not supported; copy it to an ordinary one")
    code = texture.dtype
    size = (texture.width, texture.height, 1) if storage is Storage.TEXTURE_2D else texture.size
    is_normalized = code in _NORMALIZED
    component = (
        FLOAT32 if is_normalized else DTYPES[f"{_COMPONENT_NAMES[code[0]]}{8 * int(code[1])}"]
    )
    handles = {storage: Resource(texture)}
    channels, stored = texture.components, _NORMALIZED.get(code)
    if stored is UINT8 and _is_srgb(texture, storage):
        code, stored = f"{code} (sRGB)", None
    refusal = "shaders write R, RG and RGBA textures, not RGB ones" if channels == 3 else None
    return ForeignTexture(
        owner, handles, code, size, channels, component, is_normalized, stored, refusal
    )


def _is_srgb(texture: Any, storage: Storage) -> bool:
    """ModernGL takes an `internal_format=`, and does not keep it."""
    texture.use(texture.ctx.default_texture_unit)
    return Functions(texture.ctx).texture_format(TEXTURE_TARGETS[storage]) in _SRGB_FORMATS
