"""Finding large extents that pass some guards."""

import math
from collections.abc import Mapping, Sequence

from axisfold.extents.dim import Dimension
from axisfold.extents.evaluation import evaluated
from axisfold.extents.guards import Guard, MultipleOf

Extents = Mapping[str, int]


def units_of(dimensions: Sequence[Dimension], guards: Sequence[Guard]) -> Extents:
    """What the guards ask each dimension to be a multiple of."""
    units = {each.name: 1 for each in dimensions}
    for each in guards:
        if isinstance(each, MultipleOf):
            units[each.name] = math.lcm(units[each.name], each.unit)
    return units


def grown(
    dimensions: Sequence[Dimension],
    guards: Sequence[Guard],
    goals: Sequence[Extents],
) -> Extents | None:
    """From the least extents toward each of the goals in turn."""
    units = units_of(dimensions, guards)
    extents = {each.name: each.min + -each.min % units[each.name] for each in dimensions}
    excesses = tuple(each.value - each.most for each in guards)

    def failures(tried: Extents) -> list[int]:
        return [max(each, 0) for each in evaluated(excesses, tried)]

    failed = failures(extents)
    for goal in goals:
        # All grow together, by strides that double while they may, and then halve.
        strides, rising = {name: units[name] for name in goal}, set(goal)
        while strides:
            for name, stride in list(strides.items()):
                tried = extents | {name: extents[name] + stride}
                if tried[name] <= goal[name] and all(
                    map(int.__le__, own := failures(tried), failed)
                ):
                    extents, failed = tried, own
                else:
                    rising.discard(name)
                strides[name] = stride * 2 if name in rising else stride // 2
                if strides[name] < units[name]:
                    del strides[name]
    is_within = all(extents[each.name] <= each.max for each in dimensions)
    return extents if is_within and not any(failed) else None
