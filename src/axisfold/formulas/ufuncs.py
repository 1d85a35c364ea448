"""NumPy's ufuncs on elements, by NumPy's names."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from axisfold.reducers.numbers import Number, sign_bit
from axisfold.syntax import integers, logarithms, reals, sines
from axisfold.syntax.expressions import (
    BOOL,
    F32,
    F64,
    FALSE,
    TRUE,
    Expr,
    constant,
    intrinsic,
    select,
    to_words,
)
from axisfold.syntax.floats import ZERO, is_finite, opaque
from axisfold.tensors import dtypes
from axisfold.tensors.dtypes import FLOAT64, DType

Form = Callable[..., Expr]


class Ufunc(NamedTuple):
    """Its forms for floats, and for the bits of integers. A form may give a truth value."""

    real: Form | None
    unsigned: Form | None = None
    signed: Form | None = None  # if that differs
    #: How far a float result may be from the true one, in units of its last place.
    error: float = 0
    #: Whether a small change in an operand makes a small change in the result.
    is_continuous: bool = True
    #: For a float32, on a device whose built-ins follow IEEE.
    native: Form | None = None
    #: The most trips of a loop within it, for operands of one word and of two.
    trips: tuple[int, int] = (0, 0)


def settled(x: Expr) -> Expr:
    """A sum as it was rounded. Compilers would multiply it out, or cancel it against another."""
    return opaque(x) if x.op in ("add", "subtract") else x


def _sum(join: Form, a: Expr, b: Expr) -> Expr:
    # Compilers would take a shared factor out of two products.
    return join(a, opaque(b) if a.op == b.op == "multiply" else b)


def _with_zero(form: Form) -> Form:
    return lambda *operands: form(*operands, ZERO)


def _in_signed_order(form: Form) -> Form:
    return lambda *operands: form(*(each ^ sign_bit(each.type) for each in operands))


def _comparison(real: Form, integer: Form) -> Ufunc:
    return Ufunc(real, integer, _in_signed_order(integer), is_continuous=False)


def _extreme(greatest: bool, skips_nan: bool) -> Ufunc:
    def real(a: Expr, b: Expr) -> Expr:
        wins = reals.real_less(b, a) if greatest else reals.real_less(a, b)
        return reals.choose(wins | reals.is_nan(b if skips_nan else a), a, b)

    beats = operator.gt if greatest else operator.lt
    return Ufunc(
        real,
        lambda a, b: select(beats(a, b), a, b),
        lambda a, b: select(_in_signed_order(beats)(a, b), a, b),
    )


def _stepwise(real: Form | None, unsigned: Form | None = None, signed: Form | None = None) -> Ufunc:
    return Ufunc(real, unsigned, signed, is_continuous=False)


def _dividing(real: Form, unsigned: Form, signed: Form, error: float) -> Ufunc:
    trips = reals.REMAINDER_TRIPS[F32], reals.REMAINDER_TRIPS[F64] + 64
    return Ufunc(real, unsigned, signed, error, is_continuous=False, trips=trips)


def _real_sign(x: Expr) -> Expr:
    unit = reals.with_sign_of(constant(1, x.type), x)
    return reals.choose(reals.is_nan(x), x, reals.choose(reals.is_zero(x), 0.0, unit))


def _unchanged(x: Expr) -> Expr:
    return x


def _least_of_one(x: Expr) -> Expr:
    return select(x.equals(0), x, 1)


def _one_over(form: Form) -> Form:
    return lambda x: form(opaque(constant(1, x.type)), x, ZERO)


UFUNCS: dict[str, Ufunc] = {
    "add": Ufunc(partial(_sum, operator.add), operator.add, error=0.5),
    "subtract": Ufunc(partial(_sum, operator.sub), operator.sub, error=0.5),
    "multiply": Ufunc(operator.mul, operator.mul, error=0.5),
    "square": Ufunc(lambda x: x * x, lambda x: x * x, error=0.5),
    "divide": Ufunc(_with_zero(reals.quotient), error=1, native=_with_zero(reals.fused_quotient)),
    "rough_divide": Ufunc(_with_zero(reals.rough_quotient), error=2.5),
    "reciprocal": Ufunc(
        _one_over(reals.quotient),
        lambda x: select(x.equals(1), x, 0),
        lambda x: select(integers.absolute(x).equals(1), x, 0),
        error=1,
        native=_one_over(reals.fused_quotient),
    ),
    "floor_divide": _dividing(
        _with_zero(reals.floored_quotient), integers.unsigned_quotient, integers.signed_quotient, 1
    ),
    "remainder": _dividing(
        _with_zero(reals.floored_remainder),
        integers.unsigned_remainder,
        integers.signed_remainder,
        0.5,
    ),
    "fmod": _dividing(
        reals.truncated_remainder, integers.unsigned_remainder, integers.remainder_toward_zero, 0
    ),
    "power": Ufunc(
        _with_zero(logarithms.real_power),
        integers.unsigned_power,
        integers.signed_power,
        error=8,
        trips=(32, 64),
    ),
    "negative": Ufunc(reals.negated, operator.neg),
    "positive": Ufunc(_unchanged, _unchanged),
    "absolute": Ufunc(reals.magnitude, _unchanged, integers.absolute),
    "fabs": Ufunc(reals.magnitude),
    "sign": _stepwise(
        _real_sign, _least_of_one, lambda x: select(integers.is_negative(x), -1, _least_of_one(x))
    ),
    "copysign": _stepwise(reals.with_sign_of),
    "signbit": _stepwise(reals.has_sign),
    "maximum": _extreme(greatest=True, skips_nan=False),
    "minimum": _extreme(greatest=False, skips_nan=False),
    "fmax": _extreme(greatest=True, skips_nan=True),
    "fmin": _extreme(greatest=False, skips_nan=True),
    "sqrt": Ufunc(_with_zero(reals.real_sqrt), error=1),
    "hypot": Ufunc(_with_zero(reals.real_hypot), error=2),
    "exp": Ufunc(_with_zero(logarithms.real_exp), error=4, native=partial(intrinsic, "exp")),
    "exp2": Ufunc(_with_zero(logarithms.real_exp2), error=5),
    "expm1": Ufunc(_with_zero(logarithms.real_expm1), error=8),
    "log": Ufunc(_with_zero(logarithms.real_log), error=3),
    "log2": Ufunc(_with_zero(logarithms.real_log2), error=3),
    "log10": Ufunc(_with_zero(logarithms.real_log10), error=3),
    "log1p": Ufunc(_with_zero(logarithms.real_log1p), error=4),
    "logaddexp": Ufunc(lambda a, b: logarithms.log_of_sum(a, b, math.e, ZERO), error=8),
    "logaddexp2": Ufunc(lambda a, b: logarithms.log_of_sum(a, b, 2, ZERO), error=8),
    "tanh": Ufunc(_with_zero(logarithms.real_tanh), error=8),
    "sin": Ufunc(sines.real_sin, error=4),
    "cos": Ufunc(sines.real_cos, error=4),
    "floor": _stepwise(reals.real_floor, _unchanged),
    "ceil": _stepwise(lambda x: reals.negated(reals.real_floor(reals.negated(x))), _unchanged),
    "trunc": _stepwise(reals.real_trunc, _unchanged),
    "rint": _stepwise(reals.real_rint),
    "isnan": _stepwise(reals.is_nan, lambda _: FALSE),
    "isinf": _stepwise(reals.is_infinite, lambda _: FALSE),
    "isfinite": _stepwise(is_finite, lambda _: TRUE),
    "less": _comparison(reals.real_less, operator.lt),
    "less_equal": _comparison(reals.real_at_most, operator.le),
    "greater": _comparison(lambda a, b: reals.real_less(b, a), operator.gt),
    "greater_equal": _comparison(lambda a, b: reals.real_at_most(b, a), operator.ge),
    "equal": _comparison(reals.real_equal, Expr.equals),
    "not_equal": _comparison(lambda a, b: ~reals.real_equal(a, b), Expr.differs),
    # The operands of these four are bool.
    "logical_and": _stepwise(None, lambda a, b: a.differs(0) & b.differs(0)),
    "logical_or": _stepwise(None, lambda a, b: a.differs(0) | b.differs(0)),
    "logical_xor": _stepwise(None, Expr.differs),
    "logical_not": _stepwise(None, lambda x: x.equals(0)),
    "bitwise_and": _stepwise(None, operator.and_),
    "bitwise_or": _stepwise(None, operator.or_),
    "bitwise_xor": _stepwise(None, operator.xor),
    "invert": _stepwise(None, operator.invert),
    "left_shift": _stepwise(None, integers.shifted_left),
    "right_shift": _stepwise(None, integers.shifted_right, integers.shifted_right_signed),
}


def apply(name: str, operands: Sequence[Number], dtype: DType, native: bool) -> Number:
    """Floats may differ in width, and integers are of one dtype. `dtype` is the result's."""
    ufunc, own = UFUNCS[name], operands[0].dtype
    if own.is_float:
        real = F64 if own is FLOAT64 else F32
        form = (native and real is F32 and ufunc.native) or ufunc.real
        values = [settled(each.to_real(real)) for each in operands]
        if len(values) == 2 and operands[0] is operands[1]:  # or x - x would be 0, even for NaN
            values[1] = opaque(values[1])
    else:
        form = (own.kind == "signed" and ufunc.signed) or ufunc.unsigned
        values = [each.bits for each in operands]
    assert form is not None
    result = form(*values)
    if result.type is BOOL:
        return Number(dtypes.BOOL, select(result, 1, 0))
    return Number.real(result) if dtype.is_float else Number.unpack(dtype, to_words(result), 0)
