"""Copies to a runtime and back, which must keep every bit."""

import numpy as np

from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.storage import Storage, TextureFormat, padded_bytes

COMPONENTS = ("float32", "float16", "int8", "int16", "int32", "uint8", "uint16", "uint32")
TEXTURE_SIZES = {
    Storage.TEXTURE_2D: (5, 7, 1),
    Storage.TEXTURE_3D: (5, 7, 3),
    Storage.TEXTURE_ARRAY: (5, 7, 3),
}
TEXTURE_FORMATS = [
    TextureFormat(storage, as_dtype(component), size)
    for storage, size in TEXTURE_SIZES.items()
    for component in COMPONENTS
]


def random_bytes(count: int) -> np.ndarray:
    return np.random.default_rng(count).integers(0, 256, count, dtype=np.uint8)


def check_buffer_round_trip(runtime, length: int, offset: int) -> None:
    """The bytes before the offset and after the padding must stay as they were."""
    end = offset + padded_bytes(length)
    background, data = random_bytes(end + 16), random_bytes(length)
    buffer = runtime.allocate(len(background))
    runtime.write(buffer, background)
    lent = data.copy()
    runtime.write(buffer, lent, offset)
    lent[:] = 0

    part, whole = np.empty_like(data), np.empty_like(background)
    runtime.read(buffer, part, offset)
    runtime.read(buffer, whole)
    runtime.release(buffer)
    assert np.array_equal(part, data)
    assert np.array_equal(whole[:offset], background[:offset])
    assert np.array_equal(whole[end:], background[end:])


def check_texture_round_trip(runtime, format: TextureFormat) -> None:
    data = random_bytes(format.nbytes)
    if format.component.is_float:  # a driver may quieten a signalling NaN
        values = data.view(format.component.numpy)
        values[np.isnan(values)] = np.nan
    data.flags.writeable = False
    texture = runtime.allocate_texture(format)
    runtime.write_texture(texture, data)
    back = np.empty_like(data)
    runtime.read_texture(texture, back)
    runtime.release(texture)
    assert np.array_equal(back, data)
