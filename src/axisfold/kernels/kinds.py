"""The kernel for each kind of spec. Each kind registers its own."""

from functools import singledispatch

from axisfold.planning.schedule.spec import KernelSpec
from axisfold.syntax.statements import Program


@singledispatch
def build_kernel(spec: KernelSpec) -> Program:
    raise TypeError(f"no kernel is registered for {type(spec).__name__}")
