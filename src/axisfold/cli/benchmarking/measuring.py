"""Checking and timing a workload on a device."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import axisfold as af
from axisfold.cli.benchmarking.workloads import Workload
from axisfold.engine.tuning.timing import rotation_length
from axisfold.engine.verify.checking import Checker, Verdict
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

REPEATS = 5
#: One call that takes longer than this is a steady enough figure by itself.
SLOW_CALL_SECONDS = 0.1


class Case:
    """A workload with its inputs and its checker, made once and shared by all devices."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    @cached_property
    def values(self) -> list[Values]:
        return self.workload.values()

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.workload.problem, *self.values)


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
    plan = workload.call.plan(device=device, strategy=strategy)
    for tensor in plan.problem.tensors:
        device.hardware.backend.check_holds(tensor)  # before gigabytes of values are drawn for it
    return plan


class Rotation:
    """Enough copies of a plan's inputs on its device that no call finds its own in the cache."""

    def __init__(self, plan: af.Plan, values: Sequence[Values]) -> None:
        device = af.device(plan.device)
        length = rotation_of(values, device.is_gpu)
        self._copies = {
            each.name: _upload(own, each.tensor, device, length)
            for each, own in zip(plan.problem.inputs, values, strict=True)
        }

    def __len__(self) -> int:
        return len(next(iter(self._copies.values())))

    def result(self, plan: af.Plan) -> list[Values]:
        first: dict[str, Any] = {name: copies[0] for name, copies in self._copies.items()}
        results = plan(**first)
        return list(map(np.asarray, results if isinstance(results, tuple) else [results]))

    def time(self, plan: af.Plan, calls: int | None = None) -> list[float]:
        further = dict(self._copies)
        return plan.time(further.pop(next(iter(further))), calls=calls, repeats=REPEATS, **further)

    def time_one_call(self, plan: af.Plan, turn: int = 0) -> float:
        further = {name: copies[turn] for name, copies in self._copies.items()}
        return plan.time([further.pop(next(iter(further)))], calls=1, repeats=1, **further)[0]


def rotation_of(values: Sequence[Values], is_gpu: bool) -> int:
    """How many copies to make of each input of a call."""
    return rotation_length(sum(each.nbytes for each in values), is_gpu)


def _upload(values: Values, tensor: Tensor, device: af.Device, copies: int) -> list[af.Array]:
    layout, quant = tensor.layout_name, tensor.quant
    first = af.asarray(values, device, layout=layout, quant=quant)
    more = range(copies - 1)
    if layout == BUFFER or not more:
        return [first, *(af.asarray(values, device, quant=quant) for _ in more)]
    texels = first.texels()  # so that the host packs it only once
    packed = (
        af.from_texels(texels, values.shape, layout, device=device, quant=quant) for _ in more
    )
    return [first, *packed]


def seconds_per_call(plan: af.Plan, inputs: Rotation) -> float:
    """The median device time of a plan that has run before."""
    once = inputs.time_one_call(plan)
    if once > SLOW_CALL_SECONDS:
        return once
    return statistics.median(inputs.time(plan))


def measure(plan: af.Plan, inputs: Rotation, checker: Checker) -> Measurement:
    verdict = checker.judge(inputs.result(plan))
    seconds = seconds_per_call(plan, inputs)
    gbps = plan.problem.moved_bytes / seconds / 1e9 if seconds > 0 else 0.0
    return Measurement(seconds * 1e6, gbps, plan.strategy, len(plan.passes), verdict)
