"""A kernel is right at every extent that its conditions admit, not only the one it was made for."""

import random
from dataclasses import replace

import numpy as np
import pytest

import axisfold as af
from axisfold.engine.memory.host import HostData, as_bytes
from axisfold.planning.schedule.launch import launch_arguments
from axisfold.planning.space.tiling import Tiling
from axisfold.planning.tasks import plan_recipe
from support.oracle import expect
from support.schedules import large_job
from support.sweeps import sweep

CALLS = [("sum", "float32"), ("var", "float32"), ("argmax", "int8"), ("mean", "uint8")]
OTHER_SHAPES = 60
RUNS = 3


def moved_to(first, plan):
    """Another plan's recipe with the kernel of `first`; or what keeps that from serving."""
    job, walk = plan.passes[0].job, first.spec.walk
    if len(job.box.axes) != len(walk.axes):
        return "axes"
    tiling = Tiling(job, first.schedule.tile)
    if (tiling.inputs, tiling.outputs) != (walk.inputs, walk.outputs):
        return "alignment"
    recipe = plan_recipe(plan.problem, plan.device.limits, schedule=first.schedule)
    (own,) = recipe.passes
    arguments = {
        **own.arguments,
        **launch_arguments(tiling, own.schedule, walk, own.windows, own.groups),
    }
    if not all(each.holds(arguments) for each in first.spec.conditions):
        return "conditions"
    return replace(recipe, passes=(replace(own, spec=first.spec, arguments=arguments),))


@pytest.mark.runtime("vulkan")
@sweep(6, call=CALLS, axis=(0, 1), seed=range(6))
def test_other_extents_within_the_conditions(call, axis, seed):
    (op, dtype), rng, outcomes = call, random.Random(seed), []
    shape = [rng.choice((304, 1201, 4000)), rng.choice((48, 51))][:: 1 if axis == 0 else -1]
    with large_job(af.device("vulkan"), "unsplit", seed) as device:
        (first,) = af.plan(op, shape, dtype, axis, device=device).passes
    for _ in range(OTHER_SHAPES):
        other = list(shape)
        other[axis] = max(
            shape[axis] + 16 * round(rng.choice((2, 40, 900)) * rng.uniform(-1, 1)), 32
        )
        other[1 - axis] += 16 * rng.randint(0, 2)
        plan = af.plan(op, other, dtype, axis, device=device)
        outcomes.append(recipe := moved_to(first, plan))
        if not isinstance(recipe, str) and other != shape and outcomes.count("ran") < RUNS:
            x = np.random.default_rng(seed).integers(0, 100, other).astype(dtype)
            result = np.empty(plan.problem.result_shape, plan.problem.results[0].dtype.numpy)
            device.hardware.backend.prepare(recipe).run_on_host(
                [HostData.of(x)], [as_bytes(result)]
            )
            expect(op, x, axis).assert_matches(result)
            outcomes.append("ran")
    assert "ran" in outcomes


def test_a_shader_states_its_conditions():
    plan = af.plan("argmax", (8, 3000), "int16", 1, profile="mali", strategy="serial")
    header = plan.source("wgsl").replace("\n// ", " ")
    assert "count is at most 65536" in header  # so that a position fits beside its rank
    assert f"axis0_extent is a multiple of {plan.passes[0].schedule.tile[0]}" in header
