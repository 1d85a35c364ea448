"""`axisfold explain`."""

from typing import Annotated

from axisfold.cli.dimensions import BoundsOption
from axisfold.cli.options import DeviceOption, OpArgument, option
from axisfold.cli.parsing import parse_shape
from axisfold.cli.reduction import Reduction
from axisfold.cli.terminal import say


def explain(
    op: OpArgument,
    shape: Annotated[str, option("--shape", "SHAPE", "The input's shape, such as 1x128x36864.")],
    reduction: Reduction,
    dim: BoundsOption = None,
    device: DeviceOption = None,
    source: Annotated[
        str | None,
        option("--source", "TARGET", "Also print the shaders: wgsl, vulkan, gles or opencl."),
    ] = None,
) -> None:
    """Show how a reduction would run, and why, without running it.

    With --profile and no --device, it needs no GPU and no driver.

    Example: axisfold explain mean --shape 1x128x36864 --axis 1 --source wgsl
    """
    dims = reduction.named_extents(shape, dim)
    plan = reduction.plan(op, parse_shape(shape, dims), device, dims)
    if source is None:
        say(plan)
        return
    shaders = plan.sources(source)
    # As a comment, so that the output of a one-pass plan compiles as it stands.
    say("\n".join(f"// {line}".rstrip() for line in str(plan).splitlines()))
    for shader in dict.fromkeys(shaders):  # Thousands of chunks may share one.
        say(f"\n{shader.rstrip()}")
