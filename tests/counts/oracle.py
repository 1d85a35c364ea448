"""What a count must give, from NumPy alone, one row at a time."""

import math
import warnings

import numpy as np

STAND_INS = {"float16": "float32", "bfloat16": "float32", "bool": "uint8"}


def counted(x):
    return x.astype(STAND_INS.get(x.dtype.name, x.dtype.name))


def as_rows(values, shape, axis):
    """The reduced axes flattened, and last."""
    axes = range(len(shape)) if axis is None else np.atleast_1d(axis).astype(int).tolist()
    moved = np.moveaxis(np.broadcast_to(values, shape), axes, range(-len(axes), 0))
    kept = moved.shape[: len(shape) - len(axes)]
    return moved.reshape(*kept, math.prod(moved.shape[len(kept) :]))


def assert_histogram(
    found, x, bins, range=None, weights=None, density=False, axis=None, where=None
):
    counts, edges = map(np.asarray, found)
    x, mask = counted(x), np.broadcast_to(True if where is None else where, x.shape)
    if range is None and np.ndim(bins) == 0 and mask.any():
        range = x[mask].min(), x[mask].max()
    expected_edges = np.histogram_bin_edges(x[mask], bins, range)
    np.testing.assert_array_equal(edges, expected_edges, strict=True)

    def bins_of(row):
        """Sorted elements fill NumPy's bins in turn, from the first that is in any."""
        with warnings.catch_warnings(action="ignore"):
            filled = np.histogram(row, bins, range)[0]
        low = edges[:1] if np.ndim(bins) or range is None or range[0] == range[1] else range[0]
        order, places = np.argsort(row, kind="stable"), np.full(len(row), -1)
        places[order[np.count_nonzero(row < low) :][: filled.sum()]] = np.repeat(
            np.arange(len(filled)), filled
        )
        return places

    widths = np.diff(edges).astype(float) if density else None
    _assert_rows(counts, x, len(edges) - 1, bins_of, weights, axis, mask, widths)


def assert_bincount(found, labels, weights=None, minlength=0, length=None, where=None):
    labels = counted(labels)
    mask = np.broadcast_to(True if where is None else where, labels.shape)
    if length is None:
        length = len(np.bincount(labels[mask].astype(np.int64), minlength=minlength))

    def bins_of(row):
        return np.where((row >= 0) & (row < length), row.astype(np.int64), -1)

    _assert_rows(np.asarray(found), labels, length, bins_of, weights, None, mask, None)


def _assert_rows(found, x, length, bins_of, weights, axis, mask, widths):
    weights = np.int64(1) if weights is None else weights
    dtype = {"b": "int64", "i": "int64", "u": "uint64"}.get(weights.dtype.kind, weights.dtype.name)
    is_integer, is_double = "int" in dtype, dtype == "float64"
    if widths is not None:
        dtype = "float64" if "float64" in (dtype, x.dtype.name) else "float32"
    rows, masks, amounts = (as_rows(each, x.shape, axis) for each in (x, mask, weights))
    assert (found.shape, found.dtype.name) == ((*rows.shape[:-1], length), dtype)
    wide = np.longdouble if not is_integer else np.uint64 if weights.dtype.kind == "u" else np.int64
    sums, sizes = np.zeros(found.shape, wide), np.zeros(found.shape, np.longdouble)
    with np.errstate(all="ignore"):
        for index in np.ndindex(rows.shape[:-1]):
            places = bins_of(rows[index][masks[index]])
            own = amounts[index][masks[index]][places >= 0]
            own = own.astype(wide if is_integer else np.float64).astype(wide)
            np.add.at(sums[index], places[places >= 0], own)
            np.add.at(sizes[index], places[places >= 0], abs(own.astype(np.longdouble)))
        if is_integer and widths is None:
            np.testing.assert_array_equal(found, sums)
            return
        share = 1e-13 if is_double else 1e-5
        error = share * sizes
        if widths is not None:
            total = sums.astype(np.longdouble).sum(-1, keepdims=True)
            sums = sums / widths / total
            error = error / widths / abs(total) + abs(
                sums * share * sizes.sum(-1, keepdims=True) / total
            )
        error = np.where(np.isfinite(sums), error, 0)
        low, high = ((sums + side * error).astype(float).astype(dtype) for side in (-1, 1))
        is_right = ((low <= found) & (found <= high)) | (np.isnan(found) & np.isnan(low))
    assert is_right.all(), (np.argwhere(~is_right)[0], found[~is_right][:5], sums[~is_right][:5])
