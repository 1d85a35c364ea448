"""Random plans with dimensions, of every kind of kernel, and the extents to try them at."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import axisfold as af
from axisfold.extents.evaluation import evaluated

FLOATS = ("float32", "float16", "bfloat16")
NUMBERS = (*FLOATS, "float32", "uint8", "int16", "int32", "int64")
REDUCTIONS = (
    "sum",
    "mean",
    "max",
    "argmax",
    "argmin",
    "var",
    "logsumexp",
    "any",
    "prod",
    "nanmean",
)
LAYOUTS = ("tflite-texture2d", "tflite-buffer", "executorch-channels", "executorch-width")
MAXIMA = (2, 3, 7, 16, 40, 300, 2048, 50_000, 1 << 22, 1 << 30)


@af.fuse
def standardized(x, gain, axis):
    count = math.prod(x.shape[each] for each in axis)
    return (x - x.sum(axis, keepdims=True) / count) * gain / np.sqrt(count)


@af.fuse
def crossed(x, axis):
    """Two reductions over different axes, and views."""
    y = np.flip(x, axis[0]).T
    return y * 2 + y.max(0, keepdims=True), x[..., 0].min(), x.reshape(-1)[::-1] + 1


@dataclass
class Case:
    """`make` plans it, from a function that gives each extent as a `Dim` or as a number."""

    text: str
    make: Callable[..., af.Plan]
    dims: dict[str, af.Dim]

    def open_plan(self, **place):
        return self.make(lambda shape: shape, **place)

    def exact_plan(self, extents):
        return self.make(lambda shape: evaluated(shape, extents), device="numpy")


def _reduction(rng, shape, axes, dtype):
    op, keepdims = rng.choice([*REDUCTIONS, ("min", "max", "std")]), rng.random() < 0.5
    return op, dtype, {"axis": axes, "keepdims": keepdims}


def _masked(rng, shape, axes, dtype):
    other = tuple(extent if rng.random() < 0.7 else 1 for extent in shape)
    if rng.random() < 0.5:
        return "mean", dtype, {"axis": axes, "where": (other, "bool")}
    return "average", dtype, {"axis": axes, "weights": (other, "float32")}


def _normalization(rng, shape, axes, dtype):
    op = rng.choice(["softmax", "log_softmax", "layer_norm", "rms_norm", "normalize"])
    gain = tuple(shape[axis] for axis in axes), "float32"
    return op, rng.choice(FLOATS), {"axis": axes, **({"weight": gain} if "_norm" in op else {})}


def _scan(rng, shape, axes, dtype):
    flags = {name: rng.random() < 0.4 for name in ("reverse", "exclusive")}
    return "cumsum", dtype, {"axis": rng.choice([axes[0], axes[0], None]), **flags}


def _count(rng, shape, axes, dtype):
    weights = {"weights": (shape, "float32")} if rng.random() < 0.3 else {}
    if rng.random() < 0.3:
        return "bincount", "int32", {"length": rng.choice([5, 3000]), **weights}
    bins, density = rng.choice([7, 256]), rng.random() < 0.2
    options = {"axis": axes, "bins": bins, "range": (-3, 100), "density": density}
    return "histogram", dtype, options | weights


def _top_k(rng, shape, axes, dtype):
    most = getattr(shape[axes[0]], "max", shape[axes[0]])
    k = min(rng.choice([1, 5, 200 if len(shape) < 3 else 7]), most)
    k = af.Dim("k", max=k) if rng.random() < 0.4 else k
    return "top_k", dtype, {"axis": axes[0], "k": k, "largest": rng.random() < 0.7}


def _quantile(rng, shape, axes, dtype):
    method = rng.choice(["linear", "lower"])
    return "quantile", dtype, {"axis": axes, "q": rng.choice([0.5, (0.1, 1)]), "method": method}


_NAMED = {
    "reduction": _reduction,
    "masked": _masked,
    "normalization": _normalization,
    "scan": _scan,
    "count": _count,
    "top_k": _top_k,
    "quantile": _quantile,
}
KINDS = (*_NAMED, "fused")


def draw(kind, seed):
    rng = random.Random(f"{kind} {seed}")
    rank = rng.randint(1, 4)
    layout = rng.choice(LAYOUTS) if rng.random() < 0.2 else "buffer"
    maxima = MAXIMA if layout == "buffer" else MAXIMA[:6]
    fixed = (1, 2, 3, 4, 8, 33 if layout == "buffer" else 5)
    dims = [af.Dim(name, max=rng.choice(maxima)) for name in "abc"[: rng.randint(1, 3)]]
    shape = [rng.choice([*dims, rng.choice(fixed)]) for _ in range(rank)]
    shape[rng.randrange(rank)] = dims[0]
    axes = tuple(sorted(rng.sample(range(rank), rng.randint(1, rank))))
    shape, dtype = tuple(shape), rng.choice(NUMBERS[: -1 if layout != "buffer" else None])
    if kind == "fused":
        function, dtype = rng.choice([standardized, crossed]), rng.choice(FLOATS)
        op, options = function.__name__, {"axis": axes}

        def make(at, **place):
            scalars = [1.5] * (function is standardized)
            return function.plan(af.Spec(at(shape), dtype, layout), *scalars, axes, **place)
    else:
        op, dtype, options = _NAMED[kind](rng, shape, axes, dtype)

        def make(at, **place):
            own = at(dict(options))
            own |= {x: af.Spec(*own[x]) for x in own.keys() & {"where", "weights", "weight"}}
            return af.plan(op, at(shape), dtype, layout=layout, **own, **place)

    used = {x.name: x for x in (*shape, options.get("k")) if isinstance(x, af.Dim)}
    bounds = {name: each.max for name, each in used.items()}
    return Case(f"{op} {shape} {dtype} {layout} {options} {bounds}", make, used)


def random_extents(rng, dims, most=math.inf):
    """Spread over the sizes, with the bounds, powers of two and their neighbours likelier."""

    def extent(dim):
        top = min(dim.max, most)
        usual = round(top ** rng.random())
        near = (1 << usual.bit_length()) + rng.choice([-1, 0, 0, 1])
        return max(min(rng.choice([usual, usual, near, usual // 16 * 16, 1, top]), top), dim.min)

    return {name: extent(dim) for name, dim in dims.items()}
