"""One reduction call: where it runs, and what it returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from axisfold.api.array import Array
from axisfold.api.creation import asarray
from axisfold.api.inputs import host_values, is_dask_array, is_opencl_array
from axisfold.api.outputs import adopt_out_options, check_out
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.devices.sharing import ForeignMemory
from axisfold.engine.memory.host import HostData, Values, as_bytes, strided_view
from axisfold.engine.numpy.reference import NO_INDEX
from axisfold.engine.run.prepared import prepare
from axisfold.errors import InvalidValueError
from axisfold.tensors.layouts import BUFFER


def reduce(names: tuple[str, ...], x: Any, axis: Any, options: dict[str, Any]) -> Sequence[Any]:
    """One result for each name. `options` is used up."""
    if not isinstance(x, Array) and is_opencl_array(x):
        from axisfold.api.opencl_arrays import reduce_array

        return reduce_array(reduce, names, x, axis, options)
    device, outs = options.pop("device", None), options.pop("out", None)
    if outs is not None:
        outs = adopt_out_options(outs, len(names), options)
    if isinstance(x, Array):
        return _on_device(names, x, axis, options, _device_of(x, device), outs)
    if is_dask_array(x):
        from axisfold.api.dask_arrays import reduce_lazily

        return reduce_lazily(names, x, axis, options, device, outs)
    values = host_values(x)
    wants_array = options.get("out_layout") not in (None, BUFFER)
    if outs and isinstance(outs[0], Array):
        wants_array, device = True, device or outs[0].device
    if wants_array:
        x = asarray(values, device)
        return _on_device(names, x, axis, options, x.device, outs)
    return _on_host(names, values, axis, options, discovery.device(device), outs)


def _device_of(x: Array, name: Device | str | None) -> Device:
    device = x.device if name is None else discovery.device(name)
    if device.hardware is not x.device.hardware:
        raise InvalidValueError(
            f"the array is on {x.device.name}, not on {device.name}; "
            "move it with axisfold.asarray(x, device=...)"
        )
    return device


def _on_device(
    names: tuple[str, ...],
    x: Array,
    axis: Any,
    options: dict[str, Any],
    device: Device,
    outs: Sequence[Any] | None,
) -> Sequence[Any]:
    prepared = prepare(device, names, x._tensor, axis, options)
    tensors = prepared.problem.results
    if outs is None or not isinstance(outs[0], Array) or prepared.nan_positions:
        if outs:
            check_out(outs, tensors, x, device)
        memories = prepared.executable.run(x._memory)
        results = [Array(tensors[n], memory, device) for n, memory in enumerate(memories)]
        for number in prepared.nan_positions:
            refuse_all_nan(names[number], results[number].min(initial=0).numpy())
        if outs is None:
            return results
        if not isinstance(outs[0], Array):
            return _filled(outs, [result.numpy() for result in results])
    check_out(outs, tensors, x, device)
    memories = [out._memory for out in outs]
    is_foreign = ForeignMemory in map(type, memories)
    (prepared.unpadded if is_foreign else prepared.executable).run(x._memory, memories)
    return outs


def _on_host(
    names: tuple[str, ...],
    values: Values,
    axis: Any,
    options: dict[str, Any],
    device: Device,
    outs: Sequence[Any] | None,
) -> Sequence[Any]:
    data = HostData.of(values)
    prepared = prepare(device, names, data.tensor, axis, options)
    tensors = prepared.streamed_problem.results
    if outs:
        check_out(outs, tensors, values, device)
    executable = prepared.streamed(data)
    if outs and tensors[0].is_whole and not prepared.nan_positions:  # An error leaves `out` alone.
        executable.run_on_host(data, [as_bytes(np.asarray(out)) for out in outs])
        return outs
    stored = [np.empty(tensor.nbytes, np.uint8) for tensor in tensors]
    executable.run_on_host(data, stored)
    results = list(map(strided_view, stored, tensors))
    for number in prepared.nan_positions:
        refuse_all_nan(names[number], results[number])
    if outs:
        return _filled(outs, results)
    return [result if result.ndim else result[()] for result in results]


def _filled(outs: Sequence[Values], results: Sequence[Values]) -> Sequence[Values]:
    for out, result in zip(outs, results, strict=True):
        out[...] = result
    return outs


def refuse_all_nan(name: str, positions: Values) -> None:
    if (positions == NO_INDEX).any():
        raise InvalidValueError(
            f"All-NaN slice encountered: {name} has no index to give; "
            f"{name.removeprefix('nan')} gives that of the first NaN"
        )
