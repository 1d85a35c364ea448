"""Softmax, the norms, top-k, scans and pools, in the forms that ONNX's node tests leave out."""

import itertools

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import axisfold as af
from axisfold.frontends.bounded_extents import with_extents
from axisfold.frontends.onnx import Backend, Session, load, observe
from axisfold.frontends.verification import compare
from frontends.onnx_models import in_onnx_runtime, parse

SHAPE = (2, 4, 3, 5)
CONSTANTS = """<float[5] w = {1, 2, -3, 4, 5}, float[3, 1] column = {3, 1, 2},
    float[4] c = {1, 2, 3, -4}, float[2] pair = {2, -3}, int64[1] two = {2}, int32 last = {-1}>"""
#: An opset, and nodes of which the last is the subject.
FORMS = {
    "softmax from an axis on": (11, "y = Softmax<axis = 2>(x)"),
    "softmax's first default": (7, "y = LogSoftmax(x)"),
    "a broadcast gain": (17, "y = LayerNormalization<axis = 2>(x, column, w)"),
    "only the deviation": (17, "y, , z = LayerNormalization<epsilon = 0.5>(x, w)"),
    "before it was standard": (11, "y = LayerNormalization(x, w, w)"),
    "simplified": (14, "y, z = SimplifiedLayerNormalization<axis = -1>(x, w)"),
    "a computed gain": (23, "g = Mul(x, w)  y = RMSNormalization(x, g)"),
    "a gain for each group": (18, "y = GroupNormalization<num_groups = 2>(x, pair, pair)"),
    "a gain for each channel": (21, "y = GroupNormalization<num_groups = 2>(x, c, c)"),
    "float16": (17, "h = Cast<to = 10>(x)  g = Cast<to = 10>(w)  y, z = LayerNormalization(h, g)"),
    "k as an attribute": (9, "y, z = TopK<k = 2, axis = 1>(x)"),
    "the least": (11, "y, z = TopK<largest = 0>(x, two)"),
    "a scan": (14, "y = CumSum<exclusive = 1, reverse = 1>(x, last)"),
    "a mean": (7, "y = AveragePool<kernel_shape = [3, 5]>(x)"),
    "a power": (18, "y = LpPool<kernel_shape = [3, 5], p = 3>(x)"),
    "indices": (12, "y, z = MaxPool<kernel_shape = [3, 5]>(x)"),
    "indices by column": (12, "y, z = MaxPool<kernel_shape = [3, 5], storage_order = 1>(x)"),
}


def model_of(opset, body, shape=SHAPE):
    model = parse(
        f"g (float{list(shape)} x) => (y) {CONSTANTS} {{ {body} }}".replace("'", ""), opset
    )
    if "z" in model.graph.node[-1].output:
        model.graph.output.append(onnx.ValueInfoProto(name="z"))
    return model


