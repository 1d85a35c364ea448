"""The figures that `axisfold describe` gives for an array, all computed on a device."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import axisfold as af
from axisfold.api.disk_arrays import in_regions, mapped
from axisfold.cli.files.contents import Stored
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import BOOL, UINT8, DType, as_dtype
from axisfold.tensors.values import Values

PERCENTILES = (1, 5, 25, 50, 75, 95, 99)
BINS = 16
#: Past this, the counts would take more memory than all the rest, and nobody would look at each.
MAX_HISTOGRAMS = 4096


@dataclass(frozen=True)
class Summary:
    """Each figure has the shape of the axes that are kept, and is of the finite elements."""

    shape: Shape
    dtype: DType
    axes: tuple[int, ...]
    nan: Values
    inf: Values
    min: Values
    max: Values
    mean: Values
    std: Values
    percentiles: dict[int, Values]
    edges: Values | None = None
    counts: Values | None = None  # with a last axis for the bins


def summarize(x: Stored, axes: tuple[int, ...], device: af.Device) -> Summary:
    dtype, kept = as_dtype(x.dtype), reduced_shape(x.shape, axes, keepdims=False)
    none, unknown = np.zeros(kept, np.int64), np.full(kept, np.nan)
    figures = dict.fromkeys(("min", "max", "mean", "std"), unknown)
    percentiles = dict.fromkeys(PERCENTILES, unknown)
    summary = Summary(x.shape, dtype, axes, none, none, **figures, percentiles=percentiles)
    if not x.size:
        return summary
    plain_min, *moments = _moments(x, axes, device)
    # A NaN or an infinity would show in these, so clean data needs no pass to count them.
    if not np.isfinite([plain_min, moments[1]]).all():
        nan, inf = map(np.asarray, _count_not_finite(x, axes, device=device))
        summary = replace(summary, nan=nan, inf=inf)
        if inf.any():
            x = mapped(in_regions(x), partial(_finite_or_nan, device=device), dtype.numpy)
            _, *moments = _moments(x, axes, device)
    low, high, mean, std = moments
    percentiles = dict(
        zip(PERCENTILES, af.nanpercentile(x, PERCENTILES, axes, device=device), strict=True)
    )
    summary = replace(summary, min=low, max=high, mean=mean, std=std, percentiles=percentiles)
    if math.prod(kept) > MAX_HISTOGRAMS or np.isnan(low).all():
        return summary
    edges = _edges(np.nanmin(low).item(), np.nanmax(high).item(), dtype)
    counts, _ = af.histogram(x, edges, axis=axes, device=device)
    return replace(summary, edges=edges, counts=counts)


def _moments(x: Stored, axes: tuple[int, ...], device: af.Device) -> list[Values]:
    dtype = as_dtype(x.dtype)
    wider = "float32" if dtype.is_float and dtype.bits == 16 else None
    names = ("min", "nanmin", "nanmax", "nanmean", "nanstd")
    return list(map(np.asarray, af.stats(x, names, axes, dtype=wider, device=device)))


@af.fuse
def _count_not_finite(x: Any, axes: tuple[int, ...]) -> tuple[Any, Any]:
    return np.count_nonzero(np.isnan(x), axes), np.count_nonzero(np.isinf(x), axes)


@af.fuse
def _finite_or_nan(x: Any) -> Any:
    return np.where(np.isinf(x), np.nan, x).astype(x.dtype)


def _edges(low: Any, high: Any, dtype: DType) -> Values:
    """Bins of integers hold equally many of them, or a smooth spread would look like a comb."""
    if dtype.is_float:
        # Halved, since the distance between them may overflow.
        inner = 2 * np.linspace(low / 2, high / 2, BINS + 1)[1:-1]
        edges = np.unique(
            np.array([low, *inner.clip(low, high), high], f"f{max(dtype.itemsize, 4)}")
        )
        return edges if low < high else edges.repeat(2)
    width = (high - low) // BINS + 1
    return np.array([*range(low, high + 1, width), high], (UINT8 if dtype is BOOL else dtype).numpy)
