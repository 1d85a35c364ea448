"""Judging results by the promised accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axisfold.operations.task import Expected, Task
from axisfold.tensors.values import Values


@dataclass(frozen=True)
class Verdict:
    correct: bool
    worst_error: float  # the largest absolute difference from the reference, as stored
    message: str


class Checker:
    """Works out once what the results may be, and then judges any number of candidates.

    `inputs` are as the user sees them, whatever their layouts. No reference to them is kept.
    """

    def __init__(self, task: Task, *inputs: Values) -> None:
        self._ranges = task.expected(inputs)

    @property
    def bounds(self) -> list[tuple[Values, Values]]:
        """For each result, the least and the greatest value that each output may hold."""
        return [(allowed.low, allowed.high) for allowed in self._ranges]

    def judge(self, results: Values | np.generic | Sequence[Values]) -> Verdict:
        """Judge one result, or a list or tuple with one for each of the task's."""
        each = results if isinstance(results, list | tuple) else [results]
        verdicts = [
            _judge(allowed, np.asarray(result))
            for allowed, result in zip(self._ranges, each, strict=True)
        ]
        return max(verdicts, key=lambda verdict: (not verdict.correct, verdict.worst_error))


def _judge(allowed: Expected, result: Values) -> Verdict:
    name, expected, low, high = allowed
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        found = f"{result.dtype} {result.shape}, not {expected.dtype} {expected.shape}"
        return Verdict(False, np.inf, f"{name} is wrong: the result is {found}")
    with np.errstate(all="ignore"):
        same = (result == expected) | ((result != result) & (expected != expected))
        if same.all():
            return Verdict(True, 0.0, f"{name} equals the reference")
        right = same | ((low <= result) & (result <= high))
        errors = np.where(same, 0, abs(result.astype(np.float64) - expected.astype(np.float64)))
    errors[np.isnan(errors)] = np.inf
    worst = float(errors.max())
    if right.all():
        return Verdict(True, worst, f"{name} is within tolerance: worst error {worst:.3g}")
    at = tuple(map(int, np.unravel_index(np.where(right, -1, errors).argmax(), result.shape)))
    return Verdict(
        False,
        worst,
        f"{name} is wrong in {np.count_nonzero(~right)} of {result.size} outputs: "
        f"{result[at]!s} at index {at} should be {expected[at]!s}",
    )
