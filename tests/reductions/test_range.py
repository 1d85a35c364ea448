"""Finite, normal inputs with a finite, normal result: nothing between them may be out of range."""

import decimal
import math
import random
from decimal import Decimal

import dask.array as da
import ml_dtypes
import numpy as np
import pytest

import axisfold as af
from support.checks import assert_same_bits
from support.machine import open_device
from support.names import STRATEGIES
from support.oracle import FLOAT64_GAIN, NORM_ERROR, PRODUCT_ERROR, SUM_ERROR, VARIANCE_ERROR
from support.processes import run_python
from support.sweeps import sweep

ORDERS = (0.05, 0.3, 1, 2, 3, 40)
FUNCTIONS = (
    *("mean", "nanmean", "var", "std", "nanstd", "prod", "nanprod", "sum_of_squares"),
    *(f"vector_norm {order}" for order in ORDERS),
)
FLOATS = ("float32", "float32", "bfloat16", "float64")
WAYS = (None, *STRATEGIES, "chunks", "dask", "masked")
ROWS, LENGTH = 40, 67
BIGGEST = float(np.finfo(np.float32).max)


def drawn_row(rng, op, dtype):
    """Magnitudes from a band of any width, anywhere in the range."""
    info = ml_dtypes.finfo(dtype)
    width = rng.choice((0, 1, 10, info.maxexp // 2, 2 * info.maxexp))
    edges = (info.minexp, info.maxexp - 1)
    top = rng.choice((*edges, info.minexp // 2, info.maxexp // 2, rng.randint(*edges)))
    exponents = [rng.randint(max(top - width, info.minexp), top) for _ in range(LENGTH)]
    if "prod" in op:  # Each large factor has a small one, and all the large ones come first.
        half = [min(abs(each), -info.minexp - 1) for each in exponents[: LENGTH // 2]]
        exponents = [*half, *(-each - 1 for each in half), rng.randint(-50, 100)]
        exponents = exponents[:: rng.choice((1, -1))]
    signs = rng.choice(((1,), (1, -1)))
    values = [rng.choice(signs) * math.ldexp(rng.uniform(1, 1.99), each) for each in exponents]
    if "norm" in op and rng.random() < 0.3:
        values[3:] = [0] * (LENGTH - 3)
    return np.array(values, info.dtype)


def exactly(op, order, row):
    """The true result, and the error that the docs allow it in float32."""
    values = [Decimal(float(each)) for each in row]
    mean = sum(values) / len(values)
    if "mean" in op:
        return mean, Decimal(SUM_ERROR) * sum(map(abs, values)) / len(values)
    if "prod" in op:
        result, error = math.prod(values), len(values) * PRODUCT_ERROR
    elif op == "sum_of_squares":
        result, error = sum(each * each for each in values), SUM_ERROR
    elif op == "vector_norm":
        power = Decimal(order)
        result = sum(abs(each) ** power for each in values if each) ** (1 / power)
        error = NORM_ERROR
    else:
        result, error = sum((each - mean) ** 2 for each in values) / len(values), VARIANCE_ERROR
        result = result.sqrt() if "std" in op else result
    return result, abs(result) * Decimal(error)


def reduced(device, op, x, way, **options):
    if way == "masked":  # What is left out would set another scale.
        mask = np.arange(2 * LENGTH) % 2 == 0
        x, options["where"] = np.repeat(x, 2, axis=1), mask
        x[:, ~mask] = ml_dtypes.finfo(x.dtype).max
    elif way == "chunks":
        device, x = device.restricted(binding_bytes=8192), np.asfortranarray(x)
    elif way == "dask":
        x = da.from_array(x, (len(x), 30))
    elif way != "subgroup" or device.limits.subgroups:
        options["strategy"] = way
    return np.asarray(getattr(af, op)(x, 1, device=device, **options))


def check_whole_range(device, function, dtype, way):
    op, _, order = function.partition(" ")
    options = {"ord": float(order)} if order else {}
    if dtype == "float64" and not device.limits.float64:
        dtype = "float32"
    rng, info, rows, answers = random.Random(f"{function} {way}"), ml_dtypes.finfo(dtype), [], []
    with decimal.localcontext(prec=25):
        while len(rows) < ROWS:
            answer = exactly(op, options.get("ord"), row := drawn_row(rng, op, dtype))
            if 1.01 * float(info.smallest_normal) < abs(float(answer[0])) < 0.99 * float(info.max):
                rows.append(row)
                answers.append(answer)
        if dtype == "bfloat16":
            options["dtype"] = "float32"
        results = reduced(device, op, np.array(rows), way, **options)
        gain = Decimal(FLOAT64_GAIN if dtype == "float64" else 1)
        for row, result, (wanted, error) in zip(rows, results, answers, strict=True):
            assert np.isfinite(result), (wanted, row)
            assert abs(Decimal(float(result)) - wanted) <= error * gain, (result, wanted, row)


@sweep(14, slow=4, function=FUNCTIONS, dtype=FLOATS, way=WAYS)
def test_magnitudes_from_the_whole_range(device, function, dtype, way):
    check_whole_range(device, function, dtype, way)


@sweep(28, function=FUNCTIONS, dtype=("float32", "float64"), way=(None, "dask"))
def test_the_same_on_the_numpy_device(function, dtype, way):
    check_whole_range(af.device("numpy"), function, dtype, way)


#: The function, its options, the input and the right value.
KNOWN = {
    "std of huge values": ("std", {}, [1e20, 3e20], 1e20),
    "std of the extremes": ("std", {}, [BIGGEST, -BIGGEST], BIGGEST),
    "norm of huge values": ("vector_norm", {}, [3e30, 4e30], 5e30),
    "norm of tiny values": ("vector_norm", {}, [3e-25, 4e-25], 5e-25),
    "norm of the greatest": ("vector_norm", {}, [BIGGEST, 0], BIGGEST),
    "norm past the greatest": ("vector_norm", {}, [2.0**127] * 4, math.inf),
    "mean of huge values": ("mean", {}, [3e38, 3e38], 3e38),
    "mean of the greatest": ("mean", {}, [BIGGEST] * 141, BIGGEST),
    "average of huge values": ("average", {"weights": np.float32([2, 6])}, [3e38, 1e38], 1.5e38),
    "std of timestamps": ("std", {}, 17 * 10**17 + 3 * 10**11 * np.arange(1 << 20), 9.0809e16),
    "a zero among many factors": ("prod", {}, range(100), 0),
    "small factors, then large": ("prod", {}, [1 / 16] * 64 + [4] * 128, 1),
    "a product past the greatest": ("prod", {}, [2.0**64] * 2, math.inf),
    "a small order": ("vector_norm", {"ord": 0.05}, [1e-30] * 100, 1e10),
    "a small order, far apart": ("vector_norm", {"ord": 0.1}, [1e10] + [1e-30] * 99, 1.10353e10),
    "a huge order": ("vector_norm", {"ord": 1e300}, [3, 7, 7, 2], 7),
}


@sweep(16, slow=6, case=KNOWN, strategy=(None, "serial", "workgroup", "split"))
def test_known_values(device, case, strategy):
    op, options, values, wanted = KNOWN[case]
    x = values if isinstance(values, np.ndarray) else np.array(values, np.float32)
    result = getattr(af, op)(x, device=device, strategy=strategy, **options)
    np.testing.assert_allclose(result, wanted, rtol=NORM_ERROR)


@sweep(3, slow=1, op=("sum", "nansum", "mean"), dtype=("float32", "float16"))
def test_negative_zeros_add_up_to_a_positive_one(device, op, dtype):
    result = getattr(af, op)(np.array([-0.0, -0.0], dtype), device=device)
    assert_same_bits(result, np.zeros((), dtype))


UNDER_FAST_MATH = """
import numpy as np, axisfold as af
x = (1e6 + np.random.default_rng(0).standard_normal((4, 5000))).astype(np.float32)
wanted = x.astype(np.float64).var(axis=1)
for strategy in ("serial", "split"):
    print(abs(af.var(x, 1, device="{0}", strategy=strategy) / wanted - 1).max())
assert af.mean(np.ones(141, np.float32), device="{0}") == 1
"""


@pytest.mark.runtime("opencl")
def test_accuracy_survives_a_compiler_that_reassociates(monkeypatch):
    open_device("opencl")
    pocl = [each.name for each in af.devices() if each.api == "opencl" and not each.is_gpu]
    if not pocl:
        pytest.skip("only PoCL takes build flags from the environment")
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-fast-relaxed-math")
    errors = run_python("-c", UNDER_FAST_MATH.format(pocl[0])).split()
    assert max(map(float, errors)) < 1e-4
