"""A reduction that is planned once, to be explained, read, timed and run."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from axisfold.api.array import Array
from axisfold.api.creation import asarray
from axisfold.api.dispatch import reduce, run
from axisfold.api.inputs import host_input, is_dask_array
from axisfold.api.on_device import run_prepared
from axisfold.api.open_plans import VariantRequest, extents_of
from axisfold.api.plan_inputs import check_input, check_whole, further_of, rotations
from axisfold.api.requests import NamedRequest, Request, Tensors
from axisfold.dialects.generate import generate
from axisfold.dialects.targets import limits_for_target
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.run.prepared import Prepared, kept
from axisfold.engine.tuning.search import Tuning
from axisfold.engine.tuning.timing import time_calls, wake
from axisfold.errors import InvalidValueError, OptionError, UnsupportedError
from axisfold.extents.dim import Dim
from axisfold.operations.definition import X
from axisfold.operations.inputs import Input
from axisfold.operations.problem import Problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.profiles import profile_limits
from axisfold.planning.explain import explain, explain_variants
from axisfold.planning.passes import Pass, Passes
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Strategy
from axisfold.planning.schedule.workspace import has_workspace
from axisfold.planning.tasks import plan_recipe
from axisfold.planning.variants import Variants, inputs_at, most_elements, plan_variants
from axisfold.tensors.layouts import BUFFER


class Plan:
    """Made by `axisfold.plan`. Print it to see what it will do, and call it to run it."""

    def __init__(
        self,
        request: Request,
        tensors: Tensors,
        gives_tuple: bool,
        device: Device | None,
        profile: str | None,
        strategy: Strategy | None,
        options: dict[str, Any],
    ) -> None:
        self.device, self.profile = device, profile
        self.tuning: Tuning | None = None
        self._request, self._tensors, self._gives_tuple = request, tensors, gives_tuple
        self._forced, self._options = strategy, {**options, "strategy": strategy}
        self._limits = device.limits if device else profile_limits(profile)
        self.problem = request.pose(tensors, self._limits, options)
        self._variants: dict[tuple[Limits, bool], Variants] = {}
        self._is_open = self.problem.is_open
        self._recipe, self._is_tuned = self._planned()

    def _replanned(self) -> "Plan":
        fresh = copy.copy(self)
        fresh._recipe, fresh._is_tuned = self._planned()
        return fresh

    def _planned(self) -> tuple[Recipe, bool]:
        if self._is_open:
            variants = self._variants_for(self._limits)
            return variants.recipe_at(variants.typical), False
        if self.device is None:
            return plan_recipe(self.problem, self._limits, self._forced), False
        prepared = self._prepared(self.device)
        return prepared.recipe, prepared.is_tuned

    def _prepared(self, device: Device) -> Prepared:
        return self._request.prepare(device, self._tensors, self._options)

    def _variants_for(self, limits: Limits, workspace: bool = True) -> Variants:
        if (key := (limits, workspace and has_workspace(limits))) not in self._variants:
            self._variants[key] = plan_variants(self.problem, limits, self._forced, workspace)
        return self._variants[key]

    @property
    def dimensions(self) -> tuple[Dim, ...]:
        found = self._variants_for(self._limits).dimensions if self._is_open else ()
        return tuple(Dim(**each._asdict()) for each in found)

    @property
    def most_elements(self) -> int:
        """In its first input. With dimensions, that must fit one binding."""
        source = self.problem.source
        return most_elements(source, self._limits) if self._is_open else source.size

    @property
    def strategy(self) -> Strategy:
        return self._recipe.strategy

    @property
    def passes(self) -> Sequence[Pass]:
        """Each has `workgroup_size`, `groups` and `shared_bytes`."""
        return self._recipe.passes

    @property
    def scratch_bytes(self) -> int:
        return self._recipe.scratch_bytes

    def source(self, target: str = "wgsl", index: int = 0) -> str:
        """The shader of one pass, for "wgsl", "wgpu", "vulkan", "gles" or "opencl"."""
        passes = self._passes_for(target)
        if not (isinstance(index, int | np.integer) and -len(passes) <= index < len(passes)):
            raise InvalidValueError(
                f"this plan has {len(passes)} passes, so none has index {index!r}"
            )
        return generate(passes[index].spec, target).shader.text

    def sources(self, target: str = "wgsl") -> list[str]:
        """The shader of each pass, in order. With dimensions, those of all its variants."""
        return self._passes_for(target).for_each_spec(lambda x: generate(x, target).shader.text)

    def _passes_for(self, target: str) -> Passes:
        if not self._is_open:
            return self._recipe_for(target).passes
        variants = self._variants_for(limits_for_target(self._limits, target)).variants
        return Passes([x for each in variants for x in each.recipe.passes.patterns()])

    def export(
        self,
        directory: str | os.PathLike[str],
        target: str = "wgsl",
        *,
        force: bool = False,
        tests: bool = True,
    ) -> Path:
        """Write its shaders, a test vector and a manifest, and return the manifest's path.

        A file that is there already, with other contents, is replaced only with `force`.
        With dimensions it has several test vectors, which `tests=False` saves the time of.
        """
        # Imported here, since most programs never export.
        from axisfold.export.bundle import MANIFEST_FILE, make_bundle
        from axisfold.export.folders import write_files

        bundle = make_bundle(self._exported(target), target, self.profile, tests)
        write_files(Path(directory), bundle.files(), force)
        return Path(directory, MANIFEST_FILE)

    def _exported(self, target: str) -> Recipe | Variants:
        """A bundle asks its host to clear no memory, so its splits merge in a second pass."""
        limits = limits_for_target(self._limits, target)
        if self._is_open:
            return self._variants_for(limits, workspace=False)
        recipe = self._recipe_for(target)
        if any(each.role == "workspace" for each in recipe.resources):
            first = recipe.leading_pass.schedule
            first = first._replace(merge=first.merge and "second pass")
            return plan_recipe(self.problem, limits, self._forced, first, workspace=False)
        return recipe

    def _recipe_for(self, target: str) -> Recipe:
        """Its own recipe, unless that uses what the target's language lacks."""
        limits = limits_for_target(self._limits, target)
        uses_subgroups = any(p.first.schedule.subgroups for p in self._recipe.passes.patterns())
        is_portable = isinstance(self.problem, Problem) or limits == self._limits
        if is_portable and (limits.subgroups or not uses_subgroups):
            return self._recipe
        if self._forced == "subgroup" and not limits.subgroups:
            raise UnsupportedError(f"target {target} has no subgroups; plan with another strategy")
        return plan_recipe(self.problem, limits, self._forced)

    def __call__(self, x: Any, y: Any = None, *, out: Any = None, **further: Any) -> Any:
        """Run it on `Array`s or host data of the planned shapes and dtypes."""
        is_plain = y is None and out is None and not further and len(self.problem.inputs) == 1
        is_as_planned = isinstance(x, Array) and x._tensor is self.problem.source
        request = self._request
        if is_plain and is_as_planned and x.device is self.device:
            assert isinstance(request, NamedRequest)
            results = reduce(request.names, x, request.axis, self._options.copy())
            return tuple(results) if self._gives_tuple else results[0]
        extents = self._take_extents(further)
        return self._run(request, self._by_input(x, {**further, "y": y}), out, extents)

    def _take_extents(self, keywords: dict[str, Any]) -> dict[str, Any]:
        if not (self._is_open and keywords):
            return {}
        names = {each.name for each in self.dimensions} - self._parameters
        return {name: keywords.pop(name) for name in names if name in keywords}

    @property
    def _parameters(self) -> set[str]:
        """The keywords of a call that are never a dimension's."""
        return {X, "y", "out", *(each.name for each in self.problem.inputs)}

    def _settled(
        self, request: Request, device: Device, given: Mapping[str, Any], named: Mapping[str, Any]
    ) -> tuple[Request, Sequence[Input]]:
        """The request and the inputs as they are for the extents of these arrays."""
        if not self._is_open:
            return request, self.problem.inputs
        variants, task = self._variants_for(device.limits), self.problem
        if request is not self._request:
            task = request.pose(self._tensors, self._limits, self._options)  # for its scalars
        shapes = {name: each.shape for name, each in given.items()}
        extents = extents_of(variants, shapes, named, self._parameters)
        variants.check(extents)
        return VariantRequest(variants, task, extents, self._forced), inputs_at(task, extents)

    def _run(
        self, request: Request, given: dict[str, Any], out: Any, extents: Mapping[str, Any]
    ) -> Any:
        arrays, key = list(given.values()), None
        is_resident = self._is_open and out is None and all(isinstance(x, Array) for x in arrays)
        if is_resident and request is self._request and {*map(type, extents.values())} <= {int}:
            # A loop's later calls at the same extents need none of the checks below.
            key = self, *extents.items(), *((each._tensor, each.device) for each in arrays)
            if prepared := arrays[0].device.plans.get(key):
                results = run_prepared(prepared, arrays, None)
                return tuple(results) if self._gives_tuple else results[0]
        for name, each in given.items():
            if not (isinstance(each, Array) or is_dask_array(each)):
                given[name] = host_input(each, request.name, name)
        own = next((each.device for each in given.values() if isinstance(each, Array)), None)
        device = self.device or discovery.device(own).restricted(self.profile)
        request, inputs = self._settled(request, device, given, extents)
        for each in inputs:
            check_input(each, given[each.name])
        for name, tensor in ((each.name, each.tensor) for each in inputs):
            needs_upload = tensor.layout or tensor.quant or self._is_open
            if needs_upload and not isinstance(given[name], Array):
                values = np.asarray(given[name], order="C") if self._is_open else given[name]
                given[name] = asarray(values, device, layout=tensor.layout_name, quant=tensor.quant)
        is_uploaded = own is None and any(isinstance(each, Array) for each in given.values())
        results = run(request, given, {**self._options, "device": device, "out": out})
        if key:
            tensors = {name: each._tensor for name, each in given.items()}
            kept(arrays[0].device, key, lambda: request.prepare(device, tensors, self._options))
        if is_uploaded and out is None and self._options.get("out_layout") in (None, BUFFER):
            results = [result.numpy()[()] for result in results]
        return tuple(results) if self._gives_tuple else results[0]

    def time(
        self, inputs: Sequence[Array], *, calls: int | None = None, repeats: int = 5, **further: Any
    ) -> list[float]:
        """The device's seconds for one call, from each of `repeats` runs of back-to-back calls.

        The calls rotate through `inputs`; to time memory and not the cache, give enough of them.
        A further input is one array, or a list that rotates likewise.
        """
        extents = self._take_extents(further)
        given = rotations(self._by_input(inputs, further))
        lists, firsts = given.values(), {name: arrays[0] for name, arrays in given.items()}
        device = self.device or inputs[0].device.restricted(self.profile)
        request, planned = self._settled(self._request, device, firsts, extents)
        for each in planned:
            check_whole(each, firsts[each.name])
        tensors = {name: each._tensor for name, each in firsts.items()}
        if any(x.device.hardware is not device.hardware for arrays in lists for x in arrays):
            raise InvalidValueError(f"time needs arrays that are on {device.name}")
        for count in (repeats, 1 if calls is None else calls):
            if not isinstance(count, int | np.integer) or count < 1:
                raise InvalidValueError(
                    f"calls and repeats must be 1 or more, and integers, not {count!r}"
                )
        executable = request.prepare(device, tensors, self._options).executable
        turns = range(max(map(len, lists)))
        sources = [[arrays[turn % len(arrays)]._memory for arrays in lists] for turn in turns]
        wake(device, executable, sources)
        return time_calls(device, executable, sources, calls, repeats)

    def _by_input(self, x: Any, keywords: dict[str, Any]) -> dict[str, Any]:
        """What a call gives for each of the planned inputs, in their order."""
        planned = [each.name for each in self.problem.inputs]
        further = further_of(keywords) if isinstance(self._request, NamedRequest) else {}
        given = {planned[0]: x, **further} | {
            n: keywords.pop(n) for n in planned[1:] if n in keywords
        }
        if extra := [*keywords, *(name for name in given if name not in planned)]:
            raise OptionError(f"this plan takes no {extra[0]}=; make another plan")
        if missing := [name for name in planned if name not in given]:
            raise OptionError(f"this plan was made with {missing[0]}=, so a call needs it too")
        return {name: given[name] for name in planned}

    def __str__(self) -> str:
        places = [f"{self.device.name} ({self.device.description})"] if self.device else []
        places += [f"profile {self.profile}"] if self.profile else []
        chosen_by = "it was asked for" if self._forced else None
        if self._is_tuned:
            chosen_by = "tuning found it the fastest on this device"
        if self._is_open:
            return explain_variants(self._variants_for(self._limits), ", ".join(places))
        return explain(self.problem, self._recipe, self._limits, ", ".join(places), chosen_by)

    __repr__ = __str__


def device_for(
    device: Device | str | None, profile: str | None
) -> tuple[Device | None, str | None]:
    """A profile alone needs no device."""
    if device is None and profile is not None:
        return None, profile
    chosen = discovery.device(device).restricted(profile)
    return chosen, chosen.profile
