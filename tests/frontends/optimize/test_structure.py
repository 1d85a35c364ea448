"""Branches, bodies, functions, and the names and metadata that stay."""

import numpy as np
import onnx
import pytest

from frontends.optimize.models import normal

LOG_TWO = np.log(2)


def test_branches_and_bodies(rewrite):
    graph = """nested (float[batch, 65536] x, bool first) => (float[batch, 1] y)
    <int64[1] last = {1}, int64 trips = {1}> {
        y = If(first) <
            then_branch = a () => (float[batch, 1] out) { out = ReduceLogSumExp(x, last) },
            else_branch = b () => (float[batch, 1] out) {
                start = ReduceMax(x, last)
                out = Loop(trips, "", start) <
                    body = c (int64 i, bool go, float[batch, 1] sum)
                        => (bool on, float[batch, 1] more) {
                        on = Identity(go)
                        mean = ReduceMean(x, last)
                        more = Add(sum, mean)
                    }>
            }>
    }"""
    model, x = rewrite(graph, dims={"batch": 1}), 100 + normal((2, 65536))
    assert {each.node for each in model.changes} >= {"out", "start", "mean"}
    found = model.run(falls_back=True, x=x, first=np.array(True))
    np.testing.assert_allclose(found[:, 0], np.logaddexp.reduce(x.astype(float), 1), rtol=1e-6)
    found = model.run(falls_back=True, x=x, first=np.array(False))
    np.testing.assert_allclose(found[:, 0], x.max(1) + x.mean(1), rtol=1e-6)


def test_a_function_is_inlined_only_if_that_repairs_something(rewrite):
    graph = """calls (float[2] x) => (float[1] y) {{ t = local.negate(x) y = local.outer(t) }}
    <domain: "local", opset_import: ["" : 18]> negate (a) => (b) {{ b = Neg(a) }}
    <domain: "local", opset_import: ["local" : 1]> outer (a) => (b) {{ b = local.inner(a) }}
    <domain: "local", opset_import: ["" : 18]> inner (a) => (b) {{ b = {}(a) }}"""
    model = rewrite(graph.format("ReduceLogSumExp"))
    assert model.kinds[0] == "negate" and "outer" not in model.kinds
    np.testing.assert_allclose(model.run(x=np.float32([-89, -89])), 89 + LOG_TWO, rtol=1e-6)
    model = rewrite(graph.format("ReduceSum"))
    assert model.path.read_bytes() == model.original.read_bytes()


def test_what_cannot_be_known_without_a_run_is_named(rewrite):
    graph = """hidden (float[2] x) => (float[1] y) {
        smooth = com.microsoft.Gelu(x)
        y = ReduceLogSumExp(smooth)
    }"""
    (change,) = rewrite(graph, check=False).changes
    assert change.action is None and "only at run time" in change.reason
    assert rewrite(graph).actions == ["subtract the maximum first"]


def test_new_names_avoid_those_in_use(rewrite):
    graph = """clash (float[2] x) => (float[1] y, float[2] "y/Sub") {
        y = ReduceLogSumExp(x)
        "y/Sub" = Neg(x)
    }"""
    np.testing.assert_allclose(rewrite(graph).run(x=np.float32([89, 89])), 89 + LOG_TWO, rtol=1e-6)


def test_axes_that_a_caller_may_override_are_not_taken_as_constant(rewrite):
    graph = """default (float[65536, 2] x, int64[1] axes) => (float[a, b] y) <int64[1] axes = {0}> {
        y = ReduceSum(x, axes)
    }"""
    assert not rewrite(graph).changes


def test_the_oldest_ir_gains_no_input(rewrite):
    graph = "old (float[262147] x) => (float[1] y) { y = ReduceLogSumExp(x) }"
    model = rewrite(graph, 8, ir_version=3)
    assert len(model.actions) == 3 and not onnx.load(model.path).graph.initializer


def test_random_operators_draw_the_same_in_both_models(rewrite):
    graph = """noisy (float[2] x) => (float[2] y) {
        total = ReduceLogSumExp(x)
        noise = RandomNormalLike(x)
        y = Add(total, noise)
    }"""
    (noise,) = (n for n in onnx.load(rewrite(graph).path).graph.node if n.output == ["noise"])
    assert not noise.attribute


@pytest.mark.parametrize("planned, given", [(1, 2), (2, 1)])
def test_a_rank_that_depends_on_an_open_extent_stays_open(rewrite, planned, given):
    graph = """squeezed (float[batch, 65536] x) => (float[n] y) <int64[1] flat = {-1}> {
        rows = Squeeze(x)
        best = ArgMax<axis = -1>(rows)
        total = ReduceLogSumExp<keepdims = 0>(rows, flat)
        number = Cast<to = 1>(best)
        numbers = Reshape(number, flat)
        y = Add(total, numbers)
    }"""
    model, x = rewrite(graph, dims={"batch": planned}), normal((given, 65536))
    assert model.actions == ["subtract the maximum first"]
    expected = np.logaddexp.reduce(x.astype(float), 1) + x.argmax(1)
    np.testing.assert_allclose(model.run(falls_back=True, x=x), expected, rtol=1e-6)
