"""The public face of quantiles and top-k: arguments, results, plans and replay."""

import contextlib

import numpy as np
import pytest

import axisfold as af
from axisfold.operations import quantiles, top_k
from interop.owners import Wgpu
from order.checks import METHODS, assert_quantiles, assert_top_k, make
from support.names import DTYPES, PROFILES, TARGETS
from support.sweeps import sweep

X = make("ordinary", (4, 6, 5), "float32")


@pytest.fixture(autouse=True)
def numpy_unless_told(monkeypatch):
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["quantile", "percentile", "nanquantile", "nanpercentile"])
def test_they_agree_with_numpy(name, method):
    x = np.where(X > 17, np.nan, X)
    q = np.array([0, 0.28, 0.5, 0.58, 1]) * (100 if "percentile" in name else 1)
    for axis, keepdims in [(None, False), (1, True), ((0, 2), False)]:
        found = getattr(af, name)(x, q, axis, method=method, keepdims=keepdims)
        right = getattr(np, name)(x.astype(float), q, axis, method=method, keepdims=keepdims)
        np.testing.assert_allclose(found, right.astype(np.float32), rtol=2e-7, strict=True)


def test_numpys_functions_run_on_an_array():
    x = af.asarray(X)
    calls = [
        lambda a: np.median(a),
        lambda a: np.nanmedian(a, 1, None, True, True),
        lambda a: np.quantile(a, [0.1, 0.9], axis=(0, 1), method="nearest"),
        lambda a: np.nanquantile(a, q=np.array(0.3), axis=0, overwrite_input=False),
        lambda a: np.percentile(a, 30, 2, keepdims=True),
        lambda a: np.nanpercentile(a, [99]),
    ]
    for call in calls:
        found = call(x)
        assert isinstance(found, af.Array)
        np.testing.assert_allclose(found.numpy(), call(X.astype(float)), rtol=2e-7)
    with pytest.raises(af.InvalidValueError, match="no option 'weights'"):
        np.quantile(x, 0.5, weights=X, method="inverted_cdf")


@pytest.mark.parametrize("name", ["quantile", "percentile", "nanquantile", "nanpercentile"])
def test_numpy_takes_q_from_a_device_for_host_data(name):
    function, q = getattr(np, name), np.float32([0.25, 1])
    found = function(X, af.asarray(q), 1, method="lower")
    np.testing.assert_array_equal(found, function(X, q, 1, method="lower"), strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: af.quantile(X, 50), "from 0 to 1, not 50.0; percentile takes"),
        (lambda: af.percentile(X, [1, -1]), "from 0 to 100, not -1"),
        (lambda: af.nanquantile(X, np.nan), "not nan"),
        (lambda: af.quantile(X, [[0.5]]), "flat sequence"),
        (lambda: af.quantile(X, "0.5"), "must be a number"),
        (lambda: af.quantile(X, None), "not None"),
        (lambda: af.quantile(X, 0.5, method="hazen"), "unknown method 'hazen'"),
        (lambda: af.median(X, 3), "out of bounds"),
        (lambda: af.median(X, q=0.3), "no option 'q'"),
        (lambda: af.median(X, where=X), "must be bool"),
        (lambda: af.median(X, where=np.ones(7, bool)), "does not broadcast"),
        (lambda: af.quantile(np.int8([]), 0.5, method="lower"), "no elements"),
        (lambda: af.top_k(X, 6), "k is 6, but axis 2 has 5"),
        (lambda: af.top_k(X, -1), "0 or more"),
        (lambda: af.top_k(X, 2.0), "integer"),
        (lambda: af.top_k(X, True), "integer"),
        (lambda: af.top_k(X, 1, None), "one axis"),
        (lambda: af.top_k(X, 1, largest="yes"), "True or False"),
        (lambda: af.top_k(np.float32(1), 1), "no axes"),
        (lambda: af.plan("top_k", (5,), "int8"), "needs k="),
        (lambda: af.plan("quantile", (5,), "int8"), "needs q="),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((af.InvalidValueError, af.AxisError), match=message):
        call()


def test_what_cannot_be_served_is_named():
    quantized = af.asarray(np.int8([3, 1, 2]), quant=af.Quant(0.5, 1))
    cramped = af.device("numpy").restricted(shared_bytes=0)
    for call, message in [
        (lambda: af.top_k(np.zeros(20_000, np.int8), 16_385), "limit of 16384"),
        (lambda: af.median(quantized), "cannot interpolate quantized"),
        (lambda: af.median(np.zeros(99), device=cramped), "shared_bytes is 0"),
        (lambda: af.plan("median", (9,), "int8", profile="apple", strategy="subgroup"), "uses no"),
    ]:
        with pytest.raises(af.UnsupportedError, match=message):
            call()
    assert af.top_k(quantized, 1)[0].quant == quantized.quant
    assert af.quantile(quantized, 0.5, method="lower").quant == quantized.quant


