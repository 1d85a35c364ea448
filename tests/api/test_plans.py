"""Plans: what they promise, what they print, and running them."""

import math
import random
import re

import numpy as np
import pytest

import axisfold as af
from support.machine import open_device
from support.names import OPS, PROFILES, STRATEGIES, TARGETS
from support.oracle import expect
from support.processes import run_python
from support.values import make_values

BASELINE = "webgpu-baseline"


def baseline_plan(shape, axis, op="sum", **options):
    return af.plan(op, shape, "float32", axis, profile=BASELINE, **options)


def assert_within(limits, plan):
    for each in plan.passes:
        assert len(each.workgroup_size) == len(each.groups) == 3
        assert 1 <= math.prod(each.workgroup_size) <= limits.workgroup_size
        assert 1 <= min(each.groups) <= max(each.groups) <= limits.groups_per_dimension
        assert each.shared_bytes <= limits.shared_bytes


def random_problems(count):
    # Every strategy can serve this sample. Another could hold a row too long for a forced one.
    rng, listed = random.Random(0), ("ptp", "nanprod")
    drawn = [op for op in OPS if op not in listed]
    for _ in range(count):
        rank = rng.randint(1, 5)
        shape = tuple(round(2 ** rng.uniform(0, 27 / rank)) for _ in range(rank))
        axes = tuple(rng.sample(range(rank), rng.randint(1, rank)))
        yield rng.choice(drawn), shape, rng.choice(("float32", "float16", "int8", "int64")), axes
    for op in listed:
        yield op, (1031, 4099), "float32", (0,)


@pytest.mark.parametrize("profile", [None, *PROFILES])
def test_plans_keep_to_the_limits(device, profile):
    device = device.restricted(profile)
    for problem in random_problems(40):
        assert_within(device.limits, af.plan(*problem, device=device))


@pytest.mark.parametrize("strategy", [None, "workgroup", "split"])
def test_plans_keep_to_very_low_limits(device, strategy):
    device = device.restricted(workgroup_size=24, groups_per_dimension=500, shared_bytes=256)
    for problem in random_problems(40):
        assert_within(device.limits, af.plan(*problem, device=device, strategy=strategy))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_forced_strategy_is_used_or_refused(device, strategy):
    def plan():
        return af.plan("sum", (37, 1031), "float32", 1, device=device, strategy=strategy)

    if strategy == "subgroup" and not device.limits.subgroups:
        with pytest.raises(af.UnsupportedError, match="subgroup"):
            plan()
    else:
        assert plan().strategy == strategy
        assert len(plan().passes) == (2 if strategy == "split" else 1)
        assert (plan().scratch_bytes > 0) == (strategy == "split")


def test_serial_is_refused_where_one_thread_would_run_too_long():
    with pytest.raises(af.UnsupportedError, match="serial"):
        baseline_plan((30_000_000,), 0, strategy="serial")


def test_only_threads_that_combine_need_shared_memory():
    assert baseline_plan((37, 1031), 1, strategy="serial").passes[0].shared_bytes == 0
    assert baseline_plan((37, 1031), 1, strategy="workgroup").passes[0].shared_bytes > 0


def test_one_long_reduction_is_spread_over_many_workgroups():
    plan = baseline_plan((1 << 24,), 0)
    assert plan.strategy == "split"
    assert math.prod(plan.passes[0].groups) >= 16


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((1, 128, 36864), 1), ((256, 2048, 7, 7), (2, 3)), ((8, 512, 8, 512), (0, 2))],
)
def test_many_outputs_take_one_dispatch_and_no_intermediate(shape, axis):
    plan = baseline_plan(shape, axis, "mean")
    assert (len(plan.passes), plan.scratch_bytes) == (1, 0)


def test_the_printout_explains_the_plan():
    plan = baseline_plan((3, 11, 13, 1009), (1, 2, 3), "mean", strategy="split")
    text = str(plan).replace(",", "")
    launches = [max(each.groups) for each in plan.passes]
    sizes = [max(each.workgroup_size) for each in plan.passes]
    words = ("mean", "float32", "split", "because", "scratch")
    for fact in (*words, 11 * 13 * 1009, *launches, *sizes, plan.scratch_bytes):
        assert str(fact) in text


@pytest.mark.parametrize("target", TARGETS)
def test_a_plan_has_a_source_for_each_pass(target):
    plan = baseline_plan((37, 1031), 1, "argmax", strategy="split")
    sources = plan.sources(target)
    assert len(sources) == len(plan.passes) == 2
    assert plan.source(target) == sources[0]
    for source in sources:
        assert "argmax" in source[:600]


def test_sizes_are_arguments_and_not_source():
    first, second = (baseline_plan((rows, 384), 1).source("wgsl") for rows in (5000, 5001))
    assert first == second


def test_browsers_get_the_subgroups_directive():
    plan = af.plan("sum", (37, 1031), "float32", 1, profile="apple", strategy="subgroup")
    assert "enable subgroups;" in plan.source("wgsl")


def test_planning_for_a_profile_loads_no_driver():
    script = (
        "import sys, axisfold as af\n"
        "plan = af.plan('var', (64, 999), 'float16', 1, profile='mali')\n"
        "str(plan), plan.source('vulkan')\n"
        "print(*sys.modules)"
    )
    assert not {"wgpu", "pyopencl", "vulkan", "moderngl"} & set(run_python("-c", script).split())


def test_a_plan_runs_as_it_says(device):
    x = make_values("ordinary", ["var"], (37, 1031), 1, "float16")
    plan = af.plan("var", x.shape, "float16", 1, device=device, keepdims=True, ddof=1)
    answer = expect("var", x, 1, keepdims=True, ddof=1)
    before = device.counters.dispatches
    answer.assert_matches(plan(af.asarray(x, device=device)).numpy())
    assert device.counters.dispatches == before + len(plan.passes)
    answer.assert_matches(plan(x))


def test_a_plan_for_several_functions_on_a_quantized_texture(device):
    x = make_values("ordinary", ["max"], (2, 5, 7, 10), (1, 2), "int8")
    form = {"layout": "tflite-texture2d", "quant": af.Quant(0.5, 3), "device": device}
    plan = af.plan(("max", "mean"), x.shape, "int8", (1, 2), **form)
    for op, result in zip(("max", "mean"), plan(af.asarray(x, **form)), strict=True):
        expect(op, x, (1, 2), quant=(0.5, 3)).assert_matches(result.numpy())


@pytest.mark.parametrize("x", [np.ones((4, 6), np.float32), np.ones((4, 5), np.float16)])
def test_a_plan_refuses_another_shape_or_dtype(device, x):
    plan = af.plan("sum", (4, 5), "float32", 1, device=device)
    for source in (x, af.asarray(x, device=device)):
        with pytest.raises(af.Error) as raised:
            plan(source)
        assert isinstance(raised.value, ValueError)


@pytest.mark.runtime("opencl")
def test_a_cpus_printed_estimates_are_those_that_it_chose_among():
    device = open_device("opencl")
    if device.is_gpu:
        pytest.skip("this OpenCL device is a GPU")
    plan = af.plan("sum", (4096, 4096), "float32", axis=1, device=device)
    times = {name: float(us) for name, us in re.findall(r"(\w+) ([\d.]+) us", str(plan))}
    assert min(times, key=times.get) == plan.strategy
    assert "workgroup only if forced" in str(plan)
