"""A formula over one space of elements, with the place in memory of all that it touches."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from axisfold.extents.symbolic import magnitude
from axisfold.formulas.formula import Formula, Load
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride, position_weights
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
from axisfold.reducers.positions import Position
from axisfold.tensors.axes import Shape


class Site(NamedTuple):
    operand: Operand
    base: int
    strides: tuple[Stride, ...]  # along each axis of the space

    @property
    def axes(self) -> frozenset[int]:
        """Those along which it moves."""
        return frozenset(axis for axis, stride in enumerate(self.strides) if stride != STILL)


class Lowered(NamedTuple):
    job: Job
    formula: Formula  # with its operands by their names in the job
    varying: frozenset[str]  # those that change along the reduced axes


@dataclass(frozen=True)
class Fusion:
    """Each of the formula's reductions is over all the `reduced` axes."""

    extents: Shape
    reduced: frozenset[int]
    formula: Formula
    outputs: tuple[Site, ...]
    arguments: Mapping[str, int | float]
    #: An operand to bind where the formula reads none, since a job needs one to follow.
    stand_by: Operand

    @cached_property
    def sites(self) -> list[Site]:
        """Those that it reads, the one to follow first."""
        sites = self.formula.loads(self.formula.outputs)
        sites.sort(key=lambda site: (not site.axes & self.reduced, -self.bytes_at(site)))
        return sites or [Site(self.stand_by, 0, (STILL,) * len(self.extents))]

    @cached_property
    def axes(self) -> list[frozenset[int]]:
        """For each step, those along which its value changes."""
        axes: list[frozenset[int]] = []
        for step in self.formula.steps:
            own = frozenset[int]().union(*(axes[each] for each in step.operands))
            axes.append(step.detail.operand.axes if step.op == "load" else own)
            axes[-1] -= self.reduced if step.op == "reduce" else frozenset()
        return axes

    @cached_property
    def closing(self) -> list[Site]:
        """Those that are read after the reductions."""
        return self.formula.loads(self.formula.outputs, through_reductions=False)

    @property
    def ends_in_reductions(self) -> bool:
        return bool(self.formula.reductions) and not any(
            x.axes & self.reduced for x in self.outputs
        )

    def size(self, axes: Iterable[int]) -> int:
        return math.prod(self.extents[axis] for axis in axes)

    def bytes_at(self, site: Site) -> int:
        """For comparing sites."""
        return magnitude(self.size(site.axes)) * site.operand.element_bytes

    def giving(self, steps: Sequence[int], outputs: Sequence[Site]) -> "Fusion":
        return replace(self, formula=self.formula.giving(steps), outputs=tuple(outputs))

    def lowered(self) -> Lowered:
        formula, sites = self.formula, self.sites
        is_closing = set(self.closing if self.ends_in_reductions else ())
        if sites[0] in is_closing:  # In a merge, the partial states take the lead's name.
            sites = [sites[0]._replace(operand=replace(sites[0].operand, name="")), *sites]
        names = {site: f"{SOURCE}{number or ''}" for number, site in enumerate(sites)}
        inputs = (replace(x.operand, name=names[x], is_closing=x in is_closing) for x in sites)
        outputs = (
            replace(site.operand, name=f"{SINK}{number or ''}", result=number)
            for number, site in enumerate(self.outputs)
        )
        every = (*sites, *self.outputs)
        reduced = sorted(self.reduced if formula.reductions else ())
        reducers = (formula.steps[number].detail.reducer for number in formula.reductions)
        has_positions = any(isinstance(each, Position) for each in reducers)
        weights = position_weights(self.extents, reduced) if has_positions else {}
        axes = (
            Axis(extent, n in reduced, tuple(site.strides[n] for site in every), weights.get(n, 0))
            for n, extent in enumerate(self.extents)
            if n in reduced or any(n in site.axes for site in self.outputs)
        )
        box = Box(tuple(axes), tuple(site.base for site in every))
        named = {
            number: step._replace(detail=Load(names[step.detail.operand], step.detail.word))
            for number, step in enumerate(formula.steps)
            if step.op == "load"
        }
        varying = frozenset(names[x] for x in sites if not reduced or x.axes & self.reduced)
        job = Job(box, tuple(inputs), tuple(outputs)).canonical()
        return Lowered(job, formula.replacing(named), varying)
