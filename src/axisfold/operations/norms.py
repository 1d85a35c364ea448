"""Norms, and the logarithm of a sum of exponentials."""

import math

import numpy as np

from axisfold.operations.blockwise import Region
from axisfold.operations.definition import (
    UNLISTED,
    WHERE,
    Definition,
    Operation,
    Request,
    define,
    floating,
)
from axisfold.operations.reference import Reference
from axisfold.reducers import extremes, integers, rescaled, squares, totals
from axisfold.reducers.base import Reducer
from axisfold.syntax.exponents import EXPONENT_REACH
from axisfold.tensors.dtypes import BOOL, DType
from axisfold.tensors.values import Values

NORM_ERROR = 1e-4
LOGSUMEXP_ERROR = 1e-5


def _norm_reducer(request: Request) -> Reducer:
    order = request.operation.ord
    if request.is_integral:
        return request.build(integers.IntegerSumOfMagnitudes).for_count(request.count)
    if math.isinf(order):
        return request.build(extremes.ExtremeMagnitude, greatest=order > 0)
    if order == 2:
        return request.build(squares.SumOfSquares, takes_root=True)
    return request.build(totals.SumOfMagnitudes if order == 1 else rescaled.PowerNorm)


def _norm(reference: Reference) -> Values:
    order, result = reference.operation.ord, reference.operation.dtype.numpy
    if reference.is_integral:
        unsigned = f"u{reference.dtype.itemsize}"
        native = reference.dtype.numpy
        return reference.integer_sum(
            lambda block: abs(reference.values[block].astype(native)).view(unsigned).astype(result)
        )
    if math.isfinite(order):
        return _power_norm(reference, order)
    combine, start = (np.maximum, 0.0) if order > 0 else (np.minimum, math.inf)
    return reference.fold(combine, np.float64(start), lambda block, _: abs(reference.reals(block)))


def _power_norm(reference: Reference, order: float) -> Values:
    if order == 1:
        return reference.real_total(np.abs)
    if order == 2:
        total = reference.real_sum(lambda block, at: np.square(reference.scaled(block, at)))
        return np.asarray(np.ldexp(np.sqrt(total), reference.exponents))
    # Relative to the greatest and by logarithms, since ratios and roots may be out of range.
    peak = reference.greatest_magnitude()
    peak_factor, peak_exponent = np.frexp(peak)

    def terms(block: Region, at: Region) -> Values:
        factors, exponents = np.frexp(abs(reference.reals(block)))
        logarithms = np.log2(factors / peak_factor[at]) + (exponents - peak_exponent[at])
        return np.asarray(np.exp2(order * logarithms))

    growth = np.fmin(np.log2(reference.real_sum(terms)) / order, EXPONENT_REACH)
    doublings = np.floor(np.fmax(growth, 0)).astype(int)
    norm = np.ldexp(peak_factor * np.exp2(growth - doublings), peak_exponent + doublings)
    return np.where(np.isfinite(peak) & (peak > 0), norm, peak)


def _norm_casts_to(operation: Operation, dtype: DType) -> bool:
    return operation.ord == 1 and BOOL not in (operation.dtype, dtype) and not dtype.is_float


define(
    Definition(
        "vector_norm",
        options=("dtype", "ord", WHERE),
        dtype=floating,
        casts_to=_norm_casts_to,
        needs_elements=lambda operation: operation.ord == -math.inf,
        reducer=_norm_reducer,
        numpy=_norm,
        error=lambda reference, exact: NORM_ERROR * exact + reference.flushed_if_subnormal(exact),
    )
)


def _root_mean_square(reference: Reference) -> Values:
    total = reference.real_sum(lambda block, at: np.square(reference.scaled(block, at)))
    return np.asarray(np.ldexp(np.sqrt(total / reference.count), reference.exponents))


ROOT_MEAN_SQUARE = UNLISTED["root_mean_square"] = Definition(
    "root_mean_square",
    options=(),
    dtype=floating,
    reducer=lambda request: request.build(squares.SumOfSquares, takes_root=True, averages=True),
    numpy=_root_mean_square,
    error=lambda reference, exact: NORM_ERROR * exact + reference.flushed_if_subnormal(exact),
)


def _logsumexp(reference: Reference) -> Values:
    peak = reference.extreme(greatest=True).astype(np.float64)
    shift = np.where(np.isfinite(peak), peak, 0)
    total = reference.real_sum(lambda block, at: np.exp(reference.reals(block) - shift[at]))
    return np.asarray(np.log(total) + shift)


define(
    Definition(
        "logsumexp",
        options=("dtype", WHERE),
        dtype=floating,
        reducer=lambda request: request.build(rescaled.LogSumExp),
        numpy=_logsumexp,
        error=lambda reference, exact: LOGSUMEXP_ERROR * np.maximum(abs(exact), 1.0),
    )
)
