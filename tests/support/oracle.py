"""The right answer, from NumPy in float64 and exact integers, and how far a result may stray."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from support.alignment import aligned_pair, aligned_weights
from support.names import ARG_OPS, EXTREME_OPS, SPREAD_OPS, TOTAL_OPS, TRUTH_OPS

SUM_ERROR = 1e-5  # of the same reduction of magnitudes
NORM_ERROR = 1e-4
LOGSUMEXP_ERROR = 1e-5  # of max(1, |result|)
VARIANCE_ERROR = 1e-3
VARIANCE_REACH = 1e4  # the mean, in standard deviations, up to which that holds
PRODUCT_ERROR = 2.0**-23  # for each factor
#: The bounds above are float32's. A float64 result must be this much closer, which leaves a few
#: bits for the oracle's own rounding.
FLOAT64_GAIN = 2.0**-26


@dataclass(frozen=True)
class Expected:
    """A result is right if it lies from `low` to `high`, or is NaN where they are."""

    low: np.ndarray
    high: np.ndarray
    dtype: np.dtype

    def assert_matches(self, result) -> None:
        result = np.asarray(result)
        assert (result.dtype, result.shape) == (self.dtype, self.low.shape)
        values = result.astype(self.low.dtype)
        inside = (self.low <= values) & (values <= self.high)
        wrong = np.argwhere(~(inside | np.isnan(values) & np.isnan(self.low)))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            raise AssertionError(
                f"{len(wrong)} of {result.size} results are wrong; at {at} it is {values[at]}, "
                f"not from {self.low[at]} to {self.high[at]}"
            )


def is_float(dtype) -> bool:
    return "float" in np.dtype(dtype).name


def expect(op, x, axis=None, *, keepdims=False, where=None, weights=None, other=None, **options):
    """What `op` must give; `ValueError` if nothing. Quantization is (scale, zero point).

    Options that `op` does not know are ignored, as `stats` ignores them.
    """
    operands = [x]
    if op == "vecdot":
        operands = aligned_pair(x, other, axis)
    elif op == "average" and weights is not None:
        operands = [x, aligned_weights(weights, x.shape, axis)]
    elif op == "average":
        op = "mean"
    if op not in ("vecdot", "average") and not is_float(x.dtype):
        op = op.removeprefix("nan")  # as in NumPy
    rows = [as_rows(each, axis, keepdims) for each in operands]
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if where is None:
            return _of_rows(op, *rows, **options)
        mask = as_rows(np.broadcast_to(where, operands[0].shape), axis, keepdims)
        return _masked(op, rows, mask, options)


def expect_each(ops, x, axis=None, *, initial=None, **options) -> list[Expected]:
    """What `stats` must give. A single `initial` goes only to the minima and maxima."""
    by_name = initial if isinstance(initial, dict) else dict.fromkeys(EXTREME_OPS, initial)
    return [expect(op, x, axis, initial=by_name.get(op), **options) for op in ops]


def _of_rows(op, rows, second=None, *, quant=None, out_quant=None, dtype=None, **options):
    initial = options.get("initial")
    if op in ARG_OPS:
        return _exactly(_position(op, _widened(rows), options.get("last", False)), "int64")
    if op in TRUTH_OPS:
        truth = getattr(np, op)(_widened(rows), axis=-1)
        return _exactly(truth, "int64" if op == "count_nonzero" else "bool")
    if second is not None:
        return _paired(op, rows, second, np.dtype(dtype or _paired_dtype(op, rows, second)))
    if op == "ptp" and rows.dtype == bool:
        raise ValueError("bools cannot be subtracted")
    if initial is not None and op in EXTREME_OPS:
        first = np.full((*rows.shape[:-1], 1), initial, rows.dtype)
        rows = np.concatenate([first, rows], axis=-1)
    initial = initial if op in TOTAL_OPS else None
    if quant:
        return _quantized(
            op, rows, quant, out_quant or quant, np.dtype(dtype or rows.dtype), initial
        )
    dtype = np.dtype(dtype or _result_dtype(op, rows.dtype))
    initial = initial if initial is None else np.asarray(initial).astype(dtype)[()]
    if is_float(dtype):
        return _rounded(*_real(op, rows.astype(np.float64), options | {"initial": initial}), dtype)
    return _exactly(_integer(op, rows, dtype, initial), dtype)


def _masked(op, rows, mask, options):
    """Each output from the elements that its mask keeps: the others are never looked at."""
    if op in ARG_OPS or (op in EXTREME_OPS and options.get("initial") is None):
        raise ValueError(f"{op} takes no mask, or none without an initial value")
    unmasked = _of_rows(op, *rows, **options)  # for its dtype, and its refusals
    low, high, counts = np.array(unmasked.low), np.array(unmasked.high), mask.sum(axis=-1)
    for count in np.unique(counts):
        alike = counts == count
        if count == 0 and op == "ptp":
            low[alike] = high[alike] = np.nan if is_float(unmasked.dtype) else 0
        elif count == 0 and op == "vector_norm" and options.get("ord") == -np.inf:
            low[alike] = high[alike] = np.inf
        else:
            kept = [each[alike][mask[alike]].reshape(alike.sum(), count) for each in rows]
            answer = _of_rows(op, *kept, **options)
            low[alike], high[alike] = answer.low, answer.high
    return Expected(low, high, unmasked.dtype)


def _paired_dtype(op, x, y):
    names, kinds = {x.dtype.name, y.dtype.name}, {x.dtype.kind, y.dtype.kind}
    if op == "vecdot" and kinds <= set("biu"):
        return "uint64" if "u" in kinds and "i" not in kinds else "int64"
    if "float64" in names:
        return "float64"
    widest = names - {"bool", "int8", "uint8"}
    if widest in ({"float16"}, {"bfloat16"}) and (op == "vecdot" or is_float(x.dtype)):
        return widest.pop()
    return "float32"


def _paired(op, x, y, dtype):
    if not is_float(dtype):
        return _exactly((x.astype(np.uint64) * y.astype(np.uint64)).sum(axis=-1), dtype)
    x, y = x.astype(np.float64), y.astype(np.float64)
    total, magnitudes = (x * y).sum(axis=-1), abs(x * y).sum(axis=-1)
    if op == "vecdot":
        return _rounded(total, SUM_ERROR * magnitudes, dtype)
    weight = np.where(y.sum(axis=-1) == 0, np.nan, y.sum(axis=-1))
    average = total / weight
    error = SUM_ERROR * (magnitudes + abs(average) * abs(y).sum(axis=-1)) / abs(weight)
    return _rounded(average, error, dtype)


def reduced_axes(axis, rank: int) -> list[int]:
    if axis is None:
        return list(range(rank))
    return sorted(int(each) % rank for each in np.atleast_1d(axis))


def as_rows(x: np.ndarray, axis, keepdims: bool) -> np.ndarray:
    """`x` in the shape of the result, with each output's elements along one more axis."""
    reduced = reduced_axes(axis, x.ndim)
    kept = [each for each in range(x.ndim) if each not in reduced]
    shape = [x.shape[each] for each in kept]
    if keepdims:
        shape = [x.shape[each] if each in kept else 1 for each in range(x.ndim)]
    count = math.prod(x.shape[each] for each in reduced)
    return np.ascontiguousarray(x.transpose(kept + reduced)).reshape(*shape, count)


