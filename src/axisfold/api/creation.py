"""Putting data on a device."""

from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.api.array import Array
from axisfold.api.inputs import host_values
from axisfold.api.resident import cast_on_host
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.memory.host import HostData, as_bytes
from axisfold.engine.run.prepared import copied
from axisfold.errors import InvalidValueError
from axisfold.planning.device.fitting import check_fits, inherited_layout
from axisfold.runtimes.base import Bytes
from axisfold.tensors.axes import as_shape
from axisfold.tensors.dtypes import DType, as_dtype
from axisfold.tensors.layouts import BUFFER, as_layout
from axisfold.tensors.quant import Quant, check_quant
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


def asarray(
    x: Any,
    device: Device | str | None = None,
    *,
    dtype: Any = None,
    layout: str | None = None,
    quant: Quant | None = None,
) -> Array:
    """`x` on a device, in `layout` or else a plain buffer. `quant` says what integers stand for.

    An `Array` keeps its device, dtype, layout and quantization unless others are given.
    """
    element = None if dtype is None else as_dtype(dtype)
    if isinstance(x, Array):
        target = x.device if device is None else discovery.device(device)
        stays = target.hardware is x.device.hardware
        if element not in (None, x._tensor.dtype) and (stays or x.quant):
            x = x.astype(element)
        if stays:
            return _converted(x, target, layout, quant)
        x, layout, quant = x.numpy(), layout or _moved_layout(x, element, target), quant or x.quant
    values = host_values(x) if element is None else cast_on_host(x, element.numpy)
    packing = as_layout(BUFFER if layout is None else layout)
    if packing is None:
        data = HostData.of(values, quant)
        tensor, target = data.tensor, _device_that_holds(data.tensor, device)
        return _uploaded(tensor, data.read(), target)
    tensor = Tensor.whole(values.shape, as_dtype(values.dtype), packing, quant)
    target = _device_that_holds(tensor, device)
    return _uploaded(tensor, _native_bytes(packing.pack(values)), target)


def from_texels(
    texels: Any,
    shape: Any,
    layout: str,
    device: Device | str | None = None,
    quant: Quant | None = None,
) -> Array:
    """Data that is already packed, as an array of (z, y, x, 4). Its padding may hold anything."""
    values, packing = host_values(texels), as_layout(layout)
    if packing is None:
        raise InvalidValueError(f"layout {BUFFER!r} has no texels; use axisfold.asarray")
    tensor = Tensor.whole(as_shape(shape), as_dtype(values.dtype), packing, quant)
    expected = (*packing.size(tensor.shape)[::-1], TEXEL_COMPONENTS)
    if values.shape != expected:
        raise InvalidValueError(
            f"shape {tensor.shape} in layout {layout} needs texels of shape {expected} "
            f"(z, y, x, 4), not {values.shape}"
        )
    return _uploaded(tensor, _native_bytes(values), _device_that_holds(tensor, device))


def _converted(x: Array, device: Device, layout: str | None, quant: Quant | None) -> Array:
    tensor, memory = x._tensor, x._memory
    if quant is not None:
        check_quant(quant, tensor.dtype)
        tensor = replace(tensor, quant=quant)
    if layout is not None and as_layout(layout) is not tensor.layout:
        tensor, memory = copied(device, tensor, memory, layout)
    return x if tensor is x._tensor and device is x.device else Array(tensor, memory, device)


def _moved_layout(x: Array, dtype: DType | None, device: Device) -> str:
    """Its own, unless it is a texture's view or changes its dtype: those go as results do."""
    if dtype is None and not x._tensor.region:
        return x.layout
    layout = inherited_layout(x._tensor, x.shape, dtype or x._tensor.dtype, device.limits)
    return layout.name if layout else BUFFER


def _device_that_holds(tensor: Tensor, name: Device | str | None) -> Device:
    device = discovery.device(name)
    check_fits(tensor, device.limits)
    return device


def _native_bytes(values: Values) -> Bytes:
    return as_bytes(np.ascontiguousarray(values, as_dtype(values.dtype).numpy))


def _uploaded(tensor: Tensor, data: Bytes, device: Device) -> Array:
    return Array(tensor, device.hardware.backend.upload(tensor, data), device)
