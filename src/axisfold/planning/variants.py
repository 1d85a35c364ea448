"""A task with run-time extents as a few recipes, each for some of those extents."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.extents.dim import Dimension
from axisfold.extents.evaluation import dimensions_in, evaluated
from axisfold.extents.growing import Extents, grown
from axisfold.extents.guards import Guard
from axisfold.extents.symbolic import highest
from axisfold.operations.inputs import Input
from axisfold.operations.task import Task
from axisfold.planning.device.fitting import MAX_COORDINATE_BITS, side_limits
from axisfold.planning.device.limits import Limits
from axisfold.planning.passes import Passes, Pattern
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Strategy
from axisfold.planning.space.chunks import most_bytes, most_work
from axisfold.planning.space.size_classes import (
    MAX_VARIANTS,
    SizeClass,
    crowded_class,
    size_classes,
)
from axisfold.planning.tasks import plan_recipe
from axisfold.tensors.storage import VECTOR_BYTES
from axisfold.tensors.tensor import Tensor

_TOO_MUCH_SCRATCH = "its scratch memory or its work would not fit one dispatch"


class Variant(NamedTuple):
    size_class: SizeClass
    recipe: Recipe  # whose numbers depend on the extents

    @property
    def when(self) -> tuple[Guard, ...]:
        """Its class's guards, and those of its kernels' conditions that these do not prove."""
        return (*self.size_class.when, *self.size_class.domain.guards)

    def serves(self, extents: Extents) -> bool:
        return all(each.holds(extents) for each in self.when)


@dataclass(frozen=True, eq=False)
class Variants:
    task: Task
    limits: Limits
    dimensions: tuple[Dimension, ...]
    conditions: Mapping[Guard, str]  # each with the refusal of the extents that fail it
    variants: tuple[Variant, ...]

    @cached_property
    def typical(self) -> Extents:
        """Those that the dimensions name, and otherwise the largest."""
        goal = {each.name: each.typical or each.max for each in self.dimensions}
        for variant in (None, *reversed(self.variants)):
            guards = (*self.conditions, *(variant.when if variant else ()))
            if (found := grown(self.dimensions, guards, [goal])) and self.runs(found):
                return found
        raise _refusal({each.name: each.min for each in self.dimensions}, _TOO_MUCH_SCRATCH)

    def serving(self, extents: Extents) -> Variant | None:
        return next((each for each in self.variants if each.serves(extents)), None)

    def runs(self, extents: Extents) -> bool:
        is_within = all(each.min <= extents[each.name] <= each.max for each in self.dimensions)
        guards = self.conditions
        return is_within and all(x.holds(extents) for x in guards) and bool(self.serving(extents))

    def check(self, extents: Extents) -> None:
        for dimension in self.dimensions:
            dimension.check(extents[dimension.name])
        for each, cause in self.conditions.items():
            if not each.holds(extents):
                raise _refusal(extents, cause)

    def recipe_at(self, extents: Extents, task: Task | None = None) -> Recipe:
        """With nothing planned. `task` may have other scalars than its own."""
        if (variant := self.serving(extents)) is None:
            raise _refusal(extents, _TOO_MUCH_SCRATCH)
        recipe, fixed = variant.recipe, task_at(task or self.task, extents)
        given = zip(recipe.resources, fixed.tensors, strict=False)
        resources = [each._replace(nbytes=tensor.nbytes, tensor=tensor) for each, tensor in given]
        resources += evaluated(recipe.resources[len(resources) :], extents)
        passes = [
            Pattern.of(each.at(extents), self.limits.offset_alignment) for each in recipe.passes
        ]
        return Recipe(tuple(resources), Passes(passes), fixed)


def plan_variants(
    task: Task, limits: Limits, strategy: Strategy | None = None, workspace: bool = True
) -> Variants:
    dimensions, conditions = _dimensions_of(task), _conditions(task, limits)
    guards = tuple(conditions)

    def planned(size_class: SizeClass, strategy: Strategy | None) -> Variant:
        own = task_at(task, size_class.extents)
        _check_addresses(own)
        return Variant(size_class, plan_recipe(own, limits, strategy, workspace=workspace))

    def by_size(most: int) -> list[Variant]:
        return [planned(each, strategy) for each in size_classes(task, dimensions, guards, most)]

    def for_crowded(others: list[Variant]) -> list[Variant]:
        """A workgroup for each row needs no scratch, which very many short rows would overfill."""
        crowded = crowded_class(
            task, dimensions, guards, lambda extents: any(x.serves(extents) for x in others)
        )
        with contextlib.suppress(UnsupportedError):
            if crowded and (found := planned(crowded, "workgroup")).serves(crowded.typical):
                return [found]
        return []

    variants = by_size(MAX_VARIANTS)
    ceilings = (x.most for each in variants for x in each.size_class.domain.guards)
    may_overfill = strategy is None and most_bytes(limits) in ceilings
    if may_overfill and (last := for_crowded(variants)):
        if len(variants) == MAX_VARIANTS:
            last = for_crowded(variants := by_size(MAX_VARIANTS - 1))
        variants += last
    if not variants:
        least = {each.name: each.min for each in dimensions}
        cause = next(text for each, text in conditions.items() if not each.holds(least))
        raise UnsupportedError(f"no extents within the bounds can run: {cause}")
    return Variants(task, limits, dimensions, conditions, tuple(variants))


def task_at(task: Task, extents: Extents) -> Task:
    results = tuple(_tensor_at(each, extents) for each in task.results)
    return replace(evaluated(task, extents), inputs=inputs_at(task, extents), results=results)


def inputs_at(task: Task, extents: Extents) -> tuple[Input, ...]:
    return tuple(replace(each, tensor=_tensor_at(each.tensor, extents)) for each in task.inputs)


def _tensor_at(tensor: Tensor, extents: Extents) -> Tensor:
    """Made anew, since a texture's strides depend on the longest that its sides may be."""
    return Tensor.whole(evaluated(tensor.shape, extents), tensor.dtype, tensor.layout, tensor.quant)


