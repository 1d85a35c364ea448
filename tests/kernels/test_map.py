"""The map kernel shares its walk, and a recipe, with the reductions."""

import numpy as np

from axisfold.engine.memory.host import HostData, as_bytes
from axisfold.planning.copies import add_map
from axisfold.planning.planner import Planner
from axisfold.planning.posing import pose_problem
from axisfold.planning.space.canonical import box_of
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
from axisfold.tensors.dtypes import FLOAT32, INT32
from axisfold.tensors.tensor import Tensor


def test_one_recipe_chains_a_cast_and_a_reduction(device):
    x = np.random.default_rng(0).uniform(-50, 50, (9, 37)).astype(np.float32)
    floats, integers = (Tensor.whole(x.shape, dtype) for dtype in (FLOAT32, INT32))
    problem = pose_problem(["sum"], integers, 1, device.limits)
    planner = Planner(problem, device.limits)
    builder = planner.builder
    given = Operand.of(SOURCE, builder.add_tensor("input", floats), floats)
    sinks = tuple(planner.add_results(problem.results))
    between = builder.temporary("scratch", integers.bindable_bytes)

    cast = box_of(x.shape, {}, [(floats, (0, 1)), (integers, (0, 1))])
    add_map(builder, Job(cast, (given,), (Operand.of(SINK, between, integers),)).canonical())
    rows = box_of(x.shape, {1: 0}, [(integers, (0, 1)), (problem.results[0], (0,))])
    planner.solve(Job(rows, (Operand.of(SOURCE, between, integers),), sinks).canonical(), depth=1)

    result = np.empty(len(x), np.int64)
    executable = device.hardware.backend.prepare(builder.recipe())
    executable.run_on_host([HostData.of(x)], [as_bytes(result)])
    np.testing.assert_array_equal(result, x.astype(np.int32).sum(axis=1))
