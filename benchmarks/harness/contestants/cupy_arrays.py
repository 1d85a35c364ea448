"""CuPy, replayed from a CUDA graph wherever its reduction can be captured."""

import functools
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import cupy
from numpy.typing import NDArray

from axisfold.cli.benchmarking.measuring import REPEATS, rotation_of
from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import Contestant, Timing, axis_argument, calls_per_run
from harness.contestants.formulas import PAIRED_OPS, aligned, paired_formula


class CuPy(Contestant):
    def __init__(self) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True)  # the default one cannot be captured
        self.stream.use()

    def describe(self) -> str:
        name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        return f"CuPy {cupy.__version__}: {name}"

    def load(self, workload: Workload, values: Sequence[NDArray[Any]]) -> None:
        self.inputs: list[Any] = []
        cupy.get_default_memory_pool().free_all_blocks()
        self.reduce, self.waits = _function(workload), workload.family == "ordered"
        first = [cupy.asarray(each) for each in aligned(workload, values)]
        turns = range(rotation_of(values, is_gpu=True))
        self.inputs = [[each.copy() for each in first] for _ in turns]
        self.result = self.reduce(*self.inputs[0]).get(self.stream)
        self.stream.synchronize()

    def measure(self) -> Timing:
        if self.waits:
            from harness.contestants.kernel_times import NOTE, kernel_seconds

            seconds = kernel_seconds(lambda n: self.reduce(*self.inputs[n % len(self.inputs)]))
            return Timing(seconds, self.result, NOTE)
        calls = calls_per_run(self._seconds(lambda: self._issue(1)), len(self.inputs))
        try:
            run, details = functools.partial(self._capture(calls).launch, self.stream), {}
        except RuntimeError as error:
            run = functools.partial(self._issue, calls)
            details = {"note": f"launched from Python, since capture failed: {error}"}
        seconds = statistics.median(self._seconds(run) for _ in range(REPEATS))
        return Timing(seconds / calls, self.result, details)

    def _issue(self, calls: int) -> None:
        for call in range(calls):
            self.reduce(*self.inputs[call % len(self.inputs)])

    def _capture(self, calls: int) -> Any:
        self.stream.begin_capture()
        try:
            self._issue(calls)
        finally:
            graph = self.stream.end_capture()
        return graph

    def _seconds(self, work: Callable[[], object]) -> float:
        work()  # keeps the device busy while the timed work is launched
        start = self.stream.record()
        work()
        end = self.stream.record()
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end)) / 1e3


def _function(workload: Workload) -> Callable[..., Any]:
    if workload.op == "histogram":
        return lambda x: cupy.histogram(x, workload.bins, workload.call.options["range"])[0]
    if workload.op == "sum_by":
        return lambda labels, x: cupy.bincount(labels.ravel(), x.ravel(), workload.groups)
    if workload.op == "cumsum":
        return functools.partial(cupy.cumsum, axis=axis_argument(workload))
    options = {"axis": axis_argument(workload), "keepdims": workload.keepdims}
    if workload.op in PAIRED_OPS:
        return paired_formula(workload, functools.partial(cupy.sum, **options), cupy.where)
    if workload.op == "logsumexp":
        from cupyx.scipy.special import logsumexp

        return functools.partial(logsumexp, **options)
    return functools.partial(getattr(cupy, workload.op), **options)
