"""What `inspect` flags in each format's GPU runtime."""

import pytest

from axisfold.frontends.node import Node
from axisfold.frontends.trouble import in_executorch, in_litert, in_onnx

OVERFLOW = "float16 overflow"
NCHW, NHWC = (1, 32, 7, 7), (1, 7, 7, 32)


@pytest.mark.parametrize(
    ("rules", "kind", "op", "shape", "dtype", "axes", "expected"),
    [
        (in_onnx, "ReduceMean", "mean", (1, 16, 384), "float32", (-1,), []),
        (in_onnx, "ReduceMean", "mean", (1, 129, 36864), "float32", (1,), ["transpose"]),
        (in_onnx, "ReduceMean", "mean", (1, 128, 36864), "float32", (1,), []),
        (in_onnx, "ReduceSum", "sum", (1024, 1024), "float32", None, ["one workgroup"]),
        (in_onnx, "ArgMax", "argmax", (50000, 2), "float32", (0,), ["one thread"]),
        (in_onnx, "ArgMax", "argmax", (2, 50000), "float32", (1,), ["one thread"]),
        (in_onnx, "GlobalAveragePool", "mean", (1, 8, 32, 32), "float16", (2, 3), [OVERFLOW]),
        (in_onnx, "ReduceMean", "mean", (4, 1024), "float16", (1,), [OVERFLOW]),
        (in_onnx, "ReduceMax", "max", (4, 1024), "float16", (1,), []),
        (in_onnx, "ReduceLogSumExp", "logsumexp", (4, 8), "float16", (1,), [OVERFLOW]),
        (in_onnx, "ReduceSum", "sum", ("batch", 8), "float32", (0,), []),
        (in_litert, "MEAN", "mean", NHWC, "float32", (1, 2), []),
        (in_litert, "MEAN", "mean", (1, 112, 112, 32), "float32", (1, 2), ["one workgroup"]),
        (in_litert, "MEAN", "mean", (1, 7, 7, 3), "float32", (3,), ["packed axis"]),
        (in_litert, "REDUCE_MAX", "max", NHWC, "float32", (3,), ["packed axis"]),
        (in_litert, "SUM", "sum", (1, 32, 32, 8), "float32", (1, 2), [OVERFLOW]),
        (in_executorch, "aten.mean.dim", "mean", NCHW, "float32", (2, 3), []),
        (in_executorch, "aten.mean.dim", "mean", NCHW, "float32", (0, 2, 3), ["three axes"]),
        (in_executorch, "aten.amax.default", "max", NCHW, "float32", (1, 3), ["packed axis"]),
        (in_executorch, "aten.mean.dim", "mean", (2, 32, 7, 7), "float32", (1,), ["rejected"]),
        (in_executorch, "aten.argmax.default", "argmax", NCHW, "float32", (1,), ["rejected"]),
    ],
)
def test_rules(rules, kind, op, shape, dtype, axes, expected):
    node = Node("node", kind, (op,), shape, dtype, axes, keepdims=True)
    assert [trouble.kind for trouble in rules(node)] == expected


@pytest.mark.parametrize(("axes", "expected"), [((1,), ["keepdim"]), ((-1,), [])])
def test_executorch_without_keepdim(axes, expected):
    node = Node("node", "aten.sum.dim_IntList", ("sum",), NCHW, "float32", axes)
    assert [trouble.kind for trouble in in_executorch(node)] == expected


@pytest.mark.parametrize(
    ("kind", "shape", "axis", "expected"),
    [
        ("Softmax", (1, 21, 64, 64), 1, ["transpose"]),
        ("Softmax", (1, 128256), 1, ["one workgroup"]),
        ("CumSum", (1, 128256), 1, ["one thread"]),
        ("CumSum", (1, 64), 1, []),
    ],
)
def test_fused_nodes_in_onnx(kind, shape, axis, expected):
    node = Node("node", kind, (kind.lower(),), shape, "float32", (axis,), is_fused=True)
    assert [trouble.kind for trouble in in_onnx(node)] == expected
