"""Timing a CUDA peer's call that waits for the host, and so cannot be captured in a graph."""

from collections.abc import Callable

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

#: The workloads' ops whose calls do so, in PyTorch or in CuPy.
WAITING_OPS = ("histogram", "median", "sum_by")
CALLS = 4
NOTE = {"note": "the profiler's sum of its kernels' times, without the gaps between them"}


def kernel_seconds(call: Callable[[int], object]) -> float:
    """`call` takes the number of its turn. The profiler sees any library's kernels."""
    with profile(activities=[ProfilerActivity.CUDA]) as profiled:
        for turn in range(CALLS):
            call(turn)
        torch.cuda.synchronize()
    events = (each for each in profiled.events() if each.device_type == DeviceType.CUDA)
    kernels = (each for each in events if not each.name.startswith("Memcpy"))
    return sum(each.time_range.elapsed_us() for each in kernels) / 1e6 / CALLS
