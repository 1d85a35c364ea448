"""64-bit integers from pairs of words. One path serves every device, with or without int64."""

from collections.abc import Callable

from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    U32,
    U64,
    Expr,
    constant,
    intrinsic,
    select,
    shift_right_signed,
    vector,
)
from axisfold.syntax.functions import function


def widen(word: Expr, signed: bool = False) -> Expr:
    return vector([word, shift_right_signed(word, 31) if signed else constant(0)])


def multiply_high(a: Expr, b: Expr) -> Expr:
    return intrinsic("multiply_high", a, b)


@function
def _multiply_high_by_halves(a: Expr, b: Expr) -> Expr:
    """The high word of a * b."""
    a_low, a_high = (a & 0xFFFF).named("a_low"), (a >> 16).named("a_high")
    b_low, b_high = (b & 0xFFFF).named("b_low"), (b >> 16).named("b_high")
    middle = (a_high * b_low + (a_low * b_low >> 16)).named("middle")
    return a_high * b_high + (middle >> 16) + (a_low * b_high + (middle & 0xFFFF) >> 16)


@function
def _add(a: Expr, b: Expr) -> Expr:
    return vector([a[0] + b[0], a[1] + b[1] + intrinsic("carry", a[0], b[0])])


@function
def _subtract(a: Expr, b: Expr) -> Expr:
    return vector([a[0] - b[0], a[1] - b[1] - intrinsic("carry", ~a[0], b[0])])


@function
def _multiply(a: Expr, b: Expr) -> Expr:
    return vector([a[0] * b[0], multiply_high(a[0], b[0]) + a[0] * b[1] + a[1] * b[0]])


@function
def _less(a: Expr, b: Expr) -> Expr:
    return (a[1] < b[1]) | (a[1].equals(b[1]) & (a[0] < b[0]))


@function
def _equal(a: Expr, b: Expr) -> Expr:
    return a[0].equals(b[0]) & a[1].equals(b[1])


@function
def _select(condition: Expr, yes: Expr, no: Expr) -> Expr:
    return vector([select(condition, yes[word], no[word]) for word in (0, 1)])


@function
def _min(a: Expr, b: Expr) -> Expr:
    return select(a < b, a, b)


@function
def _max(a: Expr, b: Expr) -> Expr:
    return select(a < b, b, a)


@function
def long_divide(body: Body, high: Expr, dividend: Expr, divisor: Expr) -> Expr:
    """A bit at a time. The dividend's upper 64 bits, `high`, are below the divisor, and it 2^63."""
    quotient = body.variable("quotient", dividend)
    rest = body.variable("rest", high)
    bit = body.variable("bit", constant(0, U32))
    with body.while_(bit < 64):
        shifted = (rest + rest | widen(quotient[1] >> 31)).named("shifted")
        fits = (shifted >= divisor).named("fits")
        doubled = quotient + quotient | widen(select(fits, 1, 0))
        body.assign_all(
            [rest, quotient, bit], [select(fits, shifted - divisor, shifted), doubled, bit + 1]
        )
    return quotient


#: What stands in for these where a dialect has no spelling.
WORD_OPERATIONS: dict[str, Callable[..., Expr]] = {
    "multiply_high": _multiply_high_by_halves,
    "carry": lambda a, b: select(a + b < a, 1, 0),
}
#: What stands in for each operation on `U64`. The bitwise ones work on the vector as it is.
WIDE_OPERATIONS: dict[str, Callable[..., Expr]] = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": lambda a, b: long_divide(constant(0, U64), a, b),
    "less": _less,
    "greater": lambda a, b: _less(b, a),
    "at_most": lambda a, b: ~_less(b, a),
    "at_least": lambda a, b: ~_less(a, b),
    "equal": _equal,
    "unequal": lambda a, b: ~_equal(a, b),
    "select": _select,
    "minimum": _min,
    "maximum": _max,
}
