"""One reduction, carried out block by block on any number of devices."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from axisfold.engine.devices.device import Device
from axisfold.engine.memory.host import HostData, Values, as_bytes
from axisfold.engine.numpy.states import NumpyStages
from axisfold.engine.run.streaming import window_limits
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Strategy
from axisfold.planning.stages import plan_block, plan_finish, plan_merge
from axisfold.tensors.problem import Problem


class Stages(Protocol):
    """States are uint32 arrays of (outputs, words); `stacked` ones are (parts, outputs, words)."""

    def of_block(self, values: Values, origin: Sequence[int]) -> Values:
        """The states of the block whose first element is at `origin`. It has outputs."""

    def merged(self, stacked: Values) -> Values: ...

    def finished(self, stacked: Values) -> list[Values]:
        """A flat result for each operation."""


def stages_on(device: Device, whole: Problem, strategy: Strategy | None) -> Stages:
    return NumpyStages(whole) if device.api == "numpy" else _DriverStages(device, whole, strategy)


class _DriverStages:
    def __init__(self, device: Device, whole: Problem, strategy: Strategy | None) -> None:
        self._device, self._whole, self._strategy = device, whole, strategy
        self._limits = window_limits(device.limits)

    def of_block(self, values: Values, origin: Sequence[int]) -> Values:
        data = HostData.of(values)
        recipe = plan_block(self._whole, data.tensor, origin, self._limits, self._strategy)
        return self._run(recipe, data)[0]

    def merged(self, stacked: Values) -> Values:
        data = HostData.of(stacked)
        return self._run(plan_merge(self._whole, data.tensor, self._limits), data)[0]

    def finished(self, stacked: Values) -> list[Values]:
        data = HostData.of(stacked)
        return self._run(plan_finish(self._whole, data.tensor, self._limits), data)

    def _run(self, recipe: Recipe, data: HostData) -> list[Values]:
        results = [np.empty(each.shape, each.dtype.numpy) for each in recipe.problem.results]
        executable = self._device.hardware.backend.prepare(recipe)
        executable.run_on_host(data, [as_bytes(result) for result in results])
        return results
