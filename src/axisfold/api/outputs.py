"""The rules for `out=`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from axisfold.api.resident import Resident
from axisfold.engine.devices.device import Device
from axisfold.engine.devices.sharing import ForeignMemory, is_same_memory
from axisfold.errors import InvalidValueError
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


def adopt_out_options(out: Any, count: int, options: dict[str, Any]) -> tuple[Any, ...]:
    """`out` as a tuple. An `Array`'s layout and quantization become the result's."""
    outs = tuple(out) if isinstance(out, tuple | list) else (out,)
    is_alike = any(all(isinstance(each, kind) for each in outs) for kind in (Resident, np.ndarray))
    if len(outs) != count or not is_alike:
        raise InvalidValueError(
            f"out must be {'one array' if count == 1 else f'a tuple of {count} arrays'}, "
            "all NumPy arrays or all axisfold.Arrays"
        )
    if isinstance(outs[0], Resident):
        # A texture's view may have a rank that its layout lacks, and takes any result of its shape.
        layouts = {each._tensor.layout_name for each in outs if not each._tensor.region} or {BUFFER}
        if options.get("out_layout") is None and len(layouts) == 1:
            options["out_layout"] = layouts.pop()
        if options.get("out_quant") is None:
            options["out_quant"] = next((each.quant for each in outs if each.quant), None)
    return outs


def check_out(
    outs: Sequence[Any], results: Sequence[Tensor], inputs: Sequence[Any], device: Device
) -> None:
    for number, (out, result) in enumerate(zip(outs, results, strict=True)):
        check_matches(out, result)
        if isinstance(out, Resident):
            _check_array(out, result, device)
        elif type(out) is not np.ndarray and isinstance(out, np.ma.MaskedArray):
            raise InvalidValueError("out must not be a masked array, whose mask would hide results")
        elif not (out.flags.c_contiguous and out.flags.writeable):
            raise InvalidValueError("out must be a whole, contiguous and writable array")
        if any(_overlap(out, other) for other in (*inputs, *outs[:number])):
            raise InvalidValueError("out must not overlap the input, or another out")


def check_matches(out: Any, result: Tensor) -> None:
    if out.shape != result.shape:
        raise InvalidValueError(f"out has shape {out.shape}, but the result has {result.shape}")
    if out.dtype != result.dtype.numpy:
        raise InvalidValueError(
            f"out has dtype {out.dtype}, but the result has {result.dtype}; "
            "use that, or pass dtype= if the function takes it"
        )


def _check_array(out: Resident, result: Tensor, device: Device) -> None:
    if out.device.hardware is not device.hardware:
        raise InvalidValueError(f"out is on {out.device.name}, but the input is on {device.name}")
    if isinstance(out._memory, ForeignMemory) and out._memory.write_refusal:
        raise InvalidValueError(f"out cannot be written: {out._memory.write_refusal}")
    tensor = out._tensor
    if not tensor.is_whole or tensor.nbytes != out._memory.nbytes:
        raise InvalidValueError(
            "out must be a whole, contiguous array in C order, not a view of part of one or an "
            "array in another order; its .copy() is one, and view[...] = result fills a view"
        )
    if (tensor.layout is not result.layout and not tensor.region) or tensor.quant != result.quant:
        raise InvalidValueError(
            f"out has layout {out.layout} and quant {out.quant}, "
            f"but the result has {result.layout_name} and {result.quant}"
        )


def _overlap(a: Resident | Values, b: Resident | Values) -> bool:
    if isinstance(a, Resident) and isinstance(b, Resident):
        return is_same_memory(a._memory, b._memory)
    return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.may_share_memory(a, b)


def filled(outs: Sequence[Values], results: Sequence[Values]) -> Sequence[Values]:
    for out, result in zip(outs, results, strict=True):
        out[...] = result
    return outs
