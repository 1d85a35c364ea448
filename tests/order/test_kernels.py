"""Every kernel that selects, against the oracle."""

import math

import numpy as np
import pytest

import axisfold as af
from axisfold.engine.numpy import interpreter
from axisfold.kernels.order.short_rows import comparators
from axisfold.planning.order import quantiles, top_k
from axisfold.planning.schedule.schedule import MAX_TRIPS
from axisfold.reducers.ranks import fraction_words
from axisfold.syntax.expressions import U32, placeholder, vector
from axisfold.syntax.products import rounded_product
from order.checks import KINDS, METHODS, assert_top_k, check, make
from order.drawing import draw_case
from support.machine import open_device
from support.sweeps import sweep

#: With the start of what a GPU's plan says of the first pass that reads the input.
ROUTES = {
    "sorted stack": ({"shape": (15, 9, 7), "axis": 0, "q": 0.5, "of": "uint8"}, "sort each"),
    "sorted with a mask": (
        {"shape": (70, 6), "axis": 1, "q": (0.3, 1), "where": (70, 6), "kind": "special"},
        "sort each",
    ),
    "sorted top": ({"shape": (70, 9), "axis": 1, "k": 3, "kind": "ties"}, "sort each"),
    "teams": ({"shape": (37, 129), "axis": 1, "q": (0.1, 0.5), "kind": "close"}, "radix select"),
    "teams that loop": (
        {"shape": (700, 11), "axis": 0, "q": 0.7, "nan": True, "kind": "special"},
        "radix select",
    ),
    "teams of wide keys": (
        {"shape": (5, 300), "axis": 1, "q": 0.4, "of": "int64", "kind": "close"},
        "radix select",
    ),
    "digits": ({"shape": (2, 33_001), "axis": 1, "q": 0.3, "kind": "close"}, "count the first"),
    "digits of columns": (
        {"shape": (33_001, 3), "axis": 0, "q": 0.9, "of": "float16", "where": (33_001, 1)},
        "count the first",
    ),
    "top of short rows": ({"shape": (41, 128), "axis": 1, "k": 8}, "radix select"),
    "top of stretches": ({"shape": (2, 9001), "axis": 1, "k": 50, "kind": "ties"}, "radix select"),
    "top in runs": (
        {"shape": (2, 777), "axis": 1, "k": 300, "kind": "special", "largest": False},
        "radix select",
    ),
}


def in_the_long_run(*values):
    return [pytest.param(each, marks=pytest.mark.long) for each in values]


@sweep(3, slow=1, long=6, route=ROUTES)
def test_each_route(device, route):
    check(device, **ROUTES[route][0])


@pytest.mark.parametrize("route", ROUTES)
def test_the_routes_are_those_that_they_claim(route):
    case, summary = ROUTES[route]
    options = {key: case[key] for key in ("q", "k") if key in case}
    name = "top_k" if "k" in case else "quantile"
    plan = af.plan(
        name, case["shape"], case.get("of", "float32"), case["axis"], profile="adreno", **options
    )
    first = next(each for each in plan.passes if each.job.lead.resource == 0)
    assert first.spec.summary.startswith(summary)
    assert first.spec.summary in str(plan)
    assert first.spec.walk.loops or "loop" not in route


@pytest.mark.long
@sweep(3, slow=1, long=3, seed=range(1000))
def test_random_cases(device, seed):
    check(device, **draw_case(seed, device.limits.float64))


def test_random_cases_on_the_numpy_device(long):
    for seed in range(300 if long else 40):
        check(af.device("numpy"), **draw_case(seed, most_elements=3000))


@pytest.mark.parametrize("strategy", [None, *in_the_long_run("workgroup", "split")])
@pytest.mark.one_runtime
def test_known_faults(device, strategy):
    options = {"device": device, "strategy": strategy}
    assert af.top_k(np.float32([-np.inf, 5, -np.inf]), 3, **options)[1].tolist() == [1, 0, 2]
    x = np.float32([1, np.nan, 3])
    assert np.isnan(af.median(x, **options))
    assert af.nanmedian(x, **options) == 2


@pytest.mark.parametrize("strategy", [None, *in_the_long_run("workgroup")])
@pytest.mark.one_runtime
def test_the_ends_of_the_range(device, strategy):
    big, inf = np.finfo(np.float32).max, np.inf
    x = np.float32([[1, 2, inf], [-inf, 1, 2], [-inf, inf, inf], [-big, big, big], [big] * 3])
    found = af.quantile(x, [0.25, 0.5, 0.75], 1, device=device, strategy=strategy)
    right = [[1.5, 2, inf], [-inf, 1, 1.5], [np.nan, inf, inf], [0, big, big], [big] * 3]
    np.testing.assert_array_equal(found.T, np.float32(right))


@sweep(2, long=5, method=METHODS)
@pytest.mark.one_runtime
def test_a_count_that_only_the_device_knows_gives_numpys_position(device, method):
    """In float64, 0.28 * 25 is above 7 and 0.58 * 50 below 29, but 0.7 * 10 is 7."""
    x = np.tile(np.arange(101, dtype=np.float32), (101, 1))
    mask, q = np.tri(101, dtype=bool), [0.28, 0.58, 0.7, 0.35, 0.1, 1e-30, 1 - 2**-53, 1]
    found = af.quantile(x, q, 1, method=method, where=mask, device=device)
    right = [np.quantile(np.arange(n + 1.0), q, method=method) for n in range(101)]
    np.testing.assert_allclose(found.T, right, rtol=4e-7 if method == "linear" else 0)


