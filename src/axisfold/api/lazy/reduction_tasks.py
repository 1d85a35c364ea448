"""What a Dask worker does for one reduction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from axisfold.api.lazy.workers import Worker, checked_block
from axisfold.engine.devices import discovery
from axisfold.engine.memory.host import HostData
from axisfold.engine.run.stages import Stages, stages_on
from axisfold.operations.extremes import refuse_all_nan
from axisfold.operations.problem import Problem
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


class Block(NamedTuple):
    shape: Shape
    origin: tuple[int, ...]
    input_shapes: tuple[Shape, ...]  # with extent 1 where an input is broadcast


@dataclass(frozen=True, eq=False)
class BlockTasks:
    whole: Problem
    worker: Worker

    def reduce(self, block: Block, *inputs: Any) -> Sequence[Values]:
        """The results of a block that holds all the elements of its outputs."""
        whole, values = self.whole, self.checked(block, inputs)
        shape = reduced_shape(block.shape, whole.axes, whole.keepdims)
        problem = replace(
            whole,
            shape=block.shape,
            inputs=whole.aligned_inputs([HostData.of(each).tensor for each in values]),
            results=tuple(Tensor.whole(shape, each.dtype) for each in whole.results),
        )
        return [result[()] for result in self.worker.run(problem, values)]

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
        return stages_on(discovery.device(self.worker.device), self.whole, self.worker.strategy)

    def checked(self, block: Block, inputs: Sequence[Any]) -> list[Values]:
        dtypes = (each.tensor.dtype for each in self.whole.inputs)
        return list(map(checked_block, inputs, dtypes, block.input_shapes))
