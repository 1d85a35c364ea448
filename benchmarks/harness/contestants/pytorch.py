"""PyTorch on CUDA, eager and compiled, replayed from a CUDA graph."""

import os
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

from axisfold.cli.benchmarking.measuring import REPEATS, rotation_of
from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import Contestant, Timing, axis_argument, calls_per_run
from harness.contestants.formulas import PAIRED_OPS, aligned, paired_formula
from harness.contestants.kernel_times import NOTE, WAITING_OPS, kernel_seconds
from harness.contestants.pytorch_functions import FUNCTIONS

Reduce = Callable[..., torch.Tensor]

DEVICE = "cuda"
RENAMED = {"min": "amin", "max": "amax"}


class Eager(Contestant):
    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise RuntimeError("PyTorch has no CUDA device")

    def describe(self) -> str:
        return f"PyTorch {torch.__version__}: {torch.cuda.get_device_name()}"

    def load(self, workload: Workload, values: Sequence[NDArray[Any]]) -> None:
        self.inputs: list[list[torch.Tensor]] = []
        torch.cuda.empty_cache()
        self.reduce, self.waits = self.function(workload), workload.op in WAITING_OPS
        first = [_from_numpy(each).to(DEVICE) for each in aligned(workload, values)]
        turns = range(rotation_of(values, is_gpu=True))
        self.inputs = [[each.clone() for each in first] for _ in turns]
        torch.cuda.synchronize()

    def measure(self) -> Timing:
        # The first call is here because Inductor times its candidate kernels during it.
        given = self.reduce(*self.inputs[0])
        result = [_to_numpy(x.cpu()) for x in (given if isinstance(given, tuple) else [given])]
        if self.waits:
            seconds = kernel_seconds(lambda n: self.reduce(*self.inputs[n % len(self.inputs)]))
            return Timing(seconds, result, NOTE)
        calls = calls_per_run(_seconds(lambda: self.reduce(*self.inputs[0])), len(self.inputs))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for call in range(calls):
                self.reduce(*self.inputs[call % len(self.inputs)])
        seconds = statistics.median(_seconds(graph.replay) for _ in range(REPEATS))
        return Timing(seconds / calls, result)

    def function(self, workload: Workload) -> Reduce:
        if workload.op in FUNCTIONS:
            return FUNCTIONS[workload.op](workload)
        dim, keepdim = axis_argument(workload), workload.keepdims
        if workload.op in PAIRED_OPS:
            return paired_formula(workload, lambda x: x.sum(dim, keepdim), torch.where)
        function = getattr(torch, RENAMED.get(workload.op, workload.op))
        options = {"correction": 0} if workload.op in ("var", "std") else {}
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
            tensors = [each.tensor for each in workload.problem.inputs]
            # Only their shapes are used, so the host never touches these pages.
            blanks = aligned(workload, [np.empty(each.shape, each.dtype.numpy) for each in tensors])
            zeros = [torch.zeros_like(_from_numpy(each), device=DEVICE) for each in blanks]
            self.function(workload)(*zeros)
        torch.cuda.synchronize()

    def function(self, workload: Workload) -> Reduce:
        torch.compiler.reset()  # or it would give up after a few shapes
        return torch.compile(super().function(workload), fullgraph=True, dynamic=False)


def _from_numpy(values: NDArray[Any]) -> torch.Tensor:
    """PyTorch does not know NumPy's bfloat16, so its bits cross as integers."""
    if values.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(values.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(values)


def _to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def _seconds(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()  # keeps the device busy while the timed work is launched
    start.record()
    work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3
