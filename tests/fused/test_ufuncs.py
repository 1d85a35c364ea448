"""Each ufunc has NumPy's answers at the edges, and the accuracy that the manual gives."""

import itertools
import operator

import ml_dtypes
import numpy as np
import pytest

import axisfold as af
from support.sweeps import sweep

#: In units of the last place, as docs/fused.md has them. Any other is exact.
ERRORS = {
    **dict.fromkeys(("divide", "reciprocal", "sqrt", "floor_divide"), 1),
    "hypot": 2,
    "log": 3,
    "log2": 3,
    "log10": 3,
    "log1p": 4,
    "sin": 4,
    "cos": 4,
    "exp": 4,
    "exp2": 5,
    "expm1": 8,
    "tanh": 8,
    "power": 8,
    "logaddexp": 8,
    "logaddexp2": 8,
}
COMPARING = "less less_equal greater greater_equal", "equal not_equal maximum minimum"
REAL = (
    *COMPARING,
    *("add subtract multiply divide", "floor_divide remainder fmod", "power hypot"),
    *("negative absolute sign square", "sqrt reciprocal copysign signbit", "exp exp2 expm1 tanh"),
    *("log log2 log10 log1p", "logaddexp logaddexp2 fmin fmax", "sin cos"),
    *("floor ceil trunc rint", "isnan isinf isfinite logical_not"),
    "logical_and logical_or logical_xor fabs",
)
INTEGRAL = (
    *COMPARING,
    *("add subtract multiply square", "floor_divide remainder fmod power"),
    *("negative absolute sign invert", "bitwise_and bitwise_or bitwise_xor logical_xor"),
    "left_shift right_shift isfinite logical_and",
)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def real_pairs(dtype):
    limits, rng = ml_dtypes.finfo(dtype), np.random.default_rng(0)
    edges = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 10, 88.5, 89, 100, 1000, 709, 710, np.pi, 2**23 + 1]
    edges += [limits.smallest_normal, limits.max, limits.max / 3, 1 - limits.eps, np.inf, np.nan]
    with np.errstate(all="ignore"):
        edges = np.array([*edges, *(-x for x in edges)], float).astype(dtype)
        wide = rng.choice([-1, 1], (2, 3000)) * 2 ** rng.uniform(
            limits.minexp, limits.maxexp - 1, (2, 3000)
        )
        drawn = [rng.normal(0, 3, (2, 3000)), rng.uniform(-80, 80, (2, 1000)), wide]
        return np.concatenate([np.meshgrid(edges, edges)[n].reshape(1, -1) for n in (0, 1)]).astype(
            dtype
        ), np.concatenate(drawn, 1).astype(dtype)


def applied(names):
    ufuncs = [getattr(np, name) for name in names.split()]
    return ufuncs, af.fuse(lambda a, b: tuple(each(*(a, b)[: each.nin]) for each in ufuncs))


def check_reals(device, names, dtype):
    if dtype == np.float64 and not device.limits.float64:
        pytest.skip("no float64")
    pairs = np.concatenate(real_pairs(dtype), axis=1)
    carried = np.finfo(np.float64 if dtype == np.float64 else np.float32)
    ufuncs, function = applied(names)
    a, b = pairs.astype(np.float64).astype(np.longdouble)
    for ufunc, result in zip(ufuncs, function(*pairs, device=device), strict=True):
        name = ufunc.__name__
        with np.errstate(all="ignore"):
            exact = ufunc(*(a, b)[: ufunc.nin])
            if dtype == np.float64 and name in ("add", "subtract", "multiply", "square"):
                exact = ufunc(*pairs[: ufunc.nin])  # A long double would be rounded twice.
            if exact.dtype == bool:
                np.testing.assert_array_equal(result, exact, err_msg=name)
                continue
            assert result.dtype == dtype
            units = ERRORS.get(name, 0) + 0 * np.nan_to_num(exact)
            units += {"exp": 2 * abs(a), "expm1": 2 * abs(a), "power": abs(b)}.get(name, 0)
            size = abs(exact) + name.startswith("logaddexp")
            allowed = np.nan_to_num(np.minimum(units, 2000) * carried.eps * size, posinf=0)
            low, high, right, found = (
                x.astype(carried.dtype).astype(dtype).astype(float)
                for x in (exact - allowed, exact + allowed, exact, result)
            )
            is_right = (low <= found) & (found <= high) | np.isnan(right) & np.isnan(found)
            is_right |= (abs(exact) < carried.smallest_normal * (1 + 9 * carried.eps)) & (
                found == 0
            )
            is_right |= found == right
            if not name.endswith(("imum", "fmin", "fmax", "addexp", "addexp2")):
                is_right &= (exact != 0) | (np.signbit(found) == np.signbit(right))
        wrong = [(a[n], b[n], found[n], right[n]) for n in np.flatnonzero(~is_right)[:5]]
        assert not wrong, f"{name}: a, b, found, right = {np.array(wrong, float).tolist()}"


