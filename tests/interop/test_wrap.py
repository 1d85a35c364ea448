"""`wrap` and `native`, alike for wgpu and ModernGL."""

import gc
import weakref

import numpy as np
import pytest

import axisfold as af
from interop.owners import WRITABLE
from support import packing
from support.checks import assert_same_bits
from support.names import STRATEGIES
from support.oracle import expect
from support.sweeps import sweep
from support.values import make_values, poison

GUARD = b"\xa5"


def seeded(shape, dtype="float32", op="sum", axis=None):
    return make_values("ordinary", (op,), shape, axis, dtype)


def in_words(data: bytes) -> bytes:
    return data + GUARD * (-len(data) % 4)


@sweep(
    6,
    dtype=("float32", "float16", "int8", "int64"),
    shape=((5, 7), (3, 1027)),
    axis=(0, 1),
    strategy=("serial", "workgroup", "split"),
)
def test_an_unpadded_buffer_is_reduced_where_it_is(owner, dtype, shape, axis, strategy):
    x = seeded(shape, dtype)
    buffer = owner.buffer(in_words(x.tobytes()))
    wrapped = af.wrap(buffer, shape=shape, dtype=dtype)
    counters = wrapped.device.counters
    moved = counters.uploaded_bytes, counters.downloaded_bytes
    result = af.sum(wrapped, axis, strategy=strategy)
    assert (counters.uploaded_bytes, counters.downloaded_bytes) == moved
    expect("sum", x, axis).assert_matches(result.numpy())
    assert owner.read(buffer) == in_words(x.tobytes())


def test_a_buffer_is_flat_by_default_has_views_and_shows_later_writes(owner):
    x = np.arange(30, dtype=np.float32)
    buffer = owner.buffer(x.tobytes())
    wrapped = af.wrap(buffer, dtype="float32")
    assert wrapped.native is buffer
    assert_same_bits(wrapped.numpy(), x)
    assert wrapped.reshape(5, 6)[1:, ::-2].max().item() == 29
    owner.write(buffer, (-x).tobytes())
    assert wrapped.reshape(5, 6)[1:, ::-2].max().item() == -7


@sweep(4, dtype=("float32", "float16", "uint8", "int16", "uint32"), channels=(1, 2, 4))
def test_an_ordinary_texture_is_an_image(owner, dtype, channels):
    x = seeded((9, 14, channels), dtype)
    wrapped = af.wrap(owner.texture(x[None]))
    assert (wrapped.shape, wrapped.dtype, wrapped.layout) == (x.shape, x.dtype, "image")
    low, high = af.stats(wrapped, ("min", "max"), axis=(0, 1))
    assert_same_bits(low.numpy(), x.min(axis=(0, 1)))
    assert_same_bits(high.numpy(), x.max(axis=(0, 1)))
    assert_same_bits(wrapped.numpy(), x)
    assert_same_bits(wrapped.texels(), packing.pack(x, "image"))


def test_a_normalized_texture_reads_as_floats_from_0_to_1(owner):
    x = seeded((6, 11, 4), "uint8")
    texture = owner.texture(x[None], normalized=True)
    colours = af.wrap(texture, shape=(6, 11, 3))
    assert colours.dtype == np.float32
    expect("mean", x[..., :3] / np.float32(255), (0, 1)).assert_matches(
        colours.mean((0, 1)).numpy()
    )
    with pytest.raises(af.UnsupportedError, match="normalized, or as its stored uint8"):
        af.wrap(texture, dtype="uint16")


@pytest.mark.parametrize(
    ("layout", "kind"),
    [("tflite-buffer", None), ("executorch-channels", "3d"), ("tflite-texture-array", "array")],
)
def test_packed_memory_keeps_its_layout(owner, layout, kind):
    x = seeded((2, 5, 3, 6), "float16")
    texels = packing.pack(x, layout, poison(x.dtype))
    resource = owner.texture(texels, kind) if kind else owner.buffer(texels.tobytes())
    result = af.max(af.wrap(resource, x.shape, x.dtype, layout), 2, keepdims=True)
    assert_same_bits(result.texels(), packing.pack(x.max(2, keepdims=True), layout))


def test_wrapped_memory_is_a_mask_or_a_second_operand(owner):
    x, weights = seeded((9, 14, 2)), abs(seeded((9, 14, 1), "float16"))
    mask = seeded((9, 14, 1)) > -0.5
    operands = {
        "weights": af.wrap(owner.texture(weights[None])),
        "where": af.wrap(owner.buffer(in_words(mask.tobytes())), mask.shape, "bool"),
    }
    answer = expect("average", x, (0, 1), weights=weights, where=mask)
    wrapped = af.wrap(owner.buffer(x.tobytes()), x.shape, x.dtype)
    before = wrapped.device.counters.uploaded_bytes
    answer.assert_matches(af.average(wrapped, (0, 1), **operands).numpy())
    assert wrapped.device.counters.uploaded_bytes == before
    answer.assert_matches(af.average(x, (0, 1), **operands).numpy())

    owner.free(operands["where"].native)
    with pytest.raises(af.DeviceError, match="by its owner"):
        af.average(wrapped, (0, 1), **operands)


def test_quantized_memory_gives_real_values(owner):
    buffer = owner.buffer(np.array([3, 5, 7, 9], np.int8).tobytes())
    assert af.wrap(buffer, dtype="int8", quant=af.Quant(0.5, 1)).sum(dtype="float32").item() == 10


def test_a_result_that_was_handed_over_is_never_reused(owner):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    wrapped = af.wrap(owner.buffer(x.tobytes()), x.shape, x.dtype)
    with wrapped.device.batch():
        native = wrapped.max(0).native
        assert owner.read(native)[:16] == x.max(0).tobytes()
    for _ in range(3):
        assert_same_bits(wrapped.min(0).numpy(), x.min(0))
    wrapped.device.synchronize()
    assert owner.read(native)[:16] == x.max(0).tobytes()
    with pytest.raises(af.InvalidValueError, match="view"):
        _ = wrapped.T.native


