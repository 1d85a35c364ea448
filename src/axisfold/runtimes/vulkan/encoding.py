"""Turns dispatches into calls that can be repeated into any command buffer."""

from collections.abc import Callable, Iterable, Sequence
from ctypes import byref, c_uint64, c_void_p
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import vulkan as vk

from axisfold.runtimes.base import Dispatch
from axisfold.runtimes.bound_calls import Call, binder
from axisfold.runtimes.vulkan.barriers import BEFORE_DISPATCH
from axisfold.runtimes.vulkan.binding import CData, ffi, lib
from axisfold.runtimes.vulkan.pipelines import STAGE, Program
from axisfold.runtimes.vulkan.queue import Cleanup
from axisfold.runtimes.vulkan.resources import Buffer

BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE


class Launch(NamedTuple):
    program: Program | None  # None where the calls leave no pipeline bound
    bind_pipeline: Call
    calls: tuple[Call, ...]


@dataclass(frozen=True, eq=False)
class Recording:
    launches: Sequence[Launch]
    destroy: Cleanup


class Encoder:
    def __init__(self, device: CData) -> None:
        #: The first argument of every call, which `encode` points at a command buffer.
        self._commands = c_void_p()

        def command(name: str) -> Callable[..., Call]:
            return binder(_number(lib.vkGetDeviceProcAddr(device, f"vkCmd{name}".encode())))

        self._bind_pipeline = command("BindPipeline")
        self._bind_sets = command("BindDescriptorSets")
        self._push = command("PushConstants")
        self._dispatch = command("Dispatch")
        self._execute = command("ExecuteCommands")
        earlier, later, memory = BEFORE_DISPATCH.parts
        self._barrier = command("PipelineBarrier")(
            self._commands, earlier, later, 0, 1, c_void_p(_number(memory)), 0, None, 0, None
        )

    def launch(self, dispatch: Dispatch, descriptors: CData | None) -> Launch:
        program, bindings, arguments, groups = dispatch
        commands, layout = self._commands, c_uint64(_number(program.layout))
        calls = []
        if descriptors is not None:
            sets = byref(c_uint64(_number(descriptors)))
            calls.append(self._bind_sets(commands, BIND_POINT, layout, 0, 1, sets, 0, None))
        if program.takes_addresses:
            starts = [
                b.resource.address + b.offset for b in bindings if isinstance(b.resource, Buffer)
            ]
            arguments += np.array(starts, np.uint64).tobytes()
        if program.push_constants:
            calls.append(self._push(commands, layout, STAGE, 0, len(arguments), arguments))
        # State is set ahead of the barrier, where the device can take it in during the last kernel.
        calls += [self._barrier, self._dispatch(commands, *map(int, groups))]
        pipeline = c_uint64(_number(program.pipeline))
        return Launch(program, self._bind_pipeline(commands, BIND_POINT, pipeline), tuple(calls))

    def execution(self, secondary: CData) -> Launch:
        buffers = byref(c_void_p(_number(secondary)))
        # It starts with the same barrier, but the validation layer does not look inside.
        calls = self._barrier, self._execute(self._commands, 1, buffers)
        return Launch(None, lambda: None, calls)

    def encode_recordings(self, recordings: Iterable[Recording], commands: CData) -> None:
        self.encode([launch for each in recordings for launch in each.launches], commands)

    def encode(self, launches: Iterable[Launch], commands: CData) -> None:
        self._commands.value = _number(commands)
        bound = None
        for program, bind_pipeline, calls in launches:
            if program is not bound:
                bind_pipeline()
                bound = program
            for call in calls:
                call()


def _number(handle: CData) -> int:
    return int(ffi.cast("uint64_t", handle))