def _widened(rows):
    return rows.astype(np.float64) if is_float(rows.dtype) else rows


def _result_dtype(op, dtype):
    if is_float(dtype) or op in (*EXTREME_OPS, "ptp"):
        return dtype.name
    if op in ("sum", "nansum", "prod", "sum_of_squares"):
        return "uint64" if dtype.kind == "u" else "int64"
    return "float32"


def _position(op, rows, last):
    if last:
        return rows.shape[-1] - 1 - getattr(np, op)(rows[..., ::-1], axis=-1)
    return getattr(np, op)(rows, axis=-1)


def _integer(op, rows, dtype, initial):
    if op in (*EXTREME_OPS, "ptp"):
        return getattr(np, op)(rows, axis=-1)
    if initial is not None:
        return getattr(np, op)(rows, axis=-1, dtype=dtype, initial=initial)
    if op == "sum_of_squares":
        return np.square(rows.astype(dtype)).sum(axis=-1, dtype=dtype)
    return getattr(np, op)(rows, axis=-1, dtype=dtype)


def _real(op, rows, options):
    """The result, and the error that float32 arithmetic is allowed."""
    initial = options.get("initial")
    if op in (*EXTREME_OPS, "ptp"):
        return getattr(np, op)(rows, axis=-1), 0.0
    if op in SPREAD_OPS:
        return _spread(op, rows, options.get("ddof") or options.get("correction") or 0)
    if op in ("prod", "nanprod"):
        product = getattr(np, op)(rows, axis=-1) * (1 if initial is None else float(initial))
        return product, (rows.shape[-1] + (initial is not None)) * PRODUCT_ERROR * abs(product)
    if op == "logsumexp":
        peak = np.nan_to_num(rows.max(axis=-1, initial=-np.inf), nan=0, posinf=0, neginf=0)
        result = peak + np.log(np.exp(rows - peak[..., None]).sum(axis=-1))
        return result, LOGSUMEXP_ERROR * np.maximum(1, abs(result))
    if op == "vector_norm":
        return _norm(abs(rows), options.get("ord", 2))
    if op == "sum_of_squares":
        op, rows = "sum", rows * rows
    total, start = getattr(np, op), float(initial or 0)
    return total(rows, axis=-1) + start, SUM_ERROR * (total(abs(rows), axis=-1) + abs(start))


