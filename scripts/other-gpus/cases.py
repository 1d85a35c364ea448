"""The reductions to plan: the built-in workloads, and a seeded sample."""

import math
import random
from typing import Any

from axisfold.cli.benchmarking.workloads import EVERY_FILE, load_workloads
from axisfold.operations.definition import X

#: A name, and the arguments of `af.plan` as JSON holds them.
Cases = dict[str, dict[str, Any]]

#: Their states are the widest, so they are drawn as often as all the others together.
WIDE_OPS = (
    *("var", "std", "nanvar", "nanstd", "nanmean", "logsumexp", "vector_norm"),
    *("argmin", "argmax", "nanargmin", "nanargmax"),
)
NARROW_OPS = (
    *("sum", "prod", "mean", "min", "max", "any", "all", "count_nonzero", "sum_of_squares"),
    *("nansum", "nanprod", "nanmin", "nanmax", "ptp"),
)
QUANTIZED_OPS = ("min", "max", "sum", "mean", "prod", "argmin", "argmax")
ORDERS = (1, 2, 3, math.inf)
TEXEL_DTYPES = (
    *("float32", "float16") * 4,
    *("bfloat16", "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"),
)
DTYPES = (*TEXEL_DTYPES, "int64", "uint64", "float64")
PACKED_LAYOUTS = (
    *("tflite-buffer", "tflite-phwc4", "tflite-texture2d", "tflite-texture3d"),
    *("tflite-texture-array", "executorch-width", "executorch-height", "executorch-channels"),
    "image",
)
#: The planner has other kernels for tiny, odd and aligned axes.
EXTENTS = (2, 3, 4, 7, 16, 28, 33, 64, 100, 128, 255, 768, 1000, 4096, 4099, 65536, 1 << 22)
#: Short enough that most shapes fit a phone's textures.
PACKED_EXTENTS = (1, 3, 4, 7, 16, 28, 33, 64, 100, 128)
FEWEST_ELEMENTS, MOST_ELEMENTS = 1 << 10, 1 << 26


def workloads() -> Cases:
    """Those that `af.plan` knows by name. A further input is its shape and dtype."""
    cases = {}
    for each in load_workloads(built_in=EVERY_FILE):
        function, inputs, axis, options = each.call
        x, further = inputs[X], {n: [x.shape, x.dtype.name] for n, x in inputs.items() if n != X}
        source = {"shape": x.shape, "dtype": x.dtype.name, "axis": axis, "layout": x.layout}
        if function != "squared_error":
            cases[each.name] = {"op": function, **source, **options, **further}
    return cases


def sample(count: int, seed: int) -> Cases:
    """A smaller sample is the start of a larger one."""
    return {f"sample-{n}": _draw(random.Random(f"{seed}:{n}")) for n in range(count)}


def as_call(arguments: dict[str, Any]) -> str:
    return f"af.plan({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


def _draw(rng: random.Random) -> dict[str, Any]:
    layout = rng.choice(PACKED_LAYOUTS) if rng.random() < 0.3 else "buffer"
    ops = [rng.choice(rng.choice((WIDE_OPS, NARROW_OPS))) for _ in range(_op_count(rng))]
    ops = list(dict.fromkeys(ops))
    shape = _shape(rng, layout)
    case: dict[str, Any] = {
        "op": ops if len(ops) > 1 else ops[0],
        "shape": shape,
        "dtype": rng.choice(DTYPES if layout == "buffer" else TEXEL_DTYPES),
        "axis": sorted(rng.sample(range(len(shape)), rng.randint(1, max(1, len(shape) - 1)))),
    }
    if layout != "buffer":
        case |= {"layout": layout, "keepdims": rng.random() < 0.7}
    if "vector_norm" in ops:
        case["ord"] = rng.choice(ORDERS)
    if case["dtype"] in ("int8", "uint8") and set(ops) <= set(QUANTIZED_OPS) and rng.random() < 0.5:
        case["quant"] = [0.5, 3]
    return case


def _op_count(rng: random.Random) -> int:
    """Several make a call of `stats`."""
    return rng.randint(2, 5) if rng.random() < 0.2 else 1


def _shape(rng: random.Random, layout: str) -> list[int]:
    while True:
        if layout == "image":
            shape = [rng.choice((33, 224, 1080)), rng.choice((64, 225, 1920)), rng.randint(1, 4)]
        elif layout == "buffer":
            shape = rng.choices(EXTENTS, k=rng.choice((1, 2, 2, 2, 3, 3, 4)))
        else:
            shape = rng.choices(PACKED_EXTENTS, k=rng.choice((3, 4, 4)))
        if FEWEST_ELEMENTS <= math.prod(shape) <= MOST_ELEMENTS:
            return shape
