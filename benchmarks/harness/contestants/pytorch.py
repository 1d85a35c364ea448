"""PyTorch on CUDA, eager and compiled, replayed from a CUDA graph."""

import os
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from axisfold.cli.benchmarking.measuring import REPEATS
from axisfold.cli.benchmarking.workloads import Workload
from axisfold.engine.tuning.timing import rotation_length
from harness.contestants.base import Contestant, Timing, axis_argument, calls_per_run

Reduce = Callable[[torch.Tensor], torch.Tensor]

DEVICE = "cuda"
RENAMED = {"min": "amin", "max": "amax"}


class Eager(Contestant):
    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise RuntimeError("PyTorch has no CUDA device")

    def describe(self) -> str:
        return f"PyTorch {torch.__version__}: {torch.cuda.get_device_name()}"

    def load(self, workload: Workload, values: NDArray[Any]) -> None:
        self.inputs: list[torch.Tensor] = []
        torch.cuda.empty_cache()
        self.reduce = self.function(workload)
        first = torch.from_numpy(values).to(DEVICE)
        self.inputs = [first.clone() for _ in range(rotation_length(values.nbytes, is_gpu=True))]
        torch.cuda.synchronize()

    def measure(self) -> Timing:
        # The first call is here because Inductor times its candidate kernels during it.
        result = self.reduce(self.inputs[0]).cpu().numpy()
        calls = calls_per_run(_seconds(lambda: self.reduce(self.inputs[0])), len(self.inputs))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for call in range(calls):
                self.reduce(self.inputs[call % len(self.inputs)])
        seconds = statistics.median(_seconds(graph.replay) for _ in range(REPEATS))
        return Timing(seconds / calls, result)

    def function(self, workload: Workload) -> Reduce:
        function = getattr(torch, RENAMED.get(workload.op, workload.op))
        dim = axis_argument(workload)
        options = {"correction": 0} if workload.op in ("var", "std") else {}
        keepdim = workload.keepdims
        return lambda x: function(x, dim=dim, keepdim=keepdim, **options)


class Compiled(Eager):
    def __init__(self) -> None:
        super().__init__()
        # Several of these processes compile at once, so none needs a pool of its own.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        from torch._inductor import config

        # Kernels chosen while other processes shared the GPU must not outlive `precompile`.
        config.autotune_local_cache = False

    def precompile(self, workloads: Sequence[Workload]) -> None:
        """Fill Inductor's cache on disk, which every process shares."""
        for workload in workloads:
            dtype = getattr(torch, workload.dtype)
            self.function(workload)(torch.zeros(workload.shape, dtype=dtype, device=DEVICE))
        torch.cuda.synchronize()

    def function(self, workload: Workload) -> Reduce:
        torch.compiler.reset()  # or it would give up after a few shapes
        return torch.compile(super().function(workload), fullgraph=True, dynamic=False)


def _seconds(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()  # keeps the device busy while the timed work is launched
    start.record()
    work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3
