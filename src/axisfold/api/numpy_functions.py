"""NumPy's own functions, when they are called on an `Array`."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from axisfold.api.on_device import reduce_on_device
from axisfold.api.resident import Resident
from axisfold.errors import UnsupportedError

#: Our name for each function, and NumPy's positional parameters after the array.
_TOTAL = ("axis", "dtype", "out", "keepdims", "initial", "where")
_EXTREME = ("axis", "out", "keepdims", "initial", "where")
_SPREAD = ("axis", "dtype", "out", "ddof", "keepdims")
_REDUCTIONS: dict[Any, tuple[str, tuple[str, ...]]] = {
    getattr(np, name): (name, parameters)
    for names, parameters in (
        ("sum prod mean nansum nanprod nanmean", _TOTAL),
        ("min max ptp nanmin nanmax argmin argmax nanargmin nanargmax any all", _EXTREME),
        ("var std nanvar nanstd", _SPREAD),
        ("count_nonzero", ("axis",)),
        ("average", ("axis", "weights", "returned")),
    )
    for name in names.split()
} | {
    np.amin: ("min", _EXTREME),
    np.amax: ("max", _EXTREME),
    np.linalg.vector_norm: ("vector_norm", ()),
}
#: NumPy's default for an option that was not given. Wrappers pass it on, and it is truthy.
_NO_VALUE = inspect.signature(np.sum).parameters["keepdims"].default


def _reshape(a: Resident, shape: Any, order: str = "C", *, copy: bool | None = None) -> Resident:
    if order != "C":
        raise UnsupportedError(f"reshape on a device takes no order={order!r}; transpose first")
    return (a.copy() if copy else a).reshape(shape)


_OTHERS: dict[Any, Any] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: np.size(np.broadcast_to(0, a.shape), axis),
    np.transpose: lambda a, axes=None: a.transpose(axes),
    np.reshape: _reshape,
}


def call_on_device(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Any other function raises NumPy's TypeError, rather than copy to the host unasked."""
    if function in _OTHERS:
        return _OTHERS[function](*args, **kwargs)
    if function not in _REDUCTIONS:
        return NotImplemented
    name, parameters = _REDUCTIONS[function]
    given = dict(zip(("a", *parameters), args, strict=False)) | dict(kwargs)
    given = {option: value for option, value in given.items() if value is not _NO_VALUE}
    if given.pop("returned", False):
        raise UnsupportedError("average on a device takes no returned=; sum the weights yourself")
    return reduce_on_device((name,), given.pop("a"), given.pop("axis", None), given)[0]
