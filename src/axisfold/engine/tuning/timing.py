"""Timing an executable on its device."""

import math
import time
from collections.abc import Sequence

from axisfold.engine.devices.backend import Executable
from axisfold.engine.devices.device import Device
from axisfold.engine.devices.discovery import devices_of, opens
from axisfold.engine.memory.pool import Memory
from axisfold.planning.device.limits import MIB
from axisfold.tensors.storage import ceil_div

#: A run of calls lasts about this long, which makes its first and last microseconds immaterial.
RUN_SECONDS = 5e-3
MOST_CALLS = 200
#: Below this a call is on a GPU, where a run must also visit every input to get past the cache.
QUICK_CALL_SECONDS = 2e-3
#: Inputs take turns until they add up to five times the largest cache (60 MB on an H200).
GPU_ROTATION_BYTES = 300 * MIB
CPU_ROTATION_BYTES = 64 * MIB
CPU_ROTATION_INPUTS = 4
#: Under Vulkan an H100 left idle, or given light work, ran kernels up to three times slower.
WAKING_SECONDS = 0.3
AWAKE_SECONDS = 1.0

_last_woken: dict[str, float] = {}


def wake(device: Device, executable: Executable, sources: Sequence[Sequence[Memory]]) -> None:
    """Bring a GPU that may have idled back to its full clock."""
    device.hardware.backend.captures.refuse_wait()
    if not device.is_gpu or hold_clock_up(device):
        return
    start = time.monotonic()
    if start - _last_woken.get(device.name, -math.inf) > AWAKE_SECONDS:
        calls, repeats = _calls_in_a_run(device, executable, sources), 4
        while time.monotonic() - start < WAKING_SECONDS:
            time_calls(device, executable, sources, calls, repeats)
            repeats *= 2
        _last_woken[device.name] = time.monotonic()


def hold_clock_up(device: Device) -> bool:
    """NVIDIA's driver keeps the full clock while an OpenCL or CUDA context is open, so open one."""
    if not device.description.startswith("NVIDIA"):
        return False
    twins = [each for each in devices_of("opencl") if each.description.startswith("NVIDIA")]
    return len(twins) > 0 and opens(twins[0])


def time_calls(
    device: Device,
    executable: Executable,
    sources: Sequence[Sequence[Memory]],
    calls: int | None,
    repeats: int,
) -> list[float]:
    """The device's seconds for one of the back-to-back calls of a graph, `repeats` times."""
    calls = calls or _calls_in_a_run(device, executable, sources)
    with device.capture() as graph:  # Its own run warms the device up.
        for call in range(calls):
            executable.run(sources[call % len(sources)])  # Its result serves the next call too.
    return [seconds / calls for seconds in graph.time(repeats)]


def _calls_in_a_run(
    device: Device, executable: Executable, sources: Sequence[Sequence[Memory]]
) -> int:
    (once,) = time_calls(device, executable, sources, 1, 1)
    calls = max(int(RUN_SECONDS / max(once, 1e-9)), 1)
    if once < QUICK_CALL_SECONDS:
        calls = ceil_div(calls, len(sources)) * len(sources)
    return min(calls, MOST_CALLS)


def rotation_length(nbytes: int, is_gpu: bool) -> int:
    """How many copies of an input keep each one out of the cache until its next turn."""
    if is_gpu:
        return min(ceil_div(GPU_ROTATION_BYTES, max(nbytes, 1)), MOST_CALLS)
    return min(ceil_div(CPU_ROTATION_BYTES, max(nbytes, 1)), CPU_ROTATION_INPUTS)
