"""The forms of a reduction that ExecuTorch's Vulkan backend runs, and steps made of them.

The partitioner's rules follow `op_registry.py` of ExecuTorch 1.5, and the runtime's follow
`Reduce.cpp` and `ArgReduce.cpp`. A shape here has each open extent at its largest.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from axisfold.tensors.axes import Shape
from axisfold.tensors.storage import TEXEL_COMPONENTS

Axes = tuple[int, ...]

MAX_AXES = 2
#: A texture holds (batch, channels, height, width), with the first two stacked as its depth.
TEXTURE_RANK, BATCH, CHANNELS = 4, 0, 1
#: The partitioner's default limits on depth, height and width, in texels.
TEXTURE_LIMITS = (2048, 16384, 16384)


@dataclass(frozen=True)
class Step:
    """Order the input's axes as `groups`, merge each group, and reduce `axes` of that."""

    groups: tuple[Axes, ...]
    axes: Axes

    @property
    def reduced(self) -> Axes:
        """Those of the input."""
        return tuple(axis for group in self.axes for axis in self.groups[group])

    def shape(self, shape: Shape) -> Shape:
        return tuple(math.prod(shape[axis] for axis in group) for group in self.groups)


def obstacle(shape: Shape, axes: Axes, keepdims: bool) -> str | None:
    """What keeps this `sum`, `mean`, `amax` or `amin` off the GPU, if anything."""
    if axes == (len(shape) - 1,):  # a kernel for the rows of a buffer takes any shape
        return None
    if len(axes) > MAX_AXES:
        return "the partitioner refuses more than two axes"
    if not keepdims:
        return "without keepdim, the partitioner takes only the last axis"
    if len(shape) > TEXTURE_RANK:
        return "past four dimensions, the partitioner takes only the last axis"
    if len(shape) == TEXTURE_RANK and BATCH in axes:
        return "the partitioner admits the batch axis, which the runtime cannot reduce"
    if len(shape) == TEXTURE_RANK and CHANNELS in axes and shape[BATCH] > 1:
        return "the partitioner admits the channels of a batch, which the runtime rejects"
    if not _fits_a_texture(shape, axes):
        return "the input fits no texture, so the partitioner takes only the last axis"
    return None


def _fits_a_texture(shape: Shape, axes: Axes) -> bool:
    missing = TEXTURE_RANK - len(shape)
    # Of two reduced axes, neither may be the one that is packed into texels.
    unpacked = {axis + missing for axis in axes} if len(axes) == MAX_AXES else set()
    for packed in set(range(CHANNELS, TEXTURE_RANK)) - unpacked:
        extents = [1] * missing + list(shape)
        extents[packed] = math.ceil(extents[packed] / TEXEL_COMPONENTS)
        batch, channels, height, width = extents
        if all(map(int.__le__, (batch * channels, height, width), TEXTURE_LIMITS)):
            return True
    return False


def steps_for(shape: Shape, axes: Axes) -> list[Step]:
    """Reductions without an obstacle that together reduce `axes`. Each leaves extents of 1."""
    steps: list[Step] = []
    while not steps or any(shape[axis] > 1 for axis in axes):
        steps.append(_next_step(shape, axes))
        shape = tuple(1 if axis in steps[-1].reduced else n for axis, n in enumerate(shape))
    return steps


def as_rows(rank: int, axes: Axes) -> Step:
    """The kept axes stay apart, so that no open extents are multiplied."""
    kept = tuple((axis,) for axis in range(rank) if axis not in axes)
    return Step((*kept, axes), (len(kept),))


def _next_step(shape: Shape, axes: Axes) -> Step:
    """The backend copies for a view and again for a transpose, so those are tried in turn."""

    def count(step: Step) -> int:
        return math.prod(shape[axis] for axis in step.reduced)

    rank = len(shape)
    as_it_is = [range(1, rank)]
    merged = [
        cuts for number in range(TEXTURE_RANK - 1) for cuts in combinations(range(1, rank), number)
    ]
    for groupings in (as_it_is, merged):
        steps = [step for cuts in groupings for step in _steps_with(cuts, shape, axes)]
        if useful := [step for step in steps if count(step) > 1]:
            return max(useful, key=count)
    return as_rows(rank, axes)


def _steps_with(cuts: Sequence[int], shape: Shape, axes: Axes) -> Iterator[Step]:
    groups = tuple(tuple(range(*ends)) for ends in pairwise((0, *cuts, len(shape))))
    reducible = [
        number
        for number, group in enumerate(groups)
        if all(axis in axes or shape[axis] == 1 for axis in group)
    ]
    for size in range(1, MAX_AXES + 1):
        for chosen in combinations(reducible, size):
            step = Step(groups, chosen)
            if not obstacle(step.shape(shape), chosen, keepdims=True):
                yield step
