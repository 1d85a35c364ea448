"""What the WebGPU provider gets wrong or refuses. The CPU provider hides these faults."""

import numpy as np
import onnx
import pytest

from frontends.optimize.models import normal, one_node, tensor
from support.sweeps import sweep

INF, NAN = np.inf, np.nan
OUTLIER = np.float16([[795] + [0] * 767])


def assert_repaired(model, x, right):
    assert all(model.actions) and model.actions
    np.testing.assert_allclose(model.run(x=x).flat[0], right, rtol=2**-10)
    if model.devices:
        assert not np.isclose(model.run_original(x=x).flat[0], right, rtol=0.01)
    else:
        inferred = onnx.shape_inference.infer_shapes(onnx.load(model.path)).graph
        types = {each.name: each.type.tensor_type.elem_type for each in inferred.value_info}
        for node in inferred.node:
            if node.op_type not in ("Cast", "Constant", "Identity"):
                assert types[node.output[0]] != onnx.TensorProto.FLOAT16


@pytest.mark.parametrize(
    ("kind", "values", "right"),
    [
        ("ReduceMean", [100] * 1024, 100),
        ("ReduceMean", [0.01] * 70_000, 0.01),
        ("ReduceSum", [60000, -60000, 60000, -59968], 32),
        ("ReduceL2", [300, 400], 500),
        ("ReduceProd", [1000, 0.001, 1000, 0.001], 1.0008),
        ("ReduceLogSum", [60000, 60000], np.log(120000)),
        ("ReduceLogSumExp", [12, 12], 12 + np.log(2)),
    ],
)
def test_float16_reductions(rewrite, kind, values, right):
    x = np.float16(values)
    assert_repaired(rewrite(one_node(kind, "float16", x.shape, (0,))), x, right)


@pytest.mark.parametrize(
    ("body", "right"),
    [
        ("y = GlobalAveragePool(x)", 300),
        ("y = AveragePool<kernel_shape = [32, 32]>(x)", 300),
        ("s = ReduceSum(x) y = Div(s, n)", 300),
        ("s = ReduceSum(x) t = Max(s, n) y = Div(t, n)", 300),
        ("q = Mul(x, x) s = ReduceSum(q) y = Sqrt(s)", 9600),
        ("q = Mul(x, x) s = ReduceSum(q) m = Div(s, n) e = Add(m, n) y = Sqrt(e)", 301.7),
        ("q = Mul(x, x) s = ReduceMean(q) y = Sqrt(s)", 300),
    ],
)
def test_float16_sums_that_are_then_made_small(rewrite, body, right):
    count = "i = Constant<value_float = 1024.0>() n = Cast<to = 10>(i)"
    model = rewrite(f"g (float16[1,1,32,32] x) => (float16[1,1,1,1] y) {{ {count} {body} }}")
    assert_repaired(model, np.full((1, 1, 32, 32), 300, np.float16), right)


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize(
    ("centring", "right"),
    [("m = ReduceMean<axes = [-1]>(x) c = Sub(x, m)", 27.69), ("c = Identity(x)", 27.71)],
)
def test_written_out_norms(rewrite, centring, right, opset):
    graph = f"""norm (float16[1, 768] x) => (float16[1, 768] y)
    <float two = {{2}}, float e = {{1e-5}}> {{
        eps = Cast<to = 10>(e)
        {centring}
        squares = Pow(c, two)
        variance = ReduceMean<axes = [-1]>(squares)
        shifted = Add(variance, eps)
        deviation = Sqrt(shifted)
        y = Div(c, deviation)
    }}"""
    if opset < 12:  # the exponent has the base's dtype
        graph = graph.replace("squares = Pow(c, two)", "t = Cast<to = 10>(two) squares = Pow(c, t)")
    model = rewrite(graph, opset)
    assert "norm in float32" in model.actions[0]
    assert_repaired(model, OUTLIER, right)


@sweep(
    12,
    centring=("m = ReduceMean<axes = [-1]>(x) c = Sub(x, m)", ""),
    scaling=("n = Div(c, d)", "r = Reciprocal(d) n = Mul(c, r)"),
    ending=("y = Mul(n, gain)", "s = Mul(gain, n) y = Add(s, bias)"),
    opset=(11, 14, 17),
    long=24,
)
def test_norms_that_onnx_runtime_goes_on_to_fuse(rewrite, centring, scaling, ending, opset):
    halves = ", ".join(["14336"] * 768)  # the bits of 0.5
    graph = f"""norm (float16[1, 3, 768] x) => (float16[1, 3, 768] y)
    <float16 two = {{16384}}, float16 eps = {{168}},
     float16[768] gain = {{{halves}}}, float16[768] bias = {{{halves}}}> {{
        {centring}
        q = Pow(c, two)
        v = ReduceMean<axes = [-1]>(q)
        e = Add(v, eps)
        d = Sqrt(e)
        {scaling}
        {ending}
    }}"""
    model = rewrite(graph if centring else graph.replace("(c,", "(x,"), opset)
    right = np.sqrt(767 if centring else 768) / 2 + 0.5 * ("bias" in ending)
    assert len(model.actions) == 1
    np.testing.assert_allclose(model.run(x=np.stack([OUTLIER] * 3, 1))[..., 0], right, rtol=2e-3)


def test_a_float16_norm_between_casts(rewrite):
    graph = """norm (float[1, 768] x) => (float[1, 768] y) {
        narrow = Cast<to = 10>(x)
        squares = Mul(narrow, narrow)
        variance = ReduceMean<axes = [-1]>(squares)
        deviation = Sqrt(variance)
        normal = Div(narrow, deviation)
        y = Cast<to = 1>(normal)
    }"""
    model = rewrite(graph, 13)
    assert model.actions == ["its RMS norm in float32 (4 nodes)"]
    np.testing.assert_allclose(model.run(x=np.float32(OUTLIER))[0, 0], 27.71, rtol=1e-3)


