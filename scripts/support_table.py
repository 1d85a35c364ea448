"""Print the table at the end of docs/results.md. It loads no driver and compiles nothing."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import axisfold as af
from axisfold.dialects.targets import render
from axisfold.kernels.kinds import build_kernel
from axisfold.operations.definition import DEFINITIONS
from axisfold.operations.problem import Problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_problem
from axisfold.planning.tasks import plan_recipe
from axisfold.syntax.statements import Program
from axisfold.tensors.dtypes import DTYPES, DType
from axisfold.tensors.quant import QUANTIZED_DTYPES
from axisfold.tensors.tensor import Tensor

#: Each runtime's dialect, and whether any of its devices can offer float64.
RUNTIMES = {
    "Vulkan": ("vulkan", True),
    "WebGPU": ("wgpu", True),
    "OpenCL": ("opencl", True),
    "OpenGL": ("gles", False),
}
FUNCTIONS = sorted(name for name in DEFINITIONS if name in af.__all__)
SHAPE = (2,)
INPUTS = {name: Tensor.whole(SHAPE, dtype) for name, dtype in DTYPES.items()} | {
    f"q{dtype}": Tensor.whole(SHAPE, dtype, quant=af.Quant(1)) for dtype in QUANTIZED_DTYPES
}


def posed(function: str, source: Tensor, limits: Limits) -> Problem:
    """A second operand that it cannot do without is like the first."""
    required = DEFINITIONS[function].required_input
    return pose_problem(
        [function], source, None, limits, **({required: source} if required else {})
    )


@cache
def kernels(function: str, source: Tensor, float64: bool) -> list[Program]:
    limits = replace(Limits(), float64=float64)
    recipe = plan_recipe(posed(function, source, limits), limits)
    return [build_kernel(each.spec) for each in recipe.passes]


def serves(function: str, source: Tensor, target: str, float64: bool) -> bool:
    try:
        return all(render(kernel, target).text for kernel in kernels(function, source, float64))
    except af.UnsupportedError:
        return False


def support(function: str, source: Tensor, target: str, may_have_float64: bool) -> str:
    if serves(function, source, target, float64=False):
        return "yes"
    return "some" if may_have_float64 and serves(function, source, target, float64=True) else "no"


def result(function: str, source: Tensor) -> DType | None:
    try:
        return posed(function, source, Limits()).results[0].dtype
    except af.UnsupportedError:
        return None


def rows(function: str) -> tuple[tuple[str, ...], ...]:
    """One for each group of inputs that fare alike."""
    results = {name: result(function, source) for name, source in INPUTS.items()}
    converted_to = {dtype for name, dtype in results.items() if dtype is not INPUTS[name].dtype}
    groups = defaultdict(list)
    for name, dtype in results.items():
        shown = "-" if dtype is None else dtype.name if dtype in converted_to else "the input's"
        cells = [support(function, INPUTS[name], *runtime) for runtime in RUNTIMES.values()]
        groups[shown, *cells].append(name)
    return tuple((", ".join(names), *cells) for cells, names in groups.items())


def table() -> str:
    alike = defaultdict(list)
    for function in FUNCTIONS:
        alike[rows(function)].append(f"`{function}`")
    header = ("Functions", "Input", "Result", *RUNTIMES)
    lines = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    for group, functions in alike.items():
        for number, row in enumerate(group):
            lines.append(f"| {' | '.join(['' if number else ', '.join(functions), *row])} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
