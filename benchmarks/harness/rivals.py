"""Three plans of one workload, checked while other processes do the same, and timed later."""

import statistics
from collections.abc import Sequence
from typing import Any

import axisfold as af
from axisfold.cli.benchmarking.measuring import SLOW_CALL_SECONDS, Case, Rotation, plan_workload
from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import calls_per_run
from harness.extents import largest_axis, upper_bound, with_extent
from harness.timekeeper import RUN_SECONDS, Row
from harness.workers import reason_for

EXACT, DIMENSION, BASELINE = PLANS = ("exact", "dimension", "baseline")
#: For each API, the profile and the target that `axisfold export` would use.
EXPORTS = {
    "webgpu": ("webgpu-baseline", "wgsl"),
    "vulkan": ("vulkan-baseline", "vulkan"),
    "opengl": ("gles-baseline", "gles"),
    "opencl": ("gles-baseline", "opencl"),
}
#: The plans take turns this often, so that a drift of the clock meets them all.
TURNS = 3


class Rivals:
    """Lives in a worker."""

    def __init__(self, devices: Sequence[str], reach: int, innermost: bool) -> None:
        self.devices = {name: af.device(name) for name in devices}
        self.reach, self.innermost = reach, innermost
        self.waiting: dict[tuple[str, str], tuple[Rotation, dict[str, af.Plan]]] = {}

    def describe(self) -> dict[str, str]:
        return {name: device.description for name, device in self.devices.items()}

    def prepare(self, workload: Workload) -> dict[str, dict[str, Row]]:
        """Compile, upload and check. Returns what is known of each plan on each device."""
        case = Case(workload)
        return {name: self._prepare_on(name, case) for name in self.devices}

    def measure(self, workload: str, device: str) -> dict[str, float]:
        """Microseconds, for each plan that was right."""
        inputs, plans = self.waiting[workload, device]
        once = {name: inputs.time_one_call(plan, turn=-1) for name, plan in plans.items()}
        runs: dict[str, list[float]] = {name: [] for name in plans}
        for name in [name for name in plans if once[name] < SLOW_CALL_SECONDS] * TURNS:
            calls = calls_per_run(once[name], len(inputs), RUN_SECONDS)
            runs[name] += inputs.time(plans[name], calls)
        return {name: statistics.median(runs[name] or [once[name]]) * 1e6 for name in plans}

    def _prepare_on(self, device_name: str, case: Case) -> dict[str, Row]:
        device, workload = self.devices[device_name], case.workload
        rows: dict[str, Row] = {name: {} for name in PLANS}
        try:
            inputs = Rotation(plan_workload(workload, device), case.values)
        except af.UnsupportedError as error:
            return {name: {"refusal": str(error)} for name in PLANS}
        right = {}
        for name, row in rows.items():
            try:
                plan = self._plan(name, workload, device, row)
                row["plan"] = str(plan)
                verdict = case.checker.judge(inputs.result(plan))
                inputs.time_one_call(plan)  # timing may compile too
            except Exception as error:
                # A baseline's textures are small, so that it cannot hold every workload.
                is_refusal = name == BASELINE and isinstance(error, af.UnsupportedError)
                row["refusal" if is_refusal else "failure"] = reason_for(error)
                continue
            if verdict.correct:
                right[name] = plan
            else:
                row["failure"] = verdict.message
        self.waiting[workload.name, device_name] = inputs, right
        return rows

    def _plan(self, name: str, workload: Workload, device: af.Device, row: Row) -> af.Plan:
        """What is particular to it goes into `row`."""
        if name == EXACT:
            return workload.call.plan(device=device)
        if name == DIMENSION:
            axis = largest_axis(workload, self.innermost)
            row |= {"axis": axis, "max": upper_bound(workload, axis, self.reach, device)}
            open_ended = with_extent(workload, axis, af.Dim("n", min=1, max=row["max"]))
            return open_ended.call.plan(device=device)
        profile, target = EXPORTS[device.api]
        plan = workload.call.plan(device=device, profile=profile)
        if _launches(plan, target) != _launches(workload.call.plan(profile=profile), target):
            row["failure"] = f"its shaders or launches are not those of a bundle for {profile}"
        return plan


def _launches(plan: af.Plan, target: str) -> list[tuple[str, Any]]:
    return list(zip(plan.sources(target), (each.groups for each in plan.passes), strict=True))
