"""A whole number that depends on run-time extents, and goes through the planner as an int would.

It answers only what is true for all its values. `a == b` means that they are always equal, and
`a != b` and `bool(a)` that they may differ. An order that its bounds leave open is an error, and so
is any use of it as a plain int. So no decision can rest on one value of it by accident.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from axisfold.errors import UnsupportedError
from axisfold.extents.bounds import greatest, least
from axisfold.extents.reals import Unknown
from axisfold.extents.terms import (
    Atom,
    Terms,
    collected,
    constant,
    constant_of,
    content,
    divided,
    product,
    scaled,
    terms_text,
)

MAX_WHOLE_POWER = 8

if TYPE_CHECKING:  # The planner's annotations say `int` for both.

    class _Whole(int): ...

else:
    _Whole = Unknown


def _operator(name: str, on_terms: Callable[[Terms, Terms], int]) -> tuple[Any, Any]:
    def method(self: "Symbolic", other: Any) -> Any:
        if isinstance(other, int | Symbolic):
            return on_terms(self.terms, terms_of(other))
        return getattr(Unknown, f"__{name}__")(self, other)

    def reflected(self: "Symbolic", other: Any) -> Any:
        if isinstance(other, int):
            return on_terms(terms_of(other), self.terms)
        return getattr(Unknown, f"__r{name}__")(self, other)

    return method, reflected


class Symbolic(_Whole):
    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    __add__, __radd__ = _operator("add", lambda a, b: number_of(collected(a + b)))
    __sub__, __rsub__ = _operator("sub", lambda a, b: number_of(collected(a + scaled(b, -1))))
    __mul__, __rmul__ = _operator("mul", lambda a, b: number_of(product(a, b)))
    __floordiv__, __rfloordiv__ = _operator("floordiv", lambda a, b: _quotient(a, b))
    __mod__, __rmod__ = _operator("mod", lambda a, b: _remainder(a, b))

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __rdivmod__(self, other: int) -> tuple[int, int]:
        return other // self, other % self

    def __pow__(self, power: Any) -> Any:  # type: ignore[override]
        is_whole = isinstance(power, int) and 0 <= power <= MAX_WHOLE_POWER
        return math.prod([self] * power) if is_whole else Unknown.__pow__(self, power)

    def __rlshift__(self, other: int) -> int:
        ends = (1 << each for each in (lowest(self), highest(self), typical(self)))
        return other * atom_of("pow", (2, self), *ends)

    def bit_length(self) -> int:
        ends = (each.bit_length() for each in (lowest(self), highest(self), typical(self)))
        return atom_of("bit_length", (self,), *ends)

    def __abs__(self) -> int:
        return larger(self, -self)

    def _applied(self, ufunc: np.ufunc, numbers: list[Any]) -> Any:
        if ufunc in (np.minimum, np.maximum) and all(
            isinstance(each, int | Symbolic) for each in numbers
        ):
            return (smaller if ufunc is np.minimum else larger)(*numbers)
        return Unknown._applied(self, ufunc, numbers)  # type: ignore[arg-type]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __le__(self, other: float) -> bool:
        return _is_at_most(self, other)

    def __ge__(self, other: float) -> bool:
        return _is_at_most(other, self)

    def __lt__(self, other: float) -> bool:
        return not _is_at_most(other, self)

    def __gt__(self, other: float) -> bool:
        return not _is_at_most(self, other)

    def __repr__(self) -> str:
        return terms_text(self.terms)


def terms_of(number: int) -> Terms:
    return number.terms if isinstance(number, Symbolic) else constant(int(number))


def number_of(terms: Terms) -> int:
    return Symbolic(terms) if terms and terms[0][0] else constant_of(terms)


def atom_of(
    op: str, operands: tuple[Any, ...], low: int, high: int, usual: int, domain: object = None
) -> int:
    if low == high:
        return low
    domain = domain or next(filter(None, map(domain_of, operands)), None)
    return Symbolic((((Atom(op, operands, low, high, usual, domain),), 1),))


def open_one(extent: int) -> int:
    """1, as a number that counts as depending on this extent."""
    return Symbolic((((Atom("min", (extent, 1), 1, 1, 1, domain_of(extent)),), 1),))


def domain_of(number: Any) -> Any:
    if isinstance(number, Symbolic):
        return number.terms[0][0][0].domain
    return next(filter(None, map(domain_of, getattr(number, "operands", ()))), None)


def lowest(number: int) -> int:
    return least(number.terms) if isinstance(number, Symbolic) else number


def highest(number: int) -> int:
    return greatest(number.terms) if isinstance(number, Symbolic) else number


def typical(number: int) -> int:
    """The value to plan for. A choice that is right for every value may rest on it."""
    if not isinstance(number, Symbolic):
        return number
    return sum(each * math.prod(x.typical for x in monomial) for monomial, each in number.terms)


def magnitude(number: int) -> int:
    """For sorting. Unlike typical values, that of a product always exceeds its factors'."""
    if not isinstance(number, Symbolic):
        return abs(number)
    return abs(sum(each * math.prod(x.high for x in monomial) for monomial, each in number.terms))


