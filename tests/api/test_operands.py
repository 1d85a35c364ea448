"""Masks and second operands as arguments: of the functions, of NumPy's, and of plans."""

import numpy as np
import pytest

import axisfold as af
from support.oracle import expect
from support.processes import run_python
from support.sweeps import sweep
from support.values import make_mask, make_values, make_weights

X = make_values("ordinary", ["sum"], (4, 4, 6), None, "float32")
MASK = make_mask("ordinary", (4, 6))
W = make_weights("ordinary", X.shape, "float32") + 0.5

#: Each is evaluated with NumPy's arrays, and with `x`, or else all three, on a device.
NUMPY_CALLS = [
    "np.sum(x, where=m)",
    "np.sum(x, 1, None, None, True, 2.5, m)",
    "np.nanprod(x, axis=0, initial=2, where=m)",
    "np.prod(x, 0, where=True)",
    "np.mean(x, axis=(1, 2), where=m)",
    "np.std(x, axis=2, ddof=1, where=m)",
    "np.amax(x, axis=1, initial=-1, where=m)",
    "np.all(x, axis=0, where=m)",
    "np.ptp(x, 1)",
    "np.ptp(x, axis=(0, 2), keepdims=True)",
    "np.average(x)",
    "np.average(x, 1, w)",
    "np.average(x, axis=0, weights=w[:, 0, 0], keepdims=True)",
    "np.average(x, axis=(1, 0), weights=w[:, :, 0])",
    "np.average(x, axis=(2, 0), weights=w[:, 0].T)",
    "x.sum(axis=1, where=m)",
]


def assert_as_numpy(call, device, all_resident):
    host = {"x": X, "m": MASK, "w": W}
    moved = {name: af.asarray(host[name], device=device) for name in "xmw"[: 1 + 2 * all_resident]}
    result = eval(call, {"np": np} | host | moved)
    assert isinstance(result, af.Array) and result.device is device
    wanted = eval(call, {"np": np} | host)
    assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("all_resident", [False, True])
@pytest.mark.parametrize("call", NUMPY_CALLS)
def test_numpy_functions_take_them(call, all_resident):
    assert_as_numpy(call, af.device("numpy"), all_resident)


@sweep(2, slow=1, call=NUMPY_CALLS)
def test_numpy_functions_run_on_the_device(device, call):
    before = device.counters.dispatches
    assert_as_numpy(call, device, all_resident=True)
    assert device.counters.dispatches > before


def test_numpy_vecdot_is_a_ufunc_and_stays_on_the_host():
    result = np.vecdot(af.asarray(X, device="numpy"), W)
    np.testing.assert_array_equal(result, np.vecdot(X, W), strict=True)


@pytest.mark.parametrize(
    ("x", "y", "axis"),
    [
        (X, W[0, 0], -1),
        (X, W[:, 0, 0], 0),
        (X, W[0], 0),
        (W[0], X, 0),
        (X, W[0, 0, :4][None], 1),
        (X[:, :1], W[:1], 2),
    ],
)
@pytest.mark.parametrize("keepdims", [False, True])
def test_vecdot_looks_its_axis_up_in_each_operand(x, y, axis, keepdims):
    result = af.vecdot(x, y, axis, keepdims=keepdims, device="numpy")
    wanted = np.vecdot(x, y, axis=axis, keepdims=keepdims)
    np.testing.assert_allclose(result, wanted, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("y", "axis"), [(W[0, 0], 2), (W[0], (1, 2)), (W[0, :, :1], (1, 2)), (W[0], None), (W, ())]
)
def test_otherwise_vecdot_is_the_sum_of_the_products(y, axis):
    result = af.vecdot(X, y, axis, device="numpy")
    np.testing.assert_allclose(result, (X * y).sum(axis), atol=1e-5, strict=True)


@pytest.mark.parametrize("where", [True, None, False, np.True_, [True, False] * 3])
def test_a_mask_may_be_whatever_numpy_takes(where):
    expect("sum", X, 1, where=where).assert_matches(af.sum(X, 1, where=where, device="numpy"))


def test_true_is_no_mask_so_a_maximum_needs_no_initial():
    assert af.max(X, where=True, device="numpy") == X.max()


def test_stats_gives_a_single_initial_to_the_extremes_and_a_dict_by_name():
    x, names = np.int32([2, 3]), ("max", "sum", "prod", "min")
    assert af.stats(x, names, initial=7, device="numpy") == (7, 5, 6, 2)
    assert af.stats(x, names, initial={"sum": 7, "min": 1}, device="numpy") == (3, 12, 6, 1)
    assert af.stats(x, names, initial={"sum": 8, "min": 1}, device="numpy") == (3, 13, 6, 1)


