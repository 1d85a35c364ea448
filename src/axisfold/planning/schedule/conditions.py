"""The extents for which a kernel is right, as bounds on the numbers of its launch."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from axisfold.extents.guards import guard
from axisfold.extents.reals import Real
from axisfold.planning.schedule.schedule import MAX_TRIPS
from axisfold.planning.schedule.walk import Walk
from axisfold.planning.space.chunks import MAX_DISPATCH_ELEMENTS


class Condition(NamedTuple):
    quantity: str
    least: int = 0
    most: float = math.inf
    multiple_of: int = 1

    def holds(self, quantities: Mapping[str, float]) -> bool:
        """Of run-time extents, it becomes a guard unless their bounds prove it."""
        value: Any = quantities[self.quantity]
        value = value.operands[0] if isinstance(value, Real) else value  # a count, as a float
        return (
            (not self.least or guard(self.least, value))
            and (self.most == math.inf or guard(value, int(self.most)))
            and value % self.multiple_of == 0
        )

    def __str__(self) -> str:
        if self.least == self.most:
            return f"{self.quantity} is {self.least}"
        clauses = [
            *[f"at least {self.least}"] * (self.least > 0),
            *([f"at most {int(self.most)}"] if self.most < math.inf else []),
            *[f"a multiple of {self.multiple_of}"] * (self.multiple_of > 1),
        ]
        return f"{self.quantity} is {' and '.join(clauses)}"


def walk_conditions(walk: Walk) -> Iterator[Condition]:
    """For operands that lie in memory as the walk's accesses say."""
    yield Condition("elements", most=MAX_DISPATCH_ELEMENTS)
    for number, axis in enumerate(walk.axes):
        extent = f"axis{number}_extent"
        if walk.lanes and number == walk.lanes.axis:
            yield Condition("lanes", most=walk.lanes.most)
            yield Condition(f"axis{number}_tiles", most=math.inf if axis.looped else 1)
        elif not axis.looped:
            yield Condition(extent, axis.tile, axis.tile)
        elif not axis.ragged and axis.tile > 1:
            yield Condition(extent, multiple_of=axis.tile)
    if not walk.folded:
        yield from (Condition(side, 1, 1) for side in ("grid_y", "grid_z"))
    if not walk.is_split:
        yield Condition("splits", 1, 1)
    yield from (Condition(f"{name}_drift", most=0) for name in walk.in_phase)
    layout = walk.trip_layout
    yield Condition("trips", most=MAX_TRIPS if walk.loops else 1)
    if layout:
        yield Condition("last_tiles", most=layout.last_tiles)
    if layout and layout.last_sure_tiles:
        yield Condition("last_sure_tiles", least=layout.last_sure_tiles)
