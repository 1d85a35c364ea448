"""On small GPUs, a thread takes no more than its registers hold."""

import numpy as np
import pytest

import axisfold as af
from axisfold.planning.cost.spills import REGISTER_BUDGETS, live_registers
from axisfold.planning.schedule.options import Options
from axisfold.planning.space.tiling import Tiling
from support import packing
from support.checks import check
from support.sweeps import sweep

WIDE_STATS = ("min", "std", "var", "sum_of_squares", "logsumexp", "nanvar")


def registers(plan):
    job, schedule = plan.passes[0].job, plan.passes[0].schedule
    row = Options(*(np.array([each]) for each in (*schedule[1:-1], False)))
    return live_registers(Tiling(job, schedule.tile), row, plan.problem.reducers).item()


@pytest.mark.parametrize("op", ["var", "logsumexp"])
def test_a_phone_gets_a_leaner_kernel_than_a_large_gpu(op):
    phone, large = (
        af.plan(op, (8192, 4099), "float16", 1, profile=profile)
        for profile in ("mali", "vulkan-baseline")
    )
    assert registers(phone) <= REGISTER_BUDGETS["mobile"] < registers(large)


@pytest.mark.parametrize(("ops", "slots"), [(("min", "max", "mean", "var"), 4), (WIDE_STATS, 1)])
def test_wide_states_take_a_texel_by_components(ops, slots):
    plan = af.plan(ops, (1080, 1920, 4), "float32", (0, 1), layout="image", profile="mali")
    assert plan.passes[0].spec.walk.slots == slots


@sweep(
    8,
    slow=2,
    layout=[each for each in packing.LAYOUTS if each != "image"],
    extent=[2, 5, 8, 11],
    of=["float32", "float16"],
    keepdims=[False, True],
    masked=[False, True],
)
def test_components_of_whole_and_partial_texels(device, layout, extent, of, keepdims, masked):
    phone, shape = device.restricted("mali"), [6, 7, 9, 10]
    packed = {"executorch-channels": 1, "executorch-height": 2}.get(layout, 3)
    shape[packed] = extent
    shape, axes = tuple(shape), tuple(n for n in range(1, 4) if n != packed)
    plan = af.plan(WIDE_STATS, shape, of, axes, layout=layout, device=phone)
    assert plan.passes[0].spec.walk.slots < min(extent, 4)
    mask = {"where": {"data": shape, "layout": layout}} if masked else {}
    check(phone, WIDE_STATS, shape, axes, of=of, layout=layout, keepdims=keepdims, **mask)


@pytest.mark.one_runtime
def test_a_packed_result_of_a_plain_input(device):
    phone, settings = device.restricted("mali"), {"out_layout": "tflite-buffer", "keepdims": True}
    plan = af.plan(WIDE_STATS, (2, 30, 21, 7), "float32", (1, 2), device=phone, **settings)
    assert plan.passes[0].spec.walk.slots == 1
    check(phone, WIDE_STATS, (2, 30, 21, 7), (1, 2), **settings)


@pytest.mark.one_runtime
def test_components_of_chunks(device):
    phone = device.restricted("mali").restricted(binding_bytes=16384)
    for axes in (0, 1, 2), (1,):
        check(phone, WIDE_STATS, (5, 30, 21, 7), axes, layout="tflite-buffer", keepdims=True)
