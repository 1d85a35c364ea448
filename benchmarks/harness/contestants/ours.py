"""axisfold on one runtime, with the default planner."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

import axisfold as af
from axisfold.cli.benchmarking.measuring import Rotation, plan_workload, seconds_per_call
from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import Contestant, Timing


class Axisfold(Contestant):
    def __init__(self, device: str) -> None:
        self.device = af.device(device)

    def describe(self) -> str:
        return f"{self.device.name}: {self.device.description}"

    def load(self, workload: Workload, values: Sequence[NDArray[Any]]) -> None:
        self.inputs: Rotation | None = None  # so that the last workload's memory is free
        self.plan = plan_workload(workload, self.device)
        self.inputs = Rotation(self.plan, values)
        self.result = self.inputs.result(self.plan)
        self.inputs.time_one_call(self.plan)  # timing may compile too

    def measure(self) -> Timing:
        details = {"strategy": self.plan.strategy, "dispatches": len(self.plan.passes)}
        return Timing(seconds_per_call(self.plan, self.inputs), self.result, details)
