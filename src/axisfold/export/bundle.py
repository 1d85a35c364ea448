"""The files of a bundle, in memory."""

import json
import re
from collections.abc import Mapping
from functools import partial
from importlib import metadata
from typing import Any

from axisfold.dialects.generate import generate
from axisfold.dialects.targets import check_target
from axisfold.errors import UnsupportedError
from axisfold.export import manifest
from axisfold.export.manifest import Json
from axisfold.export.vectors import make_vector
from axisfold.operations.task import Task
from axisfold.planning.recipe import Recipe
from axisfold.runtimes.spirv import compile_spirv

MANIFEST_FILE = "manifest.json"
_SUFFIXES = {"wgsl": "wgsl", "wgpu": "wgsl", "vulkan": "comp", "gles": "comp", "opencl": "cl"}
#: No JSON string holds a real line break, so this matches only the layout that `dumps` made.
_LIST_OF_NUMBERS = re.compile(r"\[\n[-\d,\s]+\]")

#: Contents by relative path, in the order in which to write them.
Files = dict[str, bytes]


def bundle_files(
    problem: Task,
    recipe: Recipe,
    target: str,
    profile: str | None,
    node: Mapping[str, Any] | None = None,
) -> Files:
    """`node` is what a model says of the reduction. It goes in the manifest, and nowhere else."""
    check_target(target)
    if any(tensor.region for tensor in problem.tensors):
        raise UnsupportedError("a bundle reads whole textures, not views; plan with the .copy()")
    kernels = recipe.passes.for_each_spec(partial(generate, target=target))
    distinct = {generated.shader.text: generated for generated in kernels}
    numbers = {text: number for number, text in enumerate(distinct)}
    files: Files = {}
    shaders = []
    for text, number in numbers.items():
        names = {"source": f"shader{number}.{_SUFFIXES[target]}"}
        files[names["source"]] = text.encode()
        if target == "vulkan":
            names["spirv"] = f"shader{number}.spv"
            files[names["spirv"]] = compile_spirv(text)
        shaders.append(names | manifest.shader_entry(distinct[text], target))
    test, test_files = _test_vector(problem, manifest.version_of(recipe))
    document = {
        "format": manifest.FORMAT,
        "version": manifest.version_of(recipe),
        "generator": f"axisfold {metadata.version('axisfold')}",
        "target": target,
        "profile": profile,
        "node": node,
        "reduction": manifest.reduction_entry(problem, recipe),
        "requires": manifest.requirements_entry(recipe, [g.shader for g in distinct.values()]),
        "resources": manifest.resource_entries(problem, recipe),
        **manifest.scalar_entries(problem),
        "shaders": shaders,
        "dispatches": [
            manifest.dispatch_entry(step, kernel, numbers[kernel.shader.text], problem)
            for step, kernel in zip(recipe.passes, kernels, strict=True)
        ],
        "test": test,
    }
    return files | test_files | {MANIFEST_FILE: json_bytes(document)}


def json_bytes(document: object) -> bytes:
    """Indented ASCII, with each list of numbers on one line."""
    text = json.dumps(document, indent=2, allow_nan=False)
    return _LIST_OF_NUMBERS.sub(lambda found: str(json.loads(found[0])), text).encode() + b"\n"


def _test_vector(problem: Task, version: int) -> tuple[Json | None, Files]:
    vector = make_vector(problem)
    if vector is None:
        return None, {}
    checks = {f"test-result{number}.bin": data for number, data in enumerate(vector.checks)}
    if version == 1:
        patterns = {"test-input.bin": vector.patterns[0]}
        inputs: Json = {"input": "test-input.bin"}
    else:
        patterns = {f"test-input{number}.bin": data for number, data in enumerate(vector.patterns)}
        inputs = {"inputs": list(patterns)}
    return inputs | {"results": list(checks)}, patterns | checks
