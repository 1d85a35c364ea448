"""A reduction that is planned once, to be explained, read, timed and run."""

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from axisfold.api.array import Array
from axisfold.api.creation import asarray
from axisfold.api.dispatch import reduce
from axisfold.api.inputs import host_values, is_dask_array
from axisfold.dialects.generate import generate
from axisfold.dialects.targets import limits_for_target
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.run.prepared import Prepared, prepare
from axisfold.engine.tuning.search import Tuning
from axisfold.engine.tuning.timing import time_calls, wake
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.planning.device.fitting import pose_problem
from axisfold.planning.device.profiles import profile_limits
from axisfold.planning.explain import explain
from axisfold.planning.planner import plan_recipe
from axisfold.planning.recipe import Pass, Recipe
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.axes import AxisSpec, as_shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import BUFFER, as_layout
from axisfold.tensors.operations import as_names
from axisfold.tensors.quant import Quant
from axisfold.tensors.tensor import Tensor


class Plan:
    """Made by `axisfold.plan`. Print it to see what it will do, and call it to run it."""

    def __init__(
        self,
        op: str | Sequence[str],
        source: Tensor,
        axis: AxisSpec,
        device: Device | None,
        profile: str | None,
        strategy: Strategy | None,
        options: dict[str, Any],
    ) -> None:
        self.device, self.profile = device, profile
        self.tuning: Tuning | None = None
        self._names, self._is_single = as_names(op), isinstance(op, str)
        self._forced, self._options = strategy, {**options, "strategy": strategy}
        self._limits = device.limits if device else profile_limits(profile)
        self.problem = pose_problem(self._names, source, axis, self._limits, **options)
        self._recipe, self._is_tuned = self._planned()

    def _replanned(self) -> "Plan":
        fresh = copy.copy(self)
        fresh._recipe, fresh._is_tuned = self._planned()
        return fresh

    def _planned(self) -> tuple[Recipe, bool]:
        if self.device is None:
            return plan_recipe(self.problem, self._limits, self._forced), False
        prepared = self._prepared(self.device)
        first = prepared.recipe.passes[:1]
        return prepared.recipe, any(each.schedule == prepared.tuned for each in first)

    def _prepared(self, device: Device) -> Prepared:
        return prepare(device, self._names, self.problem.source, self.problem.axes, self._options)

    @property
    def strategy(self) -> Strategy:
        return self._recipe.strategy

    @property
    def passes(self) -> tuple[Pass, ...]:
        """Each has `workgroup_size`, `groups` and `shared_bytes`."""
        return self._recipe.passes

    @property
    def scratch_bytes(self) -> int:
        return self._recipe.scratch_bytes

    def source(self, target: str = "wgsl", index: int = 0) -> str:
        """The shader of one pass, for "wgsl", "wgpu", "vulkan", "gles" or "opencl"."""
        passes = self._recipe_for(target).passes
        if not (isinstance(index, int | np.integer) and -len(passes) <= index < len(passes)):
            raise InvalidValueError(
                f"this plan has {len(passes)} passes, so none has index {index!r}"
            )
        return generate(passes[index].spec, target).shader.text

    def sources(self, target: str = "wgsl") -> list[str]:
        """The shader of each pass, in order."""
        passes = self._recipe_for(target).passes
        return [generate(each.spec, target).shader.text for each in passes]

    def export(
        self, directory: str | os.PathLike[str], target: str = "wgsl", *, force: bool = False
    ) -> Path:
        """Write its shaders, a test vector and a manifest, and return the manifest's path.

        A file that is there already, with other contents, is replaced only with `force`.
        """
        # Imported here, since most programs never export.
        from axisfold.export.bundle import MANIFEST_FILE, bundle_files
        from axisfold.export.folders import write_files

        recipe = self._recipe_for(target)
        if any(each.workspace_bytes for each in recipe.passes):
            # A bundle asks its host to clear no memory, so its splits merge in a second pass.
            limits = replace(limits_for_target(self._limits, target), workspace_bytes=0)
            recipe = plan_recipe(self.problem, limits, schedule=recipe.passes[0].schedule)
        write_files(Path(directory), bundle_files(recipe, target, self.profile), force)
        return Path(directory, MANIFEST_FILE)

    def _recipe_for(self, target: str) -> Recipe:
        """Its own recipe, unless that uses what the target's language lacks."""
        limits = limits_for_target(self._limits, target)
        uses_subgroups = any(each.schedule.subgroups for each in self.passes)
        if limits.subgroups or not uses_subgroups:
            return self._recipe
        if self._forced == "subgroup":
            raise UnsupportedError(f"target {target} has no subgroups; plan with another strategy")
        return plan_recipe(self.problem, limits, self._forced)

    def __call__(self, x: Any, *, out: Any = None) -> Any:
        """Run it on an `Array` or host data of the planned shape and dtype."""
        source = self.problem.source
        on_device = isinstance(x, Array)
        x = x if on_device or is_dask_array(x) else host_values(x)
        self._check_input(x)
        own = x.device if on_device else None
        device = self.device or discovery.device(own).restricted(self.profile)
        needs_upload = not on_device and bool(source.layout or source.quant)
        if needs_upload:
            x = asarray(x, device, layout=source.layout_name, quant=source.quant)
        options = {**self._options, "device": device, "out": out}
        results = reduce(self._names, x, self.problem.axes, options)
        if needs_upload and out is None and self._options.get("out_layout") in (None, BUFFER):
            results = [result.numpy()[()] for result in results]
        return results[0] if self._is_single else tuple(results)

    def time(
        self, inputs: Sequence[Array], *, calls: int | None = None, repeats: int = 5
    ) -> list[float]:
        """The device's seconds for one call, from each of `repeats` runs of back-to-back calls.

        The calls rotate through `inputs`; to time memory and not the cache, give enough of them.
        """
        if not (
            isinstance(inputs, Sequence)
            and inputs
            and all(isinstance(x, Array) and x._tensor == self.problem.source for x in inputs)
        ):
            raise InvalidValueError(
                "time needs a list of whole arrays of the planned shape, dtype and layout"
            )
        device = self.device or inputs[0].device.restricted(self.profile)
        if any(x.device.hardware is not device.hardware for x in inputs):
            raise InvalidValueError(f"time needs arrays that are on {device.name}")
        for count in (repeats, 1 if calls is None else calls):
            if not isinstance(count, int | np.integer) or count < 1:
                raise InvalidValueError(
                    f"calls and repeats must be 1 or more, and integers, not {count!r}"
                )
        executable = self._prepared(device).executable
        sources = [x._memory for x in inputs]
        wake(device, executable, sources)
        return time_calls(executable, sources, calls, repeats)

    def _check_input(self, x: Any) -> None:
        source = self.problem.source
        pairs: dict[str, tuple[object, object]] = {"shape": (source.shape, x.shape)}
        if isinstance(x, Array):
            pairs["dtype"] = source.dtype, x._tensor.dtype
            pairs |= {"layout": (source.layout_name, x.layout), "quant": (source.quant, x.quant)}
        else:
            pairs["dtype"] = source.dtype, as_dtype(x.dtype)
        for what, (expected, found) in pairs.items():
            if expected != found:
                raise InvalidValueError(
                    f"this plan is for {what} {expected}, not {found}; make another plan"
                )

    def __str__(self) -> str:
        places = [f"{self.device.name} ({self.device.description})"] if self.device else []
        places += [f"profile {self.profile}"] if self.profile else []
        chosen_by = "it was asked for" if self._forced else None
        if self._is_tuned:
            chosen_by = "tuning found it the fastest on this device"
        return explain(self._recipe, self._limits, ", ".join(places), chosen_by)

    __repr__ = __str__


def plan(
    op: str | Sequence[str],
    shape: Any,
    dtype: Any,
    axis: AxisSpec = None,
    *,
    layout: str = BUFFER,
    quant: Quant | None = None,
    device: Device | str | None = None,
    profile: str | None = None,
    strategy: Strategy | None = None,
    out_dtype: Any = None,
    **options: Any,
) -> Plan:
    """Plan a reduction, or a tuple of them as `stats` takes. A profile alone needs no driver.

    `out_dtype` is the functions' `dtype=`, since `dtype` here is the input's.
    """
    if out_dtype is not None:
        options["dtype"] = out_dtype
    source = Tensor.whole(as_shape(shape), as_dtype(dtype), as_layout(layout), quant)
    chosen = None
    if device is not None or profile is None:
        chosen = discovery.device(device).restricted(profile)
        profile = chosen.profile
    return Plan(op, source, axis, chosen, profile, strategy, options)
