"""Layer norms and RMS norms that an exporter wrote out."""

import numpy as np
import onnx
import pytest

from axisfold.frontends.onnx import Session, load
from axisfold.frontends.trouble import in_onnx
from frontends.onnx_models import in_onnx_runtime, parse

LAYER, RMS = "written-out layer norm", "written-out RMS norm"
CONSTANTS = """<float two = {2}, float one = {1}, float zero = {0}, float eps = {0.25},
    float minus_half = {-0.5}, float[4] g = {1, 2, -3, 4}, float[4] b = {4, 3, 2, 1},
    float[3, 1] column = {3, 1, 2}>"""
CENTRED = "m = Mean(x)  d = Sub(x, m)"
ROOT = "s = Pow(d, two)  v = Mean(s)  e = Add(v, eps)  r = Sqrt(e)"
PYTORCH = f"{CENTRED}  {ROOT}  n = Div(d, r)  p = Mul(n, g)  y = Add(p, b)"
LLAMA = f"""h = Cast<to = 10>(x)  gain = Cast<to = 10>(g)  d = Cast<to = 1>(h)  {ROOT}
    i = Div(one, r)  n = Mul(d, i)  narrow = Cast<to = 10>(n)  y = Mul(gain, narrow)"""
#: The graph, its nodes, and the further inputs of the last of those.
NORMS = {
    "PyTorch": (PYTORCH, [LAYER], "weight bias"),
    "instance norm": (
        f"{CENTRED}  s = Mul(d, d)  v = Mean(s)  e = Add(eps, v)  r = Sqrt(e)  y = Div(d, r)",
        [LAYER],
        "",
    ),
    "channels first": (
        f"{CENTRED}  {ROOT}  again = Sub(x, m)  n = Div(again, r)  y = Mul(column, n)".replace(
            "Mean", "ReduceMean<axes = [1]>"
        ),
        [LAYER],
        "weight",
    ),
    "Keras": (
        f"""{CENTRED}  {ROOT}  i = Reciprocal(r)  f = Mul(i, g)  p = Mul(x, f)  q = Mul(m, f)
        t = Sub(b, q)  y = Add(p, t)""",
        [LAYER],
        "weight bias",
    ),
    "Flax": (
        f"""{CENTRED}  s = Mul(x, x)  ms = Mean(s)  mm = Mul(m, m)  raw = Sub(ms, mm)
        v = Max(zero, raw)  e = Add(v, eps)  i = Pow(e, minus_half)  f = Mul(i, g)  p = Mul(d, f)
        y = Add(p, b)""",
        [LAYER],
        "weight bias",
    ),
    "Llama in float16": (LLAMA, [RMS], "weight"),
    "Gemma": (
        f"d = Neg(x)  {ROOT}  i = Reciprocal(r)  n = Mul(i, d)  w = Add(one, g)  y = Mul(n, w)",
        [RMS],
        "weight",
    ),
    "a narrower result": (
        f"d = Neg(x)  {ROOT}  n = Div(d, r)  h = Cast<to = 10>(n)  w = Cast<to = 10>(g)  "
        "y = Mul(h, w)",
        [RMS],
        "weight",
    ),
    "a residual is no bias": (f"{CENTRED}  {ROOT}  n = Div(d, r)  y = Add(n, x)", [LAYER], ""),
    "others read the mean": (
        f"{CENTRED}  {ROOT}  n = Div(d, r)  y = Sum(n, d)",
        ["ReduceMean", LAYER],
        "",
    ),
    "others read it before the gain": (
        f"{CENTRED}  {ROOT}  n = Div(d, r)  p = Mul(n, g)  y = Sub(p, n)",
        [LAYER],
        "",
    ),
    "centred along another axis": (
        f"m = ReduceMean<axes = [1]>(x)  d = Sub(x, m)  {ROOT}  y = Div(d, r)",
        ["ReduceMean", RMS],
        "",
    ),
    "another numerator": (f"{CENTRED}  {ROOT}  y = Div(x, r)", ["ReduceMean"] * 2, ""),
    "eps after the root": (
        "s = Mul(x, x)  v = Mean(s)  r = Sqrt(v)  e = Add(r, eps)  y = Div(x, e)",
        ["ReduceMean"],
        "",
    ),
    "another power": (
        "s = Pow(x, one)  a = Abs(s)  v = Mean(a)  r = Sqrt(v)  y = Div(x, r)",
        ["ReduceMean"],
        "",
    ),
}


