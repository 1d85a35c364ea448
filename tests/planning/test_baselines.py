"""A baseline profile cannot know its GPU: it fills a large one, within a small one's registers."""

import math
from dataclasses import replace

import pytest

import axisfold as af
from axisfold.planning.cost.spills import REGISTER_BUDGETS
from axisfold.planning.device.machines import DISCRETE
from planning.test_registers import registers

BASELINES = ["webgpu-baseline", "vulkan-baseline", "gles-baseline"]


@pytest.mark.parametrize("profile", BASELINES)
@pytest.mark.parametrize(
    ("op", "shape", "axis", "options"),
    [
        ("argmax", (1, 50257), 1, {}),
        ("mean", (2160, 3840, 3), (0, 1), {}),
        ("softmax", (16, 1 << 20), 1, {}),
        ("cumsum", (1 << 24,), 0, {}),
        ("top_k", (1 << 24,), 0, {"k": 50}),
        ("histogram", (1 << 24,), None, {"bins": 64, "range": (0, 1)}),
    ],
)
def test_few_long_rows_fill_a_large_gpu(profile, op, shape, axis, options):
    plan = af.plan(op, shape, "float32", axis, profile=profile, **options)
    reading = max(plan.passes, key=lambda each: each.job.box.count * each.job.box.outputs)
    assert math.prod(reading.groups) >= DISCRETE.units / 2
    assert all(each.schedule.merge != "last workgroup" for each in plan.passes)


@pytest.mark.parametrize("profile", BASELINES)
@pytest.mark.parametrize(
    ("op", "dtype"), [("logsumexp", "uint8"), (("min", "max", "mean", "var"), "float16")]
)
def test_registers_are_those_of_an_integrated_gpu(profile, op, dtype):
    baseline = af.device("numpy").restricted(profile)
    large = baseline.hardware.device(replace(baseline.limits, device_class="discrete"))
    own, usual = (af.plan(op, (8192, 4099), dtype, 1, device=each) for each in (baseline, large))
    assert registers(own) <= REGISTER_BUDGETS["integrated"] < registers(usual)