def test_the_product_rounds_as_float64_does(monkeypatch):
    monkeypatch.setitem(interpreter._OPERATIONS, "carry", lambda a, b: a + b < a)
    rng, size = np.random.default_rng(0), 20_000
    counts = rng.integers(0, 1 << rng.integers(1, 47, size))
    shares = rng.integers(0, counts + 1) / np.maximum(counts, 1)
    q = np.where(rng.random(size) < 0.7, shares, rng.random(size) ** 4)
    words = [counts & U32.mask, counts >> 32, *np.array([fraction_words(x) for x in q.tolist()]).T]
    names = {f"word{n}": each.astype(np.uint32) for n, each in enumerate(words)}
    given = [placeholder(name, U32) for name in names]
    product = rounded_product.__wrapped__(vector(given[:2]), vector(given[2:]))
    found = interpreter.Interpreted([product[n] for n in range(4)], {})(names)
    position = sum(word * 2.0 ** (32 * n - 64) for n, word in enumerate(found))
    np.testing.assert_allclose(position, counts * q, rtol=0, atol=2.0**-63)
    np.testing.assert_array_equal(position > 0, counts * q > 0)


@pytest.mark.long
@pytest.mark.parametrize("function", ["quantile", "top_k"])
@pytest.mark.one_runtime
def test_counts_and_positions_of_two_words(device, monkeypatch, function):
    monkeypatch.setattr(quantiles, "MOST_NARROW_COUNT", 0)
    monkeypatch.setattr(top_k, "MOST_NARROW_COUNT", 0)
    own = type(device)(device.hardware, device.limits, device.profile)
    asked = {"q": (0.3, 1)} if function == "quantile" else {"k": 20}
    check(own, (3, 999), 1, of="int16", kind="ties", strategy="split", **asked)


@pytest.mark.long
@sweep(1, long=1, kind=("ordinary", "ties"))
@pytest.mark.one_runtime
def test_the_greatest_k(device, kind):
    check(device, (300_001,), 0, k=16_384, kind=kind)


@pytest.mark.runtime("opencl")
@pytest.mark.parametrize(("count", "k"), [(10**6, 16_384), (10**8, 1000)])
def test_a_cpu_plans_to_merge_long_lists(count, k):
    plan = af.plan("top_k", (count,), "int64", k=k, device="opencl")
    assert max(each.arguments["trips"] for each in plan.passes if each.spec.walk.loops) <= MAX_TRIPS


@pytest.mark.long
@pytest.mark.runtime("opencl")
def test_a_cpu_merges_the_longest_lists():
    check(open_device("opencl"), (1_000_000,), 0, k=16_384, of="int8")


@pytest.mark.parametrize("profile", ["mali-t", "powervr"])
@pytest.mark.parametrize("dtype", ["float32", "uint64"])
def test_small_teams_take_shorter_stretches_for_the_greatest_k(profile, dtype):
    plan = af.plan("top_k", (260_000, 8), dtype, 0, k=16_384, profile=profile)
    assert 1 < plan.passes[0].schedule.splits <= math.ceil(260_000 / (2 * 16_384))


@pytest.mark.runtime("opencl")
@pytest.mark.parametrize(("name", "options"), [("top_k", {"k": 5}), ("median", {})])
def test_a_row_too_long_for_one_thread_of_a_cpu_is_refused(name, options):
    with pytest.raises(af.UnsupportedError, match="leave the strategy"):
        af.plan(name, (10**6,), "float32", strategy="serial", device="opencl", **options)


@pytest.mark.one_runtime
def test_a_lone_thread_skips_no_trip_that_it_needs(device):
    plan = af.plan("top_k", (6, 999), "float32", k=7, strategy="serial", device=device)
    assert plan.passes[0].spec.screened_trips
    for kind in KINDS:
        x = make(kind, (6, 999), "float32")
        assert_top_k(plan(x), x, 7)


def test_the_network_sorts_every_short_length():
    for length in range(1, 33):
        rows = np.random.default_rng(length).random((length, 5000))
        right = np.sort(rows, axis=0)
        for low, high in comparators(length):
            rows[[low, high]] = np.sort(rows[[low, high]], axis=0)
        np.testing.assert_array_equal(rows, right)


@sweep(1, long=4, case=range(4))
@pytest.mark.one_runtime
def test_past_one_binding(device, case):
    cases = [
        {"shape": (5, 40, 33), "axis": 0, "q": (0.5, 0.2), "where": (5, 40, 33)},
        {"shape": (2, 2500), "axis": 1, "q": 0.3, "of": "int32"},
        {"shape": (2, 5003), "axis": 1, "k": 100, "kind": "ties"},
        {"shape": (40, 150), "axis": 0, "k": 9, "view": "reversed"},
    ]
    check(device, limits={"binding_bytes": 4096}, **cases[case])
