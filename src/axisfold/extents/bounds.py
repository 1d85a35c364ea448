"""The least and the greatest value that a polynomial can take. Either may be too cautious."""

import math
from dataclasses import dataclass, field
from typing import Any

from axisfold.extents.terms import (
    Monomial,
    Terms,
    collected,
    constant,
    constant_of,
    product,
    scaled,
    without,
)


@dataclass(eq=False)
class Domain:
    """Some of the extents within the dimensions' bounds: those for which all its guards hold."""

    guards: list[Any] = field(default_factory=list)
    #: The greatest values of some products, which follow from the guards.
    ceilings: list[tuple[Monomial, int]] = field(default_factory=list)
    ranges: dict[Monomial, tuple[int, int]] = field(default_factory=dict)

    def cap(self, monomial: Monomial, ceiling: int) -> None:
        self.ceilings.append((monomial, ceiling))
        self.ranges.clear()

    def __getstate__(self) -> dict[str, Any]:
        """Its atoms refer back to it, so they cannot be keys while it is being restored."""
        return vars(self) | {"ranges": {}}


def greatest(terms: Terms) -> int:
    return -least(scaled(terms, -1))


def least(terms: Terms) -> int:
    plain = sum(each * _range_of(monomial)[each < 0] for monomial, each in terms)
    if len({each > 0 for monomial, each in terms if monomial}) < 2:
        return plain
    return max(plain, _least_from_corner(terms))


def _least_from_corner(terms: Terms) -> int:
    """With each atom counted from its lowest value, which shows that `m*n - m` is at least 0."""
    shifted: Terms = ()
    for monomial, each in terms:
        expanded = constant(each)
        for atom in monomial:
            expanded = product(expanded, (((atom,), 1), *constant(atom.low)))
        shifted = collected(shifted + expanded)
    falling = ((monomial, each) for monomial, each in shifted if monomial and each < 0)
    return constant_of(shifted) + sum(
        each * math.prod(atom.high - atom.low for atom in monomial) for monomial, each in falling
    )


def _range_of(monomial: Monomial) -> tuple[int, int]:
    if not monomial:
        return 1, 1
    if (domain := monomial[0].domain) is None:
        return _worked_out(monomial)
    if monomial not in domain.ranges:
        domain.ranges[monomial] = _worked_out(monomial)
    known: tuple[int, int] = domain.ranges[monomial]
    return known


def _worked_out(monomial: Monomial) -> tuple[int, int]:
    low = high = 1
    for atom in monomial:
        ends = [a * b for a in (low, high) for b in (atom.low, atom.high)]
        low, high = min(ends), max(ends)
    if any(atom.low < 0 for atom in monomial):
        return low, high
    return low, min([high, *_by_ceilings(monomial), *_without_rounding(monomial)])


def _by_ceilings(monomial: Monomial) -> list[int]:
    domain, found = monomial[0].domain, []
    for bounded, ceiling in domain.ceilings if domain else ():
        if (rest := without(monomial, bounded)) is not None:
            found.append(ceiling * _range_of(rest)[1])
        elif (rest := without(bounded, monomial)) and all(atom.low > 0 for atom in rest):
            found.append(ceiling // math.prod(atom.low for atom in rest))
    return found


def _without_rounding(monomial: Monomial) -> list[int]:
    """So that a ceiling on `m*n` also bounds `m * (n // 4)`."""
    expanded, divisor = constant(1), 1
    for atom in monomial:
        if atom.op == "//" and isinstance(atom.operands[1], int):
            expanded = product(expanded, atom.operands[0].terms)
            divisor *= atom.operands[1]
        else:
            expanded = product(expanded, (((atom,), 1),))
    return [greatest(expanded) // divisor] if divisor > 1 and len(monomial) > 1 else []