def _spread(op, rows, ddof):
    var, mean = (np.nanvar, np.nanmean) if op.startswith("nan") else (np.var, np.mean)
    variance = var(rows, axis=-1, ddof=ddof)
    error = VARIANCE_ERROR * np.maximum(variance, (mean(rows, axis=-1) / VARIANCE_REACH) ** 2)
    if op.endswith("var"):
        return variance, error
    return np.sqrt(variance), np.sqrt(variance + error) - np.sqrt(variance)


def _norm(magnitudes, order):
    if order == np.inf:
        return magnitudes.max(axis=-1, initial=0), 0.0
    if order == -np.inf:
        return magnitudes.min(axis=-1), 0.0
    norm = (magnitudes**order).sum(axis=-1) ** (1 / order)
    return norm, NORM_ERROR * norm


def _quantized(op, rows, quant, out_quant, dtype, initial):
    (scale, zero_point), (out_scale, out_zero_point) = quant, out_quant
    if initial is not None and not is_float(dtype):
        initial = out_scale * (initial - out_zero_point)
    real, error = _real(op, scale * (rows.astype(np.float64) - zero_point), {"initial": initial})
    if is_float(dtype):
        return _rounded(real, error, dtype)
    steps = real / out_scale
    slack = 1e-3 + 1e-6 * abs(steps) + (error / out_scale if op == "prod" else 0)

    def stored(steps):
        nearest = np.copysign(np.floor(abs(steps) + 0.5), steps) + out_zero_point
        return np.asarray(np.clip(nearest, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)

    return Expected(stored(steps - slack), stored(steps + slack), dtype)


def _exactly(values, dtype):
    values = np.asarray(values).astype(dtype)
    return Expected(values, values, values.dtype)


def _rounded(value, error, dtype):
    def stored(values):
        return np.asarray(values).astype(dtype).astype(np.float64)

    error = np.where(np.isfinite(value), error, 0) * (FLOAT64_GAIN if dtype == np.float64 else 1)
    if dtype.itemsize == 2:
        # A float32 result within the bounds, rounded once.
        return Expected(stored(value - error), stored(value + error), dtype)
    nearest = stored(value)
    return Expected(np.minimum(value - error, nearest), np.maximum(value + error, nearest), dtype)
