"""One reduction, carried out block by block on any number of devices."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from axisfold.engine.devices.device import Device
from axisfold.engine.memory.host import HostData, as_bytes
from axisfold.engine.numpy.states import NumpyStages
from axisfold.engine.run.streaming import window_limits
from axisfold.operations.problem import Problem
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Strategy
from axisfold.planning.stages import plan_block, plan_finish, plan_merge
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values


class Stages(Protocol):
    """States are uint32 arrays of (outputs, words); `stacked` ones are (blocks, outputs, words)."""

    def of_block(self, inputs: Sequence[Values], shape: Shape, origin: Sequence[int]) -> Values:
        """The states of the block whose first element is at `origin`. It has outputs.

        Each of its inputs has the problem's axes, with extent 1 where it is broadcast.
        """

    def merged(self, stacked: Values) -> Values: ...

    def finished(self, stacked: Values) -> list[Values]:
        """A flat result for each operation."""


def stages_on(device: Device, whole: Problem, strategy: Strategy | None) -> Stages:
    return NumpyStages(whole) if device.api == "numpy" else _DriverStages(device, whole, strategy)


class _DriverStages:
    def __init__(self, device: Device, whole: Problem, strategy: Strategy | None) -> None:
        self._device, self._whole, self._strategy = device, whole, strategy
        self._limits = window_limits(device.limits)

    def of_block(self, inputs: Sequence[Values], shape: Shape, origin: Sequence[int]) -> Values:
        data = [HostData.of(values) for values in inputs]
        blocks = self._whole.aligned_inputs([each.tensor for each in data])
        recipe = plan_block(self._whole, shape, blocks, origin, self._limits, self._strategy)
        return self._run(recipe, data)[0]

    def merged(self, stacked: Values) -> Values:
        return self._run(
            plan_merge(self._whole, stacked.shape, self._limits), [HostData.of(stacked)]
        )[0]

    def finished(self, stacked: Values) -> list[Values]:
        return self._run(
            plan_finish(self._whole, stacked.shape, self._limits), [HostData.of(stacked)]
        )

    def _run(self, recipe: Recipe, data: Sequence[HostData]) -> list[Values]:
        results = [np.empty(each.shape, each.dtype.numpy) for each in recipe.tensors("result")]
        executable = self._device.hardware.backend.prepare(recipe)
        executable.run_on_host(data, [as_bytes(result) for result in results])
        return results
