"""Open extents that have bounds: learning how a node's shape follows them, and filling them in."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from axisfold.frontends.feeds import Dims
from axisfold.frontends.node import UNNAMED_EXTENT, Extent, Node, Operand

#: The least and the greatest value of each name, both from 1 on.
Bounds = Mapping[str, tuple[int, int]]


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


def probes(bounds: Bounds) -> list[Dims]:
    """Values to run a model at: all at their least, each at its greatest, and all a little up."""
    least = {name: low for name, (low, _) in bounds.items()}
    raised = {name: min(low + 2 + n, high) for n, (name, (low, high)) in enumerate(bounds.items())}
    return [least, *(least | {name: high} for name, (_, high) in bounds.items()), raised]


def explained(seen: Sequence[int], tried: Sequence[Dims]) -> Extent:
    """What gives these extents at those `probes`, if it is a number times some of the names."""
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
