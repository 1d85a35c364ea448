"""The check that a texture fits its device, for APIs whose drivers make no clear one."""

from axisfold.errors import UnsupportedError
from axisfold.planning.device.limits import Limits
from axisfold.tensors.storage import Storage, TextureFormat


def check_texture_size(format: TextureFormat, limits: Limits) -> None:
    largest = {
        Storage.TEXTURE_2D: (limits.texture_2d, limits.texture_2d, 1),
        Storage.TEXTURE_3D: (limits.texture_3d, limits.texture_3d, limits.texture_3d),
        Storage.TEXTURE_ARRAY: (limits.texture_2d, limits.texture_2d, limits.texture_layers),
    }[format.storage]
    if not all(1 <= side <= limit for side, limit in zip(format.size, largest, strict=True)):
        raise UnsupportedError(
            f"a {format.storage.value} of {format.size} texels is outside this device's range of "
            f"(1, 1, 1) to {largest}; use a buffer layout"
        )