def test_a_texture_result_is_a_texture_of_the_owner(owner):
    x = seeded((5, 6, 4))
    native = af.max(af.wrap(owner.texture(x[None])), 0, keepdims=True).native
    assert owner.read_texture(native, 16) == x.max(0).tobytes()


@sweep(
    8,
    dtype=("float32", "float16", "uint8"),
    outputs=(1, 3, 6, 13),
    axis=(0, 1),
    strategy=[name for name in STRATEGIES if name != "subgroup"],
)
def test_a_result_leaves_the_rest_of_its_buffer_alone(owner, dtype, outputs, axis, strategy):
    x = seeded((40, outputs) if axis == 0 else (outputs, 40), dtype)
    wanted = x.max(axis).tobytes()
    source = af.wrap(owner.buffer(x.tobytes()), x.shape, dtype)
    for size in (len(in_words(wanted)), 256):
        buffer = owner.buffer(GUARD * size)
        out = af.wrap(buffer, outputs, dtype)
        assert af.max(source, axis, out=out, strategy=strategy) is out
        assert owner.read(buffer) == wanted.ljust(size, GUARD)


def test_a_result_goes_into_the_corner_of_a_texture(owner):
    x, canvas = seeded((5, 6, 4)), np.full((1, 2, 8, 4), 7, np.float32)
    texture = owner.texture(canvas, usage=WRITABLE)
    af.max(af.wrap(owner.texture(x[None])), 0, keepdims=True, out=af.wrap(texture, (1, 6, 4)))
    canvas[0, 0, :6] = x.max(0)
    assert owner.read_texture(texture, 16) == canvas.tobytes()


def test_an_out_that_cannot_be_written_is_refused(owner):
    x = seeded((1, 4, 4, 4), "uint8")
    first, second = (af.wrap(owner.texture(x, normalized=True, usage=WRITABLE)) for _ in range(2))
    with pytest.raises(af.InvalidValueError, match="wrap it with dtype='uint8'"):
        af.max(first, (), out=second)
    both = owner.texture(seeded((1, 4, 4, 4)), usage=WRITABLE)
    with pytest.raises(af.InvalidValueError, match="overlap"):
        af.max(af.wrap(both), (), out=af.wrap(both))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "pass dtype="),
        ({"dtype": "float64"}, "pass shape="),
        ({"dtype": "float32", "shape": (2, 2)}, "too small: it has 14 bytes.* needs 16"),
        ({"dtype": "uint8"}, "needs 16, since shaders read 4"),
        ({"dtype": "uint8", "shape": (1, 1, 4), "layout": "image"}, "for a 2D texture"),
        ({"dtype": "uint8", "shape": (-1,)}, "-1"),
    ],
)
def test_a_buffer_that_does_not_fit_is_refused(owner, arguments, cause):
    with pytest.raises(af.InvalidValueError, match=cause):
        af.wrap(owner.buffer(bytes(14)), **arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"shape": (4, 3, 2)}, "too small: it has 4 x 3 x 1"),
        ({"shape": (3, 4, 3)}, "of 2 channels"),
        ({"shape": (3, 4)}, "rank 3"),
        ({"dtype": "float16"}, "reads as float32"),
        ({"layout": "buffer"}, "not for a 2D texture"),
        ({"layout": "tflite-texture2d"}, "pass shape="),
        ({"layout": "tflite-texture2d", "shape": (1, 3, 4, 2)}, "of 4 channels"),
    ],
)
def test_a_texture_that_does_not_fit_is_refused(owner, arguments, cause):
    with pytest.raises(af.InvalidValueError, match=cause):
        af.wrap(owner.texture(seeded((1, 3, 4, 2))), **arguments)


@pytest.mark.parametrize("is_texture", [False, True])
def test_memory_that_its_owner_freed_is_an_error_and_no_crash(owner, is_texture):
    x = np.ones((1, 2, 2, 4), np.float32)

    def wrapped():
        if is_texture:
            return af.wrap(owner.texture(x))
        return af.wrap(owner.buffer(x.tobytes()), dtype=x.dtype)

    first = wrapped()
    out = af.sum(first)
    assert af.sum(first, out=out).item() == 16
    owner.free(first.native)
    with pytest.raises(af.DeviceError, match="by its owner"):
        af.sum(first, out=out)
    assert af.sum(wrapped()).item() == 16


def test_wrapping_again_compiles_nothing_and_holds_nothing(owner):
    def total():
        buffer = owner.buffer(np.ones(64, np.float32).tobytes())
        result = af.wrap(buffer, dtype="float32").sum()
        assert result.item() == 64
        return result.device, weakref.ref(buffer)

    device, first = total()
    compiles = device.counters.compiles
    assert total()[0] is device and device.counters.compiles == compiles
    device.synchronize()
    gc.collect()
    assert first() is None


def test_unwrapped_memory_and_host_data_are_each_sent_the_right_way(owner):
    with pytest.raises(af.InvalidValueError, match=r"axisfold\.wrap"):
        af.sum(owner.buffer(bytes(16)))
    with pytest.raises(af.InvalidValueError, match=r"axisfold\.asarray"):
        af.wrap(np.ones(4))


def test_native_is_refused_where_no_other_library_could_use_it(device):
    array = af.asarray(np.ones(4, np.float32), device)
    if device.api in ("webgpu", "opencl"):
        assert array.native.size >= array.nbytes
    else:
        with pytest.raises(af.UnsupportedError, match=r"\.numpy\(\)"):
            _ = array.native
