"""An oracle for order statistics, written apart from the package, and one check of each kind.

As a program, it runs cases in a process of its own: python -m order.checks DEVICE JSON...
"""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

import axisfold as af
from support.oracle import is_float
from support.schedules import as_discrete
from support.views import embed

METHODS = ("linear", "lower", "higher", "nearest", "midpoint")
KINDS = ("ordinary", "ties", "special", "close", "rising", "constant")


def make(kind, shape, dtype, seed=0):
    """The "close" values differ in their last bits alone, so that every digit matters."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < (1 if kind == "constant" else 0.5)
    if is_float(dtype):
        info = ml_dtypes.finfo(dtype)
        x = (rng.standard_normal(shape) * 10).astype(dtype)
        ties, tiny = [-1, -0.0, 0.0, 1], info.smallest_subnormal
        specials = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, info.max, info.min, tiny, -tiny]
    else:
        info = np.iinfo(dtype)
        x = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
        ties, specials = [0, 1, 2, info.max], [info.min, info.max, 0]
    x = np.asarray(x)
    if kind == "ties":
        return np.asarray(rng.choice(np.array(ties, dtype), shape))
    if kind == "special":
        share = rng.choice([0, 0.01, 0.3, 1], shape[:1] + (1,) * (len(shape) - 1))
        return np.where(rng.random(shape) < share, rng.choice(np.array(specials, dtype), shape), x)
    if kind == "close":
        bits = np.full(shape, 3, dtype).view(f"u{dtype.itemsize}")
        return np.asarray(bits + rng.integers(0, 100, shape, bits.dtype)).view(dtype)
    if kind == "rising":
        return np.sort(x, axis=None).reshape(shape)
    return np.full(shape, 7, dtype) if kind == "constant" else x


def _numbers(x):
    return x.astype(np.float64) if is_float(x.dtype) else x


def _one_quantile(row, q, method):
    """An exact number, and the size to which an interpolation's error is proportional."""
    position = (len(row) - 1) * q
    below, above = row[math.floor(position)], row[math.ceil(position)]
    if method not in ("linear", "midpoint"):
        return {"lower": below, "higher": above, "nearest": row[round(position)]}[method], 0
    if below == above:
        return below, 0 if isinstance(below, float) else abs(below)
    if math.isinf(below) or math.isinf(above):
        return below + above, 0
    weight = Fraction(position % 1 if method == "linear" else 0.5)
    parts = Fraction(below) * (1 - weight), Fraction(above) * weight
    return float(sum(parts)), float(abs(parts[0]) + abs(parts[1]))


def assert_quantiles(found, x, q, axis=None, method="linear", nan=False, where=True):
    """`found` may have kept its axes."""
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis).astype(int) % max(x.ndim, 1)
    last = range(-len(axes), 0)
    count = math.prod(x.shape[each] for each in axes)
    outputs = math.prod(n for each, n in enumerate(x.shape) if each not in axes)
    rows, masks = (
        np.moveaxis(each, list(axes), list(last)).reshape(outputs, count)
        for each in (_numbers(x), np.broadcast_to(where, x.shape))
    )
    interpolates = method in ("linear", "midpoint")
    dtype = np.dtype(np.float32) if interpolates and not is_float(x.dtype) else x.dtype
    assert found.dtype == dtype
    results = _numbers(np.asarray(found)).reshape(np.size(q), outputs).T.tolist()
    for number, (row, mask, own) in enumerate(zip(rows, masks, results, strict=True)):
        row = np.sort(row[mask & (row == row)] if nan else row[mask]).tolist()
        for each, value in zip(np.ravel(q).tolist(), own, strict=True):
            right, size = math.nan if is_float(dtype) else 0, 0
            if row and row[-1] == row[-1]:
                right, size = _one_quantile(row, each, method)
            allowed = 0
            if size:
                real = np.finfo(np.float64 if dtype == np.float64 else np.float32)
                stored = ml_dtypes.finfo(dtype)
                allowed = 4 * float(real.eps) * size + float(stored.eps) / 2 * abs(right)
                allowed += 4 * float(real.tiny) + float(stored.smallest_subnormal)
            is_same = value == right or (value != value and right != right)
            assert is_same or abs(value - right) <= allowed, (
                f"q={each} of row {number} is {value!r}, not {right!r}"
            )


def assert_top_k(found, x, k, axis=-1, largest=True):
    numbers = np.moveaxis(_numbers(x), axis, -1)
    ranks = np.unique(numbers, return_inverse=True, equal_nan=True)[1].reshape(numbers.shape)
    order = np.argsort(-ranks if largest else ranks, axis=-1, kind="stable")[..., :k]
    order = np.moveaxis(order, -1, axis)
    values, indices = map(np.asarray, found)
    np.testing.assert_array_equal(indices, order, strict=True)
    right = np.take_along_axis(x, order, axis)
    assert values.dtype == x.dtype
    np.testing.assert_array_equal(_numbers(values), _numbers(right), strict=True)
    is_zero = _numbers(right) == 0
    assert values[is_zero].tobytes() == right[is_zero].tobytes()


def _placed(device, x, view, layout):
    if view:
        embedding = embed(x, view, np.nan if is_float(x.dtype) else 1, seed=x.size)
        return embedding.select(af.asarray(embedding.base, device))
    return af.asarray(x, device, layout=layout)


def check(
    device,
    shape,
    axis=None,
    *,
    q=None,
    k=None,
    of="float32",
    kind="ordinary",
    view=None,
    layout="buffer",
    where=None,
    where_layout="buffer",
    nan=False,
    limits=None,
    discrete=False,
    **options,
):
    """A quantile if there is a `q`, and else a top-k. `where` is the shape of a mask."""
    device = device.restricted(**limits) if limits else device
    device = as_discrete(device) if discrete else device
    x = make(kind, tuple(shape), of, seed=math.prod(shape))
    resident = _placed(device, x, view, layout)
    if q is None:
        found = af.top_k(resident, k, axis, **options)
        assert_top_k([each.numpy() for each in found], x, k, axis, options.get("largest", True))
        return
    mask = True
    if where is not None:
        rng = np.random.default_rng(1)
        mask = rng.random(where) < rng.choice([0, 0.1, 0.8, 0.8], (where[0], *[1] * len(where[1:])))
        mask = mask if mask.any() else ~mask
        options["where"] = af.asarray(mask, device, layout=where_layout)
    found = (af.nanquantile if nan else af.quantile)(resident, q, axis, **options).numpy()
    like = np.zeros(shape, bool).any(axis, keepdims=options.get("keepdims", False))
    assert found.shape == np.shape(q) + like.shape
    assert_quantiles(found, x, q, axis, options.get("method", "linear"), nan, mask)
