"""The one way from a node to its plan."""

import functools
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from axisfold.api.fused import fuse
from axisfold.api.plan import Plan, device_for
from axisfold.api.requests import NamedRequest
from axisfold.api.spec import Spec, tensor_of
from axisfold.engine.devices.device import Device
from axisfold.errors import AxisError, InvalidValueError, UnsupportedError
from axisfold.operations.definition import X
from axisfold.operations.named import NAMED
from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.profiles import profile_limits

if TYPE_CHECKING:
    from axisfold.frontends.node import Node, Operand

#: A fused function keeps its traces, and a device its kernels by those.
_fused = functools.cache(fuse)


def plan_of(
    node: "Node",
    device: Device | str | None,
    profile: str | None,
    layout: str,
    out_layout: str | None,
) -> Plan:
    chosen, profile = device_for(device, profile)
    limits = chosen.limits if chosen else profile_limits(profile)
    try:
        if node.refusal:
            raise UnsupportedError(node.refusal)
        specs = {X: replace(_spec(node, node, "input"), layout=layout, quant=node.quant)}
        specs |= {name: _spec(node, each, name) for name, each in node.further.items()}
        for spec in specs.values():
            check_fits(tensor_of(spec), limits)
        if node.options.get("dtype") == "float64" and not limits.float64:
            raise UnsupportedError("it is computed in float64, which this device lacks")
        options = {**node.options, **({"out_layout": out_layout} if out_layout else {})}
        return _planned(node, specs, chosen, profile, options)
    except (AxisError, InvalidValueError) as error:
        raise UnsupportedError(str(error)) from error


def open_shape_refusal(names: tuple[str, ...]) -> str:
    return f"its shape is open; give {' '.join(f'--dim {name}=N' for name in names)}"


def _spec(node: "Node", declared: "Node | Operand", name: str) -> Spec:
    is_open = declared.shape is None or any(isinstance(n, str) for n in declared.shape)
    if is_open and node.open_extents:
        raise UnsupportedError(open_shape_refusal(node.open_extents))
    if is_open or declared.dtype is None:
        raise UnsupportedError(f"the shape or dtype of its {name} is known only at run time")
    return Spec(declared.shape, declared.dtype)


def _planned(
    node: "Node",
    specs: dict[str, Spec],
    device: Device | None,
    profile: str | None,
    options: dict[str, Any],
) -> Plan:
    axes = node.merged_axes(len(specs[X].shape))
    if node.function:
        x, place = specs.pop(X), {"device": device, "profile": profile}
        return _fused(node.function).plan(x, axes, **specs, **options, **place)
    if node.ops[0] not in NAMED:
        options = {"keepdims": node.keepdims, **options}
    if all(specs[X].shape[axis] != 0 for axis in axes):
        options.pop("initial", None)  # it only stands in for the extreme of no elements
    request = NamedRequest(node.ops, None if node.ops == ("group_norm",) else axes)
    tensors = {name: tensor_of(spec) for name, spec in specs.items()}
    return Plan(request, tensors, request.results > 1, device, profile, None, options)
