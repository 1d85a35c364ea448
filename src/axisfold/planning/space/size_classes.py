"""How the extents within a plan's bounds are shared out among its variants.

They go by the length of the rows, or where that is fixed by the size of the tensor. Where a
dimension sets the strides, some variants are for the extents that keep every row on a vector.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from axisfold.extents.bounds import Domain
from axisfold.extents.dim import Dimension, as_dim
from axisfold.extents.evaluation import dimensions_in, evaluated
from axisfold.extents.growing import Extents, grown, units_of
from axisfold.extents.guards import Guard, MultipleOf, guard
from axisfold.extents.symbolic import Symbolic, atom_of, common_factor, is_open, magnitude
from axisfold.extents.terms import DIMENSION
from axisfold.operations.task import Task
from axisfold.tensors.storage import VECTOR_BYTES, ceil_div

MAX_VARIANTS = 8
#: Models' extents are mostly multiples of a vector.
ALIGNED_VARIANTS = 5
#: A size counts as this power of its elements: large runs take most of the time, and bounds
#: tend to lie near the extents that occur.
SIZE_WEIGHT = 0.5
#: From about this length, threads loop and splits follow the extents, so one kernel serves more.
LONG_ROW, LONG_ROW_WEIGHT = 1 << 14, 0.25
#: Against 1 for the sizes beside it, which makes a typical size the longest of its class.
TYPICAL_WEIGHT = 1000.0
#: A kernel is chosen for at least so many rows, so that each kept axis has whole tiles.
LEAST_TYPICAL_ROWS = 256


class SizeClass(NamedTuple):
    when: tuple[Guard, ...]
    extents: Extents  # each dimension as a run-time number of the `domain`
    domain: Domain
    typical: Extents


def size_classes(
    task: Task, dimensions: Sequence[Dimension], conditions: Sequence[Guard], most: int
) -> Iterator[SizeClass]:
    """The first whose guards hold serves a run. Each is right for all shorter rows too."""
    size, measure, left = _size(task), _measure(task), most
    long = LONG_ROW if is_open(task.row_length) else math.inf
    for aligned in dict.fromkeys([_alignment(task), None]):
        space = _Space(dimensions, conditions, measure, aligned)
        ceilings = _ceilings(space, size, long, ALIGNED_VARIANTS if aligned else left)
        left -= len(ceilings)
        for ceiling in ceilings:
            yield space.size_class(ceiling if ceiling < ceilings[-1] else None)


def crowded_class(
    task: Task,
    dimensions: Sequence[Dimension],
    conditions: Sequence[Guard],
    is_served: Callable[[Extents], bool],
) -> SizeClass | None:
    """For the rows of which the bounds allow more than are served. Its `typical` has that many."""
    space = _Space(dimensions, conditions, _measure(task), None)
    goals = [{x.name: x.max for x in own} for own in (dimensions_in(space.measure), dimensions)]
    top = evaluated(space.measure, space.largest(None) or goals[1])
    # Just past a ceiling, a class has its most rows, and none of them is aligned.
    for length in reversed([1, *((1 << each) + 1 for each in range(top.bit_length()))]):
        crowded = grown(dimensions, space.guards(length), goals)
        if crowded and not is_served(crowded):
            return space.size_class(max(2 * (length - 1), 1))._replace(typical=crowded)
    return None


def _size(task: Task) -> int:
    return max((x.size for x in task.tensors if is_open(x.size)), key=magnitude, default=1)


def _measure(task: Task) -> int:
    return task.row_length if is_open(task.row_length) else _size(task)


def _alignment(task: Task) -> MultipleOf | None:
    """Of the innermost dimension of the first input, or else of a result, that has one."""
    for tensor in (
        max((x.tensor for x in task.inputs), key=lambda x: magnitude(x.size)),
        *task.results,
    ):
        steps = (x for n, x in zip(tensor.shape, tensor.strides, strict=True) if n != 1)
        stride = min((x for x in steps if isinstance(x, Symbolic)), key=magnitude, default=None)
        if stride is None or tensor.layout or magnitude(tensor.size) < magnitude(task.source.size):
            continue
        unit = VECTOR_BYTES // common_factor(VECTOR_BYTES, stride * tensor.dtype.itemsize)
        (factors, _), *rest = stride.terms
        if unit > 1 and not rest and (dim := as_dim(Symbolic(((factors[:1], 1),)))):
            return MultipleOf.of(dim, unit)
    return None


class _Space(NamedTuple):
    dimensions: Sequence[Dimension]
    conditions: Sequence[Guard]
    measure: int
    aligned: MultipleOf | None

    def when(self, ceiling: int | None) -> tuple[Guard, ...]:
        return tuple(
            filter(None, (self.aligned, Guard(self.measure, ceiling) if ceiling else None))
        )

    def guards(self, ceiling: int | None) -> tuple[Guard, ...]:
        return (*self.conditions, *self.when(ceiling))

    def largest(self, ceiling: int | None, least_rows: int = 1) -> Extents | None:
        """Extents with the longest rows, and then with the most of them."""
        measured = {each.name: each.max for each in dimensions_in(self.measure)}
        kept = {x.name: x.typical or x.max for x in self.dimensions if x.name not in measured}
        least = round(least_rows ** (1 / max(len(kept), 1)))
        goals = [{name: min(top, least) for name, top in kept.items()}, measured, kept]
        return grown(self.dimensions, self.guards(ceiling), goals)

    def size_class(self, ceiling: int | None) -> SizeClass:
        usual = self.largest(ceiling, LEAST_TYPICAL_ROWS) or self.largest(ceiling)
        assert usual
        domain, extents, units = Domain(), {}, units_of(self.dimensions, self.guards(ceiling))
        for each in self.dimensions:
            unit = units[each.name]
            ends = ceil_div(each.min, unit), each.max // unit, usual[each.name] // unit
            extents[each.name] = unit * atom_of(DIMENSION, (each, unit), *ends, domain)
        for known in self.guards(ceiling):
            guard(*evaluated((known.value, known.most), extents))
        domain.guards.clear()  # A run has passed these before it comes to the planner's own.
        sizes = [x for x in self.guards(ceiling) if not is_open(x.most)]
        for each in self.dimensions:  # A bound on `n*n` alone would leave `n` far too free.
            if longest := grown(self.dimensions, sizes, [{each.name: each.max}]):
                guard(extents[each.name], longest[each.name])
        return SizeClass(self.when(ceiling), extents, domain, usual)


def _ceilings(space: _Space, size: int, long: float, count: int) -> list[int]:
    """On the measure: those that leave the likely runs nearest to the longest of their class."""
    if (longest := space.largest(None)) is None:
        return []
    top, wanted = evaluated(space.measure, longest), dimensions_in(space.measure)
    usual = top
    if is_told := all(each.typical for each in wanted):
        usual = min(evaluated(space.measure, {x.name: x.typical or 0 for x in wanted}), top)
    powers = sorted({top, usual, *(1 << each for each in range(top.bit_length()))})
    sizes = {x: evaluated(size, extents) for x in powers if (extents := space.largest(x))}
    sizes.setdefault(top, evaluated(size, longest))  # where a row shrinks as an extent grows
    steps = list(sizes)
    places = [
        math.log2(min(x, long)) + LONG_ROW_WEIGHT * math.log2(max(x / long, 1)) for x in steps
    ]
    if is_told:
        weights = [TYPICAL_WEIGHT if x == usual else min(x / usual, usual / x) for x in steps]
    else:
        weights = [sizes[x] ** SIZE_WEIGHT * (LONG_ROW_WEIGHT if x > long else 1) for x in steps]

    @functools.cache
    def best(end: int, classes: int) -> tuple[float, tuple[int, ...]]:
        """For the steps before `end`: how far they lie below their ceilings, and those."""
        if not end or not classes:
            return math.inf if end else 0.0, ()
        ways = []
        for start in range(end):
            lost, ceilings = best(start, classes - 1)
            lost += sum(weights[n] * (places[end - 1] - places[n]) for n in range(start, end))
            ways.append((lost, (*ceilings, steps[end - 1])))
        return min(ways)

    return list(best(len(steps), count)[1])
