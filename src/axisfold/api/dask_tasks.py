"""What a Dask worker does for one reduction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from axisfold.api.dispatch import reduce, refuse_all_nan
from axisfold.api.inputs import host_values
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.memory.host import Values
from axisfold.engine.run.stages import Stages, stages_on
from axisfold.errors import InvalidValueError
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.problem import Problem


@dataclass(frozen=True, eq=False)
class BlockTasks:
    """Each task is pure, so Dask may run it again after losing a worker."""

    whole: Problem
    options: dict[str, Any]
    device: Device | str | None
    strategy: Strategy | None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has devices of its own, so only the name travels."""
        name = self.device.name if isinstance(self.device, Device) else self.device
        return BlockTasks, (self.whole, self.options, name, self.strategy)

    def reduce(self, shape: Shape, block: Any) -> Sequence[Values]:
        """The results of a block that holds all the elements of its outputs."""
        names = tuple(operation.name for operation in self.whole.operations)
        options = self.options | {"device": self.device, "strategy": self.strategy}
        return reduce(names, self._checked(block, shape), self.whole.axes, options)

    def states(self, shape: Shape, origin: Sequence[int], block: Any) -> Values:
        return self._stages().of_block(self._checked(block, shape), origin)

    def merge(self, *states: Values) -> Values:
        return self._stages().merged(np.stack(states))

    def finish(self, shape: Shape, *states: Values) -> Sequence[Values]:
        results = self._stages().finished(np.stack(states))
        for operation, result in zip(self.whole.operations, results, strict=True):
            if operation.name.startswith("nanarg"):
                refuse_all_nan(operation.name, result)
        return [result.reshape(shape)[()] for result in results]

    def no_results(self, shape: Shape) -> Sequence[Values]:
        return [np.empty(shape, result.dtype.numpy) for result in self.whole.results]

    def _stages(self) -> Stages:
        return stages_on(discovery.device(self.device), self.whole, self.strategy)

    def _checked(self, block: Any, shape: Shape) -> Values:
        """Dask takes an array's word for its blocks, and a wrong one would give wrong results."""
        values, dtype = host_values(block), self.whole.source.dtype
        if values.shape != shape or as_dtype(values.dtype) is not dtype:
            raise InvalidValueError(
                f"a block is {values.dtype} {values.shape}, but its Dask array declares "
                f"{dtype} {shape}; correct the dtype= or chunks= that made the array"
            )
        return values
