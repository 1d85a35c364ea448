"""Where a reduction runs, and so what it returns, follows from what it is given."""

from collections.abc import Sequence
from typing import Any

from axisfold.api.array import Array
from axisfold.api.creation import asarray
from axisfold.api.inputs import host_values, is_dask_array, is_opencl_array
from axisfold.api.on_device import reduce_on_device
from axisfold.api.on_host import reduce_on_host
from axisfold.operations.definition import INPUT_NAMES
from axisfold.tensors.layouts import BUFFER


def reduce(names: tuple[str, ...], x: Any, axis: Any, options: dict[str, Any]) -> Sequence[Any]:
    """One result for each name. `options` is used up."""
    if isinstance(x, Array):
        return reduce_on_device(names, x, axis, options)
    inputs = [x, *map(options.get, INPUT_NAMES[1:])]
    if any(map(is_opencl_array, inputs)):
        from axisfold.api.opencl_arrays import reduce_array

        return reduce_array(names, x, axis, options)
    if _has_array(inputs):
        return reduce_on_device(names, x, axis, options)
    if any(map(is_dask_array, inputs)):
        from axisfold.api.dask_arrays import reduce_lazily

        return reduce_lazily(names, x, axis, options)
    out = options.get("out")
    outs = out if isinstance(out, tuple | list) else [out]
    if _has_array(outs) or options.get("out_layout") not in (None, BUFFER):
        device = options.get("device") or next(
            (o.device for o in outs if isinstance(o, Array)), None
        )
        return reduce_on_device(names, asarray(host_values(x, names[0]), device), axis, options)
    return reduce_on_host(names, x, axis, options)


def _has_array(values: Sequence[Any]) -> bool:
    return any(isinstance(each, Array) for each in values)
