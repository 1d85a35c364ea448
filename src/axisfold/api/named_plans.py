"""`axisfold.plan`, for the functions that have a name."""

from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import Any

import numpy as np

from axisfold.api.plan import Plan, device_for
from axisfold.api.plan_inputs import further_of
from axisfold.api.requests import NamedRequest
from axisfold.api.spec import Spec, tensor_of
from axisfold.engine.devices.device import Device
from axisfold.errors import InvalidValueError
from axisfold.operations.checks import as_names, check_shared_initial, default_axis
from axisfold.operations.definition import X
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.axes import AxisSpec
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.quant import Quant


def plan(
    op: str | Sequence[str],
    shape: Any,
    dtype: Any,
    axis: AxisSpec | EllipsisType = ...,
    *,
    layout: str = BUFFER,
    quant: Quant | None = None,
    device: Device | str | None = None,
    profile: str | None = None,
    strategy: Strategy | None = None,
    out_dtype: Any = None,
    **options: Any,
) -> Plan:
    """Plan a reduction, or a tuple of them as `stats` takes. A profile alone needs no driver.

    `out_dtype` is the functions' `dtype=`, since `dtype` here is the input's. A mask, weights or
    `vecdot`'s `other` is a `Spec`. With no `axis`, it reduces those that the function would.
    """
    if axis is ...:
        axis = default_axis(as_names(op)) if isinstance(op, str) else None
    tensors = {X: tensor_of(Spec(shape, dtype, layout, quant))}
    for name, spec in further_of(options).items():
        if not isinstance(spec, Spec):
            raise InvalidValueError(
                f"a plan takes {name}=axisfold.Spec(shape, dtype), not a {type(spec).__name__}; "
                "the data goes to the plan when it runs"
            )
        tensors[name] = tensor_of(spec)
    if out_dtype is not None:
        options["dtype"] = out_dtype
    # Each call reads them again, by when the caller may have changed its own.
    options |= {
        n: each.copy() for n, each in options.items() if isinstance(each, list | np.ndarray)
    }
    request = NamedRequest(as_names(op), tuple(axis) if isinstance(axis, Iterator | list) else axis)
    if not isinstance(op, str):
        check_shared_initial(request.names, options.get("initial"))
    gives_tuple = not isinstance(op, str) or request.results > 1
    return Plan(request, tensors, gives_tuple, *device_for(device, profile), strategy, options)
