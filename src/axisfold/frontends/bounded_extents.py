"""Open extents that have bounds: learning how a node's shape follows them, and filling them in."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from axisfold.frontends.feeds import Dims
from axisfold.frontends.loading import ModelError
from axisfold.frontends.node import UNNAMED_EXTENT, Extent, Node, Operand

#: The least and the greatest value of each name, both from 1 on.
Bounds = Mapping[str, tuple[int, int]]
#: Sets of extents that are tried for each name, at one run each. That is all those of seven names.
MOST_SETS = 64

Seen = TypeVar("Seen")


class Product(str):
    """An extent such as "6*batch", where a model folds its heads into the batch."""

    factor: int
    names: tuple[str, ...]

    @staticmethod
    def of(factor: int, names: Sequence[str]) -> Extent:
        if not names or (factor, len(names)) == (1, 1):
            return names[0] if names else factor
        product = Product("*".join([str(factor)] * (factor != 1) + list(names)))
        product.factor, product.names = factor, tuple(names)
        return product


def probed(bounds: Bounds, run: Callable[[Dims, int], Seen]) -> tuple[list[Dims], list[Seen]]:
    """Values for the names, and what `run` gives for each of them with a seed of its own.

    Extents that must agree, as those of tokens and their mask do, go by the first of their names.
    """

    def at_probes(leaders: Mapping[str, str]) -> tuple[list[Dims], list[Seen]]:
        tried, seen = _probes({name: bounds[name] for name in leaders.values()}), []
        for seed, probe in enumerate(tried):
            extents = {name: probe[leader] for name, leader in leaders.items()}
            try:
                seen.append(run(extents, seed))
            except ModelError as error:
                at = ", ".join(f"{name}={extent}" for name, extent in extents.items())
                differ = len(set(bounds.values())) > 1
                hint = " (if some extents must agree, give them the same bounds)" * differ
                raise ModelError(f"at {at}, {error}{hint}" if at else str(error)) from error
        return tried, seen

    apart = {name: name for name in bounds}
    try:
        return at_probes(apart)
    except ModelError:
        if (leaders := _leaders(bounds, run)) is None or leaders == apart:
            raise
    return at_probes(leaders)


def _leaders(bounds: Bounds, run: Callable[[Dims, int], object]) -> dict[str, str] | None:
    """For each name, the first of the smallest set with it that can change while the rest stay."""
    # Not from the least, since an extent of 1 broadcasts against any other.
    start = {name: min(low + 2, high) for name, (low, high) in bounds.items()}

    def can_change(names: Sequence[str]) -> bool:
        try:
            run(start | {name: max(start[name] - 1, bounds[name][0]) for name in names}, 1)
        except ModelError:
            return False
        return True

    leaders: dict[str, str] = {}
    while left := [name for name in bounds if name not in leaders]:
        first, *alike = (name for name in left if bounds[name] == bounds[left[0]])
        sizes = range(len(alike) + 1)
        sets = ((first, *some) for size in sizes for some in itertools.combinations(alike, size))
        if (tied := next(filter(can_change, itertools.islice(sets, MOST_SETS)), None)) is None:
            return None
        leaders |= dict.fromkeys(tied, first)
    return leaders


def _probes(bounds: Bounds) -> list[Dims]:
    """Values to run a model at: all at their least, each at its greatest, and all a little up."""
    least = {name: low for name, (low, _) in bounds.items()}
    raised = {name: min(low + 2 + n, high) for n, (name, (low, high)) in enumerate(bounds.items())}
    return [least, *(least | {name: high} for name, (_, high) in bounds.items()), raised]


def explained(seen: Sequence[int], tried: Sequence[Dims]) -> Extent:
    """What gives these extents at the values that were tried, if it is a number times names."""
    names = [name for name, extent in zip(tried[0], seen[1:], strict=False) if extent != seen[0]]
    products = [math.prod(each[name] for name in names) for each in tried]
    factor = seen[0] // products[0]
    is_so = list(seen) == [factor * each for each in products]
    return Product.of(factor, names) if is_so else UNNAMED_EXTENT


def with_extents(node: Node, values: Mapping[str, Any]) -> Node:
    """The node with a value for these names. It may be anything that multiplies."""

    def filled(extent: Extent) -> Any:
        if isinstance(extent, Product) and values.keys() >= set(extent.names):
            return math.prod((values[name] for name in extent.names), start=extent.factor)
        return values.get(extent, extent) if isinstance(extent, str) else extent

    def shape(declared: Node | Operand) -> Any:
        return declared.shape and tuple(map(filled, declared.shape))

    further = {name: replace(each, shape=shape(each)) for name, each in node.further.items()}
    still_open = tuple(name for name in node.open_extents if name not in values)
    return replace(node, shape=shape(node), further=further, open_extents=still_open)
