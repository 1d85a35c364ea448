"""Checked calls, by hand or drawn from a seed."""

import math
import random

import ml_dtypes  # noqa: F401
import numpy as np

import axisfold as af
from counts.oracle import assert_bincount, assert_histogram, counted
from support.names import DTYPES, FLOATS, PROFILES
from support.packing import LAYOUTS
from support.schedules import as_discrete
from support.views import STRIDED_VIEWS, embed

EXTENTS = (1, 2, 3, 4, 5, 16, 17, 33, 64, 257, 1031, 4096, 20_011)
LIMITS = (
    {"binding_bytes": 8192},
    {"shared_bytes": 0},
    {"shared_bytes": 600},
    {"groups_per_dimension": 3},
    {"workgroup_size": 7},
)


def around(edges, dtype):
    """The values of a dtype that are on each edge, or next to it."""
    with np.errstate(all="ignore"):
        nearest = np.asarray(edges).astype(dtype)
    if nearest.dtype.kind == "b":
        return nearest
    bits = nearest.view(f"u{nearest.itemsize}")
    return np.concatenate([bits - 1, bits, bits + 1]).view(dtype)


def elements(rng, shape, dtype, edges, order="random", is_finite=False):
    """Half of them are on an edge or beside one, and a few are special."""
    size, edges = math.prod(shape), np.asarray(edges)
    finite = edges[np.isfinite(edges)].astype(float)
    spread = rng.uniform(-0.1, 1.1, size) * (finite[-1] - finite[0]) + finite[0]
    with np.errstate(all="ignore"):
        x = np.where(
            rng.random(size) < 0.5, spread.astype(dtype), rng.choice(around(edges, dtype), size)
        )
        if dtype in FLOATS:
            specials = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]).astype(dtype)
            x = np.where(rng.random(size) < 0.02, rng.choice(specials, size), x)
            x = np.where(np.isfinite(x) | (not is_finite), x, specials[-1])
    if order == "sorted":
        x = x[np.argsort(counted(x))]
    elif order != "random" and size:
        x = rng.choice(x[: {"constant": 1, "tied": 3}[order]], size)
    return x.reshape(shape)


def weights_of(rng, shape, dtype, is_wild=True):
    """Floats of many sizes and both signs, or integers from the whole range."""
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.7)
    if dtype not in FLOATS:
        limits = np.iinfo(dtype)
        bounds = (limits.min, limits.max) if is_wild else (1, 100)
        return np.asarray(rng.integers(*bounds, shape, dtype, endpoint=True))
    if not is_wild:
        return np.asarray(rng.uniform(0.5, 2, shape)).astype(dtype)
    decades = {"float16": 1, "float64": 250}.get(dtype, 25) * rng.integers(2)
    values = rng.uniform(0.1, 1, shape) * rng.choice([-1, 1], shape)
    values = values * 10 ** rng.uniform(-decades, decades, shape)
    rare = rng.random(shape) < 2 / max(math.prod(shape), 8)
    return np.where(rare, rng.choice([np.nan, np.inf, -np.inf], shape), values).astype(dtype)


def placed(device, values, form, seed):
    """On the host, or on the device as it is, as a view or packed."""
    if form == "host":
        return values
    if form in STRIDED_VIEWS:
        embedding = embed(values, form, 1, seed)
        return embedding.select(af.asarray(embedding.base, device))
    try:
        return af.asarray(values, device, layout=form)
    except af.UnsupportedError:  # Not every layout holds every shape.
        return af.asarray(values, device)