def test_stats_takes_second_operands(device):
    names = ("average", "vecdot", "mean")
    operands = {"weights": W, "other": W[0], "where": MASK}
    for name, result in zip(names, af.stats(X, names, -1, device=device, **operands), strict=True):
        expect(name, X, -1, **operands).assert_matches(result)


def test_one_array_among_the_inputs_makes_a_device_call(device):
    result = af.sum(X, 1, where=af.asarray(MASK, device=device))
    assert isinstance(result, af.Array) and result.device is device
    expect("sum", X, 1, where=MASK).assert_matches(result.numpy())


def test_a_repeated_call_reads_the_mask_that_it_is_given(device):
    d, out = af.asarray(X, device=device), af.asarray(X[0], device=device)
    host = MASK.copy()
    masks = [af.asarray(each, device=device) for each in (MASK, ~MASK)]
    for mask in (*masks, host, host, masks[0]):
        np.logical_not(host, out=host)
        assert af.sum(d, 1, where=mask, out=out) is out
        expect("sum", X, 1, where=np.asarray(mask)).assert_matches(out.numpy())


def test_a_plan_runs_as_it_says(device):
    specs = {"weights": af.Spec((6,), "float16"), "where": af.Spec(MASK.shape, "bool")}
    plan = af.plan("average", X.shape, "float32", axis=2, device=device, **specs)
    host = {"weights": W[0, 0].astype(np.float16), "where": MASK}
    resident = {name: af.asarray(each, device=device) for name, each in host.items()}
    d, answer = af.asarray(X, device=device), expect("average", X, 2, **host)
    before = device.counters.dispatches
    answer.assert_matches(plan(d, **resident).numpy())
    assert device.counters.dispatches == before + len(plan.passes)
    answer.assert_matches(plan(X, **host))
    rotating = resident | {"where": [resident["where"], resident["where"].copy()]}
    assert len(plan.time([d, d.copy()], calls=2, repeats=3, **rotating)) == 3


def test_a_plan_packs_host_operands_as_planned():
    spec = af.Spec(W.shape, "float32", "tflite-texture2d")
    plan = af.plan("vecdot", X.shape, "float32", other=spec, device="numpy")
    expect("vecdot", X, -1, other=W).assert_matches(plan(X, other=W))


def test_a_plan_takes_y_for_other():
    plan = af.plan("vecdot", X.shape, "float32", y=af.Spec((6,), "float32"), device="numpy")
    expect("vecdot", X, -1, other=W[0, 0]).assert_matches(plan(X, y=W[0, 0]))


@pytest.mark.parametrize("op", ["ptp", "nanprod"])
def test_ptp_and_nanprod_work_in_stats_and_plans(op):
    plan = af.plan((op, "argmax"), X.shape, "float32", 1, device="numpy")
    for result, _ in (plan(X), af.stats(X, (op, "argmax"), 1, device="numpy")):
        expect(op, X, 1).assert_matches(result)


def test_a_plan_with_specs_names_its_inputs_and_loads_no_driver():
    script = (
        "import sys, axisfold as af\n"
        "specs = {'weights': af.Spec((999,), 'uint16'), 'where': af.Spec((64, 1), 'bool')}\n"
        "plan = af.plan('average', (64, 999), 'float16', 1, profile='mali', **specs)\n"
        "assert all(name in str(plan) and name in plan.source('vulkan') for name in specs)\n"
        "print(*sys.modules)"
    )
    assert not {"wgpu", "pyopencl", "vulkan", "moderngl"} & set(run_python("-c", script).split())


@pytest.mark.runtime("vulkan")
def test_a_tuned_schedule_serves_only_calls_with_the_same_operands(monkeypatch, tmp_path):
    monkeypatch.setenv("AXISFOLD_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("axisfold.engine.tuning.search.MOST_CANDIDATES", 3)

    def plan(**operands):
        return af.plan("mean", (64, 97), "float32", 1, device="vulkan", **operands)

    tuned = af.tune(plan(where=af.Spec((64, 97), "bool")))
    assert tuned.tuning.candidates == 3
    x, mask = (
        make_values("ordinary", ["mean"], (64, 97), 1, "float32"),
        make_mask("ordinary", (64, 97)),
    )
    expect("mean", x, 1, where=mask).assert_matches(tuned(x, where=mask))
    assert "tuning found it" in str(plan(where=af.Spec((64, 97), "bool")))
    assert "tuning found it" not in str(plan()) + str(plan(where=af.Spec((97,), "bool")))
