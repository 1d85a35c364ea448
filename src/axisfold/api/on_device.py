"""A reduction with an input that is on a device already. Its results stay there."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from axisfold.api.inputs import further_inputs, host_values, is_dask_array
from axisfold.api.outputs import adopt_out_options, check_out, filled
from axisfold.api.requests import NamedRequest, Request
from axisfold.api.resident import Resident
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.devices.sharing import ForeignMemory
from axisfold.engine.memory.host import HostData
from axisfold.engine.run.prepared import Prepared, prepare
from axisfold.errors import InvalidValueError
from axisfold.operations.definition import INPUT_NAMES, X
from axisfold.operations.extremes import refuse_all_nan

#: The options that bring in another array or device.
_OTHER_PLACES = frozenset(("device", "out", *INPUT_NAMES[1:]))
_tensor_of, _region_of = attrgetter("_tensor"), attrgetter("_tensor.region")


def reduce_on_device(
    names: tuple[str, ...], x: Any, axis: Any, options: dict[str, Any]
) -> Sequence[Any]:
    """One result for each name. `options` is used up."""
    if isinstance(x, Resident) and _OTHER_PLACES.isdisjoint(options):
        prepared = prepare(x.device, names, x._tensor, axis, options)
        if len(prepared.problem.results) > 1 or prepared.unanswerable:
            return run_prepared(prepared, [x], None)
        # The call that loops make, in as few steps as it can be.
        (memory,) = prepared.executable.run((x._memory,))
        return (type(x)(prepared.problem.results[0], memory, x.device),)
    return run_on_device(NamedRequest(names, axis), {X: x, **further_inputs(options)}, options)


def run_on_device(
    request: Request, given: Mapping[str, Any], options: dict[str, Any]
) -> Sequence[Any]:
    """`given` has the inputs by name. `options` is used up."""
    asked, outs = options.pop("device", None), options.pop("out", None)
    if outs is not None:
        outs = adopt_out_options(outs, request.results, options)
    return run_prepared(*_gathered(request, given, options, asked, outs or ()), outs)


def _gathered(
    request: Request,
    given: Mapping[str, Any],
    options: Mapping[str, Any],
    asked: Device | str | None,
    outs: Sequence[Any],
) -> tuple[Prepared, list[Resident]]:
    """Host data among the inputs is uploaded, once the call has been found to be right."""
    resident = {name: each for name, each in given.items() if isinstance(each, Resident)}
    if any(map(is_dask_array, given.values())):
        raise InvalidValueError(
            f"a Dask array cannot go with {next(iter(resident), 'out')}, which is on a device; "
            "compute the one, or use .numpy() of the other"
        )
    host = {
        name: HostData.of(host_values(each, request.name, name))
        for name, each in given.items()
        if name not in resident
    }
    anchors = resident or {"out": outs[0]}
    if len(given) == len(resident) == 1:
        anchors = dict(zip(["the array"], resident.values(), strict=True))
    device, kind = _device_of(anchors, asked), type(next(iter(anchors.values())))
    tensors = {n: host[n].tensor if n in host else each._tensor for n, each in given.items()}
    prepared = request.prepare(device, tensors, options)
    upload = device.hardware.backend.upload
    for name, data in host.items():
        resident[name] = kind(data.tensor, upload(data.tensor, data.read()), device)
    return prepared, [resident[name] for name in (each.name for each in prepared.problem.inputs)]


def _device_of(arrays: Mapping[str, Resident], asked: Device | str | None) -> Device:
    first_name, first = next(iter(arrays.items()))
    device = first.device if asked is None else discovery.device(asked)
    for name, each in arrays.items():
        if each.device.hardware is not device.hardware:
            against = "not" if each is first else f"but {first_name} is"
            raise InvalidValueError(
                f"{name} is on {each.device.name}, {against} on {device.name}; "
                "move it with axisfold.asarray(x, device=...)"
            )
    return device


def run_prepared(
    prepared: Prepared, inputs: list[Resident], outs: Sequence[Any] | None
) -> Sequence[Any]:
    device, tensors, kind = prepared.device, prepared.problem.results, type(inputs[0])
    sources = [each._memory for each in inputs]
    if outs:
        check_out(outs, tensors, inputs, device)
    if outs is None or not isinstance(outs[0], Resident) or prepared.unanswerable:
        memories = prepared.executable.run(sources)
        results = [kind(tensors[n], memory, device) for n, memory in enumerate(memories)]
        for number, name in prepared.unanswerable.items():
            (least,) = reduce_on_device(("min",), results[number], None, {"initial": 0})
            refuse_all_nan(name, least.numpy())
        if outs is None:
            return results
        if not isinstance(outs[0], Resident):
            return filled(outs, [result.numpy() for result in results])
    memories = [out._memory for out in outs]
    if ForeignMemory in map(type, memories) or any(map(_region_of, outs)):
        prepared.writing(tuple(map(_tensor_of, outs))).run(sources, memories)
    else:
        prepared.executable.run(sources, memories)
    return outs
