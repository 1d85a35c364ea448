"""Long and transposed reductions, in stages."""

import numpy as np
import pytest

from frontends.optimize.models import normal, one_node
from support.sweeps import sweep

REFERENCES = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMin": np.min,
    "ReduceMax": np.max,
    "ReduceSumSquare": lambda x, **how: np.sum(x * x, **how),
    "ReduceL1": lambda x, **how: np.sum(abs(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "ReduceLogSum": lambda x, **how: np.log(np.sum(x, **how)),
    "ReduceLogSumExp": lambda x, **how: np.log(np.sum(np.exp(x), **how)),
}
#: Each with a shape and axes. 262,147 is prime.
CLIFFS = {
    "whole": ((512, 512), None),
    "prime": ((262147,), (0,)),
    "prime rows": ((262147, 2), (0,)),
    "rows": ((3, 65536), (-1,)),
    "columns": ((1024, 1024), (0,)),
    "image": ((240, 320, 3), (1, 0)),
    "apart": ((64, 4, 1024), (0, -1)),
}


def values_for(kind, shape):
    """No element is one that padding could be mistaken for."""
    if kind == "ReduceProd":
        x = np.ones(shape, np.float32)
        x.flat[[0, 77, -1]] = 2, -3, 5
        return x
    x = 1 + abs(normal(shape))
    return -x if kind in ("ReduceMax", "ReduceLogSumExp") else x


def assert_reduces(found, kind, x, axes, keepdims=False):
    expected = REFERENCES[kind](x.astype(np.float64), axis=axes, keepdims=keepdims)
    np.testing.assert_allclose(found, expected.astype(x.dtype), rtol=2e-5, strict=True)


@sweep(60, kind=REFERENCES, case=CLIFFS, opset=(8, 10, 11, 13, 18, 21), keepdims=(False, True))
def test_cliffs(rewrite, kind, case, opset, keepdims):
    shape, axes = CLIFFS[case]
    if opset < 11 and axes:
        axes = tuple(axis % len(shape) for axis in axes)
    model = rewrite(one_node(kind, "float32", shape, axes, opset, keepdims), opset)
    assert any(action.startswith("cascade") for action in model.actions)
    x = values_for(kind, shape)
    assert_reduces(model.run(x=x), kind, x, axes, keepdims)


@sweep(16, kind=REFERENCES, opset=(11, 18))
def test_open_extents_stay_open(rewrite, kind, opset):
    graph = one_node(kind, "float32", ("batch", "length", "width"), (1,), opset)
    model = rewrite(graph, opset, {"batch": 1, "length": 1 << 18, "width": 2})
    assert any(action.startswith("cascade") for action in model.actions)
    for shape in [(2, 1, 50), (3, 1001, 1), (1, 4096, 2)]:
        x = values_for(kind, shape)
        assert_reduces(model.run(falls_back=True, x=x), kind, x, 1)
    if not model.devices:  # the WebGPU provider's ReduceMax takes no empty input
        assert model.run(x=normal((0, 5, 2))).shape == (0, 2)


def test_open_kept_extents_need_no_shape_arithmetic(rewrite):
    model = rewrite(one_node("ReduceMean", "float32", ("n", 65536, "c"), (1,)), check=False)
    assert "Reshape" in model.kinds and "Shape" not in model.kinds
    x = values_for("ReduceMean", (2, 65536, 3))
    assert_reduces(model.run(x=x), "ReduceMean", x, 1)


def test_a_stale_declaration_is_not_taken_for_a_fixed_extent(rewrite):
    graph = """opened (float[n] x) => (float y) <float[1048576] negated> {
        negated = Neg(x)
        y = ReduceMax<keepdims = 0>(negated)
    }"""
    model = rewrite(graph, dims={"n": 1 << 20})
    assert model.actions and "Shape" in model.kinds


def test_sizes_that_only_a_run_shows(rewrite):
    graph = """computed (float[1] x, int64[1] n) => (float y) {
        long = Tile(x, n)
        y = ReduceSum<keepdims = 0>(long)
    }"""
    model = rewrite(graph, feeds={"n": np.array([1 << 20])})
    assert model.actions
    assert model.run(falls_back=True, x=np.float32([3]), n=np.array([7])) == 21


@pytest.mark.parametrize(("kind", "reduce"), [("Average", np.mean), ("Max", np.max)])
def test_global_pools(rewrite, kind, reduce):
    model = rewrite(f"g (float[1,2,256,256] x) => (float[1,2,1,1] y) {{ y = Global{kind}Pool(x) }}")
    x = 5 + normal((1, 2, 256, 256))
    assert model.actions and model.kinds[-1] == f"Global{kind}Pool"
    np.testing.assert_allclose(model.run(x=x), reduce(x, (2, 3), keepdims=True), rtol=1e-5)


def test_padding_that_would_cost_more_than_it_saves_is_named(rewrite):
    (change,) = rewrite(one_node("ReduceSum", "float32", (1031, 1021), (0,))).changes
    assert change.action is None and "transposed" in change.reason and "pad" in change.reason


def test_integer_extremes_are_exact_and_integer_sums_are_left(rewrite):
    x = np.random.default_rng(0).integers(2**30, 2**31, 262147, np.int32)
    model = rewrite(one_node("ReduceMin", "int32", x.shape, (0,)))
    assert all(model.actions) and model.run(x=x) == x.min()
    assert rewrite(one_node("ReduceSum", "int32", x.shape, (0,))).actions == [None]


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((1, 2048, 7, 7), (2, 3)), ((128, 20001), (0,)), ((8, 16, 768), (2,)), ((0, 1 << 20), (1,))],
)
def test_what_runs_well_is_left_as_it_is(rewrite, shape, axes):
    model = rewrite(one_node("ReduceMean", "float32", shape, axes))
    assert not model.changes and model.path.read_bytes() == model.original.read_bytes()