def is_open(*numbers: object) -> bool:
    return any(isinstance(each, Unknown) for each in numbers)


def common_factor(*numbers: int) -> int:
    """Their greatest common divisor, or one that they always have."""
    return math.gcd(*(content(x.terms) if isinstance(x, Symbolic) else x for x in numbers))


def long_division(number: int, by: int) -> tuple[int, int]:
    """`divmod` as it is once all extents are long, by a positive divisor."""
    whole, rest = divided(terms_of(number), terms_of(by))
    (factors, unit), quotient = terms_of(by)[0], number_of(whole)
    if rest and rest[0][0] == factors:
        quotient += rest[0][1] // unit
    if (left := terms_of(number - quotient * by)) and left[0][1] < 0:
        quotient -= 1
    return quotient, number - quotient * by


def smaller(a: int, b: int) -> int:
    return _extreme(min, a, b) if isinstance(a, Symbolic) or isinstance(b, Symbolic) else min(a, b)


def larger(a: int, b: int) -> int:
    return _extreme(max, a, b) if isinstance(a, Symbolic) or isinstance(b, Symbolic) else max(a, b)


def _extreme(pick: Callable[[int, int], int], a: int, b: int) -> int:
    if highest(a - b) <= 0 or lowest(a - b) >= 0:
        return b if (lowest(a - b) >= 0) == (pick is min) else a
    ends = (pick(end(a), end(b)) for end in (lowest, highest, typical))
    return atom_of(pick.__name__, (a, b), *ends)


def _is_at_most(a: Any, b: Any) -> bool:
    if isinstance(a, float) or isinstance(b, float):
        always, never = highest(a) <= lowest(b), lowest(a) > highest(b)
    else:
        always, never = highest(a - b) <= 0, lowest(a - b) > 0
    if not (always or never):
        raise UnsupportedError(
            f"whether {a} is more than {b} is known only at run time; narrow the dimension's "
            "min and max, or give that extent as a number"
        )
    return always


def _quotient(terms: Terms, divisor: Terms) -> int:
    """Rounded down, by a positive divisor."""
    by = number_of(divisor)
    if by <= 0:
        raise UnsupportedError(f"a run-time extent can be divided only by a positive number: {by}")
    whole, rest = map(number_of, divided(terms, divisor))
    if isinstance(rest, Symbolic) and rest.terms[0][1] < 0:
        return whole - (-rest - 1) // by - 1
    if not isinstance(by, Symbolic):
        carried = constant_of(terms_of(rest)) // by
        whole, rest = whole + carried, rest - carried * by
        shared = common_factor(by, rest - constant_of(terms_of(rest)))
        rest, by = number_of(collected((m, x // shared) for m, x in terms_of(rest))), by // shared
    ends = [a // b for a in (lowest(rest), highest(rest)) for b in (lowest(by), highest(by))]
    return whole + atom_of("//", (rest, by), min(ends), max(ends), typical(rest) // typical(by))


def _remainder(terms: Terms, divisor: Terms) -> int:
    by, rest = number_of(divisor), number_of(divided(terms, divisor)[1])
    if not isinstance(whole := rest // by, Symbolic):
        return rest - whole * by
    return atom_of("%", (rest, by), 0, highest(by) - 1, typical(rest) % typical(by))
