"""Sums and means, plain, weighted and of products."""

from collections.abc import Callable

import numpy as np

from axisfold.operations.definition import (
    OTHER,
    WEIGHTS,
    WHERE,
    Definition,
    Operation,
    Request,
    always,
    define,
    floating,
    widened,
)
from axisfold.operations.reference import Reference
from axisfold.reducers import extremes, integers, means, squares, totals
from axisfold.reducers.base import Reducer
from axisfold.tensors.dtypes import BOOL, FLOAT32, FLOAT64, INT64, UINT64, DType
from axisfold.tensors.values import Values

SUM_ERROR = 1e-5  # of the same reduction of magnitudes


def exactly(request: Request, kind: type[integers.IntegerSum]) -> Reducer:
    return request.build(kind).for_count(request.count)


def _has_exact_total(request: Request) -> bool:
    """A 64-bit total holds the sum of any narrower integers exactly."""
    return not request.source.is_float and request.source.bits < 64


def _is_not_bool(operation: Operation, *dtypes: DType) -> bool:
    return operation.dtype is not BOOL


def _total(reference: Reference, term: Callable[[Values], Values] = np.asarray) -> Values:
    if reference.is_integral:
        return reference.integer_sum(lambda block: term(reference.integers(block)))
    return reference.real_total(term)


def _sum_reducer(request: Request) -> Reducer:
    if request.operation.dtype is BOOL:
        return request.build(extremes.Truth, greatest=True)
    if request.is_integral or _has_exact_total(request):
        return exactly(request, integers.IntegerSum)
    return request.build(totals.Sum)


def _sum_error(reference: Reference, exact: Values) -> Values:
    magnitudes = reference.real_total(np.abs) + abs(reference.initial_steps(0))
    return np.asarray(SUM_ERROR * magnitudes + reference.flushed)


SUM = define(
    Definition(
        "sum",
        options=("dtype", "initial", WHERE),
        dtype=widened,
        casts_to=always,
        reducer=_sum_reducer,
        numpy=lambda reference: _total(reference) + reference.initial_steps(0),
        error=_sum_error,
        takes_quantized=True,
    )
)
define(SUM.skipping_nan("nansum"))


def _mean_reducer(request: Request) -> Reducer:
    if request.is_integral:
        return exactly(request, integers.TruncatedMean)
    if _has_exact_total(request):
        return exactly(request, integers.IntegerMean)
    return request.build(means.Mean)


def _mean(reference: Reference) -> Values:
    if not reference.is_integral:
        return reference.real_mean()
    total, counts = _total(reference), reference.counts()
    # Divide magnitudes, since floor division would round a negative mean away from zero.
    bits = total.astype(np.uint64)
    quotient = np.where(total < 0, -bits, bits) // counts.astype(np.uint64)
    return np.where(total < 0, -quotient, quotient).astype(total.dtype)


def _mean_error(reference: Reference, exact: Values) -> Values:
    return SUM_ERROR * reference.real_mean(np.abs) + reference.flushed_if_subnormal(exact)


MEAN = define(
    Definition(
        "mean",
        options=("dtype", WHERE),
        dtype=floating,
        casts_to=_is_not_bool,
        reducer=_mean_reducer,
        numpy=_mean,
        error=_mean_error,
        takes_quantized=True,
    )
)
define(MEAN.skipping_nan("nanmean"))


def _squares_reducer(request: Request) -> Reducer:
    if request.is_integral:
        return exactly(request, integers.IntegerSumOfSquares)
    return request.build(squares.SumOfSquares)


define(
    Definition(
        "sum_of_squares",
        options=("dtype", WHERE),
        dtype=widened,
        casts_to=_is_not_bool,
        reducer=_squares_reducer,
        numpy=lambda reference: _total(reference, np.square),
        error=lambda reference, exact: SUM_ERROR * exact + reference.flushed_if_subnormal(exact),
    )
)


def _promoted(*dtypes: DType) -> DType:
    """NumPy's float dtype for a product, but float64 only where a factor is."""
    floats = {dtype for dtype in dtypes if dtype.is_float}
    if FLOAT64 in floats:
        return FLOAT64
    holds_all = len(floats) == 1 and all(each.is_float or each.bits == 8 for each in dtypes)
    return floats.pop() if holds_all else FLOAT32


def _products(
    reference: Reference, name: str, term: Callable[[Values], Values] = np.asarray
) -> Values:
    return reference.real_sum(lambda at, _: term(reference.reals(at) * reference.reals(at, name)))


def _weight(reference: Reference, term: Callable[[Values], Values] = np.asarray) -> Values:
    return reference.real_sum(lambda block, _: term(reference.reals(block, WEIGHTS)))


def _average(reference: Reference) -> Values:
    if WEIGHTS not in reference.inputs:
        return _mean(reference)
    weight = _weight(reference)
    return np.where(weight == 0, np.nan, _products(reference, WEIGHTS) / weight)


def _average_error(reference: Reference, exact: Values) -> Values:
    if WEIGHTS not in reference.inputs:
        return _mean_error(reference, exact)
    magnitudes = _products(reference, WEIGHTS, np.abs) + abs(exact) * _weight(reference, np.abs)
    return np.asarray(SUM_ERROR * magnitudes / abs(_weight(reference)) + reference.flushed)


def _average_reducer(request: Request) -> Reducer:
    return request.build(means.WeightedMean) if request.others else _mean_reducer(request)


define(
    Definition(
        "average",
        options=("dtype", WHERE, WEIGHTS),
        dtype=lambda dtype, *weights: _promoted(floating(dtype), *weights),
        reducer=_average_reducer,
        numpy=_average,
        error=_average_error,
    )
)


def _dot_dtype(*dtypes: DType) -> DType:
    kinds = {dtype.kind for dtype in dtypes}
    if "float" in kinds:
        return _promoted(*dtypes)
    return UINT64 if kinds - {"bool"} == {"unsigned"} else INT64


def _dot_casts_to(operation: Operation, *dtypes: DType) -> bool:
    return operation.dtype is not BOOL and not any(dtype.is_float for dtype in dtypes)


def _dot_reducer(request: Request) -> Reducer:
    if request.is_integral:
        return exactly(request, integers.IntegerDot)
    return request.build(totals.Dot)


def _dot(reference: Reference) -> Values:
    if not reference.is_integral:
        return _products(reference, OTHER)
    return reference.integer_sum(lambda at: reference.integers(at) * reference.integers(at, OTHER))


def _dot_error(reference: Reference, exact: Values) -> Values:
    return SUM_ERROR * _products(reference, OTHER, np.abs) + reference.flushed


define(
    Definition(
        "vecdot",
        options=("dtype", WHERE, OTHER),
        required_input=OTHER,
        default_axis=-1,
        dtype=_dot_dtype,
        casts_to=_dot_casts_to,
        reducer=_dot_reducer,
        numpy=_dot,
        error=_dot_error,
    )
)
