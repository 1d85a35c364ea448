"""What users of NumPy and PyTorch expect of an array: formats, reprs and `dtype=`."""

import numpy as np
import pytest

import axisfold as af
from support.checks import assert_same_bits

X = np.float32([[1.5, -2.25], [3, 300]])


@pytest.mark.parametrize(
    ("value", "spec"),
    [(np.float32(2.345), ".2f"), (np.float16(0.1), ">9.3e"), (np.int64(7), "03d"), (np.True_, "")],
)
def test_an_array_of_rank_0_formats_as_its_value(any_device, value, spec):
    assert format(af.asarray(value, any_device), spec) == format(value, spec)


def test_only_one_value_takes_a_format_or_is_rounded():
    x = af.asarray(X, "numpy")
    assert (f"{x}", round(x.min()), round(x.min(), 1)) == (repr(x), -2, -2.2)
    with pytest.raises(TypeError, match=r"rank 0, not float32 \(2, 2\)"):
        f"{x:.2f}"


def test_a_small_array_shows_its_values(any_device):
    x = af.asarray(np.int32([[1, 2], [3, 4]]), any_device)
    place = f"buffer, on {any_device.name}"
    assert repr(x[1]) == f"<axisfold.Array int32 (2,), {place}: [3, 4]>"
    assert repr(x) == f"<axisfold.Array int32 (2, 2), {place}:\n[[1, 2],\n [3, 4]]>"


def test_a_large_array_or_one_in_a_capture_downloads_nothing_to_show(any_device):
    large, small = (af.asarray(np.ones(size, np.float32), any_device) for size in (65, 2))
    downloaded = any_device.counters.downloaded_bytes
    with any_device.capture():
        shown = [repr(small)]
    assert all(text.endswith(f"on {any_device.name}>") for text in (*shown, repr(large)))
    assert any_device.counters.downloaded_bytes == downloaded


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", np.int16, bool])
def test_asarray_casts_host_data_before_it_is_uploaded(any_device, dtype):
    uploaded = any_device.counters.uploaded_bytes
    x = af.asarray(X.tolist(), any_device, dtype=dtype)
    assert any_device.counters.uploaded_bytes - uploaded <= 16
    assert_same_bits(x.numpy(), X.astype(dtype))


@pytest.mark.one_runtime
def test_asarray_casts_an_array_where_it_is_or_on_its_way(device):
    image = af.asarray(X[..., None], device, layout="image")
    assert af.asarray(image, dtype="float32") is image
    downloaded = device.counters.downloaded_bytes
    cast = af.asarray(image, dtype="int16")
    assert device.counters.downloaded_bytes == downloaded
    for each in (cast, af.asarray(image, "numpy", dtype="int16")):
        assert each.layout == "image"
        assert_same_bits(each.numpy(), X[..., None].astype(np.int16))


@pytest.mark.parametrize(
    ("x", "dtype", "cause"),
    [([300], "uint8", "300 out of bounds"), (["a"], "float32", "'a'"), ([1], complex, "complex")],
)
def test_asarray_refuses_what_the_dtype_cannot_hold(x, dtype, cause):
    with pytest.raises(af.InvalidValueError, match=cause):
        af.asarray(x, "numpy", dtype=dtype)
