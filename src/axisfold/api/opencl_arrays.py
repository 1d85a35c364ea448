"""Reductions of PyOpenCL's arrays on their own queue, and of other OpenCL libraries' in place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from axisfold.api.array import Array
from axisfold.api.inputs import is_dask_array, is_opencl_array
from axisfold.api.on_device import run_on_device
from axisfold.api.other_libraries import is_in_opencl
from axisfold.api.outputs import check_matches
from axisfold.api.requests import Request
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.devices.sharing import ForeignMemory, device_of, queue_of
from axisfold.engine.memory.pool import Block, Memory, kind_for
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.planning.device.fitting import check_fits
from axisfold.runtimes.opencl import foreign
from axisfold.runtimes.opencl.dlpack import as_opencl_array
from axisfold.runtimes.opencl.foreign import ClArray
from axisfold.runtimes.opencl.runtime import OpenClRuntime
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.quant import Quant, check_quant
from axisfold.tensors.storage import WORD_BYTES, round_up

WRITE_REFUSAL = "it wraps a PyOpenCL array; pass that array itself, with a PyOpenCL input"


def wrap_array(x: ClArray, quant: Quant | None) -> Array:
    array = _as_array(x) if is_opencl_array(x) else _borrowed(x)
    if array.size and not isinstance(array._memory, ForeignMemory):
        raise UnsupportedError(
            f"this array's buffer ends within a {WORD_BYTES}-byte word, which kernels read whole; "
            "pad the buffer, or pass the array straight to the reduction"
        )
    if quant is not None:
        check_quant(quant, array._tensor.dtype)
    return Array(replace(array._tensor, quant=quant), array._memory, array.device)


def run_on_arrays(
    request: Request, given: Mapping[str, Any], options: dict[str, Any]
) -> Sequence[ClArray]:
    """The work is done on `Array`s over the same memory. The first of them sets the queue."""
    if options.get("out_layout") not in (None, BUFFER):
        raise InvalidValueError("a PyOpenCL array has no packed layout; reduce axisfold.wrap(x)")
    theirs: list[Any] = list(filter(is_opencl_array, given.values()))
    outs = _outs(options.pop("out", None), request.results, theirs)
    queue = queue_of(_as_array(theirs[0]).device)
    queue.captures.refuse("a PyOpenCL array cannot be taken", "pass axisfold.wrap(x)")
    ours = {
        name: _as_array(each) if is_opencl_array(each) else each for name, each in given.items()
    }
    results = run_on_device(request, ours, options)
    for out, result in zip(outs, results, strict=False):
        check_matches(out, result._tensor)
    outs = outs or [foreign.empty_array(theirs[0], result._tensor) for result in results]
    del ours
    with queue.lock:
        queue.flush()
        # Kernels may write the padding after a result, which an array of PyOpenCL's lacks.
        for out, result in zip(outs, results, strict=True):
            foreign.fill_array(theirs[0].queue, out, result._memory.block.handle)
        queue.pool.collect()  # lets go of the user's buffer
    return outs


def run_on_borrowed(
    request: Request, given: Mapping[str, Any], options: dict[str, Any]
) -> Sequence[Any] | None:
    """With the results that host data gives. `None` if the call cannot run where its arrays are."""
    if any(map(is_dask_array, given.values())):
        return None
    try:
        ours = {name: _borrowed(each) for name, each in given.items() if is_in_opencl(each)}
    except UnsupportedError:
        return None
    out = options.get("out")
    outs = out if isinstance(out, tuple | list) else [out]
    places = [x.device for x in (*ours.values(), *outs) if isinstance(x, Array)]
    places.append(discovery.device(options.get("device") or places[0]))
    if len({device.hardware for device in places}) > 1:
        return None
    stays = out is not None or options.get("out_layout") not in (None, BUFFER)
    results = run_on_device(request, {**given, **ours}, options)
    return results if stays else [result.numpy()[()] for result in results]


def _borrowed(x: Any) -> Array:
    """An array that lends its buffer through DLPack, but not its queue."""
    theirs = as_opencl_array(x)
    device = device_of(foreign.owner_in(theirs.context))
    runtime = cast(OpenClRuntime, queue_of(device).runtime)
    array = _as_array(theirs.with_queue(runtime.queue), device)
    if isinstance(memory := array._memory, ForeignMemory):
        memory.source = x
        memory.write_refusal = None if memory.is_assignable else memory.write_refusal
    return array


def _as_array(x: ClArray, device: Device | None = None) -> Array:
    device, tensor = device or device_of(foreign.owner_of(x)), foreign.tensor_of(x)
    check_fits(tensor, device.limits)
    queue = queue_of(device)

    def own_memory() -> Memory:
        with queue.lock:
            return queue.hold(queue.pool.take(kind_for(tensor, device.limits.buffer_bytes)), tensor)

    if tensor.size == 0:  # It may have no buffer at all.
        return Array(tensor, own_memory(), device)
    buffer = foreign.buffer_of(x, x.queue)
    foreign.check_readable(buffer)
    if tensor.first_byte < 0 or tensor.nbytes > buffer.size:
        raise InvalidValueError(
            f"the buffer is too small: it has {buffer.size} bytes, and the array reaches from "
            f"byte {tensor.first_byte} to {tensor.nbytes}"
        )
    if round_up(tensor.nbytes, WORD_BYTES) > buffer.size:
        # Kernels read whole words, so the last one would be partly out of bounds.
        padded = own_memory()
        with queue.lock:
            queue.flush()
            span = range(tensor.first_byte, tensor.nbytes)
            foreign.copy_bytes(x.queue, buffer, padded.block.handle, span)
        return Array(tensor, padded, device)
    block = Block(buffer, nbytes=tensor.nbytes)
    memory = ForeignMemory(device, block, tensor.nbytes, x, WRITE_REFUSAL)
    memory.is_assignable = foreign.is_writable(buffer)
    if not memory.is_assignable:
        memory.write_refusal = "its buffer was created READ_ONLY"
    return Array(tensor.within(buffer.size), memory, device)


def _outs(given: Any, count: int, inputs: Sequence[ClArray]) -> list[ClArray]:
    if given is None:
        return []
    outs = list(given) if isinstance(given, tuple | list) else [given]
    if len(outs) != count or not all(map(is_opencl_array, outs)):
        raise InvalidValueError(
            "for a PyOpenCL input, out must be a PyOpenCL array for each result"
        )
    for number, out in enumerate(outs):
        if out.context != inputs[0].context:
            raise InvalidValueError("out is in another OpenCL context than the input")
        if not out.flags.c_contiguous:
            raise InvalidValueError("out must be a contiguous array, in C order")
        if any(_overlap(out, other) for other in (*inputs, *outs[:number])):
            raise InvalidValueError("out must not overlap the input, or another out")
    return outs


def _overlap(a: ClArray, b: ClArray) -> bool:
    if not (a.size and b.size and a.base_data == b.base_data):
        return False
    first, second = foreign.tensor_of(a), foreign.tensor_of(b)
    return first.first_byte < second.nbytes and second.first_byte < first.nbytes
