"""Products."""

from functools import partial

import numpy as np

from axisfold.operations.blockwise import Region
from axisfold.operations.definition import WHERE, Definition, Request, always, define, widened
from axisfold.operations.reference import FLOAT32_STEP, SMALLEST_NORMAL, Reference
from axisfold.operations.samples import factors
from axisfold.reducers import extremes, products
from axisfold.reducers.base import Reducer
from axisfold.syntax.exponents import EXPONENT_REACH
from axisfold.tensors.dtypes import BOOL
from axisfold.tensors.values import Values


def _reducer(request: Request) -> Reducer:
    if request.operation.dtype is BOOL:
        return request.build(extremes.Truth, greatest=False)
    return request.build(products.IntegerProduct if request.is_integral else products.Product)


def _product(reference: Reference) -> Values:
    start = reference.initial_steps(1)
    if reference.is_integral:
        one = reference.operation.dtype.numpy.type(1)
        product = reference.fold(np.multiply, one, lambda block, _: reference.integers(block))
        return np.asarray(product * start)
    if reference.operation.initial is None:
        start = start / reference.out_scale
    try:
        with np.errstate(over="raise", under="raise"):
            product = reference.fold(np.multiply, np.float64(1), partial(_factors, reference))
            return np.asarray(product * start)
    except FloatingPointError:
        return _product_by_logarithms(reference, start)


def _factors(reference: Reference, block: Region, _: Region) -> Values:
    return reference.reals(block) * reference.scale


def _product_by_logarithms(reference: Reference, start: Values) -> Values:
    """Slower and less often exact, but no partial product is out of range."""

    def parts(factors: Values) -> tuple[Values, Values, Values]:
        """A sign or a special value; a whole exponent; and what is left of the logarithm."""
        is_ordinary = np.isfinite(factors) & (factors != 0)
        sizes = np.where(is_ordinary, abs(factors), 1)
        exponents = np.rint(np.log2(sizes)).astype(int)
        signs = np.where(is_ordinary, np.sign(factors), factors)
        return signs, exponents, np.log2(np.ldexp(sizes, -exponents))

    def joined(number: int, combine: np.ufunc, identity: np.generic) -> Values:
        total = reference.fold(
            combine, identity, lambda *at: parts(_factors(reference, *at))[number]
        )
        return np.asarray(combine(total, parts(start)[number]))

    rest = joined(2, np.add, np.float64(0))
    whole = joined(1, np.add, np.int64(0)) + np.rint(rest).astype(int)
    factor = joined(0, np.multiply, np.float64(1)) * np.exp2(rest - np.rint(rest))
    return np.asarray(np.ldexp(factor, np.clip(whole, -EXPONENT_REACH, EXPONENT_REACH)))


def _error(reference: Reference, exact: Values) -> Values:
    count = reference.count + (reference.operation.initial is not None)
    flushed = np.where(abs(exact) < SMALLEST_NORMAL, SMALLEST_NORMAL, 0)
    return np.asarray(count * FLOAT32_STEP * abs(exact) + flushed)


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
