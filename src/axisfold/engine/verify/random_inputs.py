"""Seeded inputs, made at the speed of a copy, on which a wrong kernel gives a wrong result."""

import numpy as np

from axisfold.engine.memory.capacity import check_host_holds
from axisfold.operations.inputs import Input
from axisfold.operations.task import Task
from axisfold.tensors.values import Values

#: A large input repeats this many random values. It is prime, so that no rows line up.
POOL_ELEMENTS = 1_048_573
#: Scattered extremes, without which every long minimum or maximum would have the same answer.
OUTLIERS = 64


def random_inputs(task: Task, seed: int = 0) -> list[Values]:
    """Values for each of the task's inputs, in C order. The same seed gives the same values."""
    for each in task.inputs:
        check_host_holds(each.tensor, "an input")
    generator = np.random.default_rng(seed)
    return [_random_input(task, each, generator) for each in task.inputs]


def _random_input(task: Task, input: Input, generator: np.random.Generator) -> Values:
    tensor = input.tensor
    values = np.empty(tensor.size, tensor.dtype.numpy)
    pool = task.draw(input, generator, min(values.size, POOL_ELEMENTS), extreme=False)
    for start in range(0, values.size, POOL_ELEMENTS):
        values[start : start + POOL_ELEMENTS] = pool[: values.size - start]
    places = generator.integers(0, max(values.size, 1), min(OUTLIERS, values.size // OUTLIERS))
    values[places] = task.draw(input, generator, places.size, extreme=True)
    return values.reshape(tensor.shape)