def _refusal(extents: Extents, cause: str) -> UnsupportedError:
    listed = ", ".join(f"{name}={extent}" for name, extent in extents.items())
    return UnsupportedError(f"this plan cannot run with {listed}: {cause}")


def _dimensions_of(task: Task) -> tuple[Dimension, ...]:
    found = dimensions_in(task.tensors)
    names = [each.name for each in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidValueError(f"two dimensions named {twice[0]} have different bounds")
    return tuple(found)


def _conditions(task: Task, limits: Limits) -> dict[Guard, str]:
    """Those that the bounds do not settle."""
    found = dict(task.guards)
    names = [*(each.name for each in task.inputs), *["a result"] * len(task.results)]
    for name, tensor in zip(names, task.tensors, strict=True):
        most = most_elements(tensor, limits)
        found.setdefault(
            Guard(tensor.size, most),
            f"{name} would have more than {most} elements, the most that one binding takes",
        )
        if texture := tensor.texture:
            for side, limit in zip(texture.size, side_limits(texture.storage), strict=True):
                refusal = f"{name} would be past the {limit} limit of {getattr(limits, limit)}"
                found.setdefault(Guard(side, getattr(limits, limit)), refusal)
        elif tensor.layout:
            refusal = f"{name} and its padding would not fit one binding"
            found.setdefault(Guard(tensor.nbytes, most_bytes(limits)), refusal)
    return {each: text for each, text in found.items() if highest(each.value - each.most) > 0}


def most_elements(tensor: Tensor, limits: Limits) -> int:
    held = most_bytes(limits) // VECTOR_BYTES * VECTOR_BYTES // tensor.dtype.itemsize
    return min(highest(tensor.size), most_work(limits), *[held] * (tensor.texture is None))


def _check_addresses(task: Task) -> None:
    for each in task.tensors:
        bits = each.layout.coordinate_bits(each.shape) if each.layout and each.texture else ()
        if sum(bits) > MAX_COORDINATE_BITS:
            raise UnsupportedError(
                f"the longest sides of a texture in layout {each.layout_name} take over "
                f"{MAX_COORDINATE_BITS} bits together; lower a dimension's max"
            )
