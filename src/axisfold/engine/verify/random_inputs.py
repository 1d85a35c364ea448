"""Seeded inputs, made at the speed of a copy, on which a wrong kernel gives a wrong result."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axisfold.errors import InvalidValueError
from axisfold.tensors.problem import Problem

#: A large input repeats this many random values. It is prime, so that no rows line up.
POOL_ELEMENTS = 1_048_573
#: Scattered extremes, without which every long minimum or maximum would have the same answer.
OUTLIERS = 64
#: Floats lean positive, so that a sum which drops elements cannot hide behind cancellation.
FLOAT_RANGE = (-1.0, 3.0)
OUTLIER_SPREAD = 4


def random_input(problem: Problem, seed: int = 0) -> NDArray[Any]:
    """Values for the problem's source, in C order. The same seed gives the same values."""
    source = problem.source
    try:
        values = np.empty(source.size, source.dtype.numpy)
    except (ValueError, OverflowError):
        raise InvalidValueError(f"shape {source.shape} is too large for any memory") from None
    generator = np.random.default_rng(seed)
    pool = draw(problem, generator, min(values.size, POOL_ELEMENTS), extreme=False)
    for start in range(0, values.size, POOL_ELEMENTS):
        values[start : start + POOL_ELEMENTS] = pool[: values.size - start]
    places = generator.integers(0, max(values.size, 1), min(OUTLIERS, values.size // OUTLIERS))
    values[places] = draw(problem, generator, places.size, extreme=True)
    return values.reshape(source.shape)


def draw(
    problem: Problem, generator: np.random.Generator, count: int, extreme: bool
) -> NDArray[Any]:
    dtype, name = problem.source.dtype, problem.operations[0].name
    values: NDArray[Any]
    if name in ("any", "all"):
        # About half of the outputs come out true.
        rare = generator.random(count) < 1 - 0.5 ** (1 / max(problem.count, 1))
        values = (rare | extreme) == (name == "any")
    elif dtype.kind == "bool":
        values = generator.integers(0, 2, count)
    elif dtype.is_float and name == "prod":
        # Near enough to 1 that no partial product overflows.
        values = np.exp(generator.uniform(-1, 1, count) / math.sqrt(max(problem.count, 1)))
    elif dtype.is_float:
        values = generator.uniform(*FLOAT_RANGE, count) * (OUTLIER_SPREAD if extreme else 1)
    else:
        low, high = dtype.bounds
        margin = 0 if extreme else (high - low) // OUTLIER_SPREAD
        values = generator.integers(low + margin, high - margin, count, dtype.numpy, endpoint=True)
        if name == "prod":
            values |= 1  # a product of even numbers soon wraps to zero
    return values.astype(dtype.numpy)
