"""Elements on their way into a state, and joining those that are really there."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from types import MappingProxyType
from typing import Literal, NamedTuple

from axisfold.reducers.numbers import Number
from axisfold.syntax.expressions import Expr, Type, pairwise, select
from axisfold.syntax.floats import chained_total

State = tuple[Expr, ...]
Operator = Literal["add", "minimum", "maximum"]


class Field(NamedTuple):
    """One part of a state. `operator` is set where it alone merges the field."""

    name: str
    type: Type
    operator: Operator | None = None


class Item(NamedTuple):
    """An element, whether it is really there, and its position among those reduced."""

    number: Number
    valid: Expr
    position: Expr
    #: The elements at the same place in the further inputs, by those inputs' names.
    others: Mapping[str, Number] = MappingProxyType({})


def select_state(condition: Expr, if_true: State, if_false: State) -> State:
    return tuple(select(condition, a, b) for a, b in zip(if_true, if_false, strict=True))


def masked_join(
    join: Callable[[Expr, Expr], Expr], items: Sequence[Item], terms: Sequence[Expr]
) -> Expr:
    """Join the valid items' terms, where 0 is the identity. Unlike a product, this drops a NaN."""
    groups = groupby(zip(items, terms, strict=True), key=lambda pair: pair[0].valid)
    joined = [
        select(valid, pairwise(join, [term for _, term in group]), 0) for valid, group in groups
    ]
    return pairwise(join, joined)


def masked_products(items: Sequence[Item], products: Sequence[Expr], guarded: bool = False) -> Expr:
    """`masked_total`, for terms that fuse with their additions."""
    groups = groupby(zip(items, products, strict=True), key=lambda pair: pair[0].valid)
    totals = [
        select(valid, chained_total([term for _, term in group], guarded), 0)
        for valid, group in groups
    ]
    return pairwise(Expr.__add__, totals)


def masked_count(items: Sequence[Item], start: Expr) -> Expr:
    """`start`, plus how many are valid."""
    for valid, group in groupby(items, key=lambda item: item.valid):
        start = select(valid, start + len(list(group)), start)
    return start


def masked_total(items: Sequence[Item], terms: Sequence[Expr]) -> Expr:
    return masked_join(Expr.__add__, items, terms)
