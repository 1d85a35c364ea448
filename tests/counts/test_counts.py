"""Counts against NumPy's, on every device."""

import ml_dtypes
import numpy as np
import pytest

import axisfold as af
from counts.cases import KINDS, around, check, drawn
from counts.oracle import assert_bincount, assert_histogram
from support.names import DTYPES, FLOATS, PROFILES
from support.schedules import as_discrete
from support.sweeps import sweep

#: Equal bins that floats cannot hit exactly, more bins than values, and edges of every kind.
BINS = {
    "tenths": (10, (0, 1)),
    "bytes": (256, (0, 256)),
    "thin": (1000, (-3.3, 7.1)),
    "wide": (7, (-1e30, 1e30)),
    "float64-range": (10, (np.float64(0.1), np.float64(100.7))),
    "subnormal": (16, (-1e-40, 1e-40)),
    "past-2^53": (8, (2**62 + 1, 2**62 + 2**20 - 1)),
    "one-value": (5, (3, 3)),
    "outside": (4, (1e35, 2e35)),
    "uneven": ([-np.inf, -70000, -1, -0.0, 1e-45, 0.5, 0.5, 1, 255, 2**31, np.inf], None),
    "integers": ([-(2**63), -5, 0, 2**53 + 1, 2**63 - 1], None),
}


def skip_unless_held(device, *dtypes):
    if "float64" in dtypes and not device.limits.float64:
        pytest.skip("this device has no float64")


@sweep(6, slow=2, long=30, seed=range(1000))
def test_random_cases(device, seed):
    restricted, case = drawn(device, seed)
    check(restricted, **case)


@pytest.mark.parametrize("batch", range(2))
def test_random_cases_on_the_numpy_device(batch):
    for seed in range(20):
        restricted, case = drawn(af.device("numpy"), f"{batch} {seed}", most_elements=5000)
        check(restricted, **case)


@sweep(5, slow=1, long=len(KINDS), kind=KINDS)
def test_each_kind_of_kernel_as_a_large_gpu_runs_it(device, kind):
    check(as_discrete(device.restricted("vulkan-baseline")), **KINDS[kind])


@sweep(8, slow=3, long=40, dtype=DTYPES, bins=BINS)
def test_values_on_and_beside_every_edge(device, dtype, bins):
    skip_unless_held(device, dtype)
    check_around_edges(device, dtype, *BINS[bins])


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_beside_every_edge_on_the_numpy_device(dtype):
    for bins, limits in BINS.values():
        check_around_edges("numpy", dtype, bins, limits)


def check_around_edges(device, dtype, bins, limits):
    seen = "float32" if dtype in ("float16", "bfloat16") else dtype.replace("bool", "uint8")
    try:
        edges = np.histogram_bin_edges(np.empty(0, seen), bins, limits)
    except ValueError:
        with pytest.raises(ValueError, match="cannot cut the range"):
            af.histogram(np.empty(0, dtype), bins, limits, device=device)
        return
    x = np.resize(np.concatenate([around(each, dtype) for each in (edges, limits or [0])]), 3300)
    if dtype not in (*FLOATS, "bool"):
        x[-2:] = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert_histogram(af.histogram(x, bins, limits, device=device), x, bins, limits)


def test_tenths_on_their_edges(any_device):
    x = np.linspace(0, 1, 11).astype(np.float32)
    counts, edges = af.histogram(x, 10, (0, 1), device=any_device)
    assert counts.tolist() == np.histogram(x, 10, (0, 1))[0].tolist() == [1] * 9 + [2]
    assert edges.dtype == np.float32


@sweep(1, long=2, size=[20_000_000])
def test_one_bin_takes_all(device, size, long):
    size = size if long or device.is_gpu or device.api == "opencl" else 300_000
    counts, _ = af.histogram(np.full(size, 7, np.uint8), 256, (0, 256), device=device)
    assert counts.tolist() == [0] * 7 + [size] + [0] * 248


@pytest.mark.long
@pytest.mark.runtime("opencl")
def test_a_count_past_one_word():
    x = np.broadcast_to(np.full(1 << 16, 1, np.uint8), ((1 << 16) + 1, 1 << 16))
    assert af.bincount(x, length=3, device="opencl").tolist() == [0, x.size, 0]