def test_a_value_within_a_norm_is_still_there_for_others(rewrite):
    graph = """norm (float16[1, 768] x) => (float16[1, 1] m, float16[1, 768] y) {
        m = ReduceMean<axes = [-1]>(x)
        c = Sub(x, m)
        squares = Mul(c, c)
        variance = ReduceMean<axes = [-1]>(squares)
        deviation = Sqrt(variance)
        y = Div(c, deviation)
    }"""
    assert rewrite(graph, 13).run(x=OUTLIER) == np.float16(795 / 768)


def test_float16_in_the_kernel_that_adds_in_float32_is_left(rewrite):
    model = rewrite(one_node("ReduceMean", "float16", (1025, 31), (1,)))
    assert not model.changes
    assert (model.run(x=np.full((1025, 31), 30000, np.float16)) == 30000).all()
    assert rewrite(
        one_node("ReduceMean", "float16", ("rows", 31), (1,)), dims={"rows": 2000}
    ).changes


@sweep(12, opset=(7, 8, 11, 13, 18), keepdims=(False, True), length=(2, 65539))
def test_logsumexp(rewrite, opset, keepdims, length):
    rows = [[89, 89], [-200, -200], [3e38, -3e38], [-INF, -INF], [-INF, 5], [INF, 1], [INF, -INF]]
    pairs = np.float32([*rows, [NAN, 1], [1, NAN]])
    x = np.full((len(pairs), length), -INF, np.float32)
    x[:, [0, -1]] = pairs
    model = rewrite(one_node("ReduceLogSumExp", "float32", x.shape, (1,), opset, keepdims), opset)
    with np.errstate(all="ignore"):
        right = np.logaddexp.reduce(pairs, axis=1, keepdims=keepdims)
    np.testing.assert_allclose(model.run(falls_back=opset == 7, x=x), right, rtol=1e-6, strict=True)
    assert "Sub" in model.kinds
    if model.devices:
        assert model.run_original(x=x).flat[0] == INF


def test_logsumexp_over_axes_given_at_run_time(rewrite):
    graph = """g (float[2, 3] x, int64[1] axes) => (float[n] y) {
        y = ReduceLogSumExp<keepdims = 0>(x, axes)
    }"""
    model, x = rewrite(graph), 100 + normal((2, 3))
    for axis in (0, 1):
        found = model.run(x=x, axes=np.array([axis]))
        np.testing.assert_allclose(found, np.logaddexp.reduce(x, axis), rtol=1e-6)


@sweep(
    16,
    kind=("ReduceMin", "ReduceMax", "ArgMin", "ArgMax"),
    dtype=("uint8", "int8"),
    length=(5, 70001),
)
def test_bytes(rewrite, kind, dtype, length):
    x = np.random.default_rng(0).integers(0, 256, (3, length), np.uint8).view(dtype)
    model = rewrite(one_node(kind, dtype, x.shape, (1,)))
    assert model.actions[0] == "in int32"
    # No operator of the provider's makes int8, so the cast of such a result is left to the CPU.
    found = model.run(falls_back=dtype == "int8" and kind.startswith("Reduce"), x=x)
    right = getattr(np, kind.lower().removeprefix("reduce"))(x, 1)
    np.testing.assert_array_equal(found, right, strict=True)
    if model.devices:
        with pytest.raises(Exception, match="CPU EP"):
            model.run_original(falls_back=False, x=x)


@pytest.mark.parametrize(("kind", "reduce"), [("ReduceMax", np.any), ("ReduceMin", np.all)])
def test_booleans(rewrite, kind, reduce):
    model = rewrite(one_node(kind, "bool", (3, "n"), (1,), 20), 20, {"n": 2})
    x = np.bool_([[0, 0], [0, 1], [1, 1]])
    assert model.actions == ["in int32"]
    np.testing.assert_array_equal(model.run(x=x), reduce(x, 1), strict=True)
    if not model.devices:
        np.testing.assert_array_equal(model.run(x=x[:, :0]), reduce(x[:, :0], 1), strict=True)


@pytest.mark.parametrize(
    ("dtype", "length", "is_exact"), [("bool", 9, True), ("int32", 9, False), ("bool", "n", False)]
)
def test_int64_only_where_int32_is_sure_to_hold_it(rewrite, dtype, length, is_exact):
    graph = f"""count ({tensor(dtype, [length])} x) => (int64[1] y) {{
        wide = Cast<to = 7>(x)
        y = ReduceSum(wide)
    }}"""
    model = rewrite(graph, dims={"n": 9} if length == "n" else None)
    assert [bool(action) for action in model.actions] == [is_exact]
    x = np.full(9, 2**31 - 1).astype(dtype)
    assert model.run(falls_back=not is_exact, x=x) == x.sum(dtype=np.int64)


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_wide_dtypes_are_left_with_the_reason(rewrite, dtype):
    (change,) = rewrite(one_node("ReduceMax", dtype, (4,), (0,))).changes
    assert change.action is None and f"refuses {dtype}" in change.reason


def test_bfloat16_which_no_provider_reduces(rewrite):
    graph = """g (float[2] x) => (float[1] y) {
        narrow = Cast<to = 16>(x)
        total = ReduceSum(narrow)
        y = Cast<to = 1>(total)
    }"""
    assert rewrite(graph, check=False).run(falls_back=True, x=np.float32([3, 4])) == 7
