"""Python's operators on an `Array`."""

import operator

import numpy as np
import pytest

import axisfold as af
from support.sweeps import sweep

A = np.arange(-5, 7, dtype=np.int16).reshape(3, 4)
B = np.int16([3, 1, 2, 5])
BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
    "lt",
    "le",
    "gt",
    "ge",
]


def check(name, device):
    function, a, b = getattr(operator, name), af.asarray(A, device), af.asarray(B, device)
    for ours, theirs in [((a, b), (A, B)), ((a, 3), (A, 3)), ((3, b), (3, B))]:
        result, right = function(*ours), function(*theirs)
        assert isinstance(result, af.Array)
        right = right.astype(np.float32) if name == "truediv" else right
        np.testing.assert_array_equal(result.numpy(), right, strict=True)


@sweep(3, slow=1, name=BINARY)
def test_on_each_runtime(device, name):
    check(name, device)


@pytest.mark.parametrize("name", BINARY)
def test_each(name):
    check(name, af.device("numpy"))


def test_unary_ones_casts_and_equality(any_device):
    a = af.asarray(A, any_device)
    pairs = [(abs(-a.T), abs(A.T)), (~+a, ~A), (a.astype("float16"), A.astype("f2"))]
    pairs += [(af.equal(a, 2), A == 2), (af.not_equal(B, a), B != A), (a < 10**6, A < 10**6)]
    for result, right in pairs:
        assert isinstance(result, af.Array)
        np.testing.assert_array_equal(result.numpy(), right, strict=True)
    assert a.astype(np.int16, copy=False) is a


def test_new_scalars_compile_nothing(device):
    a = af.asarray(A, device)
    _ = a * 2, a * 0.5
    before = device.counters.compiles
    for scalar in (3, -7, 0, 0.25, -(2.0**100)):
        np.testing.assert_array_equal(a * scalar, (A * scalar).astype((a * scalar).dtype))
    assert device.counters.compiles == before


def test_in_place_writes_into_the_same_memory(any_device):
    a = same = af.asarray(A, any_device)
    row = a[1]
    a += 1
    a[1:] *= a[:-1]
    right = A + 1
    right[1:] *= right[:-1].copy()
    assert a is same
    np.testing.assert_array_equal(a, right)
    np.testing.assert_array_equal(row, right[1])
    for change in (lambda: operator.itruediv(a, 2), lambda: operator.iadd(row, a)):
        with pytest.raises(af.InvalidValueError, match="in place"):
            change()
    np.testing.assert_array_equal(a, right)


def test_what_gave_a_host_result_still_does():
    a = af.asarray(A, "numpy")
    results = [np.add(a, 1), np.exp(a), a == 1, a != a, a + B, B + a, a < B, a * np.float64(2)]
    results += [np.float32(2) * a, np.float64(2) > a, operator.iadd(a, B)]
    assert [type(each) for each in results] == [np.ndarray] * len(results)
    assert [0] * a[2, 0] == [0, 0, 0]
    assert af.equal(A, 1, device="numpy").tolist() == (A == 1).tolist()


def test_bad_operands():
    a = af.asarray(np.uint8([1]), "numpy")
    with pytest.raises(OverflowError, match="300 is out of bounds for uint8"):
        a + 300
    with pytest.raises(ValueError, match="negative"):
        a.astype(np.int8) ** -1
    with pytest.raises(TypeError):
        a + "1"


def test_arrays_on_two_devices_are_refused(device):
    with pytest.raises(af.InvalidValueError, match="move it with"):
        af.asarray(A, device) + af.asarray(A, "numpy")


def test_powers_take_numpys_short_ways():
    x = np.float32([-np.inf, -0.0, 3, 1e-20])
    with np.errstate(all="ignore"):
        for exponent in (0.5, 2, 2.0, -1):
            found = (af.asarray(x, "numpy") ** exponent).numpy()
            np.testing.assert_array_equal(found, x**exponent)
            assert np.signbit(found[1]) == np.signbit(x[1:2] ** exponent)
    assert (af.asarray(np.int32([3]), "numpy") ** 2.0).dtype == np.float32
