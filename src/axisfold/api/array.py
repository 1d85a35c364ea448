"""A tensor on a device, with the reductions as its methods."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from axisfold.api.numpy_functions import call_on_device
from axisfold.api.on_device import reduce_on_device
from axisfold.api.operators import Arithmetic
from axisfold.tensors.axes import AxisSpec


def _method(name: str) -> Callable[..., "Array"]:
    names = (name,)

    def method(self: "Array", axis: AxisSpec = None, **options: Any) -> Any:
        return reduce_on_device(names, self, axis, options)[0]

    method.__name__, method.__qualname__ = name, f"Array.{name}"
    method.__doc__ = f"`axisfold.{name}` of this array."
    return method


class Array(Arithmetic):
    """Made by `axisfold.asarray` and by reductions of other arrays."""

    __slots__ = ()

    sum = _method("sum")
    prod = _method("prod")
    mean = _method("mean")
    min = _method("min")
    max = _method("max")
    ptp = _method("ptp")
    argmin = _method("argmin")
    argmax = _method("argmax")
    var = _method("var")
    std = _method("std")
    any = _method("any")
    all = _method("all")
    count_nonzero = _method("count_nonzero")
    logsumexp = _method("logsumexp")
    sum_of_squares = _method("sum_of_squares")
    vector_norm = _method("vector_norm")
    cumsum = _method("cumsum")
    cumprod = _method("cumprod")
    nansum = _method("nansum")
    nanprod = _method("nanprod")
    nanmean = _method("nanmean")
    nanmin = _method("nanmin")
    nanmax = _method("nanmax")
    nanargmin = _method("nanargmin")
    nanargmax = _method("nanargmax")
    nanvar = _method("nanvar")
    nanstd = _method("nanstd")

    def average(self, axis: AxisSpec = None, weights: Any = None, **options: Any) -> Any:
        """`axisfold.average` of this array."""
        return reduce_on_device(("average",), self, axis, {**options, "weights": weights})[0]

    def vecdot(self, y: Any, axis: AxisSpec = -1, **options: Any) -> Any:
        """`axisfold.vecdot` of this array and `y`."""
        return reduce_on_device(("vecdot",), self, axis, {**options, "other": y})[0]

    def __array_function__(
        self, function: Any, types: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        return call_on_device(function, args, kwargs)
