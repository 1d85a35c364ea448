"""ONNX's rules where its node tests say nothing, and the rest of the `Backend` interface."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import axisfold as af
from axisfold.frontends.onnx import Backend
from frontends.onnx_models import LAYER_NORM, parse

IOTA = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
NO_AXES = np.array([], np.int64)


def run(device, kind, x, axes=None, opset=18, **attributes):
    inputs = {"x": x} if axes is None else {"x": x, "axes": np.asarray(axes)}
    node = helper.make_node(kind, list(inputs), ["y"], **attributes)
    return Backend.run_node(node, list(inputs.values()), device, opset_version=opset)[0]


def assert_same(result, expected, dtype):
    np.testing.assert_array_equal(result, np.asarray(expected, dtype), strict=True)


@pytest.mark.parametrize("opset", [1, 11, 13])
def test_axes_as_an_attribute(one_device, opset):
    node = helper.make_node("ReduceMean", ["x"], ["y"], axes=[0, 2])
    (result,) = Backend.run_node(node, [IOTA], one_device, opset_version=opset)
    assert_same(result, [[[7.5], [11.5], [15.5]]], "float32")


def test_the_first_global_lp_pool_has_a_float_power(one_device):
    result = run(one_device, "GlobalLpPool", IOTA, opset=1, p=1.5)
    np.testing.assert_allclose(result, np.linalg.norm(IOTA, 1.5, 2, keepdims=True), rtol=1e-4)


def test_duplicate_axes_merge(one_device):
    assert_same(run(one_device, "ReduceSum", IOTA, [2, -1], keepdims=0), IOTA.sum(2), "float32")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("ReduceSumSquare", [1, 4, 9]), ("ReduceL1", [1, 2, 3]), ("ReduceMax", [1, -2, 3])],
)
def test_with_no_axes_the_operator_still_applies(one_device, kind, expected):
    x = np.float32([1, -2, 3])
    assert_same(run(one_device, kind, x, NO_AXES, noop_with_empty_axes=1), expected, "float32")


@pytest.mark.parametrize(
    ("kind", "x", "expected"),
    [
        ("ReduceSum", np.int32([16777217, 2]), 16777219),
        ("ReduceMean", np.int32([-3, -4]), -3),
        ("ReduceMean", np.int32([2**31 - 1, 2**31 - 3]), 2**31 - 2),
        ("ReduceProd", np.int64([1 << 40, -3]), -3 << 40),
        ("ReduceSumSquare", np.int32([4097, -2]), 16785413),
        ("ReduceL1", np.uint32([16777217, 2]), 16777219),
        ("ReduceL1", np.int64([-(2**60) - 1, 2]), 2**60 + 3),
        ("ReduceLogSum", np.float32([1, -1]), -np.inf),
        ("ReduceLogSum", np.float32([1, -2]), np.nan),
        ("ReduceLogSum", np.float32([1, np.inf]), np.inf),
        ("ReduceMin", np.int32([]), 2**31 - 1),
        ("ReduceMax", np.int8([]), -128),
        ("ReduceMean", np.full(9000, 8, np.float16), 8),
        ("ReduceLogSum", np.full(9000, 8, np.float16), np.log(72000)),
        ("ReduceSum", np.ones(300, ml_dtypes.bfloat16), 300),
    ],
)
def test_a_result_has_its_inputs_dtype(one_device, kind, x, expected):
    assert_same(run(one_device, kind, x, keepdims=0), expected, x.dtype)


def test_integer_norms_are_exact_or_refused(device):
    without_float64 = device.restricted(float64=False)
    magnitudes = run(without_float64, "ReduceL1", np.int32([-16777217, 2]), keepdims=0)
    assert_same(magnitudes, 16777219, "int32")
    if device.limits.float64:
        assert_same(run(device, "ReduceL2", np.int32([-3, 4]), keepdims=0), 5, "int32")
    with pytest.raises(af.UnsupportedError, match="float64"):
        run(without_float64, "ReduceL2", np.int32([-3, 4]))


def test_a_chain_of_reductions_with_constant_axes(one_device):
    model = parse("""g (float[2, 3, 4] x) => (float[2, 3] rows, float[3] top) <int64[1] a = {2}> {
        b = Constant<value_ints = [0]>()
        rows = ReduceSum<keepdims = 0>(x, a)
        top = ReduceMax<keepdims = 0>(rows, b)
    }""")
    prepared = Backend.on(one_device).prepare(model)
    for inputs in (IOTA, [IOTA], {"x": IOTA}):
        assert_same(prepared.run(inputs)["top"], IOTA.sum(2).max(0), "float32")
    with pytest.raises(af.InvalidValueError, match="takes 1 inputs, not 2"):
        prepared.run([IOTA, IOTA])


def test_there_is_no_fallback(one_device):
    assert not Backend.is_compatible(parse(LAYER_NORM), one_device)
    with pytest.raises(af.UnsupportedError, match="Sub is none; use Session"):
        Backend.prepare(parse(LAYER_NORM), one_device)


def test_a_bad_axis_is_named(one_device):
    with pytest.raises(af.Error, match="axis 3 is out of bounds"):
        run(one_device, "ReduceSum", IOTA, [3])


def test_devices(one_device):
    assert Backend.supports_device("CPU") and Backend.supports_device(one_device.name)
    assert not Backend.supports_device("CUDA")


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_a_mean_of_wide_integers_never_wraps(one_device, dtype):
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    rows = [[17 * 10**17] * 8, [greatest] * 7 + [greatest - 1], [least] * 7 + [least + 1]]
    x, wanted = np.array(rows, dtype), [17 * 10**17, greatest - 1, min(least + 1, 0)]
    for device in (one_device, af.device("numpy")):
        assert_same(run(device, "ReduceMean", x, [1], keepdims=0), wanted, dtype)
