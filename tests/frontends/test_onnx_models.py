"""Whole ONNX models: finding their reductions, and running them split."""

import numpy as np
import onnx
import pytest

import axisfold as af
from axisfold.frontends.bounded_extents import with_extents
from axisfold.frontends.models import find_reductions
from axisfold.frontends.onnx import Session, load
from frontends.onnx_models import LAYER_NORM, in_onnx_runtime, parse, save

BRANCHES = """g (float[3, 8] x, bool flag) => (float[3, 1] y) <int64[1] a = {1}> {
    negated = Neg(x)
    top = ReduceMax(x, a)
    y = If(flag) <
        then_branch = yes () => (float[3, 1] t) { s = ReduceSum(negated, a)  t = Add(s, top) },
        else_branch = no () => (float[3, 1] e) { e = Identity(top) }
    >
}"""
SPLITS = {
    "a sequence across a reduction": """g (float[3, 8] x) => (float[3, 9] y) <int64[1] a = {1}> {
        parts = SequenceConstruct(x)
        top = ReduceMax(x, a)
        more = SequenceInsert(parts, top)
        y = ConcatFromSequence<axis = 1>(more)
    }""",
    "computed axes": """g (float[3, 8] x) => (float[3, 1] y) <int64[1] one = {1}> {
        a = Neg(one)
        y = ReduceMax(x, a)
    }""",
    "unsorted nodes": """g (float[3, 8] x) => (float[3, 1] y) <int64[1] a = {1}> {
        y = Neg(top)
        top = ReduceMax(negated, a)
        negated = Neg(x)
    }""",
    "outputs that are not computed": """
    g (float[3, 8] x) => (float[3, 8] x, int64[1] a, float[3, 1] y) {
        a = Constant<value = int64[1] {1}>()
        y = ReduceMax(x, a)
        unused = Neg(y)
    }""",
    "a constant input": """g (float[3, 8] x) => (float[3, 8] y) <float[2] w = {1, 2}> {
        top = ReduceMax(w)
        y = Add(x, top)
    }""",
    "an input with a default": """
    g (float[3, 8] x, int64[1] a) => (float[3, 1] y) <int64[1] a = {1}> { y = ReduceMax(x, a) }""",
    "a local function": """g (float[3, 8] x) => (float[3, 1] y) { y = local.top(x) }
    <domain: "local", opset_import: ["" : 18]>
    top (v) => (t) { a = Constant<value_ints = [1]>()  t = ReduceMax(v, a) }""",
    "bfloat16 across a reduction": """g (float[3, 8] x) => (float[3, 8] y) <int64[1] a = {1}> {
        narrow = Cast<to = 16>(x)
        top = ReduceMax(x, a)
        wide = Cast<to = 1>(narrow)
        y = Add(wide, top)
    }""",
}


def values(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def check(path, session, feeds, reductions):
    before = session.device.counters.dispatches
    results = session.run(None, feeds)
    assert session.device.counters.dispatches - before == reductions
    for result, expected in zip(results, in_onnx_runtime(path, feeds), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5, strict=True)


def test_one_session_takes_any_shape(device, tmp_path):
    path = save(tmp_path, LAYER_NORM)
    session = Session(path, device)
    for shape in [(2, 5, 8), (1, 7, 8)]:
        check(path, session, {"x": values(*shape)}, reductions=3)


@pytest.mark.parametrize("name", SPLITS)
def test_splitting(one_device, tmp_path, name):
    path = save(tmp_path, SPLITS[name])
    check(path, Session(path, one_device), {"x": values(3, 8)}, reductions=1)


@pytest.mark.parametrize("flag", [True, False])
def test_control_flow_stays_in_onnx_runtime(one_device, tmp_path, flag):
    path = save(tmp_path, BRANCHES)
    check(path, Session(path, one_device), {"x": values(3, 8), "flag": np.array(flag)}, 1)
    outer, inner = find_reductions(path)
    assert outer.refusal_on(one_device) is None
    assert "inside control flow (If)" in inner.refusal_on(one_device)


def test_an_old_model_lists_its_weights_as_inputs(one_device, tmp_path):
    graph = """g (float[3, 8] x, float[1] w) => (float[3, 1] y) <float[1] w = {2}> {
        scaled = Mul(x, w)
        y = ReduceMax<axes = [1]>(scaled)
    }"""
    path = save(tmp_path, graph, opset=7, ir_version=3)
    check(path, Session(path, one_device), {"x": values(3, 8)}, reductions=1)


def test_external_data(one_device, tmp_path):
    model = parse("""g (float[3, 8] x) => (float[3, 1] y) {
        wide = MatMul(x, w)
        y = ReduceMax(wide, a)
    }""")
    for name, held in {"w": values(8, 64), "a": np.int64([1])}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(held, name))
    whole, path = tmp_path / "whole.onnx", tmp_path / "model.onnx"
    onnx.save(model, whole)
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    check(whole, Session(path, one_device), {"x": values(3, 8)}, reductions=1)
    assert [(node.shape, node.axes) for node in find_reductions(path)] == [((3, 64), (1,))]
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(af.Error, match=r"weights\.bin, which is missing"):
        Session(path, one_device)


