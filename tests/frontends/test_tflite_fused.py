"""TFLite's softmax, norms, top-k, scans and pools, against LiteRT's interpreter."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import axisfold as af
from axisfold.frontends.tflite import load, observe
from axisfold.frontends.verification import compare
from frontends.tflite_models import Graph, in_litert
from support.command import fails, succeeds
from support.sweeps import sweep

NHWC = (2, 3, 5, 6)
QUANTS = {"float32": None, "int8": ([0.05], [-3]), "uint8": ([0.05], [125]), "int16": ([2e-4], [0])}
VALID, SAME = schema.Padding.VALID, schema.Padding.SAME


def values(dtype, shape=NHWC):
    generator = np.random.default_rng(0)
    if dtype == "float32":
        return generator.normal(0, 4, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return generator.integers(limits.min, limits.max, shape).astype(dtype)


def check(graph, folder, device, x=None, steps=1):
    """Its one node agrees with LiteRT, called and in `verify`, and is found only if asked for."""
    path, x = graph.save(folder), values(graph.like[0]) if x is None else x
    (node,), (seen,) = load(path, fused=True), observe(path, {"x": x}, {}, fused=True)
    assert [each.kind for each in load(path)] == [each.kind for each in node.parts]
    returned = node(x, device), in_litert(path, x)
    for ours, theirs in zip(*(r if isinstance(r, tuple) else (r,) for r in returned), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
        else:
            assert abs(ours.astype(object) - theirs).max() <= (steps if node.quant else 0)
    assert compare(seen, device).status in ("same", "differs")[: 1 + (steps > 1)]
    return node


#: The kind, the input's dtype, and the dtype, scale and zero point that LiteRT wants of the result.
ROWS = [
    *((kind, "float32", None) for kind in ("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION")),
    ("SOFTMAX", "int8", ("int8", 1 / 256, -128)),
    ("SOFTMAX", "uint8", ("uint8", 1 / 256, 0)),
    ("SOFTMAX", "int8", ("int16", 1 / 65536, -32768)),
    ("LOG_SOFTMAX", "int8", ("int8", 1 / 16, 127)),
    ("LOG_SOFTMAX", "uint8", ("uint8", 1 / 16, 255)),
    ("L2_NORMALIZATION", "int8", ("int8", 1 / 128, 0)),
    ("L2_NORMALIZATION", "uint8", ("uint8", 1 / 128, 128)),
]


def along_rows(kind, dtype, result, beta):
    graph = Graph(NHWC, dtype, QUANTS[dtype])
    results = result and [(result[0], ([result[1]], [result[2]]))]
    options = {"SOFTMAX": "Softmax", "L2_NORMALIZATION": "L2Norm"}.get(kind)
    graph.add(kind, [graph.x], options, results, beta=beta)
    return graph


@sweep(4, long=16, row=ROWS, beta=(1.0, 0.3))
def test_along_rows(device, tmp_path, row, beta):
    kind, dtype, result = row
    x = values(dtype)
    x[0, 0, 0] = 0 if dtype == "float32" else QUANTS[dtype][1]
    check(along_rows(kind, dtype, result, beta), tmp_path, device, x)


def test_an_int16_softmax_is_closer_to_the_truth_than_its_table(one_device, tmp_path):
    graph = along_rows("SOFTMAX", "int16", ("int16", 2**-15, 0), 1.0)
    node, x = check(graph, tmp_path, one_device, steps=32), values("int16")
    grown = np.exp(x * 2e-4)
    assert abs(node(x, one_device) - grown / grown.sum(-1, keepdims=True) * 2**15).max() < 0.6


@sweep(2, dtype=("float32", "int8", "uint8", "int32"), index_dtype=("int32", "int16"))
def test_top_k(device, tmp_path, dtype, index_dtype):
    graph, x = Graph(NHWC, dtype, QUANTS.get(dtype)), values(dtype)
    x[..., 4] = x[..., 1]
    graph.add("TOPK_V2", [graph.x, np.int32(3)], results=[graph.like, (index_dtype, None)])
    assert check(graph, tmp_path, device, x).afterwards == f"cast the indices to {index_dtype}"


@sweep(3, dtype=("float32", "int32", "int64"), axis=(1, -1), exclusive=(0, 1), reverse=(0, 1))
def test_cumsum(device, tmp_path, dtype, axis, exclusive, reverse):
    graph = Graph(NHWC, dtype)
    graph.add("CUMSUM", [graph.x, np.int32(axis)], "Cumsum", exclusive=exclusive, reverse=reverse)
    check(graph, tmp_path, device)


def add_pool(graph, kind, x, window=NHWC[1:3], stride=(1, 1), padding=VALID, activation="NONE"):
    settings = {"filterHeight": window[0], "filterWidth": window[1], "padding": padding}
    settings |= {"strideH": stride[0], "strideW": stride[1]}
    code = getattr(schema.ActivationFunctionType, activation)
    return graph.add(kind, [x], "Pool2D", fusedActivationFunction=code, **settings)


POOLS = [(k, d) for k in ("AVERAGE_POOL_2D", "MAX_POOL_2D") for d in QUANTS] + [
    ("L2_POOL_2D", "float32")
]


@sweep(4, long=16, pool=POOLS, activation=("NONE", "RELU", "RELU6", "RELU_N1_TO_1"))
def test_pools(device, tmp_path, pool, activation):
    kind, dtype = pool
    graph = Graph(NHWC, dtype, QUANTS[dtype])
    add_pool(graph, kind, graph.x, activation=activation)
    check(graph, tmp_path, device)


def test_only_a_window_over_the_whole_map_counts(one_device, tmp_path):
    graph = Graph(NHWC)
    for window, stride, padding in [
        ((3, 4), (3, 5), VALID),  # one output, which leaves a column out
        ((3, 5), (1, 1), SAME),
        ((4, 8), (3, 5), SAME),
    ]:
        add_pool(graph, "AVERAGE_POOL_2D", graph.x, window, stride, padding)
    assert check(graph, tmp_path, one_device).name == "average_pool_2d2"


def mean(graph, x):
    return graph.add("MEAN", [x, np.int32([-1])], "Reducer", keepDims=True)


def keras_layer_norm(graph):
    add, x, (gain, bias) = graph.add, graph.x, values("float32", (2, 6))
    gain = add("DEQUANTIZE", [gain.astype("float16")], shape=gain.shape)
    centre = mean(graph, x)
    variance = mean(graph, add("SQUARED_DIFFERENCE", [x, centre]))
    factor = add("MUL", [add("RSQRT", [add("ADD", [variance, np.float32(1e-3)])]), gain])
    return add("ADD", [add("MUL", [x, factor]), add("SUB", [bias, add("MUL", [centre, factor])])])


def rms_norm(graph, **last):
    add, x = graph.add, graph.x
    root = add("SQRT", [add("ADD", [mean(graph, add("SQUARE", [x])), np.float32(0.5)])])
    return add("MUL", [add("DIV", [x, root]), values("float32", (6,))], "Mul", **last)


@pytest.mark.parametrize(
    ("write", "op"), [(keras_layer_norm, "layer_norm"), (rms_norm, "rms_norm")]
)
def test_written_out_norms(one_device, tmp_path, write, op):
    write(graph := Graph(NHWC))
    node = check(graph, tmp_path, one_device)
    assert node.ops == (op,) and "weight" in node.further


def test_a_gain_with_an_activation_stays_outside_the_norm(tmp_path):
    rms_norm(graph := Graph(NHWC), fusedActivationFunction=schema.ActivationFunctionType.RELU)
    (node,) = load(graph.save(tmp_path), fused=True)
    assert (node.ops, node.further) == (("rms_norm",), {})


def test_a_custom_operator_stops_only_what_follows_it(one_device, tmp_path):
    graph = Graph(NHWC)
    mean(graph, graph.add("Mystery", [graph.x]))
    graph.add("Other", [graph.add("LOG_SOFTMAX", [graph.add("NEG", [graph.x])])])
    rows = succeeds("verify", graph.save(tmp_path), "--device", one_device.name).splitlines()
    assert "refused: LiteRT lacks the custom operator 'Mystery' before it" in rows[1]
    assert rows[2].endswith("same")


def test_verify_fails_if_it_reaches_nothing(one_device, tmp_path):
    graph = Graph(NHWC)
    mean(graph, graph.add("Mystery", [graph.x]))
    assert "Mystery" in fails("verify", graph.save(tmp_path), "--device", one_device.name)


def test_a_softmax_that_cannot_run_does_not_fail_the_model(one_device, tmp_path):
    graph = Graph(NHWC, "int32")
    mean(graph, graph.x)
    graph.add("SOFTMAX", [graph.x], "Softmax", beta=1.0)
    text = succeeds("verify", graph.save(tmp_path), "--device", one_device.name)
    assert "1 of 2 reductions" in text and "refused: LiteRT cannot run" in text


def test_open_extents_keep_their_names_given_bounds(tmp_path):
    graph = Graph((1, 1, 6), open_axes=(0, 1))
    graph.add("LOG_SOFTMAX", [graph.x])
    graph.add("LOG_SOFTMAX", [graph.add("RESHAPE", [graph.x, np.int32([-1, 1, 3])])])
    path = graph.save(tmp_path)

    def shapes(dims=None, **options):
        return [node.shape for node in load(path, dims, fused=True, **options)]

    assert shapes() == [(1, 1, 6)] * 2
    assert shapes({"batch": 2}, bounds={"x:1": (1, 9)}) == [(2, "x:1", 6), ("4*x:1", 1, 3)]
    unbounded, _ = load(path, fused=True, bounds={"x:1": (1, 9)})
    with pytest.raises(af.UnsupportedError, match="give --dim batch=N"):
        unbounded.plan(profile="mali")
