"""Calls of NumPy's own reductions, as calls of ours."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from axisfold.errors import UnsupportedError
from axisfold.operations.quantiles import as_q

#: Our name for each function, and NumPy's positional parameters after the array.
_TOTAL = ("axis", "dtype", "out", "keepdims", "initial", "where")
_EXTREME = ("axis", "out", "keepdims", "initial", "where")
_SPREAD = ("axis", "dtype", "out", "ddof", "keepdims")
_QUANTILE = ("q", "axis", "out", "overwrite_input", "method", "keepdims")
NUMPY_REDUCTIONS: dict[Any, tuple[str, tuple[str, ...]]] = {
    getattr(np, name): (name, parameters)
    for names, parameters in (
        ("sum prod mean nansum nanprod nanmean", _TOTAL),
        ("min max ptp nanmin nanmax argmin argmax nanargmin nanargmax any all", _EXTREME),
        ("var std nanvar nanstd", _SPREAD),
        ("count_nonzero", ("axis",)),
        ("average", ("axis", "weights", "returned")),
        ("cumsum cumprod", ("axis", "dtype", "out")),
        ("median nanmedian", ("axis", "out", "overwrite_input", "keepdims")),
        ("quantile percentile nanquantile nanpercentile", _QUANTILE),
    )
    for name in names.split()
} | {
    np.amin: ("min", _EXTREME),
    np.amax: ("max", _EXTREME),
    np.linalg.vector_norm: ("vector_norm", ()),
}
#: NumPy's default for an option that was not given. Wrappers pass it on, and it is truthy.
_NO_VALUE = inspect.signature(np.sum).parameters["keepdims"].default


def as_reduction(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[str, Any, Any, dict[str, Any]]:
    """Its name, the array, the axis and the options."""
    name, parameters = NUMPY_REDUCTIONS[function]
    given = dict(zip(("a", *parameters), args, strict=False)) | dict(kwargs)
    given = {option: value for option, value in given.items() if value is not _NO_VALUE}
    if given.pop("returned", False):
        raise UnsupportedError("average on a device takes no returned=; sum the weights yourself")
    given.pop("overwrite_input", None)  # It allows, and never asks.
    if "q" in given:
        given["q"] = as_q(name, given["q"])
    return name, given.pop("a"), given.pop("axis", None), given
