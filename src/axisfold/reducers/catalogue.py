"""Which reducer serves an operation, and the arguments that it reads."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from axisfold.reducers import extremes, integers, moments, positions, rescaled, totals
from axisfold.reducers.base import Reducer
from axisfold.reducers.fused import FusedReducers
from axisfold.syntax.expressions import U32, U64
from axisfold.tensors.dtypes import BOOL, FLOAT16, FLOAT32, DType
from axisfold.tensors.operations import Operation
from axisfold.tensors.problem import Problem
from axisfold.tensors.tensor import Tensor

#: With more elements, a 64-bit sum of squares could overflow.
EXACT_VARIANCE_COUNTS = range(1, 1 << 32)


def loaded_dtype(source: Tensor) -> DType:
    """What a kernel sees: the texture unit turns float16 into float32."""
    return FLOAT32 if source.texture and source.dtype is FLOAT16 else source.dtype


def reducers_for(problem: Problem, count: int) -> FusedReducers:
    """`count` is the elements for each output, which may span more than this problem."""
    return FusedReducers(
        tuple(_reducer(each, problem.source, count) for each in problem.operations)
    )


def _reducer(operation: Operation, tensor: Tensor, count: int) -> Reducer:
    name, source, result = operation.base_name, loaded_dtype(tensor), operation.dtype
    skips_nan = operation.skips_nan and source.is_float
    quantized = tensor.quant is not None
    whole_result = not (result.is_float or quantized)
    # A 64-bit total holds the sum of any narrower integers exactly.
    exact_total = not source.is_float and source.bits < 64
    kind: Callable[..., Reducer]
    match name:
        case "min" | "max":
            has_initial = operation.initial is not None
            kind = partial(extremes.Extreme, greatest=name == "max", has_initial=has_initial)
        case "argmin" | "argmax":
            packs = source.bits < 32 and count <= 1 << 32 - source.bits
            plain = positions.PackedPosition if packs else positions.Position
            kind = partial(
                positions.NanPosition if skips_nan else plain,
                greatest=name == "argmax",
                last=operation.last,
                position_type=U32 if count <= U32.mask else U64,
            )
        case _ if result is BOOL:
            kind = partial(extremes.Truth, greatest=name in ("any", "sum"))
        case "sum":
            kind = integers.IntegerSum if whole_result or exact_total else totals.Sum
        case "mean" if whole_result:
            kind = integers.TruncatedMean
        case "mean" if exact_total:
            kind = integers.IntegerMean
        case "mean":
            kind = totals.NanMean if skips_nan else totals.Mean
        case "var" | "std":
            is_exact = not source.is_float and source.bits <= 16 and count in EXACT_VARIANCE_COUNTS
            kind = moments.IntegerVariance if is_exact else moments.Variance
        case "prod":
            kind = totals.IntegerProduct if whole_result else totals.Product
        case "sum_of_squares":
            kind = integers.IntegerSumOfSquares if whole_result else totals.SumOfSquares
        case "vector_norm" if whole_result:
            kind = integers.IntegerSumOfMagnitudes
        case "vector_norm" if math.isinf(operation.ord):
            kind = partial(extremes.ExtremeMagnitude, greatest=operation.ord > 0)
        case "vector_norm" if not source.is_float and source.bits == 64:
            kind = rescaled.PowerNorm  # Their squares would overflow float32.
        case "vector_norm":
            kind = _NORMS.get(operation.ord, rescaled.PowerNorm)
        case _:
            kind = _BY_NAME[name]
    reducer = kind(operation.name, source, result, skips_nan, quantized)
    return reducer.for_count(count) if isinstance(reducer, integers.IntegerSum) else reducer


_NORMS: dict[float, type[Reducer]] = {1: totals.SumOfMagnitudes, 2: totals.EuclideanNorm}
_BY_NAME: dict[str, type[Reducer]] = {
    "count_nonzero": integers.CountNonzero,
    "logsumexp": rescaled.LogSumExp,
    "log_sum": totals.LogSum,
}


def reducer_arguments(problem: Problem, count: int) -> dict[str, int | float]:
    """The values of the arguments that the problem's reducers may read."""
    values: dict[str, int | float] = {"count": float(count), "divisor": max(count, 1)}
    source = problem.source
    result_quant = next((each.quant for each in problem.operations if each.quant), None)
    for operation in problem.operations:
        if operation.base_name in ("var", "std"):
            values["ddof"] = operation.ddof
        if operation.name == "vector_norm":
            values["power"] = operation.ord
        if operation.initial is not None:
            initial = np.frombuffer(operation.initial, source.dtype.numpy)
            loaded = initial.astype(loaded_dtype(source).numpy)
            values["initial"] = int(loaded.view(f"u{loaded.itemsize}")[0])
    if source.quant:
        result_scale = result_quant.scale if result_quant else 1.0
        values |= {
            "scale": source.quant.scale,
            "zero_point": source.quant.zero_point,
            "zero_point_total": source.quant.zero_point * count,
            "step_ratio": source.quant.scale / result_scale,
            "result_steps_per_unit": 1 / result_scale,
            "result_zero_point": float(result_quant.zero_point if result_quant else 0),
        }
    return values
