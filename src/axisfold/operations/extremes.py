"""The least and the greatest element, and where they are."""

import math
from functools import partial

import numpy as np

from axisfold.errors import InvalidValueError
from axisfold.operations.blockwise import Region, fold
from axisfold.operations.definition import WHERE, Definition, Request, always, define, unchanged
from axisfold.operations.reference import FLOAT32_STEP, Reference
from axisfold.reducers import positions
from axisfold.reducers.base import Reducer
from axisfold.reducers.extremes import Extreme
from axisfold.syntax.expressions import U32, U64, Type
from axisfold.tensors.axes import dense_strides
from axisfold.tensors.dtypes import INT64
from axisfold.tensors.values import Values

#: What nanargmin and nanargmax give for a slice of nothing but NaN.
NO_INDEX = -1


def refuse_all_nan(name: str, positions: Values) -> None:
    if (positions == NO_INDEX).any():
        raise InvalidValueError(
            f"All-NaN slice encountered: {name} has no index to give; "
            f"{name.removeprefix('nan')} gives that of the first NaN"
        )


def _extreme(reference: Reference, greatest: bool) -> Values:
    stored = reference.extreme(greatest)
    if reference.skips_nan:
        stored = np.where(reference.counts() == 0, math.nan, stored)
    if (initial := reference.initial()) is not None:
        joins = (np.fmin, np.fmax) if reference.skips_nan else (np.minimum, np.maximum)
        stored = joins[greatest](stored, initial)
    if reference.quant is None:
        return stored
    steps = stored.astype(np.float64) - reference.zero_point
    return steps * (reference.scale / reference.out_scale)


def _extreme_error(reference: Reference, exact: Values) -> Values | None:
    """Dequantizing is one multiplication by a rounded scale."""
    return 2 * FLOAT32_STEP * abs(exact) if reference.quant else None


def _extreme_definition(name: str, greatest: bool) -> Definition:
    return Definition(
        name,
        options=("dtype", "initial", WHERE),
        dtype=unchanged,
        casts_to=lambda operation, dtype: operation.dtype is dtype,
        needs_elements=always,
        compares_initial=True,
        reducer=lambda request: request.build(Extreme, greatest=greatest),
        numpy=partial(_extreme, greatest=greatest),
        error=_extreme_error,
        takes_quantized=True,
    )


MIN = define(_extreme_definition("min", greatest=False))
MAX = define(_extreme_definition("max", greatest=True))
define(MIN.skipping_nan("nanmin"))
define(MAX.skipping_nan("nanmax"))


def position_type(request: Request) -> Type:
    return U32 if request.count <= U32.mask else U64


def _position_reducer(request: Request, greatest: bool) -> Reducer:
    bits, count = request.source.bits, request.count
    packs = bits < 32 and count <= 1 << 32 - bits
    plain = positions.PackedPosition if packs else positions.Position
    return request.build(
        positions.NanPosition if request.skips_nan else plain,
        greatest=greatest,
        last=request.operation.last,
        position_type=position_type(request),
    )


def position(reference: Reference, greatest: bool, last: bool) -> Values:
    best, axes = reference.extreme(greatest), reference.axes
    weights = dense_strides(tuple(reference.values.shape[axis] for axis in axes))
    loser = np.int64(NO_INDEX if last else reference.count)

    def winning_indices(block: Region, outputs: Region) -> Values:
        values = reference.comparable(block)
        if reference.skips_nan:
            # As in NumPy, a NaN stands as the worst value, and so ties with that infinity.
            values[np.isnan(values)] = -math.inf if greatest else math.inf
        # A NaN that remains has made `best` NaN, which equals nothing.
        wins = (values == best[outputs]) | (values != values)
        grids = np.ogrid[block]
        index = sum(grids[axis] * step for axis, step in zip(axes, weights, strict=True))
        return np.where(wins, index, loser)

    combine = np.maximum if last else np.minimum
    indices = fold(reference.values, axes, combine, loser, winning_indices)
    return np.where(reference.counts() == 0, NO_INDEX, indices)


def _position_definition(name: str, greatest: bool) -> Definition:
    return Definition(
        name,
        options=("last",),
        dtype=lambda _: INT64,
        needs_elements=always,
        reducer=partial(_position_reducer, greatest=greatest),
        numpy=lambda reference: position(reference, greatest, reference.operation.last),
        gives_index=True,
        takes_quantized=True,
    )


ARGMIN = define(_position_definition("argmin", greatest=False))
ARGMAX = define(_position_definition("argmax", greatest=True))
define(ARGMIN.skipping_nan("nanargmin"))
define(ARGMAX.skipping_nan("nanargmax"))
