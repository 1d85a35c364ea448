"""Seeded inputs on which a dropped, repeated or misplaced element changes the result."""

import math

import ml_dtypes
import numpy as np

from support.names import COMPARING_OPS, SPREAD_OPS, TRUTH_OPS
from support.oracle import is_float, reduced_axes


def make_values(kind: str, ops, shape, axis, dtype, quant=None, seed=0) -> np.ndarray:
    """An input for `ops`, on which no float32 intermediate overflows.

    | `kind`   | What it holds                                                               |
    |----------|-----------------------------------------------------------------------------|
    | ordinary | Normal floats, or integers from the whole range                             |
    | ties     | A few distinct values, both zeros among them                                |
    | special  | NaN, infinities, zeros and limits here and there, and filling some outputs  |
    | offset   | A mean of thousands of standard deviations                                  |
    """
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    reduced = reduced_axes(axis, len(shape))
    count = max(1, math.prod(shape[each] for each in reduced))
    outputs = [1 if each in reduced else extent for each, extent in enumerate(shape)]
    multiplies = "prod" in ops or "nanprod" in ops
    if multiplies:
        values = _factors(rng, shape, count, dtype, quant)
    elif dtype.kind == "b" or (kind == "ordinary" and set(ops) <= set(TRUTH_OPS)):
        # Some outputs see almost only zeros and others almost none, so `any` and `all` vary.
        values = (rng.random(shape) < 0.7 / count) ^ (rng.random(outputs) < 0.5)
        values = np.where(rng.random(outputs) < 0.3, rng.random(shape) < 0.5, values)
    elif kind == "ties":
        values = rng.choice([-1, -0.0, 0.0, 1] if dtype.kind != "u" else [0, 1, 2], shape)
    elif is_float(dtype):
        values = rng.standard_normal(shape) + (5000 if kind == "offset" else 0)
    else:
        values = rng.integers(*_integer_range(ops, dtype), shape, dtype, endpoint=True)
    values = np.array(values).astype(dtype)
    if kind == "special" and not (quant and multiplies):
        specials = _specials(ops, dtype)
        scattered = rng.random(shape) < min(0.3, 1.5 / count)
        values = np.where(scattered, rng.choice(specials, shape), values)
        # One all-NaN output makes a whole nanarg call raise, so those get no such filling.
        if any(op.startswith("nanarg") for op in ops):
            specials = specials[1:]
        values = np.where(rng.random(outputs) < 0.2, rng.choice(specials, outputs), values)
    return values


def make_mask(kind: str, shape, seed=0) -> np.ndarray:
    """Mostly true; or "rare", mostly false; or "slices", with whole slices false and true."""
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < (0.05 if kind == "rare" else 0.7)
    for axis in range(len(shape) if kind == "slices" else 0):
        along = [extent if each == axis else 1 for each, extent in enumerate(shape)]
        mask = np.where(rng.random(along) < 0.3, rng.random(along) < 0.3, mask)
    return np.asarray(mask)


def make_weights(kind: str, shape, dtype, seed=0) -> np.ndarray:
    """Positive, with some zeros; or "ties", a few small integers, which often add up to zero."""
    if kind == "ties":
        return make_values(kind, ["average"], shape, None, dtype, seed=seed)
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.1, 2, shape) if is_float(dtype) else rng.integers(1, 100, shape)
    return np.asarray(weights * (rng.random(shape) < 0.8)).astype(dtype)


def poisoned(x: np.ndarray, mask: np.ndarray, op: str, seed=0) -> np.ndarray:
    """`x`, with values that would spoil `op` wherever `mask` leaves it out."""
    choices = [poison(x.dtype, op)]
    if is_float(x.dtype):
        choices += [np.nan, np.inf, -np.inf, ml_dtypes.finfo(x.dtype).max]
    elif x.dtype.kind != "b":
        choices += [np.iinfo(x.dtype).min, np.iinfo(x.dtype).max]
    return np.where(
        mask, x, np.random.default_rng(seed).choice(np.array(choices, x.dtype), x.shape)
    )


def poison(dtype, op: str = "max"):
    """A value for memory that must not be read: one that would change the result of `op`."""
    dtype = np.dtype(dtype)
    if is_float(dtype) and not op.startswith("nan"):
        return 0 if op == "all" else np.nan
    if is_float(dtype):
        return -np.inf if op.endswith("min") else np.inf
    low, high = (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if op == "all" or (op.endswith("prod") and dtype.kind == "b"):
        return 0
    return low if op.endswith("min") else high


def _factors(rng, shape, count, dtype, quant):
    if dtype.kind == "b":
        return rng.random(shape) > 0.7 / count
    if not (is_float(dtype) or quant):
        # Odd, or a long product would wrap to zero whatever the kernel did.
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype) | 1
    reach = min(0.7, 10 / count)
    real = np.exp(rng.uniform(-reach, reach, shape)) * rng.choice([-1, 1], shape)
    return np.rint(real / quant[0]) + quant[1] if quant else real


def _integer_range(ops, dtype):
    takes_powers = any(op in (*SPREAD_OPS, "vector_norm") for op in ops)
    limit = 1 << (20 if takes_powers else 64)
    return max(np.iinfo(dtype).min, -limit), min(np.iinfo(dtype).max, limit)


def _specials(ops, dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if not is_float(dtype):
        return np.array([0, 1, *_integer_range(ops, dtype)], dtype)
    specials = [np.nan, np.inf, -np.inf, 0.0, -0.0]
    if set(ops) <= set(COMPARING_OPS):
        info = ml_dtypes.finfo(dtype)
        specials += [info.max, info.min, info.smallest_subnormal, -info.smallest_subnormal]
    return np.array(specials, dtype)
