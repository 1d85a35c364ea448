"""Scans through each door: NumPy's functions, plans, graphs, other libraries' arrays."""

import numpy as np
import pytest

import axisfold as af
from axisfold.planning.cost.scans import ScanChoices
from axisfold.planning.posing import pose_task
from axisfold.planning.tasks import plan_recipe
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.tensor import Tensor
from scans.checks import OPTIONS, expect_scan
from support.checks import assert_same_bits
from support.machine import open_device
from support.names import PROFILES, TARGETS
from support.schedules import DEVICE_CLASSES

ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_numpys_functions_and_the_methods_stay_on_the_device():
    d = af.asarray(ROWS, "numpy")
    results = np.cumsum(d, 1), np.cumprod(d), d.cumsum(0, dtype="int32"), d.cumprod(axis=-1)
    wanted = ROWS.cumsum(1), ROWS.cumprod(), ROWS.cumsum(0, "int32"), ROWS.cumprod(-1)
    for result, each in zip(results, wanted, strict=True):
        assert isinstance(result, af.Array)
        assert_same_bits(result.numpy(), each)


def test_a_graph_replays_into_out(any_device):
    d, out = af.asarray(ROWS, any_device), af.asarray(ROWS, any_device)
    with any_device.capture() as graph:
        assert af.cumsum(d, 1, out=out) is out
    d[...] = ROWS[::-1]
    graph.replay()
    assert_same_bits(out.numpy(), ROWS[::-1].cumsum(1))


@pytest.mark.parametrize(
    ("shape", "axis"), [((0,), None), ((3, 0), 0), ((3, 0), 1), ((0, 2), None)]
)
def test_no_elements_give_none(any_device, shape, axis):
    x = np.ones(shape, np.int8)
    assert_same_bits(af.cumsum(x, axis, device=any_device), np.cumsum(x, axis))


@pytest.mark.long
def test_a_scalar_gives_one_element(any_device):
    assert af.cumsum(np.float32(3), device=any_device).tolist() == [3]
    assert af.cumprod(np.float32(3), exclusive=True, device=any_device).tolist() == [1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"axis": (0, 1)}, "takes one axis"),
        ({"axis": 2}, "out of bounds"),
        ({"reverse": "yes"}, "reverse"),
        ({"keepdims": True}, "no option 'keepdims'"),
        ({"where": ROWS > 0}, "no option 'where'"),
        ({"out": np.empty((3, 4), np.float32)}, r"result has \(12,\)"),
        ({"axis": 0, "out": ROWS}, "must not overlap"),
    ],
)
def test_bad_input_is_refused_by_its_cause(arguments, cause):
    with pytest.raises(af.Error, match=cause):
        af.cumsum(ROWS, device="numpy", **arguments)


def test_a_strategy_that_cannot_run_is_refused():
    with pytest.raises(af.UnsupportedError, match="leave the strategy to the planner"):
        af.plan("cumsum", (1 << 24,), "float32", profile="mali", strategy="serial")


@pytest.mark.parametrize("profile", PROFILES)
def test_a_profile_plans_within_its_limits(profile):
    limits = af.device("numpy").restricted(profile).limits
    for shape, axis in [((1 << 26,), 0), ((4096, 4096), 0), ((64, 128_256), 1)]:
        plan = af.plan("cumprod", shape, "float32", axis, profile=profile)
        assert "cumprod of float32" in str(plan) and "prefixes" in str(plan)
        assert plan.scratch_bytes < np.prod(shape) * 4 / 8
        for each in plan.passes:
            assert each.workgroup_size[0] <= limits.workgroup_size
            assert each.shared_bytes <= limits.shared_bytes
            assert len(each.windows) <= limits.storage_buffers
            assert max(window.size for window in each.windows) <= limits.binding_bytes


@pytest.mark.parametrize("target", TARGETS)
def test_each_target_has_a_readable_source(target):
    text = af.plan("cumsum", (9, 900), "float16", 1, reverse=True, profile="apple").source(target)
    assert "cumulative sum" in text and max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("shape", "axis", "passes"), [((1 << 26,), 0, 3), ((64, 128_256), 1, 1), ((4096, 4096), 0, 1)]
)
def test_a_large_gpu_reads_once_where_rows_or_columns_fill_it(shape, axis, passes):
    limits = DEVICE_CLASSES["gpu"]
    recipe = plan_recipe(pose_task(["cumsum"], Tensor.whole(shape, FLOAT32), axis, limits), limits)
    assert len(recipe.passes) == passes
    assert isinstance(recipe.choices, ScanChoices)
    schedule = recipe.leading_pass.schedule
    assert recipe.choices.restored(schedule._replace(merge=None)) == schedule
    assert recipe.choices.restored(schedule._replace(threads=3)) is None


@pytest.mark.parametrize("op", ["cumsum", "cumprod"])
@pytest.mark.parametrize("options", OPTIONS)
def test_the_bounds_that_tuning_and_bundles_check_are_the_oracles(op, options):
    x = np.random.default_rng(0).uniform(0.9, 1.1, (50, 7)).astype(np.float32)
    (own,) = af.plan(op, x.shape, x.dtype, 0, device="numpy", **options).problem.expected([x])
    wanted = expect_scan(op, x, 0, **options)
    np.testing.assert_allclose([own.low, own.high], [wanted.low, wanted.high], 3e-7, 1e-30)


@pytest.mark.long
@pytest.mark.runtime("opengl")
def test_a_tuned_plan_is_right(tmp_path, monkeypatch):
    monkeypatch.setenv("AXISFOLD_CACHE_DIR", str(tmp_path))
    x = np.ones((3, 20), np.float32)
    tuned = af.tune(af.plan("cumsum", x.shape, x.dtype, 1, device=open_device("opengl")))
    assert_same_bits(tuned(x), x.cumsum(1))


@pytest.mark.long
@pytest.mark.runtime("opencl")
def test_a_pyopencl_view_gives_a_pyopencl_array():
    import pyopencl as cl
    import pyopencl.array as cla

    hardware = open_device("opencl").hardware.backend.runtime.queue.device
    theirs = cla.to_device(cl.CommandQueue(cl.Context([hardware])), ROWS)
    assert_same_bits(af.cumsum(theirs[::-1, 1:], 0).get(), ROWS[::-1, 1:].cumsum(0))
