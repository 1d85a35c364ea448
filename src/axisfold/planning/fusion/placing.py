"""Laying some of a graph's nodes, and all that they need, over one space.

The latest reduction that can be a part of it says which axes are reduced. A reduction over other
axes, and a view that no steps describe, must be in memory first.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import is_open
from axisfold.formulas.formula import Formula, Load, Reduce, Step
from axisfold.planning.fusion.frames import (
    Frame,
    NotStridedError,
    SplitNeededError,
    dense_frame,
    in_memory,
    through,
)
from axisfold.planning.fusion.fusion import Fusion, Site
from axisfold.planning.space.jobs import Operand
from axisfold.reducers.numbers import loaded_dtype
from axisfold.tensors.axes import Shape, dense_strides
from axisfold.tensors.tensor import Tensor
from axisfold.tracing.graph import Graph, Node
from axisfold.tracing.task import scalar_name

#: A node has a step for each view through which it is seen, so a few nodes can make very many.
MAX_STEPS = 2000


class Home(NamedTuple):
    """Memory that holds a node."""

    operand: Operand
    tensor: Tensor


class Target(NamedTuple):
    node: int
    home: Home


class Surroundings(NamedTuple):
    graph: Graph
    title: str
    inputs: Sequence[Home]
    stored: dict[int, Home]  # the nodes that have a kernel of their own
    store: Callable[[int], None]  # makes a node one of those
    native: bool


class _Space(NamedTuple):
    extents: Shape  # each above 1
    reduced: frozenset[int] | None = None  # until a reduction has been met

    def split(self, axis: int, inner: int) -> "_Space":
        extents = (
            *self.extents[:axis],
            self.extents[axis] // inner,
            inner,
            *self.extents[axis + 1 :],
        )
        if self.reduced is None:
            return _Space(extents)
        return _Space(
            extents, frozenset(n for n in range(len(extents)) if n - (n > axis) in self.reduced)
        )

    @property
    def kept(self) -> list[int]:
        return [axis for axis in range(len(self.extents)) if axis not in (self.reduced or ())]

    def size(self, axes: Collection[int]) -> int:
        return math.prod(self.extents[axis] for axis in axes)


class _OtherSpaceError(Exception):
    def __init__(self, space: _Space) -> None:
        self.space = space


def place(
    around: Surroundings, targets: Sequence[Target], own: Collection[int] = ()
) -> tuple[Fusion, list[Target]]:
    """The first target and any that can share its kernel; and the others.

    It computes the stored nodes that are its `own`, and loads the rest.
    """
    space = _Space(tuple(n for n in around.graph.nodes[targets[0].node].shape if n != 1))
    while True:
        try:
            return _Placing(around, space, own).of(targets)
        except SplitNeededError as needed:
            space = space.split(needed.axis, needed.inner)
        except _OtherSpaceError as other:
            space = other.space


class _Placing:
    def __init__(self, around: Surroundings, space: _Space, own: Collection[int]) -> None:
        self._around, self._nodes, self._space, self._own = around, around.graph.nodes, space, own
        #: For each node and each frame that it is seen in: its site, or its operands' frame.
        self._seen: dict[int, dict[Frame, Site | Frame | None]] = {}
        self._steps: dict[Step, int] = {}
        self._arguments: dict[str, int | float] = {"zero": 0}

    def of(self, targets: Sequence[Target]) -> tuple[Fusion, list[Target]]:
        space, taken, left = self._space, [], []
        ways = (range(len(space.extents)), space.kept)
        for target in targets:
            axes = next((x for x in ways if space.size(x) == target.home.tensor.size), None)
            if axes is None:
                left.append(target)
                continue
            frame = dense_frame(space.extents, axes)
            try:
                taken.append((target.node, frame, self._site(target.home, frame)))
            except NotStridedError:
                self._around.store(target.node)  # A second kernel then gives it its layout.
                taken.append(
                    (target.node, frame, self._site(self._around.stored[target.node], frame))
                )
            self._seen.setdefault(target.node, {})[frame] = None
        self._spread_frames()
        numbers = self._make_steps()
        outputs = [self._as_stored(numbers[node, frame], site) for node, frame, site in taken]
        around = self._around
        formula = Formula(around.title, tuple(self._steps), (), around.native).giving(outputs)
        sites = tuple(site for _, _, site in taken)
        reduced, stand_by = space.reduced or frozenset(), around.inputs[0].operand
        return Fusion(space.extents, reduced, formula, sites, self._arguments, stand_by), left

    def _spread_frames(self) -> None:
        """From each node to its operands, the latest first."""
        total = 0
        for number in range(max(self._seen), -1, -1):
            frames = self._seen.get(number, {})
            if (total := total + len(frames)) > MAX_STEPS:
                raise UnsupportedError(
                    f"{self._around.title} works out its values through so many views that a "
                    f"kernel would have over {MAX_STEPS} steps; make it two functions"
                )
            for frame in frames:
                frames[frame] = found = self._look_into(number, frame)
                for operand in self._nodes[number].operands if isinstance(found, Frame) else ():
                    assert isinstance(found, Frame)
                    self._seen.setdefault(operand, {})[found] = None

    def _look_into(self, number: int, frame: Frame) -> Site | Frame:
        node, around = self._nodes[number], self._around
        if number not in around.stored or number in self._own:
            try:
                match node.op:
                    case "input":
                        return self._site(around.inputs[node.detail], frame)
                    case "view":
                        return through(frame, self._space.extents, node.shape, *node.detail)
                    case "reduce":
                        return self._within_reduction(node, frame)
                return frame
            except NotStridedError:
                if number in self._own:
                    assert is_open(*self._space.extents)
                    raise UnsupportedError(
                        f"{around.title} has no strides that hold for every extent of "
                        f"{node.shape}; give some of those as numbers"
                    ) from None
                around.store(number)
        return self._site(around.stored[number], frame)

    def _within_reduction(self, node: Node, frame: Frame) -> Frame:
        space, axes = self._space, node.detail.axes
        shape = self._nodes[node.operands[0]].shape
        inner = tuple(n if axis in axes else 1 for axis, n in enumerate(shape))
        still = frozenset(axis for axis, step in enumerate(frame.steps) if not step)
        if space.size(range(len(space.extents))) != space.size(still) * math.prod(node.shape):
            raise NotStridedError
        if space.reduced is None and not still:
            extents = (*space.extents, *(n for n in inner if n != 1))
            raise _OtherSpaceError(
                _Space(extents, frozenset(range(len(space.extents), len(extents))))
            )
        if space.size(still) != math.prod(inner) or space.reduced not in (None, still):
            raise NotStridedError
        strides = dense_strides(shape)
        kept = through(frame, space.extents, node.shape, strides, 0)
        along = through(dense_frame(space.extents, still), space.extents, inner, strides, 0)
        if space.reduced is None:
            raise _OtherSpaceError(_Space(space.extents, still))
        dtypes = [self._nodes[each].dtype for each in node.operands]
        arguments = node.detail.problem(shape, dtypes).arguments
        if any(self._arguments.get(name, value) != value for name, value in arguments.items()):
            raise NotStridedError  # A kernel has one `ddof`, and one power for its norms.
        self._arguments |= arguments
        return kept.plus(along)

    def _site(self, home: Home, frame: Frame) -> Site:
        return Site(home.operand, *in_memory(frame, self._space.extents, home.tensor))

    def _make_steps(self) -> dict[tuple[int, Frame], int]:
        numbers: dict[tuple[int, Frame], int] = {}
        for number in sorted(self._seen):
            node = self._nodes[number]
            for frame, found in self._seen[number].items():
                if isinstance(found, Site):
                    dtype = loaded_dtype(node.dtype, found.operand.storage)
                    numbers[number, frame] = self._add(Step("load", (), dtype, Load(found)))
                    continue
                assert found is not None
                operands = tuple(numbers[each, found] for each in node.operands)
                is_view = node.op == "view"
                numbers[number, frame] = operands[0] if is_view else self._step(node, operands)
        return numbers

    def _step(self, node: Node, operands: tuple[int, ...]) -> int:
        detail = scalar_name(node.detail) if node.op == "scalar" else node.detail
        if node.op == "reduce":
            steps, shape = list(self._steps), self._nodes[node.operands[0]].shape
            problem = node.detail.problem(shape, [steps[each].dtype for each in operands])
            detail = Reduce(problem.reducers.members[0], node.detail.further)
        return self._add(Step(node.op, operands, node.dtype, detail))

    def _as_stored(self, number: int, site: Site) -> int:
        dtype = site.operand.dtype
        assert dtype is not None
        is_same = list(self._steps)[number].dtype is dtype
        return number if is_same else self._add(Step("cast", (number,), dtype))

    def _add(self, step: Step) -> int:
        return self._steps.setdefault(step, len(self._steps))
