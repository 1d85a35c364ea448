"""Writing into memory that an array already has."""

from dataclasses import replace

import numpy as np

from axisfold.engine.devices.device import Device
from axisfold.engine.devices.sharing import ForeignMemory, is_same_memory
from axisfold.engine.memory.host import HostData, as_bytes, strided_view
from axisfold.engine.memory.pool import Memory
from axisfold.engine.run.prepared import copied, copier
from axisfold.errors import InvalidValueError
from axisfold.operations.copying import Copy
from axisfold.tensors.axes import Shape
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values
from axisfold.tensors.views import in_whole_texels

#: NumPy's exact test of overlap can take exponential time. Slices need only a few steps.
MOST_OVERLAP_STEPS = 100_000


def assign_host_data(device: Device, target: Tensor, into: Memory, values: Values) -> None:
    """`values` have the target's dtype."""
    _check_writable(target, into)
    values = values.reshape(_fitted(values.shape, target.shape))
    backend = device.hardware.backend
    if values.shape == target.shape and _fills(target, into):
        stored = target.layout.pack(values) if target.layout else values
        backend.fill(into, target, as_bytes(np.ascontiguousarray(stored)))
    else:
        data = HostData.of(values)
        _copy(device, data.tensor, backend.upload(data.tensor, data.read()), target, into)


def assign(device: Device, target: Tensor, into: Memory, source: Tensor, memory: Memory) -> None:
    _check_writable(target, into)
    shape = _fitted(source.shape, target.shape)
    if source.quant not in (None, target.quant):
        raise InvalidValueError(
            f"the source has {source.quant}, but the array has {target.quant or 'no quant'}; "
            "assignment copies stored integers, whose meaning would change"
        )
    is_shared = is_same_memory(memory, into)
    if is_shared and _overlap(source, target):
        raise InvalidValueError("the source overlaps the array that it fills; assign its .copy()")
    # WebGPU binds no buffer for both reading and writing. A packed tensor cannot lose an axis.
    if is_shared or (source.layout and shape != source.shape):
        source, memory = copied(device, source, memory, BUFFER)
    if extra := len(source.shape) - len(shape):
        source = replace(source, shape=shape, strides=source.strides[extra:])
    _copy(device, source, memory, target, into)


def _copy(device: Device, source: Tensor, memory: Memory, target: Tensor, into: Memory) -> None:
    if target.splits_texels:  # A kernel writes whole texels, so the other channels go round too.
        texels, part = in_whole_texels(target)
        plain, held = copied(device, texels, into, BUFFER)
        _copy(device, source, memory, part, held)
        source, memory, target = plain, held, texels
    if not _fills(target, into):
        target = replace(target, capacity=target.nbytes)
    copier(device, Copy.of(source, target)).run([memory], [into])


def _fills(target: Tensor, into: Memory) -> bool:
    """Whether all the memory is its own, and the padding too."""
    is_ours = type(into) is not ForeignMemory
    return is_ours and target.is_whole and not target.region and target.nbytes == into.nbytes


def _check_writable(target: Tensor, into: Memory) -> None:
    if isinstance(into, ForeignMemory) and into.write_refusal and not into.is_assignable:
        raise InvalidValueError(f"this array cannot be written: {into.write_refusal}")
    steps = zip(target.shape, target.strides, strict=True)
    if target.size and not target.layout and any(n > 1 and step == 0 for n, step in steps):
        raise InvalidValueError(
            "this array was broadcast, so its elements share their memory; fill its .copy()"
        )


def _fitted(shape: Shape, target: Shape) -> Shape:
    """A source's shape, less any leading ones that the target has no axes for."""
    extra = max(len(shape) - len(target), 0)
    padded = (1,) * extra + target
    if any(n not in (1, wanted) for n, wanted in zip(shape[::-1], padded[::-1], strict=False)):
        raise InvalidValueError(f"cannot broadcast data of shape {shape} into shape {target}")
    return shape[extra:]


def _overlap(a: Tensor, b: Tensor) -> bool:
    """Of two tensors in the same memory."""
    if a.region and b.region and a.texture == b.texture:
        a, b = a.unpacked(TEXEL_COMPONENTS), b.unpacked(TEXEL_COMPONENTS)
    elif a.layout or b.layout:
        return True
    never_read = np.lib.stride_tricks.as_strided(
        np.empty(1, np.uint8), (max(a.nbytes, b.nbytes),), (1,)
    )
    views = strided_view(never_read, a), strided_view(never_read, b)
    return np.may_share_memory(*views, max_work=MOST_OVERLAP_STEPS)  # type: ignore[arg-type]
