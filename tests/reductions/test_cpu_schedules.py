"""An OpenCL CPU has schedules of its own, whose wide tiles only large problems get."""

import numpy as np
import pytest

import axisfold as af
from support.checks import check
from support.normalizing import check_normalized
from support.sweeps import sweep

pytestmark = pytest.mark.runtime("opencl")

#: Rows and columns whose last tile is not full, tiny axes, and interleaved ones.
WALKS = [((301, 1031), 1), ((301, 1031), 0), ((100_003, 3), 0), ((37, 41, 211), (0, 2))]


@pytest.fixture
def cpu():
    found = [each for each in af.devices() if each.limits.device_class == "cpu"]
    if not found or found[0].api != "opencl":
        pytest.skip("there is no OpenCL CPU device")
    return found[0]


@sweep(6, walk=WALKS, op=["sum", "max", "argmin", "var"], of=["float32", "float16", "uint8"])
def test_wide_tiles(cpu, walk, op, of):
    check(cpu, op=op, data=walk[0], axis=walk[1], of=of)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_no_barriers_and_a_cache_line_at_a_time(cpu, axis):
    plan = af.plan("sum", (4096, 4099), "float32", axis, device=cpu)
    assert not any("barrier(" in source for source in plan.sources("opencl"))
    assert np.prod(plan.passes[0].schedule.tile) >= 16


def test_a_host_array_is_read_in_place(cpu):
    x = np.ones((300, 1000), np.float32)
    before = cpu.counters.uploaded_bytes
    np.testing.assert_array_equal(af.sum(x, 1, device=cpu), 1000)
    assert cpu.counters.uploaded_bytes == before


#: Few rows, rows that need several parts, and a second kept axis. None fills its last trip or tile.
SWEPT_WALKS = [((131, 33_001), 0), ((9001, 501), 0), ((3, 1030, 1403), 1)]
SWEPT_KINDS = [("mean", "int16"), ("max", "float16"), ("argmin", "float16"), ("var", "float32")]


@sweep(4, walk=SWEPT_WALKS, kind=SWEPT_KINDS)
def test_large_column_walks_read_along_their_rows(cpu, walk, kind):
    op, of = kind
    assert af.plan(op, walk[0], of, walk[1], device=cpu).passes[0].spec.walk.blocked
    check(cpu, op=op, data=walk[0], axis=walk[1], of=of, values="special")


#: Lanes along long rows, whole short ones, pixels, and a kept axis between reduced ones.
LANE_WALKS = [((67, 70_001), 1), ((9001, 501), 1), ((1_500_007, 3), 0), ((61, 73, 1013), (0, 2))]
LANE_OPS = ["sum", "prod", "max", "nanmin", "argmax", "var", "logsumexp", "count_nonzero", "any"]
LANE_DTYPES = ["float32", "float16", "bfloat16", "float64", "int8", "uint16", "int32", "int64"]


@sweep(8, walk=LANE_WALKS, op=LANE_OPS, of=LANE_DTYPES)
def test_lanes_along_any_axis(cpu, walk, op, of):
    assert af.plan(op, walk[0], of, walk[1], device=cpu).passes[0].spec.walk.blocked
    check(cpu, op=op, data=walk[0], axis=walk[1], of=of, values="special")


#: A function, and the keyword and dtype of its second input.
LANE_CALLS = [
    ("mean", "where", "bool"),
    ("var", "where", "bool"),
    ("average", "weights", "float16"),
]


@sweep(4, walk=LANE_WALKS, call=LANE_CALLS, broadcast=[None, 0, -1])
def test_lanes_with_a_second_input(cpu, walk, call, broadcast):
    (shape, axis), (op, name, dtype) = walk, call
    second = list(shape)
    if broadcast is not None:
        second[broadcast] = 1
    plan = af.plan(op, shape, "float32", axis, device=cpu, **{name: af.Spec(tuple(second), dtype)})
    assert plan.passes[0].spec.walk.blocked
    check(cpu, op, shape, axis, **{name: {"data": tuple(second), "of": dtype}})


def test_a_sweep_keeps_its_chains_of_adds_short(cpu):
    check(cpu, "sum", np.full((20_000, 256), 0.1, np.float32), 0)


@pytest.mark.parametrize(("shape", "axis"), [((128, 9001), 0), ((2, 600_001), 1)])
def test_lanes_hand_a_norms_statistics_on(cpu, shape, axis):
    assert af.plan("layer_norm", shape, "float32", axis, device=cpu).passes[0].spec.walk.blocked
    check_normalized(cpu, "layer_norm", shape, axis)
