"""Cumulative sums and products."""

from typing import Any, TypedDict, Unpack

from numpy.typing import DTypeLike

from axisfold.api.dispatch import reduce
from axisfold.api.functions import _with_options_spelled_out
from axisfold.engine.devices.device import Device
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.quant import Quant


class ScanOptions(TypedDict, total=False):
    dtype: DTypeLike | None
    out: Any
    out_layout: str | None
    out_quant: Quant | None
    device: Device | str | None
    strategy: Strategy | None


@_with_options_spelled_out
def cumsum(
    x: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    **options: Unpack[ScanOptions],
) -> Any:
    """The `sum` up to each position along `axis`, or with no axis along the flattened array.

    `reverse` sums from the end, and `exclusive` leaves out the element at the position itself.
    """
    return reduce(("cumsum",), x, axis, {**options, "reverse": reverse, "exclusive": exclusive})[0]


@_with_options_spelled_out
def cumprod(
    x: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    **options: Unpack[ScanOptions],
) -> Any:
    """The `prod` up to each position. The options are those of `cumsum`."""
    return reduce(("cumprod",), x, axis, {**options, "reverse": reverse, "exclusive": exclusive})[0]
