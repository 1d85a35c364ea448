"""`axisfold.fuse`, and the plan of a fused function."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.api.dispatch import run
from axisfold.api.fused_calls import DeviceFunction, FusedRequest
from axisfold.api.operators import run_time_operand
from axisfold.api.plan import Plan, device_for
from axisfold.api.requests import Request
from axisfold.api.resident import Resident
from axisfold.api.signatures import Arguments, is_array, parameters_of, signature_of, sort_arguments
from axisfold.api.spec import Spec, tensor_of
from axisfold.errors import InvalidValueError
from axisfold.tensors.tensor import Tensor
from axisfold.tracing.trace import ArrayArgument


class Fused(DeviceFunction):
    """Made by `axisfold.fuse`. A call also takes `device`, `out`, `out_layout` and `strategy`."""

    def __init__(self, function: Callable[..., Any], title: str | None = None) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__(function, title)

    def plan(self, *args: Any, **kwargs: Any) -> Plan:
        """Plan a call with these arguments, where a `Spec` may stand for each array.

        It also takes `device`, `profile`, `strategy` and `out_layout`, as `axisfold.plan` does.
        """
        options = self._take_options(kwargs, ("device", "profile", "strategy", "out_layout"))
        arguments = self._bound(args, kwargs)
        tensors = {name: _tensor_of(each) for name, each in arguments.arrays.items()}
        own = next((x.device for x in arguments.arrays.values() if isinstance(x, Resident)), None)
        device, profile = device_for(options.pop("device", own), options.pop("profile", None))
        return FusedPlan(self, arguments, tensors, device, profile, options)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> Any:
        """By name, as a function is."""
        return vars(self)["__qualname__"]

    def _bound(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
        """The same, whether an argument is given by place or by name."""
        if (signature := signature_of(self._function)).parameters:
            bound = signature.bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        return sort_arguments(self._function, self._title, args, kwargs)

    def _run(
        self, request: Request, arrays: Mapping[str, Any], options: dict[str, Any]
    ) -> Sequence[Any]:
        return run(request, arrays, options)


class _Method(functools.partial[Any]):
    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return functools.partial(vars(self.func)["__wrapped__"], *self.args)

    def plan(self, *args: Any, **kwargs: Any) -> Plan:
        assert isinstance(self.func, Fused)
        plan = self.func.plan(*self.args, *args, **kwargs)
        assert isinstance(plan, FusedPlan)
        plan._instance = self.args
        return plan


class FusedPlan(Plan):
    _instance: tuple[Any, ...] = ()  # where the function is a method

    def __init__(
        self,
        function: Fused,
        arguments: Arguments,
        tensors: Mapping[str, Tensor],
        device: Any,
        profile: str | None,
        options: dict[str, Any],
    ) -> None:
        self._function, self._key = function, _without_arrays(arguments)
        self._keywords = arguments.keywords
        request = function._request(arguments)
        strategy = options.pop("strategy", None)
        super().__init__(
            request, tensors, request.traced.is_tuple, device, profile, strategy, options
        )

    @property
    def _parameters(self) -> set[str]:
        own = (*parameters_of(self._function._function), *self._keywords)
        return {"out", *own, *(each.name for each in self.problem.inputs)}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run it with the function's arguments, or with its arrays alone. Scalars may change."""
        function, request = self._function, self._request
        assert isinstance(request, FusedRequest)
        out = function._take_options(kwargs, ["out"]).get("out")
        names, extents = [each.name for each in self.problem.inputs], self._take_extents(kwargs)
        arrays = dict(zip(names, args, strict=False)) | kwargs
        is_bare = len(args) + len(kwargs) == len(names) and arrays.keys() == set(names)
        if not (is_bare and all(map(is_array, arrays.values()))):
            arguments = function._bound((*self._instance, *args), kwargs)
            if _without_arrays(arguments) != self._key:
                raise InvalidValueError(
                    "this plan is for other arguments: only the arrays' data and the run-time "
                    "scalars may change; make another plan"
                )
            arrays, request = arguments.arrays, replace(request, scalars=arguments.scalars)
        return self._run(request, {name: arrays[name] for name in names}, out, extents)


def fuse(function: Callable[..., Any]) -> Fused:
    """Compile a NumPy function of arrays into as few kernels as it can be.

    It is traced once for each signature. Floats and NumPy scalars are run-time values.
    """
    if not callable(function):
        raise InvalidValueError(f"fuse takes a function, not this {type(function).__name__}")
    return function if isinstance(function, Fused) else Fused(function)


_EQUAL = Fused(lambda x, y: np.equal(x, y), "equal")
_NOT_EQUAL = Fused(lambda x, y: np.not_equal(x, y), "not_equal")


def equal(x: Any, y: Any, **options: Any) -> Any:
    """`x == y`, on the device. On an `Array`, the operator itself gives a NumPy result."""
    return _EQUAL(run_time_operand(x, y, True), run_time_operand(y, x, True), **options)


def not_equal(x: Any, y: Any, **options: Any) -> Any:
    """`x != y`, on the device."""
    return _NOT_EQUAL(run_time_operand(x, y, True), run_time_operand(y, x, True), **options)


def _tensor_of(x: Any) -> Tensor:
    if isinstance(x, Resident):
        tensor = x._tensor
        if tensor.layout and tensor.layout.refusal(x.shape):  # a view that no whole array is like
            return tensor
        return Tensor.whole(x.shape, tensor.dtype, tensor.layout, x.quant)
    return tensor_of(x if isinstance(x, Spec) else Spec(x.shape, x.dtype))


def _without_arrays(arguments: Arguments) -> list[object]:
    assert isinstance(arguments.key, tuple)
    return [ArrayArgument if isinstance(x, ArrayArgument) else x for x in arguments.key]
