"""`array[...] = data`, beside NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from support.sweeps import sweep

X = (np.arange(5 * 6 * 7) % 101).reshape(5, 6, 7)
KEYS = {
    "whole": ...,
    "plane": 2,
    "element": (1, 2, 3, ...),
    "strided": np.s_[::-2, 1:, 1::3],
    "column": np.s_[..., 4],
    "nothing": np.s_[3:3],
}


def check_assignment(device, key, dtype, is_resident):
    expected = X.astype(dtype)
    array = af.asarray(expected, device=device)
    shape = np.shape(expected[key])
    for source_shape in (shape, shape[-1:], (1, 1, *shape)):
        data = np.random.default_rng(len(source_shape)).uniform(0, 100, source_shape)
        data = data.astype(np.float32)
        array[key] = af.asarray(data, device=device) if is_resident else data
        expected[key] = data
        assert_array_equal(array.numpy(), expected)


@sweep(12, key=KEYS, dtype=("float32", "int8", "float16", "int64"), is_resident=(False, True))
def test_it_broadcasts_and_casts_into_any_view(device, key, dtype, is_resident):
    check_assignment(device, KEYS[key], dtype, is_resident)


@pytest.mark.parametrize("is_resident", [False, True])
@pytest.mark.parametrize("key", KEYS)
def test_the_numpy_device(key, is_resident):
    check_assignment("numpy", KEYS[key], "int8", is_resident)


def test_a_whole_array_is_refilled_by_an_upload_alone(device):
    array = af.asarray(X.astype(np.float32), device=device)
    view, before = array[1], array.device.counters.dispatches
    array[...] = X + 0.5
    assert device.counters.dispatches == before
    assert_array_equal(view.numpy(), X[1] + 0.5)


def test_a_view_of_the_first_elements_leaves_the_rest(any_device):
    array = af.asarray(np.zeros(9, np.int8), device=any_device)
    array[:3] = [1, 2, 3]
    array[:2][...] = 7
    assert array.numpy().tolist() == [7, 7, 3, 0, 0, 0, 0, 0, 0]


def test_earlier_calls_see_the_earlier_values(any_device):
    array, peaks = af.asarray(X.astype(np.float32), device=any_device), []
    for value in range(4):
        array[...] = value
        peaks += [af.max(array), af.max(array)]
    assert [peak.item() for peak in peaks] == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("layout", ["tflite-texture2d", "tflite-phwc4"])
def test_a_packed_array(any_device, layout):
    x = X.astype(np.float32)
    array = af.asarray(x, device=any_device, layout=layout)
    array[...] = x + 1
    assert_array_equal(array.numpy(), x + 1)
    array[:] = af.asarray(x[0], device=any_device)
    assert_array_equal(array.numpy(), np.broadcast_to(x[0], x.shape))
    with pytest.raises(af.UnsupportedError, match="no views"):
        array[0] = 1


def test_parts_of_one_array_that_do_not_overlap(any_device):
    expected = X.astype(np.float32)
    array = af.asarray(expected, device=any_device)
    for each in (array, expected):
        each[0] = each[1]
        each[:, ::2] = each[:, 1::2]
    assert_array_equal(array.numpy(), expected)


REFUSED = {
    "d[1:] = d[:-1]": "overlap",
    "d[...] = d": "overlap",
    "d[...] = np.ones((2, 7))": r"broadcast.*\(2, 7\).*\(5, 6, 7\)",
    "d[0] = d[1:3]": "broadcast",
    "d[...] = 300": "300",
    "d[...] = 'text'": "text",
    "d[[0, 1]] = 1": "only integers",
    "d[...] = af.asarray(1, device='numpy')": "numpy",
    "af.asarray(np.broadcast_to(np.int8(1), 4), device=d.device)[...] = 2": "broadcast",
}


@pytest.mark.parametrize("code", REFUSED)
def test_bad_assignments_change_nothing(device, code):
    d = af.asarray(X.astype(np.int8), device=device)
    with pytest.raises(af.InvalidValueError, match=REFUSED[code]):
        exec(code)
    assert_array_equal(d.numpy(), X)
