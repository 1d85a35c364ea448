"""Between stored integers and the real values that they stand for."""

from axisfold.reducers.base import Reducer
from axisfold.reducers.numbers import Number
from axisfold.syntax.expressions import (
    U32,
    Expr,
    Type,
    argument,
    convert,
    intrinsic,
    maximum,
    minimum,
    select,
)
from axisfold.syntax.floats import is_finite
from axisfold.tensors.dtypes import INT32, DType


def steps_from_zero(number: Number, real: Type) -> Expr:
    return Number(INT32, number.bits - argument("zero_point")).to_real(real)


def in_result_steps(source_steps: Expr) -> Expr:
    """A float result has steps of 1."""
    return source_steps * argument("step_ratio", source_steps.type)


def initial_steps(reducer: Reducer) -> Expr:
    """The `initial` of a sum or product, which is a stored result, in that result's steps."""
    stored = reducer.initial_as(reducer.result).to_real(reducer.real)
    return stored - argument("result_zero_point", reducer.real) if reducer.quantized else stored


def quantize(steps: Expr, dtype: DType) -> Number:
    """Round half away from zero, and clamp. NaN, from 0 times an overflow, is zero."""
    number = Number.real(steps)
    if dtype.is_float:
        return number
    low, high = dtype.bounds
    size = number.magnitude().to_real(steps.type)
    beyond = select(number.is_nan(), 0, high - low)
    size = select(is_finite(steps), minimum(size, high - low), convert(beyond, steps.type))
    whole = intrinsic("floor", size + 0.5).named("whole")
    negative = number.bits.differs(number.magnitude().bits)
    stored = select(negative, -whole, whole) + argument("result_zero_point", steps.type)
    return Number(dtype, convert(minimum(maximum(stored, low), high) - low, U32) + low)
