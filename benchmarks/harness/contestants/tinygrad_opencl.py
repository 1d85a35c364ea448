"""tinygrad on OpenCL with its default settings, by its own counters."""

import contextlib
import io
import statistics
from collections.abc import Sequence
from importlib import metadata
from typing import Any

from numpy.typing import NDArray
from tinygrad import Context, Device, GlobalCounters, Tensor

from axisfold.cli.benchmarking.measuring import REPEATS
from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import Contestant, Timing, axis_argument

DEVICE = "CL"
#: The debug level at which it times each kernel, and prints a line for it.
TIMING_LEVEL = 2


class Tinygrad(Contestant):
    def describe(self) -> str:
        return f"tinygrad {metadata.version('tinygrad')}: {Device[DEVICE].device_name}"

    def load(self, workload: Workload, values: Sequence[NDArray[Any]]) -> None:
        self.workload = workload
        self.input = Tensor(values[0], device=DEVICE).realize()
        self.result = self._reduce().numpy()

    def measure(self) -> Timing:
        return Timing(statistics.median(self._seconds() for _ in range(REPEATS)), self.result)

    def _reduce(self) -> Tensor:
        workload = self.workload
        axis = axis_argument(workload)
        options = {"correction": 0} if workload.op in ("var", "std") else {}
        return getattr(self.input, workload.op)(axis=axis, keepdim=workload.keepdims, **options)

    def _seconds(self) -> float:
        GlobalCounters.reset()
        with Context(DEBUG=TIMING_LEVEL), contextlib.redirect_stdout(io.StringIO()):
            self._reduce().realize()
        return float(GlobalCounters.time_sum_s)
