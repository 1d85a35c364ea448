"""Numbers that depend on run-time extents, as the lists that a manifest's host evaluates."""

import functools
from typing import Any

from axisfold.errors import UnsupportedError
from axisfold.extents.dim import TERM_PREFIX
from axisfold.extents.guards import Guard
from axisfold.extents.reals import Real
from axisfold.extents.symbolic import Symbolic
from axisfold.extents.terms import DIMENSION, Atom, Monomial


class Expression(list[Any]):
    """An operator and its operands. It is written on one line."""


def written(entry: Any, terms: dict[Atom, Any] | None = None) -> Any:
    """JSON with expressions in it. Given `terms`, it works each atom out there, once."""
    if isinstance(entry, Guard):
        return Expression(["<=", *written([entry.value, entry.most], terms)])
    if isinstance(entry, Symbolic):
        return _polynomial(entry, terms)
    if isinstance(entry, Real):
        if not all(abs(each) < float("inf") for each in entry.operands if isinstance(each, float)):
            raise UnsupportedError(f"a manifest holds only finite numbers, and so not {entry}")
        return Expression([entry.op, *written(entry.operands, terms)])
    if isinstance(entry, dict):
        return {key: written(each, terms) for key, each in entry.items()}
    return [written(each, terms) for each in entry] if isinstance(entry, list | tuple) else entry


def _polynomial(number: Symbolic, terms: dict[Atom, Any] | None) -> Any:
    def product(monomial: Monomial, coefficient: int) -> Any:
        factors: list[Any] = [coefficient] * (coefficient != 1 or not monomial)
        factors += [_atom(each, terms) for each in monomial]
        return functools.reduce(lambda a, b: Expression(["*", a, b]), factors)

    first, *rest = number.terms
    total = product(*first)
    for monomial, coefficient in rest:
        total = Expression(
            ["-" if coefficient < 0 else "+", total, product(monomial, abs(coefficient))]
        )
    return total


def _atom(atom: Atom, terms: dict[Atom, Any] | None) -> Any:
    if terms is None or atom not in terms:
        if atom.op == DIMENSION and atom.operands[1] == 1:
            return atom.operands[0].name
        if atom.op == DIMENSION:
            own = Expression(["//", atom.operands[0].name, atom.operands[1]])
        else:
            own = Expression([atom.op, *written(atom.operands, terms)])
        if terms is None:
            return own
        terms[atom] = own
    return f"{TERM_PREFIX}{list(terms).index(atom)}"