def check(
    device,
    shape,
    dtype="float32",
    bins=10,
    range=(-1, 3),
    *,
    labels=False,
    weights=None,
    weights_shape=None,
    where=None,
    axis=None,
    density=False,
    order="random",
    form="buffer",
    strategy=None,
    seed=0,
):
    """`weights` is a dtype and `where` a shape. For `labels`, `bins` is the length."""
    rng, further = np.random.default_rng(seed), {}
    if labels:
        edges = np.arange(bins + 1)
    else:
        edges = np.histogram_bin_edges(counted(np.empty(0, dtype)), bins, range or (0, 100))
    x = elements(rng, shape, dtype, edges, order, is_finite=range is None)
    if weights:
        own = shape if weights_shape is None else weights_shape
        further["weights"] = weights_of(rng, own, weights, is_wild=not density)
    if where is not None:
        further["where"] = np.asarray(rng.random(where) < 0.7)
    given = {name: placed(device, each, form, seed + 1) for name, each in further.items()}
    source, options = placed(device, x, form, seed), {"device": device, "strategy": strategy}
    if labels:
        found = af.bincount(source, length=bins, **given, **options)
        assert_bincount(found, x, length=bins, **further)
    else:
        found = af.histogram(source, bins, range, axis=axis, density=density, **given, **options)
        assert_histogram(found, x, bins, range, axis=axis, density=density, **further)


def drawn(device, seed, most_elements=60_000):
    """A device, perhaps restricted, and the arguments of a `check` on it."""
    rng = random.Random(seed)
    if rng.random() < 0.3:
        device = device.restricted(rng.choice(PROFILES))
    elif rng.random() < 0.4 and device.api != "numpy":
        device = as_discrete(device)
    if is_small := rng.random() < 0.35:
        device = device.restricted(**rng.choice(LIMITS))
    dtypes = [each for each in DTYPES if each != "float64" or device.limits.float64]
    shape = (most_elements + 1,)
    while math.prod(shape) > most_elements:
        shape = tuple(rng.choices(EXTENTS, k=rng.choice([1, 1, 2, 2, 3, 4])))
    dtype, bins = rng.choice(dtypes), rng.choice([1, 2, 7, 10, 64, 256, 1000, 3001, 20_000])
    case = {"shape": shape, "dtype": dtype, "bins": bins, "seed": rng.randrange(1 << 30)}
    case["order"] = rng.choice(["random", "random", "sorted", "constant", "tied"])
    case["form"] = rng.choice(["host", "buffer", rng.choice(STRIDED_VIEWS), rng.choice([*LAYOUTS])])
    if rng.random() < 0.5:
        case["weights"] = rng.choice([*dtypes, *["float32"] * 4])
        if rng.random() < 0.3:
            case["weights_shape"] = tuple(rng.choice([1, extent]) for extent in shape)
    if rng.random() < 0.3:
        case["where"] = tuple(rng.choice([1, extent, extent]) for extent in shape)
    if dtype not in FLOATS and rng.random() < 0.4:
        return device, case | {"labels": True}
    if rng.random() < 0.6:
        case["axis"] = tuple(n for n in range(len(shape)) if rng.random() < 0.6)
        rows = math.prod(extent for n, extent in enumerate(shape) if n not in case["axis"])
        if rows > 1100:
            del case["axis"]
        case["bins"] = bins = min(bins, max(most_elements // (5 if is_small else 1) // rows, 1))
    case["range"] = rng.choice([(-4, 4), (0, 256), (0.1, 0.7), (-100.5, 77), (0, 1 << 16), None])
    case["density"] = rng.random() < 0.15
    if case["range"] is None:
        case["bins"] = min(bins, 64)
    elif rng.random() < 0.3:
        case["bins"] = sorted(rng.gauss(0, 30) for _ in range(bins + 1))
    return device, case


#: One for each way of finding a bin, of holding the bins, and of finishing.
KINDS = {
    "bytes": {"shape": (9001,), "dtype": "uint8", "bins": 256, "range": (0, 256)},
    "rows": {"shape": (37, 21), "axis": 1, "weights": "float16"},
    "columns": {"shape": (2101, 3), "dtype": "int16", "axis": 0, "bins": [-9, 0, 1, 50, 700]},
    "sums": {"shape": (9001,), "dtype": "int32", "labels": True, "weights": "float32"},
    "cache": {"shape": (3001,), "bins": 9000, "weights": "int64", "order": "tied"},
    "four-buffers": {"shape": (9, 501), "where": (501,), "weights": "float32", "density": True},
}
