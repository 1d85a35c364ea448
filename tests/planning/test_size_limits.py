"""Any shape is planned or refused with little work, however many chunks it needs."""

import math
import tracemalloc
from unittest import mock

import pytest

import axisfold as af
from axisfold.planning.planner import Planner
from support.checks import check
from support.command import fails, succeeds
from support.sweeps import sweep

PROFILE = "webgpu-baseline"
BINDING_FLOATS = 1 << 25


def alternating(rank, first=0):
    return (2,) * rank, tuple(range(first, rank, 2))


HUGE = [
    ((10**12,), 0),
    ((10**6, 10**6), 0),
    ((10**6, 10**6), 1),
    ((10**4, 10**4, 10**4), 1),
    ((0, 10**12), 0),
    ((65_536 * BINDING_FLOATS,), 0),
    ((65_536, BINDING_FLOATS), 1),
    alternating(40),
    alternating(40, first=1),
]


@pytest.mark.parametrize(("shape", "axis"), HUGE)
def test_chunks_that_are_alike_are_planned_once(shape, axis):
    spy = mock.patch.object(Planner, "pass_for", autospec=True, side_effect=Planner.pass_for)
    with spy as planned:
        tracemalloc.start()
        plan = af.plan("var", shape, "float32", axis, profile=PROFILE)
        lines = str(plan).count("\n")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert len(plan.passes) > 10_000
    assert 0 < planned.call_count < 100
    assert lines < 200
    assert peak < 32 << 20


def test_passes_are_the_same_by_index_as_in_turn():
    passes = af.plan("argmax", (7, 3001, 40_009), "float32", 1, profile=PROFILE).passes
    listed = [(each.windows, each.arguments, each.groups) for each in passes]
    assert len(listed) == len(passes) > 20
    for number in range(-len(passes), len(passes)):
        step = passes[number]
        assert (step.windows, step.arguments, step.groups) == listed[number]


@pytest.mark.parametrize(("shape", "axis"), [((10**9, 10**9), 1), alternating(44), alternating(64)])
def test_too_many_chunks_are_refused(shape, axis):
    with pytest.raises(af.UnsupportedError, match="more than 65536 dispatches"):
        af.plan("sum", shape, "float32", axis, profile=PROFILE)


def test_the_rank_is_limited_as_in_numpy():
    shape = (2, 3, 1, 1) * 4 + (1,) * 48
    plan = af.plan("sum", shape, "float32", tuple(range(0, 64, 2)), profile=PROFILE)
    assert math.prod(plan.problem.results[0].shape) == 3**4
    with pytest.raises(af.InvalidValueError, match="at most 64 axes, not 65"):
        af.plan("sum", (1,) * 65, "float32", profile=PROFILE)


def test_the_command_explains_a_trillion_elements_briefly():
    shape = ("--shape", 10**12, "--profile", PROFILE)
    assert succeeds("explain", "sum", *shape, "--source", "wgsl").count("@compute") < 10


@pytest.mark.parametrize(
    ("shape", "what"), [("0x1000000000000000", "a result"), ("1000000000000000", "an input")]
)
def test_the_command_refuses_what_the_host_cannot_hold(shape, what):
    error = fails("reduce", "sum", "--random", shape, "--axis", 0, "--device", "numpy")
    assert f"{what} of float32" in error
    assert "check the shape" in error


@sweep(2, op=("var", "argmin"), first=(0, 1), of=("float32", "uint8"))
def test_many_axes_in_many_chunks(device, op, first, of):
    check(device, op, *alternating(15, first), of=of, limits={"binding_bytes": 4096}, resident=True)


def test_merges_of_chunks_on_a_tiny_grid_come_to_an_end(device):
    limits = {"workgroup_size": 7, "groups_per_dimension": 2}
    check(device, "any", (90, 9), 0, of="bool", limits=limits)
