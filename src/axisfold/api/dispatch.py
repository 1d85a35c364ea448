"""Where a call runs, and so what it returns, follows from what it is given."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from axisfold.api.array import Array
from axisfold.api.creation import asarray
from axisfold.api.disk_arrays import DiskArray
from axisfold.api.inputs import (
    further_inputs,
    host_input,
    host_values,
    is_dask_array,
    is_opencl_array,
)
from axisfold.api.numpy_functions import stand_in_for
from axisfold.api.on_device import reduce_on_device, run_on_device
from axisfold.api.on_host import run_on_host
from axisfold.api.other_libraries import is_in_opencl
from axisfold.api.requests import NamedRequest, Request
from axisfold.operations.definition import X
from axisfold.operations.numpy_calls import NUMPY_REDUCTIONS, as_reduction
from axisfold.tensors.layouts import BUFFER
from axisfold.tracing.named import call_traced
from axisfold.tracing.values import Scalar, Value


def reduce(names: tuple[str, ...], x: Any, axis: Any, options: dict[str, Any]) -> Sequence[Any]:
    """The results of the functions of these names. `options` is used up."""
    if isinstance(x, Array):
        return reduce_on_device(names, x, axis, options)
    if any(isinstance(each, Value | Scalar) for each in (x, *options.values())):
        return call_traced(names, x, axis, options)
    return run(NamedRequest(names, axis), {X: x, **further_inputs(options)}, options)


def run(request: Request, given: Mapping[str, Any], options: dict[str, Any]) -> Sequence[Any]:
    """`given` has the inputs by name. `options` is used up."""
    inputs = given.values()
    if any(map(is_opencl_array, inputs)) and not isinstance(next(iter(inputs)), Array):
        from axisfold.api.opencl_arrays import run_on_arrays

        return run_on_arrays(request, given, options)
    if _has_array(inputs):
        return run_on_device(request, given, options)
    if any(map(is_in_opencl, inputs)):
        from axisfold.api.opencl_arrays import run_on_borrowed

        if results := run_on_borrowed(request, given, options):
            return results
    if any(map(is_dask_array, inputs)):
        from axisfold.api.lazy.calls import run_lazily

        return run_lazily(request, given, options)
    out = options.get("out")
    outs = out if isinstance(out, tuple | list) else [out]
    if _has_array(outs) or options.get("out_layout") not in (None, BUFFER):
        device = options.get("device") or next(
            (o.device for o in outs if isinstance(o, Array)), None
        )
        name, first = next(iter(given.items()))
        uploaded = asarray(host_values(first, request.name), device)
        return run_on_device(request, {**given, name: uploaded}, options)
    given = {name: host_input(each, request.name, name) for name, each in given.items()}
    if DiskArray in map(type, given.values()):
        from axisfold.api.lazy.on_disk import run_on_disk

        return run_on_disk(request, given, options)
    return run_on_host(request, given, options)


def _has_array(values: Iterable[Any]) -> bool:
    return any(isinstance(each, Array) for each in values)


def _reduce_for_numpy(function: Any, *args: Any, **kwargs: Any) -> Any:
    """NumPy hands a call over if any argument is an `Array`, be it only a quantile's `q`."""
    name, x, axis, options = as_reduction(function, args, kwargs)
    return reduce((name,), x, axis, options)[0]


for _function in NUMPY_REDUCTIONS:
    stand_in_for(_function, partial(_reduce_for_numpy, _function))
