"""Running a plan whose shapes have dimensions: the extents of a call, and the recipe for them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from axisfold.api.requests import Request, Tensors
from axisfold.engine.devices.device import Device
from axisfold.engine.run.prepared import Prepared, kept
from axisfold.errors import InvalidValueError, OptionError
from axisfold.extents.dim import as_dim
from axisfold.extents.growing import Extents
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.schedule import Strategy
from axisfold.planning.variants import Variants, task_at
from axisfold.tensors.axes import Shape, as_integers


@dataclass(frozen=True)
class VariantRequest(Request):
    """`task` is that of the variants, but for its scalars."""

    variants: Variants
    task: Task
    extents: Extents
    strategy: Strategy | None

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def results(self) -> int:
        return len(self.task.results)

    def pose(self, tensors: Tensors, limits: Limits, options: Mapping[str, Any]) -> Task:
        own = task_at(self.task, self.extents)
        return replace(own, inputs=tuple(replace(x, tensor=tensors[x.name]) for x in own.inputs))

    def prepare(self, device: Device, tensors: Tensors, options: Mapping[str, Any]) -> Prepared:
        def prepared() -> Prepared:
            made = Prepared(device, self.pose(tensors, device.limits, options), self.strategy)
            made.adopt(self.variants.recipe_at(self.extents, self.task))
            return made

        key = self.variants, *self.extents.values(), *tensors.items(), *self.task.scalars.values()
        return kept(device, key, prepared)


def extents_of(
    variants: Variants, shapes: Mapping[str, Shape], named: Mapping[str, Any], taken: set[str]
) -> Extents:
    """From the inputs' axes. Any other dimension is given by its name, unless that is `taken`."""
    found = {name: _whole(name, value) for name, value in named.items()}
    for each in variants.task.inputs:
        planned, shape = each.tensor.shape, shapes[each.name]
        if len(shape) != len(planned):
            raise InvalidValueError(
                f"this plan is for {each.name} of shape {planned}, not {shape}; make another plan"
            )
        for own, extent in zip(planned, shape, strict=True):
            if dim := as_dim(own):
                found.setdefault(dim.name, extent)
    if missing := [each.name for each in variants.dimensions if each.name not in found]:
        name = missing[0]
        way_out = f"rename it, as a call has its own {name}=" if name in taken else f"pass {name}="
        raise OptionError(f"no input's shape tells the dimension {name}; {way_out}")
    return {each.name: found[each.name] for each in variants.dimensions}


def _whole(name: str, value: Any) -> int:
    try:
        return as_integers([value])[0]
    except TypeError:
        raise InvalidValueError(f"{name} must be an integer, not {value!r}") from None