def test_a_refused_node_runs_on_onnx_runtime_and_says_so(one_device, tmp_path):
    path = save(tmp_path, "g (double[4] x) => (double[1] y) { y = ReduceSum(x) }")
    session = Session(path, one_device.restricted(float64=False))
    with pytest.warns(UserWarning, match="'y' ran on ONNX Runtime: .*float64"):
        check(path, session, {"x": np.arange(4.0)}, reductions=0)
    assert list(session.refusals) == ["y"]


def test_a_bfloat16_reduction_between_segments(one_device):
    model = parse("""g (float[300] x) => (float y) {
        narrow = Cast<to = 16>(x)
        total = ReduceSum<keepdims = 0>(narrow)
        y = Cast<to = 1>(total)
    }""")
    assert Session(model, one_device).run(None, {"x": np.ones(300, np.float32)}) == [300]


def test_chosen_outputs(one_device):
    (best,) = Session(parse(LAYER_NORM), one_device).run(["best"], {"x": values(2, 5, 8)})
    assert (best.shape, best.dtype) == ((2, 5), np.int64)


@pytest.mark.parametrize(
    ("outputs", "feeds", "message"),
    [
        (None, {}, "needs a value for x"),
        (None, {"z": values(1, 1, 8)}, "no input 'z'; it has x"),
        (None, {"x": values(1, 1, 7)}, "takes shape"),
        (None, {"x": np.ones((1, 1, 8))}, "takes float32, not float64"),
        (["mean"], {"x": values(1, 1, 8)}, "no output 'mean'; it has y, best"),
    ],
)
def test_bad_arguments(one_device, outputs, feeds, message):
    with pytest.raises(af.InvalidValueError, match=message):
        Session(parse(LAYER_NORM), one_device).run(outputs, feeds)


def test_open_extents(one_device, tmp_path):
    path = save(tmp_path, LAYER_NORM)
    node, *_ = find_reductions(path, {"batch": 2})
    assert node.shape == (2, "length", 8)
    with pytest.raises(af.UnsupportedError, match="give --dim length=N"):
        node.plan(profile="mali")
    x = values(2, 5, 8)
    np.testing.assert_allclose(node(x, one_device), x.mean(2, keepdims=True), atol=1e-6)
    nodes = find_reductions(path, {"batch": 2, "length": 5})
    assert [node.plan(profile="mali").problem.result_shape for node in nodes] == [
        (2, 5, 1),
        (2, 5, 1),
        (2, 5),
    ]


def test_shapes_that_inference_misses_come_from_running_the_model(tmp_path):
    graph = """g (float[64, 64] x, int64[1] a) => (float y, int64 z, float w) <float half = {0.5}> {
        smooth = com.microsoft.Gelu(x)
        y = ReduceSum<keepdims = 0>(smooth)
        large = Greater(x, half)
        places = NonZero(large)
        z = ReduceMax<keepdims = 0>(places)
        w = ReduceMin(x, a)
    }"""
    fixed, from_data, axes_from_data = find_reductions(save(tmp_path, graph))
    assert (fixed.shape, fixed.dtype, from_data.shape) == ((64, 64), "float32", (2, "?"))
    assert axes_from_data.refusal == "its axes are known only at run time"


def test_bounds_name_the_extents_that_inference_misses():
    graph = """g (float[batch, n, 6] x) => (a, b, c)
    <int64[2] pairs = {-1, 2}, int64[1] zero = {0}, int64[1] nine = {9}, int64[1] one = {1}> {
        smooth = com.microsoft.Gelu(x)
        a = ReduceMax(smooth)
        folded = Reshape(smooth, pairs)
        b = ReduceMax(folded)
        start = Slice(smooth, zero, nine, one)
        c = ReduceMax(start)
    }"""
    nodes = load(parse(graph), bounds={"batch": (1, 4), "n": (2, 50)})
    assert [n.shape for n in nodes] == [("batch", "n", 6), ("3*batch*n", 2), ("batch", "?", 6)]
    assert with_extents(nodes[1], {"batch": 2, "n": 7}).shape == (42, 2)
    with pytest.raises(af.InvalidValueError, match="at batch=1, n=3, ONNX Runtime cannot run"):
        load(parse(graph.replace("{-1, 2}", "{-1, 4}")), bounds={"batch": (1, 4), "n": (2, 3)})
