"""Volumes, and views of images and volumes, in every kind of function."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from support.checks import assert_same_bits
from support.every_kind import FUNCTIONS, centred
from support.oracle import expect
from support.packing import pack
from support.sweeps import sweep
from support.values import poison

#: A layout and a shape. Sides that are powers of two are contiguous in a texture's addresses.
WHOLES = {
    "rgb": ("image", (9, 14, 3)),
    "rgba": ("image", (8, 16, 4)),
    "stack": ("volume", (6, 7, 10)),
    "colours": ("volume", (6, 8, 4, 4)),
    "pairs": ("volume", (5, 6, 7, 2)),
}
VIEWS = (
    "x[...]",
    "x[2:5]",
    "x[1:, 3:6]",
    "x[3]",
    "x[::-2, 1::3]",
    "x[:, 2, None]",
    "x[..., 1]",
    "x[1:4, ..., :2]",
    "x[..., 1:]",
    "x[..., ::-1]",
    "x[..., ::2][1:, ::-1]",
    "x[1:].T",
    "x[:4].reshape(2, 2, *x.shape[1:])",
)


def uploaded(device, whole, dtype="float32"):
    """Small integers, and the same in a texture with poison in its padding."""
    layout, shape = WHOLES[whole]
    x = np.random.default_rng(0).integers(-40, 40, shape).astype(dtype)
    return x, af.from_texels(pack(x, layout, poison(x.dtype)), shape, layout, device)


def viewed(view, x):
    return eval(view, {"x": x})


@pytest.mark.parametrize("whole", ["stack", "pairs"])
def test_a_volume_is_a_texel_for_each_voxel(any_device, whole):
    x, _ = uploaded(any_device, whole, "int16")
    volume = af.asarray(x, any_device, layout="volume")
    assert_same_bits(volume.texels(), pack(x, "volume"))
    assert_same_bits(volume.numpy(), x)


@pytest.mark.parametrize("whole", WHOLES)
def test_a_view_takes_no_memory_and_has_numpys_values(any_device, whole):
    x, array = uploaded(any_device, whole)
    counters = any_device.counters
    before = counters.allocated_bytes, counters.dispatches
    views = {view: viewed(view, array) for view in (*VIEWS, "x[1, 2, 0]", "x[3:3]")}
    assert (counters.allocated_bytes, counters.dispatches) == before
    for view, ours in views.items():
        assert ours.layout == array.layout
        assert_same_bits(ours.numpy(), np.asarray(viewed(view, x)))


@sweep(12, slow=2, long=70, function=FUNCTIONS, view=VIEWS, whole=WHOLES, axis=(0, 1, -1))
def test_every_kind_of_function_reads_a_view(device, function, view, whole, axis):
    x, array = uploaded(device, whole)
    found = FUNCTIONS[function](viewed(view, array), axis)
    assert_array_equal(found.numpy(), FUNCTIONS[function](viewed(view, x), axis))


@sweep(
    2,
    slow=1,
    long=12,
    view=VIEWS,
    whole=WHOLES,
    dtype=("float16", "int8", "uint16", "bool"),
    strategy=("serial", "workgroup", "split"),
)
def test_a_view_of_any_dtype_by_any_strategy(device, view, whole, dtype, strategy):
    x, array = uploaded(device, whole, dtype)
    found = af.mean(viewed(view, array), 0, strategy=strategy)
    expect("mean", viewed(view, x), 0).assert_matches(found.numpy())


@pytest.mark.one_runtime
def test_a_region_is_reduced_with_no_copy(device):
    x, volume = uploaded(device, "stack")
    before = device.counters.dispatches
    assert_array_equal(volume[1:4, 2:, :7].max(0).numpy(), x[1:4, 2:, :7].max(0))
    assert device.counters.dispatches == before + 1


@sweep(3, slow=1, long=20, view=VIEWS, whole=WHOLES)
def test_assigning_to_a_view_leaves_the_rest_alone(device, view, whole):
    check_assignment(device, view, whole)


@pytest.mark.parametrize("whole", WHOLES)
def test_assigning_to_every_view_on_the_numpy_device(whole):
    for view in VIEWS:
        check_assignment(af.device("numpy"), view, whole)


def check_assignment(device, view, whole):
    x, array = uploaded(device, whole)
    data = np.arange(viewed(view, x).size, dtype=np.float32).reshape(viewed(view, x).shape)
    for each in (x, array):
        viewed(view, each)[...] = data
    assert_array_equal(array.numpy(), x)


def test_one_part_fills_another_unless_they_overlap():
    x, image = uploaded(af.device("numpy"), "rgb")
    for each in (x, image):
        each[..., 0] = each[..., 2]
        each[:2] += 1
    assert_array_equal(image.numpy(), x)
    with pytest.raises(af.InvalidValueError, match="overlaps"):
        image[1:] = image[:-1]


@sweep(2, slow=1, long=8, function=("max", "cumsum", "median", "softmax", "histogram"))
def test_a_view_of_all_of_a_texture_is_an_out(device, function):
    _, volume = uploaded(device, "stack")
    call = {
        "max": lambda **out: af.max(volume, 0, **out),
        "cumsum": lambda **out: af.cumsum(volume[2], 1, **out),
        "median": lambda **out: af.median(volume, 0, **out),
        "softmax": lambda **out: af.softmax(volume[2], **out),
        "histogram": lambda **out: af.histogram(
            volume[0], 10, (0, 40), weights=volume[1], axis=1, **out
        )[0],
    }[function]
    image = af.asarray(np.ones((7, 10, 1), np.float32), device, layout="image")
    call(out=image[..., 0])
    assert_same_bits(image.texels(), pack(call().numpy()[..., None], "image"))


def test_the_layouts_of_results_and_copies():
    device = af.device("numpy")
    stack, pairs = (uploaded(device, whole)[1] for whole in ("stack", "pairs"))
    layouts = {
        "volume": [stack + 1, pairs.max(0, keepdims=True), pairs.sum(-1), stack[1:].copy()],
        "image": [
            pairs.max(0),
            pairs[:, 2].copy(),
            af.max(stack[..., None], 0, out_layout="image"),
        ],
        "buffer": [
            stack.max(0),
            pairs.argmax(0),
            stack[0].copy(),
            af.asarray(stack, dtype="int64"),
        ],
    }
    for layout, arrays in layouts.items():
        assert [each.layout for each in arrays] == [layout] * len(arrays)


@pytest.mark.one_runtime
def test_a_view_moves_to_another_device_and_has_a_plan(device, tmp_path):
    x, volume = uploaded(af.device("numpy"), "stack")
    assert_array_equal(af.asarray(volume[2], device).numpy(), x[2])
    plan = centred.plan(volume[2], 0)
    assert_array_equal(plan(volume[3]).numpy(), 2 * x[3] - x[3].max(0))
    with pytest.raises(af.UnsupportedError, match="not views"):
        plan.export(tmp_path)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("x.reshape(-1)", "joins axes"),
        ("x[1:].texels()", "view has no texels"),
        ("x[1:].native", "view has no memory"),
        ("af.max(x[1:].copy(), (), out=x[1:])", "must be a whole"),
        ("af.max(x.copy(), (), out=x[..., ::-1])", "must be a whole"),
        ("af.asarray(np.ones((2, 2, 2, 5), 'f4'), 'numpy', layout='volume')", "up to 4 channels"),
        ("af.asarray(x[0], layout='volume')", "rank 3 to 4"),
    ],
)
def test_what_a_texture_cannot_do_is_refused(statement, cause):
    _, image = uploaded(af.device("numpy"), "rgba")
    with pytest.raises(af.InvalidValueError, match=cause):
        eval(statement, {"x": image, "af": af, "np": np})
