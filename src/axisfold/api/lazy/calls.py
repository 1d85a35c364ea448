"""A call with a Dask array among its inputs."""

import math
from collections.abc import Mapping
from typing import Any

from axisfold.api.inputs import host_values, is_dask_array
from axisfold.api.lazy.graphs import in_blocks
from axisfold.api.lazy.workers import Worker
from axisfold.api.requests import Request
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.operations.task import Task
from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.limits import Limits
from axisfold.planning.tasks import check_strategy
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.tensor import Tensor


def run_lazily(request: Request, given: Mapping[str, Any], options: dict[str, Any]) -> list[Any]:
    return in_blocks(*posed_lazily(request, given, options))


def posed_lazily(
    request: Request, given: Mapping[str, Any], options: dict[str, Any]
) -> tuple[Task, list[Any], Worker]:
    """Every argument is checked now, without a driver: this process may have none."""
    if options.pop("out", None) is not None:
        raise InvalidValueError("a lazy result takes no out; use dask.array.store(result, out)")
    arrays = {name: _checked(each, request.name, name) for name, each in given.items()}
    return posed(request, arrays, options)


def posed(
    request: Request, arrays: Mapping[str, Any], options: dict[str, Any]
) -> tuple[Task, list[Any], Worker]:
    """The task, its inputs in its own order, and what its blocks run on."""
    device, strategy = options.pop("device", None), options.pop("strategy", None)
    check_strategy(strategy)
    tensors = {
        name: Tensor.whole(tuple(map(int, each.shape)), as_dtype(each.dtype))
        for name, each in arrays.items()
    }
    whole = request.pose(tensors, Limits(), options)
    if any(result.layout for result in whole.results):
        raise UnsupportedError("the blocks of a Dask array are NumPy arrays; drop out_layout")
    if isinstance(device, Device):
        for tensor in whole.tensors:
            check_fits(tensor, device.limits)
    elif device is not None:
        discovery.parse_name(device)
    return whole, [arrays[each.name] for each in whole.inputs], Worker(device, strategy)


def _checked(x: Any, function: str, name: str) -> Any:
    if not is_dask_array(x):
        return host_values(x, function, name)
    if any(math.isnan(extent) for extent in x.shape):
        raise InvalidValueError(
            f"this Dask array's shape {x.shape} is not known; call its compute_chunk_sizes() first"
        )
    host_values(x._meta, function, name)  # An empty sample of a block, which may be masked.
    return x
