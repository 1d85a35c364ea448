"""`axisfold export`."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from axisfold.cli.models import DimsOption, parse_dims
from axisfold.cli.options import OP_HELP, option
from axisfold.cli.parsing import parse_shape
from axisfold.cli.reduction import Reduction
from axisfold.cli.terminal import complain, plain, say
from axisfold.dialects.targets import check_target, limits_for_target
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.export.bundle import Files, bundle_files, json_bytes
from axisfold.export.folders import folder_name, write_files
from axisfold.frontends.models import find_reductions
from axisfold.operations.task import Task
from axisfold.planning.device.fitting import holds
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.profiles import profile_limits
from axisfold.planning.tasks import check_strategy, plan_recipe
from axisfold.tensors.layouts import BUFFER, as_layout
from axisfold.tensors.tensor import Tensor

INDEX_FILE = "index.json"
INDEX_HEADER = {"format": "axisfold-index", "version": 1}
#: OpenCL guarantees next to nothing, so it gets the lowest of the others.
DEFAULT_PROFILES = {
    "wgsl": "webgpu-baseline",
    "wgpu": "webgpu-baseline",
    "vulkan": "vulkan-baseline",
    "gles": "gles-baseline",
    "opencl": "gles-baseline",
}
#: The options that a model leaves open. It settles all the others itself.
MODEL_OPTIONS = ("layout", "out_layout", "strategy", "profile")


@dataclass(frozen=True)
class Destination:
    target: str
    profile: str
    strategy: Any
    subgroups: bool

    @property
    def limits(self) -> Limits:
        # A bundle that uses float64 says so in its manifest, so there is no need to forbid it.
        limits = replace(profile_limits(self.profile), float64=True)
        if self.subgroups or (self.strategy == "subgroup" and not limits.subgroups):
            limits = replace(limits, subgroup_arithmetic=True, subgroup_shuffle=True)
        return limits_for_target(limits, self.target)

    def bundle(self, problem: Task, node: dict[str, Any] | None = None) -> Files:
        recipe = plan_recipe(problem, self.limits, self.strategy)
        return bundle_files(problem, recipe, self.target, self.profile, node)


def export(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="OP|MODEL", help=f"{OP_HELP} Several, as min,max. Or a .onnx, .tflite or .pt2."
        ),
    ],
    target: Annotated[str, option("--target", "TARGET", "wgsl, vulkan, gles, opencl or wgpu.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ],
    reduction: Reduction,
    shape: Annotated[
        str | None, option("--shape", "SHAPE", "The input's shape, such as 1x128x36864.")
    ] = None,
    dims: DimsOption = None,
    subgroups: Annotated[
        bool, typer.Option("--subgroups", help="Allow subgroups, which the host must then have.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files of the same name.")] = False,
) -> None:
    """Write a reduction's shaders and manifest, or those of each reduction in a model.

    It needs no GPU. Without --profile, it keeps to what the target guarantees. Loading a .pt2 can
    run code: open only one you trust.

    Example: axisfold export mean --shape 1x2048x7x7 --axis 2,3 --target wgsl -o pooling
    """
    check_target(target)
    check_strategy(reduction.strategy)
    profile = reduction.profile or DEFAULT_PROFILES[target]
    destination = Destination(target, profile, reduction.strategy, subgroups)
    if not destination.limits.subgroups and (subgroups or reduction.strategy == "subgroup"):
        raise UnsupportedError(f"target {target} has no subgroups; use strategy workgroup")
    if Path(subject).suffix:
        _check_model_options(reduction, shape)
        files = _model_files(Path(subject), parse_dims(dims), reduction, destination)
    elif dims:
        raise InvalidValueError("--dim is for a model; give a reduction's extents in --shape")
    else:
        files = destination.bundle(_typed_problem(subject, shape, reduction, destination.limits))
    write_files(output, files, force)
    for name in files:
        say(plain(output / name))


def _typed_problem(ops: str, shape: str | None, reduction: Reduction, limits: Limits) -> Task:
    if shape is None:
        raise InvalidValueError(
            f"to export {ops!r}, give its input's --shape; or name a model file"
        )
    return reduction.problem(ops.split(","), parse_shape(shape), limits)


def _check_model_options(reduction: Reduction, shape: str | None) -> None:
    given = [f.name for f in fields(reduction) if getattr(reduction, f.name) != f.default]
    if extra := [name for name in given if name not in MODEL_OPTIONS] + ["shape"] * bool(shape):
        flag = extra[0].replace("_", "-")
        raise InvalidValueError(f"--{flag} is not for a model, whose nodes settle that themselves")


def _model_files(
    path: Path, dims: dict[str, int], reduction: Reduction, destination: Destination
) -> Files:
    files: Files = {}
    index = []
    for number, node in enumerate(find_reductions(path, dims)):
        about = {"name": node.name, "kind": node.kind, "afterwards": node.afterwards}
        try:
            problem = node.plan(profile=destination.profile).problem
            bundle = destination.bundle(_laid_out(problem, reduction, destination.limits), about)
        except UnsupportedError as error:
            complain(f"warning: left out {node.name!r}: {error}")
            index.append({**about, "folder": None, "refusal": str(error)})
            continue
        if node.afterwards:
            complain(f"warning: after the kernel of {node.name!r}, {node.afterwards}")
        folder = folder_name(number, node.name)
        files |= {f"{folder}/{name}": data for name, data in bundle.items()}
        index.append({**about, "folder": folder, "refusal": None})
    if not files:
        raise UnsupportedError(f"{path} has no reduction{' that can be exported' * bool(index)}")
    return files | {INDEX_FILE: json_bytes({**INDEX_HEADER, "nodes": index})}


def _laid_out(problem: Task, reduction: Reduction, limits: Limits) -> Task:
    """A model's reduction, on tensors in the layouts of the runtime that will host it."""

    def in_layout(tensor: Tensor, name: str) -> Tensor:
        return Tensor.whole(tensor.shape, tensor.dtype, as_layout(name), tensor.quant)

    source = in_layout(problem.source, reduction.layout or BUFFER)
    results = []
    for result in problem.results:
        keeps = source.layout and holds(source.layout, result.shape, result.dtype, limits)
        inherited = source.layout_name if keeps else BUFFER
        results.append(in_layout(result, reduction.out_layout or inherited))
    inputs = (replace(problem.inputs[0], tensor=source),)
    return replace(problem, inputs=inputs, results=tuple(results))
