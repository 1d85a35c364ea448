"""Products."""

import numpy as np

from axisfold.operations.definition import WHERE, Definition, Request, always, define, widened
from axisfold.operations.reference import FLOAT32_STEP, SMALLEST_NORMAL, Reference
from axisfold.operations.samples import factors
from axisfold.reducers import extremes, totals
from axisfold.reducers.base import Reducer
from axisfold.tensors.dtypes import BOOL
from axisfold.tensors.values import Values


def _reducer(request: Request) -> Reducer:
    if request.operation.dtype is BOOL:
        return request.build(extremes.Truth, greatest=False)
    return request.build(totals.IntegerProduct if request.is_integral else totals.Product)


def _product(reference: Reference) -> Values:
    start = reference.initial_steps(1)
    if reference.is_integral:
        one = reference.operation.dtype.numpy.type(1)
        product = reference.fold(np.multiply, one, lambda block, _: reference.integers(block))
        return np.asarray(product * start)
    if reference.operation.initial is None:
        start = start / reference.out_scale
    product = reference.fold(
        np.multiply, np.float64(1), lambda block, _: reference.reals(block) * reference.scale
    )
    return np.asarray(product * start)


def _error(reference: Reference, exact: Values) -> Values:
    count = reference.count + (reference.operation.initial is not None)
    return count * FLOAT32_STEP * abs(exact) + SMALLEST_NORMAL


PROD = define(
    Definition(
        "prod",
        options=("dtype", "initial", WHERE),
        dtype=widened,
        casts_to=always,
        reducer=_reducer,
        numpy=_product,
        error=_error,
        takes_quantized=True,
        is_inexact_on_quantized=True,
        samples=factors,
    )
)
define(PROD.skipping_nan("nanprod"))
