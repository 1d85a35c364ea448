"""NumPy's own functions, when they are called on an `Array`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from axisfold.api.resident import Resident
from axisfold.errors import UnsupportedError


def _reshape(a: Resident, shape: Any, order: str = "C", *, copy: bool | None = None) -> Resident:
    if order != "C":
        raise UnsupportedError(f"reshape on a device takes no order={order!r}; transpose first")
    return (a.copy() if copy else a).reshape(shape)


_OURS: dict[Any, Any] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: np.size(np.broadcast_to(0, a.shape), axis),
    np.transpose: lambda a, axes=None: a.transpose(axes),
    np.reshape: _reshape,
}


def stand_in_for(function: Any, ours: Any) -> None:
    """`ours` takes the same arguments as NumPy's `function`."""
    _OURS[function] = ours


def call_on_device(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Any other function raises NumPy's TypeError, rather than copy to the host unasked."""
    return _OURS[function](*args, **kwargs) if function in _OURS else NotImplemented
