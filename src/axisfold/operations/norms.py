"""Norms, and the logarithm of a sum of exponentials."""

import math

import numpy as np

from axisfold.operations.definition import WHERE, Definition, Operation, Request, define, floating
from axisfold.operations.reference import Reference
from axisfold.reducers import extremes, integers, rescaled, totals
from axisfold.reducers.base import Reducer
from axisfold.tensors.dtypes import BOOL, DType
from axisfold.tensors.values import Values

NORM_ERROR = 1e-4
LOGSUMEXP_ERROR = 1e-5
_PLAIN_NORMS: dict[float, type[Reducer]] = {1: totals.SumOfMagnitudes, 2: totals.EuclideanNorm}


def _norm_reducer(request: Request) -> Reducer:
    order, source = request.operation.ord, request.source
    if request.is_integral:
        return request.build(integers.IntegerSumOfMagnitudes).for_count(request.count)
    if math.isinf(order):
        return request.build(extremes.ExtremeMagnitude, greatest=order > 0)
    if not source.is_float and source.bits == 64:
        return request.build(rescaled.PowerNorm)  # Their squares would overflow float32.
    return request.build(_PLAIN_NORMS.get(order, rescaled.PowerNorm))


def _norm(reference: Reference) -> Values:
    order, result = reference.operation.ord, reference.operation.dtype.numpy
    if reference.is_integral:
        unsigned = f"u{reference.dtype.itemsize}"
        native = reference.dtype.numpy
        return reference.integer_sum(
            lambda block: abs(reference.values[block].astype(native)).view(unsigned).astype(result)
        )
    if math.isfinite(order):
        return np.power(reference.real_total(lambda reals: abs(reals) ** order), 1 / order)
    combine, start = (np.maximum, 0.0) if order > 0 else (np.minimum, math.inf)
    return reference.fold(combine, np.float64(start), lambda block, _: abs(reference.reals(block)))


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
        error=lambda reference, exact: NORM_ERROR * exact + reference.flushed,
    )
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
