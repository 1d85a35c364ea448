"""What is particular to wgpu: usage flags, and formats."""

import numpy as np
import pytest

import axisfold as af

pytestmark = pytest.mark.runtime("webgpu")

TEXELS = np.arange(16, dtype=np.uint8).reshape(1, 2, 2, 4)


def test_a_missing_usage_flag_is_named(wgpu_owner):
    with pytest.raises(af.InvalidValueError, match=r"BufferUsage\.STORAGE"):
        af.wrap(wgpu_owner.buffer(bytes(16), "VERTEX"), dtype="float32")
    with pytest.raises(af.InvalidValueError, match="TEXTURE_BINDING"):
        af.wrap(wgpu_owner.texture(TEXELS, usage="RENDER_ATTACHMENT"))
    source, out = (af.wrap(wgpu_owner.texture(TEXELS)) for _ in range(2))
    with pytest.raises(af.InvalidValueError, match="STORAGE_BINDING"):
        af.max(source, (), out=out)


def test_storage_is_the_only_flag_that_a_buffer_needs(wgpu_owner):
    buffer = wgpu_owner.device.create_buffer(size=12, usage="STORAGE", mapped_at_creation=True)
    buffer.write_mapped(np.array([1, 5, 2], np.int32))
    with pytest.raises(af.InvalidValueError, match="unmap"):
        af.wrap(buffer, dtype="int32")
    buffer.unmap()
    assert af.wrap(buffer, dtype="int32").numpy().tolist() == [1, 5, 2]


def test_bgra_reads_as_rgba(wgpu_owner):
    wrapped = af.wrap(wgpu_owner.texture(TEXELS, format="bgra8unorm"))
    assert np.rint(wrapped.max((0, 1)).numpy() * 255).tolist() == [14, 13, 12, 15]


def test_only_unsigned_linear_formats_give_their_stored_integers(wgpu_owner):
    bgra = af.wrap(wgpu_owner.texture(TEXELS, format="bgra8unorm"), dtype="uint8")
    assert bgra.max((0, 1)).numpy().tolist() == [14, 13, 12, 15]
    for format, dtype in (("rgba8unorm-srgb", "uint8"), ("rgba8snorm", "int8")):
        with pytest.raises(af.UnsupportedError, match=f"{format} reads as float32"):
            af.wrap(wgpu_owner.texture(TEXELS, format=format), dtype=dtype)


def test_textures_that_no_kernel_reads_are_refused(wgpu_owner):
    with pytest.raises(af.UnsupportedError, match="rgb10a2unorm"):
        af.wrap(wgpu_owner.texture(TEXELS, format="rgb10a2unorm"))
    with pytest.raises(af.InvalidValueError, match=r"\.texture"):
        af.wrap(wgpu_owner.texture(TEXELS).create_view())
    with pytest.raises(af.InvalidValueError, match="not for a 3D texture"):
        af.wrap(wgpu_owner.texture(TEXELS, "3d"), layout="image")


def test_arrays_of_two_devices_do_not_mix(wgpu_owner):
    out = af.wrap(wgpu_owner.buffer(bytes(4)), (), "float32")
    with pytest.raises(af.InvalidValueError, match="out is on webgpu:wrapped"):
        af.sum(af.asarray(np.ones(4, np.float32), "webgpu"), out=out)
