"""What a Dask worker does for one reduction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from axisfold.api.inputs import host_values
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.memory.host import HostData
from axisfold.engine.run.prepared import prepared_for
from axisfold.engine.run.stages import Stages, stages_on
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.operations.extremes import refuse_all_nan
from axisfold.operations.problem import Problem
from axisfold.operations.task import Task
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

Chunks = tuple[tuple[int, ...], ...]


@singledispatch
def in_blocks(
    whole: Task, arrays: Sequence[Any], device: Device | str | None, strategy: Strategy | None
) -> list[Any]:
    """A Dask array for each result. Some of the inputs may be NumPy arrays."""
    raise UnsupportedError(f"{whole.name} takes no Dask array; compute it first")


class Block(NamedTuple):
    shape: Shape
    origin: tuple[int, ...]
    input_shapes: tuple[Shape, ...]  # with extent 1 where an input is broadcast


@dataclass(frozen=True, eq=False)
class BlockTasks:
    """Each task is pure, so Dask may run it again after losing a worker."""

    whole: Problem
    device: Device | str | None
    strategy: Strategy | None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has devices of its own, so only the name travels."""
        name = self.device.name if isinstance(self.device, Device) else self.device
        return BlockTasks, (self.whole, name, self.strategy)

    def reduce(self, block: Block, *inputs: Any) -> Sequence[Values]:
        """The results of a block that holds all the elements of its outputs."""
        whole, data = self.whole, [HostData.of(each) for each in self.checked(block, inputs)]
        shape = reduced_shape(block.shape, whole.axes, whole.keepdims)
        problem = replace(
            whole,
            shape=block.shape,
            inputs=whole.aligned_inputs([each.tensor for each in data]),
            results=tuple(Tensor.whole(shape, each.dtype) for each in whole.results),
        )
        prepared = prepared_for(discovery.device(self.device), problem, self.strategy)
        return [result[()] for result in prepared.evaluate(data)]

    def states(self, block: Block, *inputs: Any) -> Values:
        return self._stages().of_block(self.checked(block, inputs), block.shape, block.origin)

    def merge(self, *states: Values) -> Values:
        return self._stages().merged(np.stack(states))

    def finish(self, shape: Shape, *states: Values) -> Sequence[Values]:
        results = self._stages().finished(np.stack(states))
        for number in self.whole.unanswerable:
            refuse_all_nan(self.whole.operations[number].name, results[number])
        return [result.reshape(shape)[()] for result in results]

    def no_results(self, shape: Shape) -> Sequence[Values]:
        return [np.empty(shape, result.dtype.numpy) for result in self.whole.results]

    def _stages(self) -> Stages:
        return stages_on(discovery.device(self.device), self.whole, self.strategy)

    def checked(self, block: Block, inputs: Sequence[Any]) -> list[Values]:
        """Dask takes an array's word for its blocks, and a wrong one would give wrong results."""
        checked = [host_values(each) for each in inputs]
        for values, shape, each in zip(checked, block.input_shapes, self.whole.inputs, strict=True):
            if values.shape != shape or as_dtype(values.dtype) is not each.tensor.dtype:
                raise InvalidValueError(
                    f"a block is {values.dtype} {values.shape}, but its Dask array declares "
                    f"{each.tensor.dtype} {shape}; correct the dtype= or chunks= that made "
                    "the array"
                )
        return checked
