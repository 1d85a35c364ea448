"""Order statistics: quantiles, medians and top-k."""

from typing import Any, TypedDict, Unpack

from axisfold.api.dispatch import reduce
from axisfold.api.functions import _with_options_spelled_out
from axisfold.engine.devices.device import Device
from axisfold.operations.quantiles import as_q
from axisfold.operations.top_k import as_k
from axisfold.planning.schedule.schedule import Strategy
from axisfold.reducers.ranks import Method
from axisfold.tensors.axes import AxisSpec


class PlaceOptions(TypedDict, total=False):
    out: Any
    out_layout: str | None
    device: Device | str | None
    strategy: Strategy | None


class QuantileOptions(PlaceOptions, total=False):
    keepdims: bool
    where: Any


def _quantile(name: str, x: Any, q: Any, axis: AxisSpec, method: Method, options: Any) -> Any:
    return reduce((name,), x, axis, {**options, "q": as_q(name, q), "method": method})[0]


@_with_options_spelled_out
def quantile(
    x: Any,
    q: Any,
    axis: AxisSpec = None,
    *,
    method: Method = "linear",
    **options: Unpack[QuantileOptions],
) -> Any:
    """The exact quantiles for `q` from 0 to 1. Several `q` come first in the result."""
    return _quantile("quantile", x, q, axis, method, options)


@_with_options_spelled_out
def percentile(
    x: Any,
    q: Any,
    axis: AxisSpec = None,
    *,
    method: Method = "linear",
    **options: Unpack[QuantileOptions],
) -> Any:
    """As `quantile`, for `q` from 0 to 100."""
    return _quantile("percentile", x, q, axis, method, options)


@_with_options_spelled_out
def nanquantile(
    x: Any,
    q: Any,
    axis: AxisSpec = None,
    *,
    method: Method = "linear",
    **options: Unpack[QuantileOptions],
) -> Any:
    """As `quantile`, of the elements that are not NaN."""
    return _quantile("nanquantile", x, q, axis, method, options)


@_with_options_spelled_out
def nanpercentile(
    x: Any,
    q: Any,
    axis: AxisSpec = None,
    *,
    method: Method = "linear",
    **options: Unpack[QuantileOptions],
) -> Any:
    """As `percentile`, of the elements that are not NaN."""
    return _quantile("nanpercentile", x, q, axis, method, options)


@_with_options_spelled_out
def median(x: Any, axis: AxisSpec = None, **options: Unpack[QuantileOptions]) -> Any:
    """The middle element, or the mean of the middle two. NaN if any element is."""
    return reduce(("median",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanmedian(x: Any, axis: AxisSpec = None, **options: Unpack[QuantileOptions]) -> Any:
    """As `median`, of the elements that are not NaN."""
    return reduce(("nanmedian",), x, axis, {**options})[0]


@_with_options_spelled_out
def top_k(
    x: Any, k: int, axis: int = -1, *, largest: bool = True, **options: Unpack[PlaceOptions]
) -> tuple[Any, Any]:
    """The `k` best values and their int64 indices, best first.

    Ties go to the lower index, and NaN is greater than everything.
    """
    values, indices = reduce(("top_k",), x, axis, {**options, "k": as_k(k), "largest": largest})
    return values, indices
