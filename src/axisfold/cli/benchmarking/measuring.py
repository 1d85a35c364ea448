"""Checking and timing a workload on a device."""

import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from numpy.typing import NDArray

import axisfold as af
from axisfold.cli.benchmarking.workloads import Workload
from axisfold.engine.tuning.timing import rotation_length
from axisfold.engine.verify.checking import Checker, Verdict
from axisfold.engine.verify.random_inputs import random_inputs
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.layouts import BUFFER

REPEATS = 5
#: One call that takes longer than this is a steady enough figure by itself.
SLOW_CALL_SECONDS = 0.1


class Case:
    """A workload with its input and its checker, made once and shared by all devices."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    @cached_property
    def values(self) -> NDArray[Any]:
        return random_inputs(self.workload.problem)[0]

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.workload.problem, self.values)


@dataclass(frozen=True)
class Measurement:
    us: float
    gbps: float  # read plus written
    strategy: str
    dispatches: int
    verdict: Verdict

    def as_json(self) -> dict[str, Any]:
        return {
            "us": round(self.us, 3),
            "gbps": round(self.gbps, 3),
            "correct": self.verdict.correct,
            "strategy": self.strategy,
            "dispatches": self.dispatches,
        }


def plan_workload(workload: Workload, device: af.Device, strategy: str | None = None) -> af.Plan:
    return af.plan(
        workload.op,
        workload.shape,
        workload.dtype,
        workload.axes,
        keepdims=workload.keepdims,
        layout=workload.layout,
        out_layout=workload.out_layout,
        device=device,
        strategy=cast("Strategy | None", strategy),  # the planner checks it
    )


def upload_rotation(values: NDArray[Any], layout: str, device: af.Device) -> list[af.Array]:
    first = af.asarray(values, device=device, layout=layout)
    more = range(rotation_length(values.nbytes, device.is_gpu) - 1)
    if layout == BUFFER or not more:
        return [first, *(af.asarray(values, device=device) for _ in more)]
    texels = first.texels()  # so that the host packs it only once
    return [first, *(af.from_texels(texels, values.shape, layout, device=device) for _ in more)]


def seconds_per_call(plan: af.Plan, inputs: list[af.Array]) -> float:
    """The median device time of a plan that has run before."""
    (once,) = plan.time(inputs[:1], calls=1, repeats=1)
    if once > SLOW_CALL_SECONDS:
        return once
    return statistics.median(plan.time(inputs, repeats=REPEATS))


def measure(plan: af.Plan, inputs: list[af.Array], checker: Checker) -> Measurement:
    verdict = checker.judge(plan(inputs[0]).numpy())
    seconds = seconds_per_call(plan, inputs)
    gbps = plan.problem.moved_bytes / seconds / 1e9 if seconds > 0 else 0.0
    return Measurement(seconds * 1e6, gbps, plan.strategy, len(plan.passes), verdict)
