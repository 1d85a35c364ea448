"""The kernel for each kind of spec."""

from collections.abc import Callable
from typing import Any

from axisfold.kernels.map import build_map
from axisfold.kernels.reduction import build_reduction
from axisfold.planning.schedule.spec import KernelSpec, MapSpec, ReduceSpec
from axisfold.syntax.statements import Program

_BUILDERS: dict[type[KernelSpec], Callable[[Any], Program]] = {
    ReduceSpec: build_reduction,
    MapSpec: build_map,
}


def build_kernel(spec: KernelSpec) -> Program:
    return _BUILDERS[type(spec)](spec)
