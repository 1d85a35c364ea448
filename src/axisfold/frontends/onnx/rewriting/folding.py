"""Viewing one axis as a table, whose columns or rows are then reduced side by side.

Element `i` of the axis lies in row `i // columns`. No other axis is touched, so its extent may be
open.
"""

import math
from dataclasses import dataclass

from axisfold.frontends.onnx.rewriting.builder import Builder, Number

#: In a Reshape, this stands for the input's extent at the same place.
SAME_EXTENT = 0


@dataclass(frozen=True)
class Table:
    name: str  # it has the rows on the axis, and the columns on a new one after it
    length: Number  # of the axis, before any padding
    columns: Number
    is_padded: bool


def fold(build: Builder, x: str, axis: int, rows: int, filler: float | None) -> Table:
    """`filler` pads the last rows. With none, the last element repeats."""
    facts = build.scope.facts[x]
    assert facts.extents is not None
    extent, after = facts.extents[axis], facts.extents[axis + 1 :]
    length: Number
    columns: Number
    padding: Number
    if extent is None:
        length = build.add("Gather", build.add("Shape", x), build.constant([axis]))
        count = build.constant([rows])
        columns = build.add("Div", build.add("Add", length, build.constant([rows - 1])), count)
        padding = build.add("Sub", build.add("Mul", columns, count), length)
    else:
        length, columns, padding = extent, math.ceil(extent / rows), -extent % rows
    if padding:
        x = build.pad(x, [*[0] * (len(facts.extents) + axis), padding, *[0] * len(after)], filler)
    if extent is None or None in after:
        x = build.over("Unsqueeze", x, [axis])  # so that the open extents are at their places
    shape = [*[SAME_EXTENT] * axis, rows, columns, *(n or SAME_EXTENT for n in after)]
    name = build.add("Reshape", x, build.numbers(shape))
    return Table(name, length, columns, bool(padding))
