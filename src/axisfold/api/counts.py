"""`histogram` and `bincount`. What depends on the data is found here, before any plan."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from axisfold.api.array import Array
from axisfold.api.dispatch import reduce
from axisfold.api.inputs import host_input, is_dask_array, is_opencl_array, stays_where_it_is
from axisfold.api.numpy_functions import stand_in_for
from axisfold.engine.devices.device import Device
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.operations.counts import check_labels, check_not_quantized, length_for
from axisfold.operations.edges import Edges, as_bin_count, as_edges, counted_dtype, is_count
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.axes import AxisSpec
from axisfold.tensors.dtypes import DType, as_dtype
from axisfold.tracing.values import Value


def histogram(
    x: Any,
    bins: Any = 10,
    range: Any = None,
    *,
    weights: Any = None,
    density: bool = False,
    axis: AxisSpec = None,
    where: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    out_layout: str | None = None,
    device: Device | str | None = None,
    strategy: Strategy | None = None,
) -> tuple[Any, Any]:
    """NumPy's `(counts, edges)`. `bins` is their number or their edges, which are host data.

    With `axis`, there is a row of bins for each index along the other axes, and all share their
    edges. A number of bins with no `range` waits for the least and the greatest element.
    """
    x = _as_array(x, "histogram")
    source = as_dtype(x.dtype)
    options = _given(
        weights=weights,
        density=density,
        where=where,
        dtype=dtype,
        out=out,
        out_layout=out_layout,
        device=device,
        strategy=strategy,
    )
    if range is None and is_count(bins):
        count = as_bin_count("bins", bins, least=1)
        extremes, edges_from = _extremes(x, source, options), partial(_edges, count, source)
        if _is_lazy(x, options):
            from axisfold.api.lazy.counts import histogram_of_unknown_range

            return histogram_of_unknown_range(x, axis, extremes, edges_from, options)
        edges = edges_from(*extremes)
    else:
        edges = as_edges(bins, range, source)
    return reduce(("histogram",), x, axis, {**options, "bins": edges})[0], edges.values.copy()


def bincount(
    labels: Any,
    weights: Any = None,
    minlength: int = 0,
    *,
    length: int | None = None,
    where: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    out_layout: str | None = None,
    device: Device | str | None = None,
    strategy: Strategy | None = None,
) -> Any:
    """How many elements have each label from 0 up, or the sum of their weights.

    With `length`, labels outside it are left out. Without, it waits for the greatest label, and a
    negative one is an error.
    """
    is_empty_list = isinstance(labels, list | tuple) and not labels
    labels = np.empty(0, np.int64) if is_empty_list else _as_array(labels, "bincount")
    options = _given(
        weights=weights,
        where=where,
        dtype=dtype,
        out=out,
        out_layout=out_layout,
        device=device,
        strategy=strategy,
    )
    least = as_bin_count("minlength", minlength, least=0)
    if length is None:
        check_labels(source := as_dtype(labels.dtype))
        extremes, length_from = _extremes(labels, source, options), partial(_length, least)
        if _is_lazy(labels, options):
            from axisfold.api.lazy.counts import bincount_of_unknown_length

            return bincount_of_unknown_length(labels, extremes, length_from, options)
        length = length_from(*extremes)
    options |= {"length": as_bin_count("length", length, least=0), "minlength": least}
    return reduce(("bincount",), labels, None, options)[0]


def own_range(x: Any, **options: Any) -> tuple[Any, Any]:
    """That which `histogram` takes where none is given."""
    source = as_dtype(x.dtype)
    return _range(source, *_extremes(x, source, options))


def own_length(labels: Any, **options: Any) -> int:
    """That which `bincount` takes where none is given."""
    return _length(0, *_extremes(labels, as_dtype(labels.dtype), options))


def _as_array(x: Any, function: str) -> Any:
    if isinstance(x, Value):
        raise UnsupportedError(f"{function} cannot be traced; call it outside the fused function")
    return x if isinstance(x, Array) or stays_where_it_is(x) else host_input(x, function)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _is_lazy(x: Any, options: dict[str, Any]) -> bool:
    return any(map(is_dask_array, (x, *options.values())))


def _extremes(x: Any, dtype: DType, options: dict[str, Any]) -> list[Any]:
    """The least and the greatest element that counts. With none, the first is the greater."""
    check_not_quantized(getattr(x, "quant", None))
    low, high = (-np.inf, np.inf) if dtype.is_float else dtype.bounds
    near = next((each.device for each in (x, *options.values()) if isinstance(each, Array)), None)
    own = _given(where=options.get("where"), device=options.get("device") or near)
    found = reduce(("min", "max"), x, None, {**own, "initial": {"min": high, "max": low}})
    return [each.get() if is_opencl_array(each) else each for each in found]


def _edges(count: int, dtype: DType, least: Any, greatest: Any) -> Edges:
    return as_edges(count, _range(dtype, least, greatest), dtype)


def _range(dtype: DType, least: Any, greatest: Any) -> tuple[Any, Any]:
    first, last = (
        np.asarray(each).astype(counted_dtype(dtype).numpy)[()] for each in (least, greatest)
    )
    if first > last:
        return 0, 1
    if not (np.isfinite(first) and np.isfinite(last)):
        raise InvalidValueError(
            f"the data's own range, from {first} to {last}, is not finite; pass range=, or where="
        )
    return first, last


def _length(minlength: int, least: Any, greatest: Any) -> int:
    first, last = int(least), int(greatest)
    return minlength if first > last else length_for(first, last, minlength)


def _numpy_histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    return histogram(a, bins, range, weights=weights, density=density)


stand_in_for(np.histogram, _numpy_histogram)
stand_in_for(np.bincount, bincount)
