"""Turns dispatches into calls that can be repeated into any compute pass."""

from collections.abc import Callable, Iterable
from ctypes import c_size_t, c_void_p
from typing import Any, NamedTuple

import wgpu
from wgpu.backends.wgpu_native import ffi, lib

from axisfold.errors import DeviceError
from axisfold.runtimes.base import Dispatch
from axisfold.runtimes.bound_calls import Call, binder
from axisfold.runtimes.webgpu.commands import NULL, Pointer
from axisfold.runtimes.webgpu.programs import Program
from axisfold.runtimes.webgpu.resources import SHARED, native_object


def _address(pointer: Pointer) -> int:
    return int(ffi.cast("uintptr_t", pointer))


_set_pipeline = binder(_address(lib.wgpuComputePassEncoderSetPipeline))
_set_bind_group = binder(_address(lib.wgpuComputePassEncoderSetBindGroup))
_dispatch = binder(_address(lib.wgpuComputePassEncoderDispatchWorkgroups))


class Launch(NamedTuple):
    program: Program
    set_pipeline: Call
    set_bind_group: Call
    dispatch: Call
    resources: list[wgpu.GPUObjectBase]
    #: Binds them again, which raises where a submission would abort. Only for a user's memory.
    recheck: Callable[[], object] | None
    kept: tuple[Any, ...]  # the bind group, and the arguments for other launches to share


class Encoder:
    """All its methods are called inside the queue's guard."""

    def __init__(self) -> None:
        #: The first argument of every call, which `encode` points at a compute pass.
        self._pass = c_void_p()

    def launch(self, dispatch: Dispatch, arguments: wgpu.GPUBuffer) -> Launch:
        program, bindings, _, groups = dispatch
        resources = [native_object(each.resource) for each in bindings]
        if any(each._internal is None for each in resources):
            raise _released()

        def bind() -> wgpu.GPUBindGroup:
            return program.bind(bindings, arguments)

        group = bind()
        return Launch(
            program,
            _set_pipeline(self._pass, c_void_p(_address(program.pipeline._internal))),
            _set_bind_group(self._pass, 0, c_void_p(_address(group._internal)), c_size_t(0), None),
            _dispatch(self._pass, *map(int, groups)),
            resources,
            bind if any(each in SHARED for each in resources) else None,
            (group, arguments),
        )

    def encode(
        self, encoder: Pointer, recordings: Iterable[Iterable[Launch]], descriptor: Pointer = NULL
    ) -> None:
        """One compute pass. wgpu puts a barrier wherever a dispatch depends on an earlier one."""
        compute = lib.wgpuCommandEncoderBeginComputePass(encoder, descriptor)
        self._pass.value = _address(compute)
        bound = None
        try:
            for recording in recordings:
                for program, set_pipeline, set_group, dispatch, resources, recheck, _ in recording:
                    for resource in resources:
                        if resource._internal is None:
                            raise _released()
                    if recheck:
                        recheck()
                    if program is not bound:
                        set_pipeline()
                        bound = program
                    set_group()
                    dispatch()
        finally:
            lib.wgpuComputePassEncoderEnd(compute)
            lib.wgpuComputePassEncoderRelease(compute)


def _released() -> DeviceError:
    """wgpu aborts the process on a submission that binds a destroyed resource."""
    return DeviceError("a WebGPU buffer or texture was used after it had been released")
