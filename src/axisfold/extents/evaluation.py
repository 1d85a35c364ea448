"""From run-time numbers to their values, in whatever holds them."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from axisfold.extents.dim import Dimension
from axisfold.extents.reals import Real, Unknown
from axisfold.extents.symbolic import Symbolic, atom_of, larger, smaller
from axisfold.extents.terms import DIMENSION, Atom

T = TypeVar("T")
_WORD = 1 << 32


def as_real(number: int) -> Any:
    return Real("*", (number, 1.0)) if isinstance(number, Symbolic) else float(number)


def float_word(op: str, number: Any) -> int:
    """Of the bits of a float: its "float32", "float64_low" or "float64_high"."""
    if isinstance(number, Unknown):
        return atom_of(op, (number,), 0, _WORD - 1, float_word(op, typically(number)))
    if op == "float32":
        with np.errstate(over="ignore"):
            return int(np.float32(number).view(np.uint32))
    return divmod(int(np.float64(number).view(np.uint64)), _WORD)[op == "float64_low"]


_OPS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "pow": operator.pow,
    "min": smaller,
    "max": larger,
    "bit_length": lambda number: number.bit_length(),
    **{op: partial(float_word, op) for op in ("float32", "float64_low", "float64_high")},
}


def evaluated(holder: T, extents: Mapping[str, int]) -> T:
    """With these extents, by their dimensions' names. They may be run-time numbers in turn."""
    known: dict[Atom, Any] = {}

    def of_atom(atom: Atom) -> Any:
        if atom.op == DIMENSION:
            return extents[atom.operands[0].name] // atom.operands[1]
        if atom not in known:
            known[atom] = _applied(atom, of_atom)
        return known[atom]

    return cast(T, _replaced(holder, partial(_value, of_atom=of_atom)))


def typically(holder: T) -> T:
    return cast(T, _replaced(holder, partial(_value, of_atom=operator.attrgetter("typical"))))


def unknowns_in(holder: object) -> list[Unknown]:
    found: list[Unknown] = []

    def noted(number: Unknown) -> Unknown:
        found.append(number)
        return number

    _replaced(holder, noted)
    return found


def dimensions_in(holder: object) -> list[Dimension]:
    """Each once, in the order in which they come."""

    def within(number: Any) -> Iterator[Dimension]:
        if isinstance(number, Dimension):
            yield number
        atoms = (atom for monomial, _ in getattr(number, "terms", ()) for atom in monomial)
        for each in (*atoms, *getattr(number, "operands", ())):
            yield from within(each)

    return list(dict.fromkeys(each for number in unknowns_in(holder) for each in within(number)))


def _value(number: Any, of_atom: Callable[[Atom], Any]) -> Any:
    if isinstance(number, Symbolic):
        return sum(each * math.prod(map(of_atom, monomial)) for monomial, each in number.terms)
    return _applied(number, of_atom) if isinstance(number, Real) else number


def _applied(operation: Atom | Real, of_atom: Callable[[Atom], Any]) -> Any:
    operands = [_value(each, of_atom) for each in operation.operands]
    if isinstance(operation, Atom):
        return _OPS[operation.op](*operands)
    if any(isinstance(each, Unknown) for each in operands):
        return Real(operation.op, tuple(operands))
    with np.errstate(all="ignore"):  # as in a host, where 1 / 0 is infinite
        return float(_OPS[operation.op](*map(np.float64, operands)))


def _replaced(holder: Any, change: Callable[[Any], Any]) -> Any:
    """Through tuples, dicts and dataclasses. What has no such number stays the same object."""
    if isinstance(holder, Unknown):
        return change(holder)
    if isinstance(holder, tuple):
        items = [_replaced(each, change) for each in holder]
        if all(map(operator.is_, items, holder)):
            return holder
        return holder._make(items) if hasattr(holder, "_make") else tuple(items)
    if isinstance(holder, dict):
        return {key: _replaced(each, change) for key, each in holder.items()}
    if dataclasses.is_dataclass(holder) and not isinstance(holder, type):
        own = {each.name: getattr(holder, each.name) for each in dataclasses.fields(holder)}
        new = {name: x for name, x in _replaced(own, change).items() if x is not own[name]}
        return dataclasses.replace(holder, **new) if new else holder
    return holder
