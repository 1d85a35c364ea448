"""A call that has been planned for a device, and is kept for the next time."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from axisfold.engine.devices.backend import Executable
from axisfold.engine.devices.device import Device
from axisfold.engine.memory.capacity import check_host_holds
from axisfold.engine.memory.host import HostData, strided_view
from axisfold.engine.memory.pool import Memory
from axisfold.engine.run.streaming import (
    following_the_lead,
    in_streaming_order,
    needs_windows,
    stays_in_place,
    window_limits,
)
from axisfold.engine.tuning.cache import tuned_schedule
from axisfold.operations.copying import Copy
from axisfold.operations.extremes import refuse_all_nan
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_task
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Schedule, Strategy
from axisfold.planning.tasks import check_strategy, plan_recipe
from axisfold.runtimes.base import Bytes
from axisfold.tensors.dtypes import DType
from axisfold.tensors.layouts import as_layout
from axisfold.tensors.quant import Quant
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: Planning a forgotten call again takes milliseconds, and compiles nothing.
MAX_PLANS = 1024
_CONSTANTS = (int, float, str, bytes, type, range, np.generic, np.dtype, DType, Quant, Tensor)

T = TypeVar("T")


class Prepared:
    """Nothing is planned or compiled until it is needed."""

    def __init__(self, device: Device, problem: Task, strategy: Strategy | None) -> None:
        self.device, self.problem, self.strategy = device, problem, strategy
        self.unanswerable = problem.unanswerable
        self.is_tuned = False  # until the recipe says otherwise
        self._saved = None if strategy else tuned_schedule(device, problem)
        self._recipes: dict[tuple[Limits, tuple[Tensor, ...]], Recipe] = {}
        self._writers: dict[tuple[Tensor, ...], Executable] = {}
        self._streamed: dict[tuple[Limits, Task], Executable] = {}

    def with_scalars(self, task: Task) -> "Prepared":
        """For a task that differs in nothing else, and so needs no planning of its own."""
        twin = Prepared(self.device, task, self.strategy)
        twin._recipes = self._recipes
        return twin

    def adopt(self, recipe: Recipe) -> None:
        """One that was planned ahead. Other tensors, such as views, are planned anew."""
        assert recipe.task
        self._recipes[self.device.limits, recipe.task.tensors] = recipe

    @cached_property
    def recipe(self) -> Recipe:
        return self._recipe_for(self.problem, self.device.limits, self._saved)

    def _recipe_for(self, task: Task, limits: Limits, saved: Schedule | None) -> Recipe:
        if (key := (limits, task.tensors)) not in self._recipes:
            recipe = plan_recipe(task, limits, self.strategy)
            if saved and recipe.choices and (schedule := recipe.choices.restored(saved)):
                recipe, self.is_tuned = plan_recipe(task, limits, schedule=schedule), True
            self._recipes[key] = recipe
        return replace(self._recipes[key], task=task)

    @cached_property
    def executable(self) -> Executable:
        recipe, backend = self.recipe, self.device.hardware.backend
        for result in self.problem.results:
            backend.check_holds(result)  # first, since preparing takes a step for each pass
        return backend.prepare(recipe)

    def writing(self, outs: tuple[Tensor, ...]) -> Executable:
        """For results in a user's memory: a texture has its own form, and a buffer no padding."""
        if (executable := self._writers.get(outs)) is None:
            results = tuple(
                out if out.texture else replace(result, capacity=result.nbytes)
                for out, result in zip(outs, self.problem.results, strict=True)
            )
            task = replace(self.problem, results=results)
            recipe = self._recipe_for(task, self.device.limits, self._saved)
            executable = self._writers[outs] = self.device.hardware.backend.prepare(recipe)
        return executable

    def run_on_host(self, inputs: Sequence[HostData], results: Sequence[Bytes]) -> None:
        """`results` are the memory of `streamed_results`. No input is on the device all at once."""
        problem, limits = self.problem, self.device.limits
        if not needs_windows(problem):
            self.executable.run_on_host(inputs, results)
            return
        if self.device.api != "numpy":  # It reads host memory in place.
            inputs = following_the_lead(problem, inputs)
            limits = window_limits(limits, stays_in_place(limits, problem, inputs))
        pairs = zip(problem.inputs, inputs, strict=True)
        described = tuple(replace(each, tensor=data.tensor) for each, data in pairs)
        problem = replace(problem, inputs=described, results=self.streamed_results)
        if (limits, problem) not in self._streamed:
            recipe = self._recipe_for(problem, limits, None)
            self._streamed[limits, problem] = self.device.hardware.backend.prepare(recipe)
        self._streamed[limits, problem].run_on_host(inputs, results)

    @cached_property
    def streamed_results(self) -> tuple[Tensor, ...]:
        return in_streaming_order(self.problem).results

    @cached_property
    def _new_result_bytes(self) -> list[int]:
        for result in self.streamed_results:
            check_host_holds(result, "a result")
        return [result.nbytes for result in self.streamed_results]

    def evaluate(self, inputs: Sequence[HostData]) -> list[Values]:
        """From host data to new arrays."""
        stored = [np.empty(nbytes, np.uint8) for nbytes in self._new_result_bytes]
        self.run_on_host(inputs, stored)
        results = list(map(strided_view, stored, self.streamed_results))
        for number, name in self.unanswerable.items():
            refuse_all_nan(name, results[number])
        return results


def prepare(
    device: Device, names: Sequence[str], source: Tensor, axis: Any, options: Mapping[str, Any]
) -> Prepared:
    """`options` are a reduction's own, less `out` and `device`, with tensors for further inputs."""
    # Equal values may differ in meaning: an axis of True or 1.0 is refused, and -0.0 is not 0.0.
    axis_types: object = tuple(map(type, axis)) if type(axis) is tuple else type(axis)
    key: tuple[object, ...] | None = (names, source, axis, axis_types)
    if options:
        initial = repr(options["initial"]) if "initial" in options else None
        limits = repr(options["range"]) if "range" in options else None
        key = (key, initial, limits, *options.items())
    try:
        known: Prepared | None = device.plans.get(key)
    except TypeError:
        key = known = None
    if known:
        return known
    rest = dict(options)
    strategy = rest.pop("strategy", None)
    check_strategy(strategy)
    problem = pose_task(names, source, axis, device.limits, **rest)
    prepared = prepared_for(device, problem, strategy)
    if key is not None and _is_constant((axis, *options.values())):
        device.plans[key] = prepared
    return prepared


def prepared_for(device: Device, problem: Task, strategy: Strategy | None) -> Prepared:
    return kept(device, (problem, strategy), lambda: Prepared(device, problem, strategy))


def kept(device: Device, key: Hashable, make: Callable[[], T]) -> T:
    known: T = device.plans.get(key) or make()
    if len(device.plans) >= MAX_PLANS:
        for old in list(device.plans)[: MAX_PLANS // 2]:
            device.plans.pop(old, None)
    device.plans[key] = known
    return known


def _is_constant(value: object) -> bool:
    """A tensor that stands for a number hashes by identity, and may hold another one next time."""
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, _CONSTANTS)


def copier(device: Device, copy: Copy) -> Executable:
    backend = device.hardware.backend
    return kept(device, copy, lambda: backend.prepare(plan_recipe(copy, device.limits)))


def copied(device: Device, tensor: Tensor, memory: Memory, layout: str) -> tuple[Tensor, Memory]:
    """A whole copy, in any layout."""
    result = Tensor.whole(tensor.shape, tensor.dtype, as_layout(layout), tensor.quant)
    return result, copier(device, Copy.of(tensor, result)).run([memory])[0]
