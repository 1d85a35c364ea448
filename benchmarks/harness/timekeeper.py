"""Checks problems on several devices while others do the same, and times them later, alone."""

import statistics
from collections.abc import Sequence
from typing import Any

import axisfold as af
from axisfold.cli.benchmarking.measuring import (
    SLOW_CALL_SECONDS,
    Case,
    Rotation,
    plan_workload,
)
from axisfold.cli.benchmarking.workloads import Workload
from axisfold.engine.verify.checking import Verdict
from harness.contestants.base import calls_per_run

Row = dict[str, Any]

#: Short, since there are hundreds of problems.
RUN_SECONDS = 0.002


class Timekeeper:
    """Lives in a worker."""

    def __init__(self, devices: Sequence[str]) -> None:
        self.devices = {name: af.device(name) for name in devices}
        self.waiting: dict[tuple[str, str], tuple[af.Plan, Rotation, Verdict]] = {}

    def describe(self) -> dict[str, str]:
        return {name: device.description for name, device in self.devices.items()}

    def prepare(self, workload: Workload) -> dict[str, str]:
        """Compile, upload and check. Returns why it failed on any device."""
        case, failures = Case(workload), {}
        for name, device in self.devices.items():
            try:
                plan = plan_workload(workload, device)
                inputs = Rotation(plan, case.values)
                verdict = case.checker.judge(inputs.result(plan))
                inputs.time_one_call(plan)  # timing may compile too
                self.waiting[workload.name, name] = plan, inputs, verdict
            except af.Error as error:
                failures[name] = str(error)
        return failures

    def measure(self, workload: str, device: str) -> Row:
        plan, inputs, verdict = self.waiting[workload, device]
        seconds = inputs.time_one_call(plan, turn=-1)
        if seconds < SLOW_CALL_SECONDS:
            calls = calls_per_run(seconds, len(inputs), RUN_SECONDS)
            seconds = statistics.median(inputs.time(plan, calls))
        row = {
            "us": seconds * 1e6,
            "correct": verdict.correct,
            "strategy": plan.strategy,
            "dispatches": len(plan.passes),
        }
        return row if verdict.correct else row | {"failure": verdict.message}

    def release(self) -> None:
        self.waiting.clear()
        for device in self.devices.values():
            device.synchronize()
