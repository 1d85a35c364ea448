"""Variance and standard deviation."""

from functools import partial

import numpy as np

from axisfold.operations.definition import WHERE, Definition, Request, define, floating
from axisfold.operations.reference import Reference
from axisfold.reducers.base import Reducer
from axisfold.reducers.moments import EXACT_VARIANCE_COUNTS, IntegerVariance, Variance
from axisfold.tensors.values import Values

VARIANCE_ERROR = 1e-3
#: The variance keeps its relative accuracy while the mean is within this many standard deviations.
VARIANCE_REACH = 1e4


def _reducer(request: Request, takes_root: bool) -> Reducer:
    source, count = request.source, request.count
    if not source.is_float and source.bits <= 16 and count in EXACT_VARIANCE_COUNTS:
        return request.build(IntegerVariance, takes_root=takes_root).for_count(count)
    return request.build(Variance, takes_root=takes_root)


def _spread(reference: Reference, takes_root: bool) -> Values:
    counts = reference.counts()
    mean = reference.real_sum(reference.scaled) / counts
    squares = reference.real_sum(
        lambda block, at: np.square(reference.scaled(block, at) - mean[at])
    )
    freedom = counts - reference.operation.ddof
    variance = squares / np.maximum(freedom, 0)
    variance = np.where(reference.skips_nan & (freedom <= 0), np.nan, variance)
    exponents = reference.exponents
    return np.asarray(
        np.ldexp(np.sqrt(variance), exponents) if takes_root else np.ldexp(variance, 2 * exponents)
    )


def _error(reference: Reference, exact: Values, takes_root: bool) -> Values:
    resolution = abs(reference.real_mean()) / VARIANCE_REACH
    floor = resolution if takes_root else resolution**2
    return np.asarray(
        VARIANCE_ERROR * np.fmax(exact, floor) + reference.flushed_if_subnormal(exact)
    )


def _definition(name: str, takes_root: bool) -> Definition:
    return Definition(
        name,
        options=("dtype", "ddof", "correction", WHERE),
        dtype=floating,
        reducer=partial(_reducer, takes_root=takes_root),
        numpy=partial(_spread, takes_root=takes_root),
        error=partial(_error, takes_root=takes_root),
    )


VAR = define(_definition("var", takes_root=False))
STD = define(_definition("std", takes_root=True))
define(VAR.skipping_nan("nanvar"))
define(STD.skipping_nan("nanstd"))
