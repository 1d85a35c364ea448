"""Textures as viewers have them: volumes and stacks, of few channels, often normalized."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from interop.owners import WRITABLE
from support.checks import assert_same_bits
from support.every_kind import FUNCTIONS
from support.packing import pack
from support.sweeps import sweep

#: A dtype, and whether the texture is normalized.
FORMATS = {
    "float32": ("float32", False),
    "float16": ("float16", False),
    "int16": ("int16", False),
    "uint8": ("uint8", False),
    "uint32": ("uint32", False),
    "unorm8": ("uint8", True),
    "unorm16": ("uint16", True),
}


@af.fuse
def spread(x):
    return x.max(0) - x.min(0)


@af.fuse
def above_least(x):
    return x - x.min(1, keepdims=True)


#: Each makes a plane from a volume, as axisfold and as NumPy spell it.
PROJECTIONS = {
    "max": (lambda x, out: af.max(x, 0, out=out), lambda x: x.max(0)),
    "split": (lambda x, out: af.min(x, 0, out=out, strategy="split"), lambda x: x.min(0)),
    "fused": (lambda x, out: spread(x, out=out), spread.__wrapped__),
    "rows": (lambda x, out: above_least(x[1], out=out), lambda x: above_least.__wrapped__(x[1])),
    "cumsum": (
        lambda x, out: af.cumsum(x[2], 1, dtype=x.dtype, out=out),
        lambda x: x[2].cumsum(1, x.dtype),
    ),
    "quantile": (
        lambda x, out: af.quantile(x, 0.5, 0, method="lower", out=out),
        lambda x: np.quantile(x, 0.5, 0, method="lower"),
    ),
    "assignment": (lambda x, out: out.__setitem__(..., x[3, ::-1]), lambda x: x[3, ::-1]),
}


def voxels(shape, dtype):
    return np.random.default_rng(0).integers(0, 40, shape).astype(dtype)


@sweep(
    8,
    long=30,
    function=FUNCTIONS,
    kind=("3d", "array"),
    channels=(1, 2, 4),
    format=FORMATS,
    axis=(0, 1, 2),
)
def test_every_kind_of_function_reads_a_slab_of_a_volume(
    viewer, function, kind, channels, format, axis
):
    dtype, normalized = FORMATS[format]
    x = voxels((5, 6, 9, viewer.channels_for(channels, dtype)), dtype)
    volume = af.wrap(viewer.texture(x, kind, normalized), dtype=dtype)
    assert (volume.shape, volume.dtype, volume.layout) == (x.shape, x.dtype, "volume")
    found = FUNCTIONS[function](volume[1:4, :, 2:], axis)
    assert_array_equal(found.numpy(), FUNCTIONS[function](x[1:4, :, 2:], axis))


@sweep(8, long=30, function=PROJECTIONS, channels=(1, 2, 4), format=FORMATS)
def test_every_kind_of_function_writes_a_texture_of_any_format(viewer, function, channels, format):
    dtype, normalized = FORMATS[format]
    channels = viewer.channels_for(channels, dtype)
    x, canvas = voxels((5, 6, 9, channels), dtype), np.full((1, 7, 11, channels), 77, dtype)
    volume = af.wrap(viewer.texture(x, "3d", normalized), dtype=dtype)
    texture = viewer.texture(canvas, normalized=normalized, usage=WRITABLE)
    ours, numpys = PROJECTIONS[function]
    downloaded = volume.device.counters.downloaded_bytes
    ours(volume, af.wrap(texture, x.shape[1:], dtype))
    assert volume.device.counters.downloaded_bytes == downloaded
    canvas[0, :6, :9] = numpys(x)
    assert viewer.read_texture(texture, channels * x.itemsize) == canvas.tobytes()


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_every_stored_integer_survives_a_normalized_texture(viewer, dtype):
    x = np.arange(np.iinfo(dtype).max + 1, dtype=dtype).reshape(1, -1, 256, 1)
    source = af.wrap(viewer.texture(x, normalized=True), dtype=dtype)
    assert_same_bits(source.numpy(), x[0])
    texture = viewer.texture(0 * x, normalized=True, usage=WRITABLE)
    af.wrap(texture, dtype=dtype)[...] = source
    assert viewer.read_texture(texture, x.itemsize) == x.tobytes()


@pytest.mark.parametrize("kind", ["3d", "array"])
def test_a_volume_needs_no_channel_axis_and_is_an_out(viewer, kind):
    x = voxels((3, 4, 5, 1), "float32")
    volume = af.wrap(viewer.texture(x, kind), x.shape[:3])
    texture = viewer.texture(0 * x, kind, usage=WRITABLE)
    af.cumsum(volume, 0, out=af.wrap(texture, x.shape[:3]))
    assert viewer.read_texture(texture, 4) == x.cumsum(0).tobytes()


def test_a_texture_of_one_channel_needs_no_axis_for_it(viewer):
    x = voxels((3, 4, 5, 1), "float32")
    volume = af.wrap(viewer.texture(x, "3d"), x.shape[:3])
    texture = viewer.texture(0 * x[:1], usage=WRITABLE)
    plane = af.max(volume, 0, out=af.wrap(texture, (4, 5)))
    assert plane.native is texture
    assert_same_bits(plane.texels(), pack(x.max(0), "image"))
    with pytest.raises(af.InvalidValueError, match="add an axis of one channel"):
        af.max(volume, 0, out=af.wrap(texture))


def test_counts_go_into_a_plane_of_one_channel(viewer):
    x = voxels((2, 4, 5, 1), "float32")
    volume = af.wrap(viewer.texture(x, "3d"))[..., 0]
    texture = viewer.texture(np.ones((1, 4, 3, 1), np.float32), usage=WRITABLE)
    af.histogram(volume[0], 3, (0, 40), weights=volume[1], axis=1, out=af.wrap(texture, (4, 3)))
    rows = [np.histogram(a, 3, (0, 40), weights=b)[0] for a, b in zip(*x, strict=True)]
    assert viewer.read_texture(texture, 4) == np.float32(rows).tobytes()


def test_assigning_to_a_region_of_one_channel_leaves_the_rest(viewer):
    x = voxels((1, 6, 7, 4), "float32")
    texture = viewer.texture(x, usage=WRITABLE)
    af.wrap(texture)[1:3, ::2, 1] = x[0, 1:3, ::2, 1] = -1
    assert viewer.read_texture(texture, 16) == x.tobytes()


def test_a_plan_runs_times_and_exports_as_for_any_volume(viewer, tmp_path):
    x = voxels((3, 4, 5, 1), "uint8")
    volume = af.wrap(viewer.texture(x, "array", normalized=True), dtype="uint8")
    plan = af.plan("max", x.shape, x.dtype, 0, layout="volume", device=volume.device)
    assert_array_equal(plan(volume).numpy(), x.max(0))
    assert min(plan.time([volume], calls=1, repeats=1)) >= 0
    manifest = spread.plan(volume).export(tmp_path).read_text()
    assert '"rgba8uint"' in manifest and "unorm" not in manifest


def test_a_graph_follows_a_volume_that_changes(viewer):
    x = voxels((3, 4, 5, 1), "float32")
    volume = af.wrap(viewer.texture(x, "3d", usage=WRITABLE))
    texture = viewer.texture(0 * x[:1], usage=WRITABLE)
    with volume.device.capture() as graph:
        af.max(volume[1:], 0, out=af.wrap(texture))
    volume[2] = x[2] = 50
    graph.replay()
    assert viewer.read_texture(texture, 4) == x[1:].max(0).tobytes()


def test_a_texture_is_not_both_read_and_written(viewer):
    texture = viewer.texture(voxels((1, 2, 2, 1), "float32"), usage=WRITABLE)
    with pytest.raises(af.InvalidValueError, match="overlap"):
        af.cumsum(af.wrap(texture)[::-1], 0, out=af.wrap(texture))
