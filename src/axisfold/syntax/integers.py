"""Division, shifts and powers of words and pairs of words, with NumPy's answers at the edges.

A narrow integer arrives extended to a word. What is left above it afterwards may be anything.
"""

from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import U32, Expr, constant, maximum, minimum, select, vector
from axisfold.syntax.functions import function
from axisfold.syntax.wide import widen


def is_negative(bits: Expr) -> Expr:
    return bits[bits.type.words - 1] >= 1 << 31


def absolute(bits: Expr) -> Expr:
    return select(is_negative(bits), -bits, bits)


@function
def unsigned_quotient(body: Body, a: Expr, b: Expr) -> Expr:
    """0 where b is 0."""
    if a.type is U32:
        return select(b.equals(0), 0, a // maximum(b, 1))
    result = body.variable("result", widen(unsigned_quotient(a[0], b[0])))
    with body.when((a[1] | b[1]).differs(0) & b.differs(0)):
        body.assign(result, a // b)
    return result


@function
def unsigned_remainder(a: Expr, b: Expr) -> Expr:
    return select(b.equals(0), 0, a - unsigned_quotient(a, b) * b)


@function
def signed_quotient(a: Expr, b: Expr) -> Expr:
    """Rounded down."""
    size = unsigned_quotient(absolute(a), absolute(b)).named("size")
    is_exact = (size * absolute(b)).equals(absolute(a))
    return select(is_negative(a ^ b) & b.differs(0), select(is_exact, -size, ~size), size)


@function
def signed_remainder(a: Expr, b: Expr) -> Expr:
    """It has the sign of b."""
    return select(b.equals(0), 0, a - signed_quotient(a, b) * b)


def remainder_toward_zero(a: Expr, b: Expr) -> Expr:
    size = unsigned_remainder(absolute(a), absolute(b))
    return select(is_negative(a), -size, size)


@function
def shifted_left(a: Expr, amount: Expr) -> Expr:
    by = (amount[0] & 31).named("by")
    if a.type is U32:
        return select(amount < 32, a << by, 0)
    near = vector([a[0] << by, a[1] << by | a[0] >> 1 >> 31 - by])
    return select(amount < 32, near, select(amount < 64, vector([constant(0), a[0] << by]), 0))


@function
def shifted_right(a: Expr, amount: Expr) -> Expr:
    by = (amount[0] & 31).named("by")
    if a.type is U32:
        return select(amount < 32, a >> by, 0)
    near = vector([a[0] >> by | a[1] << 1 << 31 - by, a[1] >> by])
    return select(amount < 32, near, select(amount < 64, widen(a[1] >> by), 0))


@function
def shifted_right_signed(a: Expr, amount: Expr) -> Expr:
    fill = select(is_negative(a), constant(-1, a.type), 0).named("fill")
    return shifted_right(a ^ fill, amount) ^ fill


@function
def unsigned_power(body: Body, base: Expr, exponent: Expr) -> Expr:
    """By squaring. It wraps."""
    one = constant(1, base.type)
    result, factor = body.variable("result", one), body.variable("factor", base)
    left = body.variable("bits_left", exponent)
    with body.while_(left.differs(0)):
        product = select((left[0] & 1).equals(1), result * factor, result)
        body.assign_all(
            [result, factor, left], [product, factor * factor, shifted_right(left, one)]
        )
    return result


@function
def signed_power(base: Expr, exponent: Expr) -> Expr:
    """A negative power is cut toward zero."""
    vanishes = is_negative(exponent) & minimum(absolute(base), 2).differs(1)
    return select(vanishes, 0, unsigned_power(base, absolute(exponent)))