@pytest.mark.one_runtime
def test_no_elements_and_no_outputs(device):
    empty = np.empty((3, 0), np.float16)
    found = af.quantile(empty, [0, 1], 1, device=device)
    np.testing.assert_array_equal(found, np.full((2, 3), np.nan, np.float16), strict=True)
    assert af.median(empty, 0, device=device).shape == (0,)
    assert af.quantile(X, [], 1, device=device).shape == (0, 4, 5)
    assert [each.shape for each in af.top_k(X, 0, device=device)] == [(4, 6, 0)] * 2


def test_the_numpy_device_takes_long_rows_in_pieces(monkeypatch):
    for module in (quantiles, top_k):
        monkeypatch.setattr(module, "PIECE_ELEMENTS", 50)
    for dtype in DTYPES:
        x, mask = make("special", (4, 3, 70), dtype), make("ordinary", (3, 70), "bool")
        for axis in (1, (1, 2)):
            found = af.nanquantile(x, (0.1, 1), axis, where=mask)
            assert_quantiles(found, x, (0.1, 1), axis, nan=True, where=mask)
        assert_quantiles(af.median(x, 2), x, 0.5, 2)
        assert_top_k(af.top_k(x, 60), x, 60)


@pytest.mark.long
@sweep(1, long=2, layout=("buffer", "image"))
@pytest.mark.one_runtime
def test_a_replay_sees_new_data(device, layout):
    x = af.asarray(X[..., :4], device, layout=layout)
    with device.capture() as graph:
        middle, best = af.median(x, 1, strategy="split"), af.top_k(x, 2, 0)
    x[...] = newer = make("ties", x.shape, "float32")
    graph.replay()
    assert_quantiles(middle.numpy(), newer, 0.5, 1)
    assert_top_k([each.numpy() for each in best], newer, 2, 0)


@pytest.mark.one_runtime
def test_plans_run_and_fill_out(device):
    plan = af.plan("top_k", X.shape, "float32", k=2, device=device)
    out = np.empty((4, 6, 2), np.float32), np.empty((4, 6, 2), np.int64)
    assert plan(X, out=out)[1] is out[1]
    assert_top_k(out, X, 2)
    assert "top_k of float32 (4, 6, 5) over axes (2,), k=2" in str(plan)


@pytest.mark.runtime("webgpu")
def test_wrapped_memory_is_read_and_written_within_its_bounds():
    with contextlib.closing(Wgpu()) as owner:
        x = make("ordinary", (3, 44), "int8")
        wrapped = af.wrap(owner.buffer(x.tobytes()), shape=x.shape, dtype="int8")
        buffer = owner.buffer(b"\xa5" * 8)
        out = af.wrap(buffer, shape=(3,), dtype="int8")
        af.quantile(wrapped, 0.5, 1, method="lower", out=out).device.synchronize()
        assert owner.read(buffer) == np.sort(x)[:, 21].tobytes() + b"\xa5" * 5


@pytest.mark.parametrize("profile", PROFILES)
def test_large_plans_keep_within_a_profile(profile):
    limits = af.device("numpy").restricted(profile).limits
    mask = af.Spec((15, 2048, 2048), "bool")
    for name, shape, axis, options in [
        ("median", (256, 512, 512), None, {}),
        ("nanquantile", (15, 2048, 2048), 0, {"q": (0.1, 0.9), "where": mask}),
        ("median", (20_000, 3000), 0, {}),
        ("top_k", (1 << 26,), 0, {"k": 16_384}),
        ("top_k", (256, 128_256), 1, {"k": 50}),
    ]:
        plan = af.plan(name, shape, "float32", axis, profile=profile, **options)
        assert plan.scratch_bytes < np.prod(shape) * 4 / 3
        for each in plan.passes:
            assert each.shared_bytes <= limits.shared_bytes
            assert each.workgroup_size[0] <= limits.workgroup_size
            assert len(each.windows) <= 4
            assert max(window.size for window in each.windows) <= limits.binding_bytes


@pytest.mark.parametrize("target", TARGETS)
def test_lines_fit_a_screen(target):
    plan = af.plan("nanmedian", (3, 99), "float16", 1, profile="mali")
    assert max(map(len, plan.source(target).splitlines())) <= 100


def test_a_plan_keeps_the_lists_and_arrays_that_it_was_given():
    q, axes, edges = [0.0, 1.0], [0], np.array([0, 2, 6])
    ends = af.plan("quantile", (2, 3), "float32", axes, q=q)
    counts = af.plan("histogram", (2, 3), "float32", bins=edges)
    q[0], axes[0], edges[1] = 0.5, 1, 5
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert (ends(x).tolist(), counts(x).tolist()) == (x.tolist(), [2, 4])
