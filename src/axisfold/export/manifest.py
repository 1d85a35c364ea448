"""The entries of `manifest.json`. docs/export.md specifies them, and hosts rely on every name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from axisfold.dialects.generate import Generated
from axisfold.dialects.shader import Shader, Slot
from axisfold.extents.symbolic import common_factor, highest
from axisfold.kernels.arguments import argument_words
from axisfold.operations.definition import Operation
from axisfold.operations.inputs import Input
from axisfold.operations.problem import Problem
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.planning.passes import Pass
from axisfold.planning.recipe import Recipe, Resource
from axisfold.planning.space.chunks import most_bytes
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import OUR_FORM, WORD_BYTES, Storage, padded_bytes

FORMAT = "axisfold-bundle"
LATEST_VERSION = 2

Json = dict[str, Any]

_KINDS = {
    Storage.BUFFER: "buffer",
    Storage.TEXTURE_2D: "texture-2d",
    Storage.TEXTURE_3D: "texture-3d",
    Storage.TEXTURE_ARRAY: "texture-2d-array",
}


def version_of(recipe: Recipe) -> int:
    """The lowest whose hosts run it correctly. Those of version 1 fill only the first resource."""
    filled = sum(each.role in ("input", "constant") for each in recipe.resources)
    return 1 if filled == 1 and not (recipe.task and recipe.task.open_scalars) else LATEST_VERSION


def reduction_entry(problem: Task, recipe: Recipe) -> Json:
    if not isinstance(problem, Problem):
        settings: Json = dict(problem.settings)
        axes, keepdims = settings.pop("axes", ()), settings.pop("keepdims", False)
        operation = {"name": problem.name} | {key: str(value) for key, value in settings.items()}
        return {
            "operations": [operation] * len(problem.results),
            "axes": list(axes),
            "keepdims": keepdims,
            "strategy": recipe.strategy,
        }
    return {
        "operations": [_operation(each, problem.source.dtype) for each in problem.operations],
        "axes": list(problem.axes),
        "keepdims": problem.keepdims,
        "strategy": recipe.strategy,
    }


def resource_entries(resources: Sequence[Resource], inputs: Sequence[Input] = ()) -> list[Json]:
    entries = [{"role": each.role, **_memory(each)} for each in resources]
    for entry, each in zip(entries, inputs, strict=False):
        entry["name"] = each.name
    for entry, resource in zip(entries, resources, strict=True):
        if resource.data:
            entry["words"] = np.frombuffer(resource.data, "<u4").tolist()
    return entries


def scalar_entries(task: Task) -> Json:
    """A wide one fills the argument fields of its name with `_low` and `_high`."""
    entries = [
        {"name": text, "field": field, "dtype": value.dtype.name, "value": str(value)}
        for field, (text, value) in task.open_scalars.items()
    ]
    return {"scalars": entries} if entries else {}


def shader_entry(generated: Generated, target: str) -> Json:
    shader = generated.shader
    return {
        "entry": shader.entry,
        "workgroup_size": [shader.workgroup_size, 1, 1],
        "bindings": [_binding(number, slot) for number, slot in enumerate(shader.slots)],
        "arguments": {
            **_argument_passing(shader, target),
            "bytes": shader.argument_bytes,
            "fields": list(generated.fields),
        },
    }


def dispatch_entry(step: Pass, generated: Generated, shader_index: int, task: Task) -> Json:
    words = list(argument_words(generated.fields, {**step.arguments, **task.scalars}))
    return {
        "shader": shader_index,
        "groups": list(step.groups),
        "bindings": [
            {"resource": resource, "offset": offset, "bytes": size}
            for resource, offset, size in step.windows
        ],
        "arguments": words + [0] * (generated.shader.argument_bytes // WORD_BYTES - len(words)),
    }


def requirements_entry(
    recipes: Sequence[Recipe], shaders: Sequence[Shader], limits: Limits | None = None
) -> Json:
    """What the bundle uses, which may be far less than it was planned for.

    With run-time extents, whose guards keep within them, `limits` are the most that it may use.
    """
    passes = [each.first for recipe in recipes for each in recipe.passes.patterns()]
    resources = [_memory(each) for recipe in recipes for each in recipe.resources]
    alignment = widest = 0
    for window in (each for recipe in recipes for each in recipe.passes.windows()):
        alignment = common_factor(alignment, window.offset)
        widest = max(widest, highest(window.size))
    subgroup_sizes = next(filter(None, (each.spec.subgroup_range for each in passes)), None)
    features = {feature for each in passes for feature in each.spec.features}
    features |= {"float64" for shader in shaders if "float64" in shader.features}

    def longest(storages: Sequence[Storage], sides: slice) -> int:
        kinds = [_KINDS[storage] for storage in storages]
        sizes = [each["size"] for each in resources if each["kind"] in kinds]
        return max((highest(side) for size in sizes for side in size[sides]), default=0)

    used = {
        "workgroup_size": max((shader.workgroup_size for shader in shaders), default=0),
        "shared_bytes": max((each.shared_bytes for each in passes), default=0),
        "groups_per_dimension": max(
            (highest(n) for each in passes for n in each.groups), default=0
        ),
        "storage_buffers": max(map(_buffer_count, shaders), default=0),
        "binding_bytes": widest,
        "buffer_bytes": max(
            (highest(each["bytes"]) for each in resources if each["kind"] == "buffer"), default=0
        ),
        "texture_2d": longest([Storage.TEXTURE_2D, Storage.TEXTURE_ARRAY], slice(2)),
        "texture_3d": longest([Storage.TEXTURE_3D], slice(3)),
        "texture_layers": longest([Storage.TEXTURE_ARRAY], slice(2, 3)),
    }
    if limits:
        most = vars(limits) | dict.fromkeys(("binding_bytes", "buffer_bytes"), most_bytes(limits))
        used = {name: min(each, most[name]) for name, each in used.items()}
    return {
        "features": sorted(features),
        "subgroup_sizes": subgroup_sizes and list(subgroup_sizes),
        "offset_alignment": alignment,
        "limits": used,
    }


def _operation(operation: Operation, dtype: DType) -> Json:
    initial = (
        operation.initial
        and np.frombuffer(operation.initial, operation.initial_dtype(dtype).numpy).item()
    )
    # As text, since JSON has neither infinities nor 64-bit integers.
    settings = {"ddof": operation.ddof, "ord": operation.ord, "initial": initial}
    known = operation.definition.options
    return {
        "name": operation.name,
        **{
            key: str(value) for key, value in settings.items() if key in known and value is not None
        },
        **({"last": operation.last} if "last" in known else {}),
    }


def _memory(resource: Resource) -> Json:
    if (tensor := resource.tensor) is None:
        return {"kind": "buffer", "bytes": padded_bytes(resource.nbytes)}
    texture, quant = tensor.texture, tensor.quant
    return {
        "kind": _KINDS[tensor.storage],
        "bytes": texture.nbytes if texture else padded_bytes(tensor.nbytes),
        **(
            {"format": OUR_FORM.format_name(texture.component), "size": list(texture.size)}
            if texture
            else {}
        ),
        "tensor": {
            "shape": list(tensor.shape),
            "dtype": tensor.dtype.name,
            "layout": tensor.layout_name,
            "quant": quant and {"scale": quant.scale, "zero_point": quant.zero_point},
            "bytes": tensor.nbytes,
        },
    }


def _binding(number: int, slot: Slot) -> Json:
    return {
        "binding": number,
        "name": slot.name,
        "kind": _KINDS[slot.storage],
        "access": "write" if slot.writable else "read",
        **({"format": slot.form.format_name(slot.component)} if slot.component else {}),
    }


def _argument_passing(shader: Shader, target: str) -> Json:
    if shader.push_constants:
        return {"passed_as": "push-constants", "binding": None}
    return {
        "passed_as": "parameter" if target == "opencl" else "uniform-buffer",
        "binding": 0 if target == "gles" else len(shader.slots),
    }


def _buffer_count(shader: Shader) -> int:
    return sum(slot.storage is Storage.BUFFER for slot in shader.slots)
