"""Judging results by the promised accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axisfold.engine.numpy.reference import Reference, Values, rounded
from axisfold.tensors.axes import Shape
from axisfold.tensors.problem import Problem

SUM_ERROR = 1e-5  # of the same reduction of magnitudes
NORM_ERROR = 1e-4
LOGSUMEXP_ERROR = 1e-5
VARIANCE_ERROR = 1e-3
#: The variance keeps its relative accuracy while the mean is within this many standard deviations.
VARIANCE_REACH = 1e4
PRODUCT_ERROR_PER_FACTOR = 2.0**-23
#: A quantized result may round either way this near to a tie: steps, and a share of its size.
TIE_STEPS, TIE_SHARE = 1e-3, 1e-6
#: Arithmetic may flush anything smaller to zero.
SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)


@dataclass(frozen=True)
class Verdict:
    correct: bool
    worst_error: float  # the largest absolute difference from the reference, as stored
    message: str


class Checker:
    """Works out once what the results may be, and then judges any number of candidates.

    `values` is the input as the user sees it, whatever its layout. No reference to it is kept.
    """

    def __init__(self, problem: Problem, values: Values) -> None:
        self._ranges = [
            _Range(
                Reference(operation, values, problem.source.quant, problem.axes),
                problem.result_shape,
            )
            for operation in problem.operations
        ]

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
        self.operation = operation = reference.operation
        exact = reference.unrounded()
        self.expected = self.low = self.high = rounded(operation, exact).reshape(shape)
        with np.errstate(all="ignore"):
            allowance = _allowance(reference, exact)
            if allowance is not None:
                # Rounding the two ends takes in the result dtype's own error, and clamping.
                allowance = np.where(np.isfinite(exact), allowance, 0)
                self.low = rounded(operation, exact - allowance).reshape(shape)
                self.high = rounded(operation, exact + allowance).reshape(shape)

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
    name = operation.base_name
    if not (operation.dtype.is_float or operation.quant):
        return None
    size: Values = abs(exact.astype(np.float64))
    product_error = reference.count * PRODUCT_ERROR_PER_FACTOR * size
    if operation.quant:
        return TIE_STEPS + TIE_SHARE * size + (product_error if name == "prod" else 0)
    if name in ("min", "max"):
        # Dequantizing an extreme is one multiplication by a rounded scale.
        return 2 * PRODUCT_ERROR_PER_FACTOR * size if reference.quant else None
    flushed = reference.count * SMALLEST_NORMAL
    if name in ("sum", "mean"):
        magnitudes = reference.real_total(np.abs) / (reference.counts() if name == "mean" else 1)
        return np.asarray(SUM_ERROR * magnitudes + flushed)
    if name in ("var", "std"):
        resolution = abs(reference.real_total() / reference.counts()) / VARIANCE_REACH
        floor = resolution if name == "std" else resolution**2
        return np.asarray(VARIANCE_ERROR * np.maximum(size, floor) + flushed)
    if name == "logsumexp":
        return LOGSUMEXP_ERROR * np.maximum(size, 1.0)
    if name == "log_sum":
        cancellation = reference.real_total(np.abs) / abs(reference.real_total())
        return np.asarray(SUM_ERROR * (cancellation + size))
    if name == "prod":
        return product_error + SMALLEST_NORMAL
    return (SUM_ERROR if name == "sum_of_squares" else NORM_ERROR) * size + flushed
