"""The files of a bundle, in memory."""

import json
from collections.abc import Mapping
from functools import partial
from importlib import metadata
from typing import Any, NamedTuple

from axisfold.dialects.generate import Generated, generate
from axisfold.dialects.shader import Shader
from axisfold.dialects.targets import check_target
from axisfold.errors import UnsupportedError
from axisfold.export import manifest
from axisfold.export.expressions import written
from axisfold.export.manifest import Json
from axisfold.export.probes import probed_extents
from axisfold.export.vectors import make_vector
from axisfold.extents.terms import Atom
from axisfold.operations.task import Task
from axisfold.planning.recipe import Recipe, Resource, Role
from axisfold.planning.variants import Variant, Variants, most_elements, task_at
from axisfold.runtimes.spirv import compile_spirv

MANIFEST_FILE = "manifest.json"
_SUFFIXES = {"wgsl": "wgsl", "wgpu": "wgsl", "vulkan": "comp", "gles": "comp", "opencl": "cl"}

#: Contents by relative path, in the order in which to write them.
Files = dict[str, bytes]


class Bundle(NamedTuple):
    manifest: Json
    others: Files

    def files(self, node: Mapping[str, Any] | None = None) -> Files:
        """`node` is what a model says of the reduction. It goes in the manifest alone."""
        return self.others | {MANIFEST_FILE: json_bytes(self.manifest | {"node": node})}


def make_bundle(
    planned: Recipe | Variants, target: str, profile: str | None, tests: bool = True
) -> Bundle:
    check_target(target)
    task = planned.task
    assert task
    if any(tensor.region for tensor in task.tensors):
        raise UnsupportedError("a bundle reads whole textures, not views; plan with the .copy()")
    recipes = [planned] if isinstance(planned, Recipe) else [x.recipe for x in planned.variants]
    shaders, files = _Shaders(target), Files()
    dispatches = [shaders.dispatches(each) for each in recipes]
    if isinstance(planned, Recipe):
        version, limits = manifest.version_of(planned), None
        resources = {"resources": manifest.resource_entries(planned.resources, task.inputs)}
        test = _test_vector(task, version, "test", files) if tests else None
        launches = {"dispatches": dispatches[0], "test": test}
    else:
        version, limits, resources = manifest.LATEST_VERSION, planned.limits, _open_tensors(planned)
        launches = {
            "variants": list(map(_variant, planned.variants, dispatches)),
            "tests": _test_vectors(planned, files) if tests else [],
        }
    document = {
        "format": manifest.FORMAT,
        "version": version,
        "generator": f"axisfold {metadata.version('axisfold')}",
        "target": target,
        "profile": profile,
        "node": None,
        "reduction": manifest.reduction_entry(task, recipes[-1]),
        "requires": manifest.requirements_entry(recipes, shaders.distinct, limits),
        **resources,
        **manifest.scalar_entries(task),
        "shaders": shaders.entries,
        **launches,
    }
    return Bundle(document, shaders.files | files)


class _Shaders:
    """Each once, in the order of their first use."""

    def __init__(self, target: str) -> None:
        self.files: Files = {}
        self.entries: list[Json] = []
        self.distinct: list[Shader] = []
        self._target, self._numbers = target, dict[str, int]()

    def dispatches(self, recipe: Recipe) -> list[Json]:
        assert recipe.task
        kernels = recipe.passes.for_each_spec(partial(generate, target=self._target))
        return [
            manifest.dispatch_entry(step, kernel, self._number(kernel), recipe.task)
            for step, kernel in zip(recipe.passes, kernels, strict=True)
        ]

    def _number(self, kernel: Generated) -> int:
        text, target = kernel.shader.text, self._target
        if (number := self._numbers.setdefault(text, len(self.entries))) == len(self.entries):
            names = {"source": f"shader{number}.{_SUFFIXES[target]}"}
            self.files[names["source"]] = text.encode()
            if target == "vulkan":
                names["spirv"] = f"shader{number}.spv"
                self.files[names["spirv"]] = compile_spirv(text)
            self.entries.append(names | manifest.shader_entry(kernel, target))
            self.distinct.append(kernel.shader)
        return number


def json_bytes(document: object) -> bytes:
    """Indented ASCII, with each list of numbers, and each expression, on one line."""

    def text(entry: Any, indent: str) -> str:
        inner = indent + "  "
        if isinstance(entry, dict) and entry:
            items, ends = (f"{json.dumps(key)}: {text(x, inner)}" for key, x in entry.items()), "{}"
        elif type(entry) is list and not all(type(each) is int for each in entry):
            items, ends = (text(each, inner) for each in entry), "[]"
        else:
            return json.dumps(entry, allow_nan=False)
        return f"{ends[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{ends[1]}"

    return text(document, "").encode() + b"\n"


def _open_tensors(variants: Variants) -> Json:
    task = variants.task
    roles: list[Role] = ["input"] * len(task.inputs)
    roles += ["result"] * len(task.results)
    resources = [Resource(role, x.nbytes, x) for role, x in zip(roles, task.tensors, strict=True)]
    entries = manifest.resource_entries(resources, task.inputs)
    for entry, tensor in zip(entries, task.tensors, strict=True):
        entry["tensor"]["most_elements"] = most_elements(tensor, variants.limits)
    return {
        "dimensions": [{"name": x.name, "min": x.min, "max": x.max} for x in variants.dimensions],
        "conditions": [
            {"holds": written(x), "otherwise": why} for x, why in variants.conditions.items()
        ],
        "resources": written(entries),
    }


def _variant(variant: Variant, dispatches: list[Json]) -> Json:
    own = manifest.resource_entries([x for x in variant.recipe.resources if x.tensor is None])
    terms: dict[Atom, Any] = {}
    rest = written({"resources": own, "dispatches": dispatches}, terms)
    return {"when": written(variant.when), "terms": list(terms.values()), **rest}


def _test_vectors(variants: Variants, files: Files) -> list[Json]:
    entries: list[Json] = []
    for extents in probed_extents(variants):
        task, name = task_at(variants.task, extents), f"test{len(entries)}"
        if entry := _test_vector(task, manifest.LATEST_VERSION, name, files):
            entries.append({"extents": extents, **entry})
    return entries


def _test_vector(task: Task, version: int, name: str, files: Files) -> Json | None:
    """It adds its files."""
    if (vector := make_vector(task)) is None:
        return None
    checks = {f"{name}-result{number}.bin": data for number, data in enumerate(vector.checks)}
    if version == 1:
        patterns = {f"{name}-input.bin": vector.patterns[0]}
        inputs: Json = {"input": f"{name}-input.bin"}
    else:
        patterns = {f"{name}-input{n}.bin": data for n, data in enumerate(vector.patterns)}
        inputs = {"inputs": list(patterns)}
    files |= patterns | checks
    return inputs | {"results": list(checks)}
