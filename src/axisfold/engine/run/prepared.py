"""A call that has been planned for a device, and is kept for the next time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from axisfold.engine.devices.backend import Executable
from axisfold.engine.devices.device import Device
from axisfold.engine.memory.host import HostData
from axisfold.engine.memory.pool import Memory
from axisfold.engine.run.streaming import (
    in_streaming_order,
    needs_windows,
    stays_in_place,
    window_limits,
)
from axisfold.engine.tuning.cache import tuned_schedule
from axisfold.planning.device.fitting import pose_problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.planner import alternatives, check_strategy, plan_recipe
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.dtypes import DTYPES, DType
from axisfold.tensors.problem import Problem
from axisfold.tensors.quant import Quant
from axisfold.tensors.tensor import Tensor

#: Planning a forgotten call again takes milliseconds, and compiles nothing.
MAX_PLANS = 1024
_CONSTANTS = (int, float, str, type, range, np.generic, np.dtype, DType, Quant)


class Prepared:
    """Nothing is planned or compiled until it is needed."""

    def __init__(self, device: Device, problem: Problem, strategy: Strategy | None) -> None:
        self.device, self.problem, self.strategy = device, problem, strategy
        self.tuned = None if strategy else tuned_schedule(device, problem)
        self._streamed: dict[Limits, Executable] = {}
        #: The results that hold -1 for a slice of nothing but NaN, which is an error.
        self.nan_positions = [
            number
            for number, operation in enumerate(problem.operations)
            if operation.name.startswith("nanarg") and problem.source.dtype.is_float
        ]

    @cached_property
    def recipe(self) -> Recipe:
        limits = self.device.limits
        default = plan_recipe(self.problem, limits, self.strategy)
        # A schedule from a file counts only if the planner could choose it under these limits.
        if self.tuned and any(
            each.schedule == self.tuned for each in alternatives(default, limits)
        ):
            return plan_recipe(self.problem, limits, schedule=self.tuned)
        return default

    @cached_property
    def executable(self) -> Executable:
        return self.device.hardware.backend.prepare(self.recipe)

    @cached_property
    def unpadded(self) -> Executable:
        """For results in a user's buffers, where the bytes that follow them are not ours."""
        results = tuple(replace(each, capacity=each.nbytes) for each in self.problem.results)
        return Prepared(
            self.device, replace(self.problem, results=results), self.strategy
        ).executable

    def streamed(self, data: HostData) -> Executable:
        """For host data, which is never on the device all at once."""
        if not needs_windows(self.problem):
            return self.executable
        limits = self.device.limits
        if self.device.api != "numpy":  # It reads host memory in place.
            limits = window_limits(limits, stays_in_place(limits, self.problem, data))
        if limits not in self._streamed:
            recipe = plan_recipe(self.streamed_problem, limits, self.strategy)
            self._streamed[limits] = self.device.hardware.backend.prepare(recipe)
        return self._streamed[limits]

    @cached_property
    def streamed_problem(self) -> Problem:
        return in_streaming_order(self.problem)


def prepare(
    device: Device, names: Sequence[object], source: Tensor, axis: Any, options: Mapping[str, Any]
) -> Prepared:
    """`options` are a reduction's own, less `out` and `device`."""
    # Equal values may differ in meaning: an axis of True or 1.0 is refused, and -0.0 is not 0.0.
    axis_types: object = tuple(map(type, axis)) if type(axis) is tuple else type(axis)
    initial = repr(options["initial"]) if "initial" in options else None
    key: tuple[object, ...] | None = (names, source, axis, axis_types, initial, *options.items())
    try:
        known: Prepared | None = device.plans.get(key)
    except TypeError:
        key = known = None
    if known:
        return known
    rest = dict(options)
    strategy = rest.pop("strategy", None)
    check_strategy(strategy)
    problem = pose_problem(names, source, axis, device.limits, **rest)
    prepared = device.plans.get((problem, strategy)) or Prepared(device, problem, strategy)
    if len(device.plans) >= MAX_PLANS:
        for old in list(device.plans)[: MAX_PLANS // 2]:
            device.plans.pop(old, None)
    device.plans[problem, strategy] = prepared
    if key is not None and _is_constant((axis, *options.values())):
        device.plans[key] = prepared
    return prepared


def _is_constant(value: object) -> bool:
    """A tensor that stands for a number hashes by identity, and may hold another one next time."""
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, _CONSTANTS)


def copied(device: Device, tensor: Tensor, memory: Memory, layout: str) -> tuple[Tensor, Memory]:
    """A whole copy in any layout: the maximum over no axes."""
    source = replace(tensor, quant=None)
    if tensor.layout is None and layout == tensor.layout_name:
        source = replace(source, dtype=DTYPES[f"uint{tensor.dtype.bits}"])  # keeps NaNs' bits
    prepared = prepare(device, ("max",), source, (), {"out_layout": layout})
    result = replace(prepared.problem.results[0], dtype=tensor.dtype, quant=tensor.quant)
    return result, prepared.executable.run(memory)[0]