def values(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("name", FORMS)
def test_a_session_agrees_with_onnx_runtime(one_device, name):
    model, feeds = model_of(*FORMS[name]), {"x": values(*SHAPE)}
    assert load(model) == []
    (node,) = load(model, fused=True)
    assert node.kind == model.graph.node[-1].op_type and node.refusal_on(one_device) is None
    before = one_device.counters.dispatches
    results = Session(model, one_device, fused=True).run(None, feeds)
    assert one_device.counters.dispatches - before == 1
    if name == "a gain for each group":  # ONNX Runtime refuses that opset's as deprecated
        grouped, pair = feeds["x"].reshape(2, 2, -1), np.float32([[2], [-3]])
        centred = grouped - grouped.mean(2, keepdims=True)
        normal = centred / np.sqrt(grouped.var(2, keepdims=True) + 1e-5)
        wanted = [(normal * pair + pair).reshape(SHAPE)]
    else:
        wanted = in_onnx_runtime(model, feeds)
        (seen,) = observe(model, feeds, {}, fused=True)
        assert compare(seen, one_device).status == "same"
    for result, expected in zip(results, wanted, strict=True):
        tolerance = 2e-3 if result.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(result, expected, tolerance, tolerance, strict=True)


def test_later_outputs_reach_the_next_segment(one_device):
    body = """n, mean = LayerNormalization(x, w)  best, at = TopK(n, two)
        picked = GatherElements<axis = 3>(x, at)  y = Add(picked, mean)"""
    model, feeds = model_of(17, body), {"x": values(*SHAPE)}
    (result,) = Session(model, one_device, fused=True).run(None, feeds)
    np.testing.assert_allclose(result, in_onnx_runtime(model, feeds)[0], atol=1e-5)


def test_an_unsorted_top_k_is_compared_in_order(one_device):
    model = model_of(11, "k = Mul(two, two)  y, z = TopK<sorted = 0>(x, k)", (8, 64))
    (seen,) = observe(model, {}, {}, fused=True)
    assert compare(seen, one_device).status == "same"
    assert load(model, fused=True)[0].options["k"] == 4


def test_a_node_holds_a_constant_gain_and_takes_any_other(one_device):
    body = "n = RMSNormalization(x, w)  g = Mul(x, w)  y = RMSNormalization(n, g)"
    constant, computed = load(model_of(23, body), fused=True)
    x, w = values(*SHAPE), np.float32([1, 2, -3, 4, 5])
    normal = x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(constant(af.asarray(x, one_device)).numpy(), normal * w, 1e-5)
    np.testing.assert_allclose(computed(x, one_device, weight=x), normal * x, 1e-5)
    with pytest.raises(af.Error, match="needs weight="):
        computed(x, one_device)
    with pytest.raises(af.Error, match=r"takes weight of shape \(5,\), not \(4,\)"):
        constant(x, one_device, weight=w[:4])


@pytest.mark.parametrize(
    ("kind", "attributes", "x", "expected"),
    [
        (
            "LpNormalization",
            {},
            [[0, 0], [3e30, 4e30], [3e-25, 4e-25]],
            [[0, 0], *[[0.6, 0.8]] * 2],
        ),
        ("MeanVarianceNormalization", {"axes": [0]}, [0.1] * 7, [0] * 7),
    ],
)
def test_extremes(one_device, kind, attributes, x, expected):
    node = onnx.helper.make_node(kind, ["x"], ["y"], **attributes)
    (result,) = Backend.run_node(node, [np.float32(x)], one_device)
    np.testing.assert_allclose(result, expected, 1e-6)


def test_a_pool_is_a_node_exactly_where_its_one_window_holds_the_map():
    x, device, found = np.float32([[[1, 10, 100]]]), af.device("numpy"), 0
    paddings = ["pads = [0, 0]", "pads = [1, 0]", "pads = [1, 1]", 'auto_pad = "SAME_UPPER"']
    for kernel, stride, padding, ceil in itertools.product((2, 3, 4, 5), (1, 3), paddings, (0, 1)):
        is_same = "auto" in padding
        if (is_same and (ceil or kernel < stride)) or kernel > x.size + padding.count("1"):
            continue
        given = f"kernel_shape = [{kernel}], strides = [{stride}], {padding}, ceil_mode = {ceil}"
        model = model_of(22, f"y = AveragePool<{given}, count_include_pad = 1>(x)", x.shape)
        (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
        nodes = load(model, fused=True)
        assert len(nodes) == (expected.size == 1 and round(expected.item() * kernel) == 111), given
        found += len(nodes)
        for node in nodes:
            np.testing.assert_allclose(node(x, device), expected, 1e-6)
    assert found > 5


def test_a_pool_over_an_open_map_is_decided_for_each_input(one_device):
    model = model_of(18, "y = MaxPool<kernel_shape = [3]>(x)", (1, 2, "n"))
    assert "give --dim n=N" in load(model, fused=True)[0].refusal
    assert [len(load(model, {"n": n}, fused=True)) for n in (3, 4)] == [1, 0]
    session = Session(model, one_device, fused=True)
    for extent, dispatches in [(3, 1), (4, 0)]:
        feeds, before = {"x": values(1, 2, extent)}, one_device.counters.dispatches
        np.testing.assert_array_equal(session.run(None, feeds), in_onnx_runtime(model, feeds))
        assert one_device.counters.dispatches - before == dispatches


@pytest.mark.parametrize("body", ["y = ReduceMax(x)", "y = Softmax<axis = 0>(x)"])
def test_an_open_extent_may_become_a_dimension(body):
    (node,) = load(model_of(13, body, ("n", 5)), fused=True)
    plan = with_extents(node, {"n": af.Dim("n", 64)}).plan("numpy")
    for x in (values(3, 5), values(64, 5)):
        np.testing.assert_allclose(plan(x), node(x, "numpy"), 1e-6)


def test_a_malformed_operator_is_named():
    with pytest.raises(af.InvalidValueError, match="has a bad GroupNormalization"):
        load(model_of(21, "y = GroupNormalization(x, c, c)"), fused=True)
