"""Small models that ONNX Runtime's WebGPU provider gets wrong or refuses."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Fault(NamedTuple):
    graph: str  # in ONNX's text syntax
    opset: int
    x: NDArray[Any]
    right: float  # the first output


def _one(kind: str, dtype: str, x: NDArray[Any], right: float, opset: int = 12) -> Fault:
    shape = ",".join(map(str, x.shape))
    output = ",".join("1" * x.ndim)
    return Fault(
        f"({dtype}[{shape}] x) => ({dtype}[{output}] y) {{ y = {kind}(x) }}", opset, x, right
    )


def _norm(body: str, right: float) -> Fault:
    graph = f"""(float16[1, 768] x) => (float16[1, 768] y)
    <float two = {{2}}, float e = {{1e-5}}> {{
        eps = Cast<to = 10>(e)
        {body}
        squares = Pow(centred, two)
        variance = ReduceMean<axes = [-1]>(squares)
        shifted = Add(variance, eps)
        deviation = Sqrt(shifted)
        y = Div(centred, deviation)
    }}"""
    return Fault(graph, 13, np.float16([[795] + [0] * 767]), right)


FAULTS = {
    "float16 mean of 1,024 times 100": _one(
        "ReduceMean", "float16", np.full(1024, 100, np.float16), 100
    ),
    "float16 mean of 70,000 times 0.01": _one(
        "ReduceMean", "float16", np.full(70_000, 0.01, np.float16), 0.01
    ),
    "float16 sum of 2^20 times 0.01": _one(
        "ReduceSum", "float16", np.full(1 << 20, 0.01, np.float16), 10488
    ),
    "float16 sum of 60000, -60000, 60000, -59968": _one(
        "ReduceSum", "float16", np.float16([60000, -60000, 60000, -59968]), 32
    ),
    "float16 L2 norm of 300, 400": _one("ReduceL2", "float16", np.float16([300, 400]), 500),
    "float16 global average of 64 x 64 times 100": _one(
        "GlobalAveragePool", "float16", np.full((1, 1, 64, 64), 100, np.float16), 100
    ),
    "logsumexp of 89, 89": _one("ReduceLogSumExp", "float", np.float32([89, 89]), 89 + math.log(2)),
    "logsumexp of -200, -200": _one(
        "ReduceLogSumExp", "float", np.float32([-200, -200]), math.log(2) - 200
    ),
    "uint8 minimum of 200, 7": _one("ReduceMin", "uint8", np.uint8([200, 7]), 7),
    "bool maximum of false, true": _one("ReduceMax", "bool", np.bool_([0, 1]), 1, opset=20),
    "float16 layer norm of 795 and 767 zeros": _norm(
        "mean = ReduceMean<axes = [-1]>(x) centred = Sub(x, mean)", math.sqrt(767)
    ),
    "float16 RMS norm of 795 and 767 zeros": _norm("centred = Identity(x)", math.sqrt(768)),
}