@sweep(25, slow=6, long=14, names=REAL)
def test_float32(device, names):
    check_reals(device, names, np.float32)


@sweep(5, slow=2, long=42, names=REAL, dtype=[np.float64, np.float16, ml_dtypes.bfloat16])
def test_other_floats(device, names, dtype):
    check_reals(device, names, dtype)


def integer_values(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 2**31, 2**32, high // 2 + 1, high]
    edges = sorted({x for each in edges for x in (each, -each, -each - 1) if low <= x <= high})
    rng = np.random.default_rng(0)
    drawn = rng.integers(low, high, 30, dtype) >> rng.integers(0, np.iinfo(dtype).bits, 30, dtype)
    return np.concatenate([np.array(edges, dtype), drawn])


@sweep(10, slow=3, long=56, names=INTEGRAL, dtype=INTEGERS)
def test_integers(device, names, dtype):
    a, b = np.meshgrid(*[integer_values(dtype)] * 2)
    ufuncs, function = applied(names)
    for ufunc, result in zip(ufuncs, function(a, b, device=device), strict=True):
        counts = b >= 0 if ufunc is np.power else np.ones(b.shape, bool)  # NumPy raises there.
        with np.errstate(all="ignore"):
            right = ufunc(*(a[counts], b[counts])[: ufunc.nin])
        np.testing.assert_array_equal(result[counts], right, strict=True, err_msg=ufunc.__name__)


def test_negative_powers_in_an_integer_array_are_cut_toward_zero(any_device):
    bases, exponents = np.int32([1, -1, -1, 2, 0]), np.int32([-3, -3, -2, -1, -1])
    found = af.fuse(np.power)(bases, exponents, device=any_device)
    assert found.tolist() == [1, -1, 1, 0, 0]


def test_bools(any_device):
    def logic(a, b):
        return a + b, a * b, ~a ^ b, (a < b) - np.int8(1)

    a, b = np.array(list(itertools.product([False, True], repeat=2))).T
    for found, right in zip(af.fuse(logic)(a, b, device=any_device), logic(a, b), strict=True):
        np.testing.assert_array_equal(found, right, strict=True)


def test_integers_compare_by_their_values(any_device):
    def compare(signed, unsigned, small):
        return signed < unsigned, unsigned <= signed, small > -1, small == 300

    arrays = np.int64([-1, 5, 2**62]), np.uint64([2**64 - 1, 5, 2**63]), np.uint8([0, 44, 255])
    for found, right in zip(
        af.fuse(compare)(*arrays, device=any_device), compare(*arrays), strict=True
    ):
        np.testing.assert_array_equal(found, right, strict=True)


def test_quotients_and_powers_that_are_whole_come_out_whole(device):
    def whole(n, d):
        return (
            n * d / d,
            (n / 255 * 255).astype(np.int32),
            np.log10(10 ** (n % 8)),
            np.log2(np.exp2(n % 99)),
        )

    n, d = np.meshgrid(*[np.arange(1, 256, dtype=np.float32)] * 2)
    rights = n, (n / 255 * 255).astype(np.int32), n % 8, n % 99
    for found, right in zip(af.fuse(whole)(n, d, device=device), rights, strict=True):
        np.testing.assert_array_equal(found, right)


@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_rounding_to_16_bits_is_numpys(device, source):
    # Some releases of ml_dtypes round a float64 twice.
    to = [np.float16, *[ml_dtypes.bfloat16] * (source == np.float32)]
    if source == np.float64 and not device.limits.float64:
        pytest.skip("no float64")
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(source)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, source([65520, 1e9, 3e38, np.nan]))
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, source(np.inf))])
    x = np.concatenate([x, -x])
    results = af.fuse(lambda x: tuple(x.astype(each) for each in to))(x, device=device)
    for found, dtype in zip(results, to, strict=True):
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(found.astype(float), x.astype(dtype).astype(float))
            assert (np.signbit(found) == np.signbit(x))[x == x].all()


