"""Polynomials with integer coefficients, in a form in which equal ones compare equal."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

#: The op of an atom whose operands are a dimension and a unit: the whole units in its extent.
DIMENSION = "dimension"
_FUNCTIONS = ("min", "max", "pow", "bit_length", "float32", "float64_low", "float64_high")


@dataclass(frozen=True)
class Atom:
    """A whole number that is no polynomial of others."""

    op: str
    operands: tuple[Any, ...]
    low: int = field(compare=False)
    high: int = field(compare=False)
    typical: int = field(compare=False)
    domain: Any = None

    def __hash__(self) -> int:
        return hash(self.text)

    @cached_property
    def text(self) -> str:
        if self.op != DIMENSION:
            return operation_text(self.op, self.operands)
        dimension, unit = self.operands
        return str(dimension.name) if unit == 1 else f"({dimension.name} / {unit})"


Monomial = tuple[Atom, ...]
#: The highest degree comes first, and no coefficient is zero.
Terms = tuple[tuple[Monomial, int], ...]


def collected(terms: Iterable[tuple[Monomial, int]]) -> Terms:
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    kept = (pair for pair in sums.items() if pair[1])
    return tuple(sorted(kept, key=lambda pair: (-len(pair[0]), [x.text for x in pair[0]])))


def constant(number: int) -> Terms:
    return (((), number),) if number else ()


def constant_of(terms: Terms) -> int:
    return terms[-1][1] if terms and not terms[-1][0] else 0


def scaled(terms: Terms, factor: int) -> Terms:
    return tuple((monomial, each * factor) for monomial, each in terms if factor)


def product(left: Terms, right: Terms) -> Terms:
    return collected(
        (tuple(sorted(a + b, key=lambda atom: atom.text)), x * y) for a, x in left for b, y in right
    )


def without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    """`None` unless it has them all."""
    rest = list(monomial)
    for atom in factors:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def divided(terms: Terms, divisor: Terms) -> tuple[Terms, Terms]:
    """A quotient and a rest, of which the divisor's first term divides no term evenly."""
    factors, unit = divisor[0]
    quotient: Terms = ()
    while part := next(
        (
            ((left, each // unit),)
            for monomial, each in terms
            if each % unit == 0 and (left := without(monomial, factors)) is not None
        ),
        None,
    ):
        quotient = collected(quotient + part)
        terms = collected(terms + scaled(product(part, divisor), -1))
    return quotient, terms


def content(terms: Terms) -> int:
    return math.gcd(*(each for _, each in terms))


def terms_text(terms: Terms) -> str:
    parts = [
        "*".join([str(abs(each))] * (abs(each) != 1 or not monomial) + [x.text for x in monomial])
        for monomial, each in terms
    ]
    signed = (f"{'-' if each < 0 else '+'} {x}" for (_, each), x in zip(terms, parts, strict=True))
    return " ".join(signed).removeprefix("+ ")


def operation_text(op: str, operands: Iterable[object]) -> str:
    texts = list(map(str, operands))
    if op in _FUNCTIONS:
        return f"{op}({', '.join(texts)})"
    return "(" + f" {op} ".join(f"({x})" if " " in x or "*" in x else x for x in texts) + ")"
