"""Seeded inputs, made at the speed of a copy, on which a wrong kernel gives a wrong result."""

import numpy as np

from axisfold.engine.memory.capacity import check_host_holds
from axisfold.operations.definition import OTHER, WEIGHTS, WHERE
from axisfold.operations.inputs import Input
from axisfold.operations.problem import Problem
from axisfold.operations.samples import Draw, mostly_true, ordinary, positive
from axisfold.tensors.values import Values

#: A large input repeats this many random values. It is prime, so that no rows line up.
POOL_ELEMENTS = 1_048_573
#: Scattered extremes, without which every long minimum or maximum would have the same answer.
OUTLIERS = 64
_FURTHER_SAMPLES = {WHERE: mostly_true, WEIGHTS: positive, OTHER: ordinary}


def random_inputs(problem: Problem, seed: int = 0) -> list[Values]:
    """Values for each of the problem's inputs, in C order. The same seed gives the same values."""
    for each in problem.inputs:
        check_host_holds(each.tensor, "an input")
    generator = np.random.default_rng(seed)
    return [_random_input(problem, each, generator) for each in problem.inputs]


def draw(
    problem: Problem, input: Input, generator: np.random.Generator, size: int, extreme: bool
) -> Values:
    sample = _FURTHER_SAMPLES.get(input.name, problem.operations[0].definition.samples)
    dtype = input.tensor.dtype
    return sample(Draw(generator, dtype, size, max(problem.count, 1), extreme)).astype(dtype.numpy)


def _random_input(problem: Problem, input: Input, generator: np.random.Generator) -> Values:
    tensor = input.tensor
    values = np.empty(tensor.size, tensor.dtype.numpy)
    pool = draw(problem, input, generator, min(values.size, POOL_ELEMENTS), extreme=False)
    for start in range(0, values.size, POOL_ELEMENTS):
        values[start : start + POOL_ELEMENTS] = pool[: values.size - start]
    places = generator.integers(0, max(values.size, 1), min(OUTLIERS, values.size // OUTLIERS))
    values[places] = draw(problem, input, generator, places.size, extreme=True)
    return values.reshape(tensor.shape)