def test_floats_become_integers_alike_everywhere(any_device):
    x = np.float32([0.9, -0.9, -1.5, 300.7, -129, 3e9, 1e19, -1e30, np.inf, np.nan])
    to = np.uint8, np.int32, np.uint32, np.uint64
    found = af.fuse(lambda x: tuple(x.astype(each) for each in to))(x, device=any_device)
    assert [each.tolist() for each in found] == [
        [0, 0, 255, 44, 127, 0, 0, 0, 0, 0],
        [0, 0, -1, 300, -129, *[-(2**31)] * 5],
        [0, 0, 2**32 - 1, 300, 2**32 - 129, 3 * 10**9, 0, 0, 0, 0],
        [0, 0, 2**64 - 1, 300, 2**64 - 129, 3 * 10**9, int(x[6]), *[2**63] * 3],
    ]


def test_compilers_keep_the_order_of_operations(device):
    def cancelling(x, big, inf):
        return (x - 1000) * 4097, (x + big) - big, big * 0.5 - (-big) * 0.5, inf * 0 + (inf - inf)

    arrays = np.float32([1000 + 2**-14]), np.float32([3e38]), np.float32([np.inf])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            af.fuse(cancelling)(*arrays, device=device), cancelling(*arrays)
        )


def test_a_value_that_is_used_twice_is_rounded_once(device):
    x = np.random.default_rng(0).random((8, 40), np.float32) + 1
    shares = af.fuse(lambda x, gain: af.softmax(x * gain))(x, 1.2345e12, device=device)
    np.testing.assert_array_equal(shares, x == x.max(1, keepdims=True))
    steps = af.fuse(lambda x, gain: np.diff(x * gain))
    assert not steps(np.full((2, 9), 1.37, np.float32), 1.2345e12, device=device).any()


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_long_integers_compare_with_floats_exactly(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    wholes = [low, 0, 1, 2**24, 2**24 + 1, 2**24 + 2, high - 1, high]
    reals = [-np.inf, float(low), -0.5, 0.0, 0.5, 2.0**24, high + 1.0, np.inf, np.nan]
    x, y = np.array(wholes, dtype), np.float32(reals)[:, None]
    for compare in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne):
        both_ways = af.fuse(lambda a, b, compare: (compare(a, b), compare(b, a)))

        def wanted(real, compare=compare):
            return [[compare(n, real) for n in wholes], [compare(real, n) for n in wholes]]

        for real in [*reals, 2.0**24 + 0.5, 2.0**24 + 1]:
            assert np.array(both_ways(x, real, compare, device="numpy")).tolist() == wanted(real)
        found = np.stack(both_ways(x, y, compare, device="numpy"), 1)
        assert found.tolist() == list(map(wanted, reals))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize("decimals", [-1, -2, -3, -20])
def test_integers_round_exactly(dtype, decimals):
    given = [5, 15, 25, 26, 49, 50, 51, -15, -25, -51, 2**24 + 9, 2**60 + 77]
    wholes = [n for n in given if np.iinfo(dtype).min <= n <= np.iinfo(dtype).max]
    found = af.fuse(lambda x: x.round(decimals))(np.array(wholes, dtype), device="numpy")
    assert (found.dtype, found.tolist()) == (dtype, [round(n, decimals) for n in wholes])
