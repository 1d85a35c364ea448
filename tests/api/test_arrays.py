"""`Array`: what goes into one, its views, its methods and NumPy's functions on it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from support.checks import assert_same_bits
from support.names import DTYPES, OPS
from support.oracle import expect
from support.sweeps import sweep
from support.values import make_values
from support.views import HOST_VIEWS, host_view

X = np.arange(4 * 6 * 10, dtype=np.float32).reshape(4, 6, 10)
NUMPY_FUNCTIONS = {op: getattr(np, op) for op in OPS if hasattr(np, op)} | {
    "vector_norm": np.linalg.vector_norm
}


class OnlyDLPack:
    def __dlpack__(self, **options):
        return X.__dlpack__(**options)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != "float64"])
def test_values_come_back_bit_for_bit(device, dtype):
    for shape in ((), (0, 3), (1,), (7, 9)):
        x = make_values("special", ["max"], shape, None, dtype)
        resident = af.asarray(x, device=device)
        assert (resident.shape, resident.dtype, resident.device) == (shape, x.dtype, device)
        assert (resident.layout, resident.quant) == ("buffer", None)
        assert_same_bits(resident.numpy(), x)


@pytest.mark.parametrize("view", HOST_VIEWS)
def test_uploading_a_view(device, view):
    x = host_view(X, view, np.nan, seed=1)
    assert_array_equal(af.asarray(x, device=device).numpy(), x)


@pytest.mark.parametrize(
    ("source", "total"),
    [
        ([[1, 2], [3, 4]], 10),
        (range(5), 10),
        (7, 7),
        (np.int64(7), 7),
        (memoryview(X), 28680),
        (OnlyDLPack(), 28680),
    ],
    ids=lambda value: type(value).__name__,
)
def test_whatever_numpy_or_dlpack_takes(device, source, total):
    assert af.sum(source, device=device) == total
    assert af.asarray(source, device=device).numpy().sum() == total


def test_a_full_reduction_of_a_numpy_array_is_a_numpy_scalar(device):
    assert type(af.sum(X, device=device)) is np.float32
    assert type(af.sum(X, keepdims=True, device=device)) is np.ndarray


def test_an_array_moves_to_another_layout_or_device(device):
    resident = af.asarray(X, device=device)
    packed = af.asarray(resident, layout="executorch-width")
    assert (packed.layout, packed.device) == ("executorch-width", device)
    assert_array_equal(packed.numpy(), X)
    moved = af.asarray(resident, device=af.device("numpy"))
    assert moved.device.api == "numpy"
    assert_array_equal(moved.numpy(), X)


@pytest.mark.parametrize(
    "view",
    [
        "x[1]",
        "x[-1, 2, 3]",
        "x[..., 3]",
        "x[:, None, 1:5]",
        "x[::-1, ::2, 7:1:-3]",
        "x[2:2]",
        "x[9:]",
        "x[1:][1:][:, ::-1][:, ::-1]",
        "x.transpose()",
        "x.transpose(1, 2, 0)",
        "x.transpose((-1, 0, 1))",
        "x.reshape(24, 10)",
        "x.reshape((2, -1, 5))",
        "x[1:3].reshape(-1)",
        "x[:, :, ::2].reshape(24, 5)",
        "x.transpose(2, 0, 1).reshape(2, 5, 24)",
    ],
)
def test_views_match_those_of_numpy(device, view):
    resident, wanted = (eval(view, {"x": x}) for x in (af.asarray(X, device=device), X))
    assert resident.shape == wanted.shape
    assert_array_equal(resident.numpy(), wanted, strict=True)


def test_a_view_keeps_the_quantization(device):
    quant = af.Quant(0.5, 3)
    assert af.asarray(X.astype(np.uint8), device=device, quant=quant)[1:].transpose().quant == quant


@pytest.mark.parametrize("op", OPS)
def test_every_function_is_a_method(op):
    result = getattr(af.asarray(X / 100, device=af.device("numpy")), op)(axis=0, keepdims=True)
    expect(op, X / 100, 0, keepdims=True).assert_matches(result.numpy())


@pytest.mark.parametrize("op", NUMPY_FUNCTIONS)
def test_numpy_functions_return_arrays(op):
    result = NUMPY_FUNCTIONS[op](af.asarray(X / 100, device=af.device("numpy")), axis=0)
    assert isinstance(result, af.Array)
    expect(op, X / 100, 0).assert_matches(result.numpy())


@sweep(3, op=NUMPY_FUNCTIONS)
def test_numpy_functions_run_on_the_device(device, op):
    resident = af.asarray(X / 100, device=device)
    before = device.counters.dispatches
    result = NUMPY_FUNCTIONS[op](resident, axis=0, keepdims=True)
    assert result.device is device
    assert device.counters.dispatches > before
    expect(op, X / 100, 0, keepdims=True).assert_matches(result.numpy())


def test_numpy_functions_keep_their_own_order_of_arguments():
    resident = af.asarray(X, device=af.device("numpy"))
    expect("sum", X, 1, dtype="float16").assert_matches(np.sum(resident, 1, np.float16).numpy())
    expect("var", X, 1, ddof=1).assert_matches(np.var(resident, 1, None, None, 1).numpy())
    expect("max", X, 2, initial=50).assert_matches(np.amax(resident, 2, initial=50).numpy())


def test_numpy_options_that_are_not_supported_are_not_ignored():
    with pytest.raises((TypeError, af.Error)):
        np.average(af.asarray(np.ones(3, np.float32), device="numpy"), returned=True)
