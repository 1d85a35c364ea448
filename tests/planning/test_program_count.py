"""Extents are arguments, so changing shapes reuse their programs."""

import dataclasses

import pytest

from axisfold.planning.device.limits import Limits
from axisfold.planning.planner import plan_recipe
from axisfold.planning.posing import pose_problem
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.tensor import Tensor

LARGE_GPU = Limits(workgroup_size=1024, device_class="discrete")
LIMITS = {
    "gpu": dataclasses.replace(
        LARGE_GPU, subgroup_arithmetic=True, subgroup_shuffle=True, subgroup_sizes=(32, 32)
    ),
    "gpu-without-subgroups": LARGE_GPU,
    "cpu": Limits(device_class="cpu"),
}


@pytest.mark.parametrize("limits", LIMITS.values(), ids=LIMITS)
def test_a_thousand_row_sums_need_few_programs(limits):
    shapes = [shape for n in range(1, 513) for shape in ((n, 384), (64, n))]
    problems = (pose_problem(["sum"], Tensor.whole(each, FLOAT32), 1, limits) for each in shapes)
    specs = {step.spec for each in problems for step in plan_recipe(each, limits).passes}
    assert len(specs) <= 40
