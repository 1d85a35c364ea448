"""A pass as shader text and argument bytes."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from axisfold.dialects.shader import Shader
from axisfold.dialects.targets import render
from axisfold.kernels.arguments import pack_arguments
from axisfold.kernels.kinds import build_kernel
from axisfold.planning.passes import Pass
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.syntax.expressions import Type


class Generated(NamedTuple):
    shader: Shader
    fields: Mapping[str, Type]

    def arguments(self, step: Pass, scalars: Mapping[str, int] | None = None) -> bytes:
        values = {**step.arguments, **scalars} if scalars else step.arguments
        return pack_arguments(self.fields, values, self.shader.argument_bytes)


@functools.lru_cache(maxsize=1024)
def generate(spec: KernelSpec, target: str) -> Generated:
    program = build_kernel(spec)
    return Generated(render(program, target), program.arguments)
