"""Judging results by the promised accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axisfold.operations.problem import Problem
from axisfold.operations.reference import Reference
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values

#: A quantized result may round either way this near to a tie: steps, and a share of its size.
TIE_STEPS, TIE_SHARE = 1e-3, 1e-6


@dataclass(frozen=True)
class Verdict:
    correct: bool
    worst_error: float  # the largest absolute difference from the reference, as stored
    message: str


class Checker:
    """Works out once what the results may be, and then judges any number of candidates.

    `inputs` are as the user sees them, whatever their layouts. No reference to them is kept.
    """

    def __init__(self, problem: Problem, *inputs: Values) -> None:
        self._ranges = [_Range(each, problem.result_shape) for each in problem.references(inputs)]

    @property
    def bounds(self) -> list[tuple[Values, Values]]:
        """For each operation, the least and the greatest value that each output may hold."""
        return [(allowed.low, allowed.high) for allowed in self._ranges]

    def judge(self, results: Values | np.generic | Sequence[Values]) -> Verdict:
        """Judge one result, or a list or tuple with one for each of the problem's operations."""
        each = results if isinstance(results, list | tuple) else [results]
        verdicts = [
            allowed.judge(np.asarray(result))
            for allowed, result in zip(self._ranges, each, strict=True)
        ]
        return max(verdicts, key=lambda verdict: (not verdict.correct, verdict.worst_error))


class _Range:
    """The least and the greatest value that each output of one operation may hold."""

    def __init__(self, reference: Reference, shape: Shape) -> None:
        self.operation = reference.operation
        exact = reference.unrounded()
        self.expected = self.low = self.high = reference.rounded(exact).reshape(shape)
        with np.errstate(all="ignore"):
            allowance = _allowance(reference, exact)
            if allowance is not None:
                # Rounding the two ends takes in the result dtype's own error, and clamping.
                allowance = np.where(np.isfinite(exact), allowance, 0)
                self.low = reference.rounded(exact - allowance).reshape(shape)
                self.high = reference.rounded(exact + allowance).reshape(shape)

    def judge(self, result: Values) -> Verdict:
        name, expected = self.operation.name, self.expected
        if (result.shape, result.dtype) != (expected.shape, expected.dtype):
            found = f"{result.dtype} {result.shape}, not {expected.dtype} {expected.shape}"
            return Verdict(False, np.inf, f"{name} is wrong: the result is {found}")
        with np.errstate(all="ignore"):
            same = (result == expected) | ((result != result) & (expected != expected))
            if same.all():
                return Verdict(True, 0.0, f"{name} equals the reference")
            right = same | ((self.low <= result) & (result <= self.high))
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


def _allowance(reference: Reference, exact: Values) -> Values | None:
    """How far the unrounded result may be from `exact`. `None` where it must be the same."""
    operation = reference.operation
    definition = operation.definition
    if operation.quant:
        error = definition.error(reference, exact) if definition.is_inexact_on_quantized else None
        return np.asarray(TIE_STEPS + TIE_SHARE * abs(exact) + (0 if error is None else error))
    return definition.error(reference, exact) if operation.dtype.is_float else None
