"""Random elements on which a wrong kernel gives a wrong result."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from axisfold.tensors.dtypes import DType
from axisfold.tensors.values import Values

#: Floats lean positive, so that a sum which drops elements cannot hide behind cancellation.
FLOAT_RANGE = (-1.0, 3.0)
OUTLIER_SPREAD = 4
SELECTED_SHARE = 0.8


class Draw(NamedTuple):
    generator: np.random.Generator
    dtype: DType
    size: int
    per_output: int  # at least 1
    extreme: bool


Sampler = Callable[[Draw], Values]


def ordinary(draw: Draw) -> Values:
    generator, dtype, size, _, extreme = draw
    if dtype.kind == "bool":
        return generator.integers(0, 2, size)
    if dtype.is_float:
        return generator.uniform(*FLOAT_RANGE, size) * (OUTLIER_SPREAD if extreme else 1)
    low, high = dtype.bounds
    margin = 0 if extreme else (high - low) // OUTLIER_SPREAD
    return generator.integers(low + margin, high - margin, size, dtype.numpy, endpoint=True)


def factors(draw: Draw) -> Values:
    """Floats so near 1 that no partial product overflows. Even integers would soon wrap to 0."""
    if draw.dtype.is_float:
        return np.exp(draw.generator.uniform(-1, 1, draw.size) / math.sqrt(draw.per_output))
    return ordinary(draw) | (draw.dtype.kind != "bool")


def rarely_true(draw: Draw) -> Values:
    """About half of the outputs get a true one."""
    is_true = draw.generator.random(draw.size) < 1 - 0.5 ** (1 / draw.per_output)
    return np.asarray(is_true | draw.extreme)


def mostly_true(draw: Draw) -> Values:
    return np.asarray(draw.generator.random(draw.size) < SELECTED_SHARE)


def positive(draw: Draw) -> Values:
    """Weights that nearly cancel would excuse any result."""
    return np.abs(ordinary(draw._replace(extreme=False)))