@sweep(2, slow=1, long=6, order=["random", "sorted", "tied"], weights=[None, "float32"])
def test_a_million_bins(device, order, weights):
    labels = order == "sorted"
    dtype = "int32" if labels else "float32"
    check(device, (30_011,), dtype, 1 << 20, labels=labels, weights=weights, order=order)


@sweep(2, slow=2, long=6, size=[64, 40_000], length=[8, 5000], dtype=["float32", "float64"])
def test_each_bin_is_as_accurate_as_its_own_sum(device, size, length, dtype):
    skip_unless_held(device, dtype)
    huge, tiny = (1e30, 1e-30) if dtype == "float32" else (1e300, 1e-300)
    labels = np.resize(np.int32([0, 1, 2, 3, 4, 5, 6, -1]), size)
    weights = np.resize(np.array([huge, tiny, -0.1, 1, 1, 1, 1, np.nan], dtype), size)
    weights[[3, 4, 5, 6, 14]] = np.nan, np.inf, -np.inf, np.inf, -np.inf
    found = af.bincount(labels, weights, length=length, device=device)
    assert_bincount(found, labels, weights, length=length)
    np.testing.assert_array_equal(found[3:8], [np.nan, np.inf, -np.inf, np.nan, 0])


@sweep(1, slow=1, long=2, size=[30_000, 2000])
def test_carries_and_borrows_through_every_digit(device, size):
    """Each bin's weights cancel but for one, so a lost carry shows at any place."""
    rng = np.random.default_rng(0)
    exact = device.restricted(float64=False)  # A CPU adds in float64 where it can.
    half = np.ldexp(np.float32(2**24 - 1), rng.integers(-120, 90, size // 2).astype(np.int32))
    weights = np.concatenate([half, -half, np.full(16, -(2.0**-100), np.float32)])
    labels = np.resize(np.arange(8, dtype=np.int32), len(weights))
    found = af.bincount(labels, weights, length=8, device=exact)
    assert found.tolist() == [-(2.0**-99)] * 8


def test_16_bit_weights_round_once(any_device):
    labels = np.zeros(4096, np.uint8)
    for dtype in (np.float16, ml_dtypes.bfloat16):
        found = af.bincount(labels, np.ones(4096, dtype), length=1, device=any_device)
        assert (found.dtype, found.tolist()) == (dtype, [4096])
    hundreds = np.full(4096, 100, np.float16)
    assert af.bincount(labels, hundreds, length=1, device=any_device) == np.inf


def test_repeating_a_call_gives_the_same_bits(device):
    rng = np.random.default_rng(0)
    labels = af.asarray(rng.integers(0, 10, 9001, np.int32), device)
    weights = af.asarray(rng.standard_normal(9001, np.float32), device)
    assert len({af.bincount(labels, weights, length=10).numpy().tobytes() for _ in range(4)}) == 1


@sweep(2, slow=1, long=len(PROFILES), profile=PROFILES)
def test_three_inputs_and_edges_under_a_profile(device, profile):
    small = device.restricted(profile, binding_bytes=8192)
    check(small, (5, 1201), bins=30, weights="float32", where=(5, 1201), axis=1)


@sweep(2, slow=1, long=6, strategy=["serial", "workgroup", "split"], weights=[None, "float32"])
def test_a_forced_strategy(device, strategy, weights):
    check(device, (3, 1031), axis=1, weights=weights, strategy=strategy)
    further = {"weights": af.Spec((3, 1031), weights)} if weights else {}
    options = {"bins": 10, "range": (-1, 3), "device": device, "strategy": strategy, **further}
    assert af.plan("histogram", (3, 1031), "float32", 1, **options).strategy == strategy


@sweep(2, slow=1, long=6, bins=[3, 700], layout=["image", "executorch-channels", "buffer"])
def test_rows_and_bins_take_turns_under_a_small_binding(device, bins, layout):
    small = device.restricted(binding_bytes=4096, groups_per_dimension=3)
    check(small, (9, 150, 4), bins=bins, axis=1, form=layout, weights="int16")


@pytest.mark.parametrize(("shape", "axis"), [((0,), None), ((3, 0), 1), ((0, 3), 1), ((), None)])
def test_no_elements_and_no_rows(any_device, shape, axis):
    x = np.ones(shape, np.float32)
    assert_histogram(af.histogram(x, 4, axis=axis, device=any_device), x, 4, axis=axis)
