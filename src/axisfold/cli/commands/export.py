"""`axisfold export`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from axisfold.cli.dimensions import BoundsOption, parse_dims
from axisfold.cli.model_export import check_model_options, model_files
from axisfold.cli.models import InputsOption, read_inputs
from axisfold.cli.options import OP_HELP, option
from axisfold.cli.parsing import parse_shape
from axisfold.cli.reduction import Reduction
from axisfold.cli.terminal import plain, say
from axisfold.dialects.targets import check_target, limits_for_target
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.export.bundle import Bundle, make_bundle
from axisfold.export.folders import write_files
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.profiles import profile_limits
from axisfold.planning.tasks import check_strategy, plan_recipe
from axisfold.planning.variants import plan_variants

#: OpenCL guarantees next to nothing, so it gets the lowest of the others.
DEFAULT_PROFILES = {
    "wgsl": "webgpu-baseline",
    "wgpu": "webgpu-baseline",
    "vulkan": "vulkan-baseline",
    "gles": "gles-baseline",
    "opencl": "gles-baseline",
}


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

    def bundle(self, problem: Task) -> Bundle:
        plan = plan_variants if problem.is_open else plan_recipe
        planned = plan(problem, self.limits, self.strategy, workspace=False)
        return make_bundle(planned, self.target, self.profile)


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
    dim: BoundsOption = None,
    inputs: InputsOption = None,
    fused: Annotated[
        bool,
        typer.Option("--fused", help="Also a model's softmax, norms, top-k, scans and pools."),
    ] = False,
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
        dims = parse_dims(dim, takes_bounds=True)
        check_model_options(reduction, shape)
        files = model_files(Path(subject), dims, read_inputs(inputs), fused, reduction, destination)
    elif inputs or fused:
        raise InvalidValueError(f"--{'fused' if fused else 'input'} is for a model")
    else:
        dims = reduction.named_extents(shape, dim)
        problem = _typed_problem(subject, shape, dims, reduction, destination.limits)
        files = destination.bundle(problem).files()
    write_files(output, files, force)
    for name in files:
        say(plain(output / name))


def _typed_problem(
    ops: str, shape: str | None, dims: dict[str, int], reduction: Reduction, limits: Limits
) -> Task:
    if shape is None:
        raise InvalidValueError(
            f"to export {ops!r}, give its input's --shape; or name a model file"
        )
    return reduction.problem(ops.split(","), parse_shape(shape, dims), limits, dims=dims)
