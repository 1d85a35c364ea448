"""The dialect for each target."""

from dataclasses import replace

from axisfold.dialects.base import Dialect
from axisfold.dialects.glsl import AddressedVulkanGlsl, Gles, VulkanGlsl
from axisfold.dialects.opencl import OpenCl
from axisfold.dialects.opencl_cpu import CpuOpenCl
from axisfold.dialects.shader import Shader
from axisfold.dialects.wgsl import Wgpu, Wgsl
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.profiles import NOT_PROMISED, lowered
from axisfold.syntax.expressions import F64
from axisfold.syntax.statements import Program, flatten, nodes

DIALECTS: dict[str, type[Dialect]] = {
    "wgsl": Wgsl,
    "wgpu": Wgpu,
    "vulkan": VulkanGlsl,
    "gles": Gles,
    "opencl": OpenCl,
}
#: Browsers and OpenGL ES have no float64.
_WITHOUT_FLOAT64 = ("wgsl", "gles")
_WITHOUT_SUBGROUPS = ("opencl",)


def check_target(target: object) -> None:
    if not isinstance(target, str) or target not in DIALECTS:
        raise InvalidValueError(f"unknown target {target!r}; use one of {', '.join(DIALECTS)}")


def limits_for_target(limits: Limits, target: str) -> Limits:
    """`limits`, less what the target's language does not promise."""
    check_target(target)
    return lowered(
        replace(limits, **NOT_PROMISED), None, {"subgroups": target not in _WITHOUT_SUBGROUPS}
    )


def render(program: Program, target: str) -> Shader:
    if target == "vulkan-addressed":
        return AddressedVulkanGlsl(program).shader()
    check_target(target)
    if target in _WITHOUT_FLOAT64 and any(node.type is F64 for node in nodes(program.body)):
        raise UnsupportedError(f"{target} has no float64; use float32, or the vulkan target")
    if target == "opencl" and any(s.op.startswith("vectorize") for s in flatten(program.body)):
        return CpuOpenCl(program).shader()
    return DIALECTS[target](program).shader()