def model_of(body, signature="(float[batch, 3, 4] x) => (y)", constants=CONSTANTS):
    body = body.replace("= Mean", "= ReduceMean<axes = [-1]>")
    return parse(f"g {signature} {constants} {{ {body} }}", opset=14)


@pytest.mark.parametrize("name", NORMS)
def test_forms(one_device, name):
    body, kinds, further = NORMS[name]
    model = model_of(body)
    nodes = load(model, fused=True)
    assert [node.kind for node in nodes] == kinds
    assert (nodes[-1].shape, list(nodes[-1].further)) == (("batch", 3, 4), further.split())
    assert [node.kind for node in load(model)] == ["ReduceMean"] * body.count("Mean")
    feeds = {"x": np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)}
    before = one_device.counters.dispatches
    (result,) = Session(model, one_device, fused=True).run(None, feeds)
    assert one_device.counters.dispatches - before == len(kinds)
    tolerance = 2e-3 if result.dtype == np.float16 else 1e-5
    (expected,) = in_onnx_runtime(model, feeds)
    np.testing.assert_allclose(result, expected, tolerance, tolerance, strict=True)


def test_an_intermediate_that_is_an_output_is_still_computed(one_device):
    model, x = model_of(PYTORCH), np.float32([[[1, 2, 3, 6]] * 3])
    model.graph.output.append(onnx.ValueInfoProto(name="v"))
    _, variances = Session(model, one_device, fused=True).run(None, {"x": x})
    assert variances.ravel().tolist() == [3.5] * 3


def test_a_float16_outlier_is_flagged_and_right(one_device):
    constants = "<float16 two = {16384}, float16 eps = {168}>"  # as bits: 2 and 1e-5
    model = model_of(f"{CENTRED}  {ROOT}  y = Div(d, r)", "(float16[768] x) => (y)", constants)
    (node,) = load(model, fused=True)
    assert node(np.float16([795] + [0] * 767), one_device)[0] == np.float16(27.69)
    assert [each.kind for each in in_onnx(node)] == ["float16 overflow"]
    (widened,) = load(model_of(LLAMA), {"batch": 1}, fused=True)
    assert (widened.dtype, in_onnx(widened)) == ("float16", [])


def test_a_refused_norm_runs_whole_on_onnx_runtime(one_device):
    constants = CONSTANTS.replace("float", "double")
    model, feeds = model_of(PYTORCH, "(double[4] x) => (y)", constants), {"x": np.arange(4.0)}
    session = Session(model, one_device.restricted(float64=False), fused=True)
    with pytest.warns(UserWarning, match="float64"):
        np.testing.assert_allclose(session.run(None, feeds), in_onnx_runtime(model, feeds))


RMS = "s = Mul(x, x)  m = Mean(s)  p = Add(m, eps)  r = Sqrt(p)  y = Div(x, r)"


@pytest.mark.parametrize("shape, kind", [("1,1", "written-out RMS norm"), ("1,1,1", "ReduceMean")])
def test_a_constant_that_adds_an_axis_makes_no_norm(shape, kind):
    model = model_of(RMS, "(float[3, 4] x) => (y)", f"<float[{shape}] eps = {{0.5}}>")
    assert [node.kind for node in load(model, fused=True)] == [kind]


def test_an_eps_that_is_only_a_default_may_be_overridden(one_device):
    model = model_of(RMS, "(float[2] x, float eps) => (y)", "<float eps = {3}>")
    session, x = Session(model, one_device, fused=True), np.float32([1, -1])
    np.testing.assert_allclose(session.run(None, {"x": x}), [x / 2], 1e-6)
    with pytest.warns(UserWarning, match="'eps' was given another value"):
        np.testing.assert_allclose(session.run(None, {"x": x, "eps": np.float32(15)}), [x / 4])
