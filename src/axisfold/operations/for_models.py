"""What model formats ask for and NumPy lacks. These have plans, but no functions."""

from dataclasses import replace

import numpy as np

from axisfold.errors import DTypeError
from axisfold.operations.blockwise import Region
from axisfold.operations.definition import WHERE, Definition, Request, define, floating
from axisfold.operations.extremes import ARGMAX, position, position_type
from axisfold.operations.reference import Reference
from axisfold.operations.sums import SUM_ERROR
from axisfold.reducers import integers, positions, totals
from axisfold.reducers.base import Reducer
from axisfold.tensors.dtypes import DType
from axisfold.tensors.values import Values


def _log_sum_error(reference: Reference, exact: Values) -> Values:
    cancellation = reference.real_total(np.abs) / abs(reference.real_total())
    return np.asarray(SUM_ERROR * (cancellation + abs(exact)))


define(
    Definition(
        "log_sum",
        options=("dtype", WHERE),
        dtype=floating,
        reducer=lambda request: request.build(totals.LogSum),
        numpy=lambda reference: np.log(reference.real_total()),
        error=_log_sum_error,
    )
)


def _integer_dtype(dtype: DType) -> DType:
    if dtype.kind not in ("signed", "unsigned"):
        raise DTypeError(f"exact_mean is for integers, not {dtype}; use mean")
    return dtype


def _exact_mean(reference: Reference) -> Values:
    def total(shift: int, mask: int) -> Values:
        """Of one 16-bit digit of each element, as Python's integers."""
        wide = np.int64 if reference.dtype.kind == "signed" else np.uint64

        def digits(block: Region, _: Region) -> Values:
            return (reference.values[block].astype(wide) >> shift).astype(np.int64) & mask

        return np.asarray(reference.fold(np.add, np.int64(0), digits).astype(object) << shift)

    whole = total(48, -1) + sum(total(shift, 0xFFFF) for shift in (0, 16, 32))
    size = abs(whole) // max(reference.count, 1)
    mean: Values = np.where(whole < 0, -size, size).astype(reference.dtype.numpy)
    return mean


define(
    Definition(
        "exact_mean",  # cut toward zero, from a sum that never wraps
        options=(),
        dtype=_integer_dtype,
        reducer=lambda request: request.build(integers.ExactMean),
        numpy=_exact_mean,
    )
)


def _pool_reducer(request: Request) -> Reducer:
    if not request.source.is_float:
        return ARGMAX.reducer(request)
    return request.build(positions.LastNanPosition, position_type=position_type(request))


def _pool_position(reference: Reference) -> Values:
    first, last = (position(reference, greatest=True, last=last) for last in (False, True))
    return np.where(np.isnan(reference.extreme(greatest=True)), last, first)


# PyTorch's pools point to the first of equal numbers, but to the last NaN.
define(replace(ARGMAX, name="pool_argmax", options=(), reducer=_pool_reducer, numpy=_pool_position))
