"""The workloads with a second operand, as a user of an array library writes them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from axisfold.cli.benchmarking.workloads import Workload
from axisfold.operations.problem import Problem

PAIRED_OPS = ("masked_mean", "weighted_mean", "vecdot")


def paired_formula(
    workload: Workload, total: Callable[[Any], Any], where: Callable[[Any, Any, int], Any]
) -> Callable[[Any, Any], Any]:
    """A function of x and the second operand, both with all the axes. `total` sums over them."""
    problem = workload.problem
    second = problem.inputs[1]
    extents = dict(zip(second.places, second.tensor.shape, strict=True))
    # The divisor is summed at the operand's own size, and scaled for where it is broadcast.
    repeats = math.prod(problem.shape[axis] for axis in problem.axes if extents.get(axis, 1) == 1)
    if workload.op == "masked_mean":
        return lambda x, mask: total(where(mask, x, 0)) / (total(mask) * repeats)
    if workload.op == "weighted_mean":
        return lambda x, weights: total(x * weights) / (total(weights) * repeats)
    is_matrix_by_vector = problem.axes == second.places == (len(problem.shape) - 1,)
    if is_matrix_by_vector and problem.source.dtype.is_float and not workload.keepdims:
        return lambda x, y: x @ y.reshape(-1)
    return lambda x, y: total(x * y)


def aligned(workload: Workload, values: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Each input with all the axes, and an extent of 1 where it is broadcast."""
    problem = workload.problem
    if not isinstance(problem, Problem):
        return list(values)
    pairs = zip(problem.inputs, values, strict=True)
    return [each.aligned(own, len(problem.shape)) for each, own in pairs]
