"""Calling a fused function: its traces, and the shortest way to a device that has run it before."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from axisfold.api.on_device import run_on_device
from axisfold.api.requests import Request, Tensors
from axisfold.api.resident import Resident
from axisfold.api.signatures import (
    Arguments,
    attribute_keys,
    key_of,
    parameters_of,
    safe_name,
    sort_arguments,
)
from axisfold.engine.devices.backend import Executable
from axisfold.engine.devices.device import Device
from axisfold.engine.run.prepared import Prepared, kept
from axisfold.operations.inputs import Input
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import with_result_layouts
from axisfold.planning.tasks import check_strategy
from axisfold.tensors.layouts import as_layout
from axisfold.tensors.tensor import Tensor
from axisfold.tracing.captures import refuse_captured_arrays
from axisfold.tracing.task import FusedTask
from axisfold.tracing.trace import Trace, trace
from axisfold.tracing.values import Scalar, Value

#: For one function. Tracing again takes about a millisecond.
MAX_TRACES = 128
#: The keywords of a call that are not the function's, unless it has a parameter of that name.
CALL_OPTIONS = ("device", "out", "out_layout", "strategy")
_PLAIN_TYPES = frozenset({bool, int, float, str, type(None)})


@dataclass(frozen=True)
class FusedRequest(Request):
    title: str
    traced: Trace
    scalars: Sequence[Any]

    @property
    def name(self) -> str:
        return self.title

    @property
    def results(self) -> int:
        return len(self.traced.graph.outputs)

    def pose(self, tensors: Tensors, limits: Limits, options: Mapping[str, Any]) -> FusedTask:
        inputs = [Input.of(*pair) for pair in tensors.items()]
        task = FusedTask.of(self.title, self.traced, inputs, self.scalars)
        return with_result_layouts(task, options.get("out_layout"), limits)

    def prepare(self, device: Device, tensors: Tensors, options: Mapping[str, Any]) -> Prepared:
        strategy, layout = options.get("strategy"), options.get("out_layout")
        check_strategy(strategy)
        key = (self.traced, *tensors.items(), layout and (as_layout(layout),), strategy)
        first = kept(
            device,
            key,
            lambda: Prepared(device, self.pose(tensors, device.limits, options), strategy),
        )
        task, bits = first.problem, self.traced.parameter_bits(self.scalars)
        assert isinstance(task, FusedTask)
        if bits == task.bits:
            return first
        return kept(device, (key, bits), lambda: first.with_scalars(replace(task, bits=bits)))


class _Ready(NamedTuple):
    executable: Executable
    results: tuple[Tensor, ...]
    is_tuple: bool


class DeviceFunction:
    """A fused function for calls with an array that is on a device."""

    def __init__(self, function: Callable[..., Any], title: str | None = None) -> None:
        self._function = function if isinstance(function, Hashable) else partial(function)
        self._title = safe_name(title or getattr(function, "__name__", "function"))
        self._traces: dict[Hashable, Trace] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        key, memories, array, has_objects = [self, *kwargs], [], None, False
        for each in (*args, *kwargs.values()) if kwargs else args:
            if isinstance(each, Resident):
                key += each._tensor, each.device
                memories.append(each._memory)
                array = each if array is None else array
            else:
                key.append(key_of(each))
                has_objects |= type(each) not in _PLAIN_TYPES
        if array is None:
            return self._call_anew(args, kwargs, None)
        if has_objects:
            key += attribute_keys(self._function, args, kwargs)
        device, kind = array.device, type(array)
        try:
            ready = device.plans.get(tuple(key))
        except TypeError:
            return self._call_anew(args, kwargs, None)
        if ready is None:
            return self._call_anew(args, kwargs, tuple(key))
        made = ready.executable.run(memories)
        if not ready.is_tuple:
            return kind(ready.results[0], made[0], device)
        return tuple([kind(*pair, device) for pair in zip(ready.results, made, strict=True)])

    def _call_anew(self, args: Sequence[Any], kwargs: dict[str, Any], key: Hashable) -> Any:
        if any(isinstance(each, Value | Scalar) for each in (*args, *kwargs.values())):
            refuse_captured_arrays(self._function)
            return self._function(*args, **kwargs)  # It becomes a part of the one that calls it.
        options = self._take_options(kwargs)
        arguments = sort_arguments(self._function, self._title, args, kwargs)
        request, arrays = self._request(arguments), arguments.arrays
        results = self._run(request, arrays, dict(options))
        is_plain = options.keys().isdisjoint(("device", "out"))
        if key and is_plain and all(isinstance(each, Resident) for each in arrays.values()):
            device = results[0].device
            prepared = request.prepare(device, {n: x._tensor for n, x in arrays.items()}, options)
            ready = _Ready(prepared.executable, prepared.problem.results, request.traced.is_tuple)
            kept(device, key, lambda: ready)
        return tuple(results) if request.traced.is_tuple else results[0]

    def _run(
        self, request: Request, arrays: Mapping[str, Any], options: dict[str, Any]
    ) -> Sequence[Any]:
        return run_on_device(request, arrays, options)

    def _take_options(
        self, kwargs: dict[str, Any], names: Sequence[str] = CALL_OPTIONS
    ) -> dict[str, Any]:
        own = parameters_of(self._function)
        return {name: kwargs.pop(name) for name in names if name in kwargs and name not in own}

    def _request(self, arguments: Arguments) -> FusedRequest:
        if (traced := self._traces.get(arguments.key)) is None:
            given, count = arguments.stand_ins, len(arguments.stand_ins) - len(arguments.keywords)
            named = dict(zip(arguments.keywords, given[count:], strict=True))
            traced = trace(self._function, given[:count], named)
            for old in list(self._traces)[: -MAX_TRACES + 1]:
                self._traces.pop(old, None)
            traced = self._traces.setdefault(arguments.key, traced)
        return FusedRequest(self._title, traced, arguments.scalars)
