"""What a library does to take part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from axisfold.cli.benchmarking.workloads import Workload

#: One timed run lasts about this long, so that starting it costs under a thousandth.
RUN_SECONDS = 0.01
MAX_CALLS = 200
#: A kernel this slow is not held up by memory, so a whole rotation would only waste time.
SLOW_SECONDS = 0.002


@dataclass(frozen=True)
class Timing:
    seconds: float  # per call
    result: NDArray[Any] | list[NDArray[Any]]
    details: dict[str, Any] = field(default_factory=dict)


class Contestant:
    """Lives in a worker. All contestants prepare at once; each then measures alone."""

    def describe(self) -> str:
        """The library's version, and its device."""
        raise NotImplementedError

    def load(self, workload: Workload, values: Sequence[NDArray[Any]]) -> None:
        """Upload and compile. Others share the device meanwhile, so time and tune nothing."""
        raise NotImplementedError

    def measure(self) -> Timing:
        """Time the loaded workload, and leave the device idle."""
        raise NotImplementedError

    def prepare(self, workload: Workload) -> None:
        # The inputs are seeded, so making them again here is the same as sending them, and quicker.
        self.load(workload, workload.values())


def calls_per_run(seconds_per_call: float, inputs: int, run_seconds: float = RUN_SECONDS) -> int:
    """Whole turns of the rotation."""
    if seconds_per_call > SLOW_SECONDS:
        return 1
    return inputs * math.ceil(min(MAX_CALLS, run_seconds / seconds_per_call) / inputs)


def axis_argument(workload: Workload) -> int | tuple[int, ...]:
    """A lone axis as an integer, which more functions take."""
    axes = workload.problem.settings["axes"]
    return axes[0] if len(axes) == 1 else axes
