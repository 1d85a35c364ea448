"""Python functions on expressions that appear as functions in the shader too."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass

from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, Type, placeholder
from axisfold.syntax.statements import Statement


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    summary: str | None
    parameters: tuple[Expr, ...]
    returns: Type
    body: tuple[Statement, ...]


def function(build: Callable[..., Expr]) -> Callable[..., Expr]:
    """Trace `build` once for each set of operand types. It reads nothing but its parameters.

    One that needs statements takes a `Body` as a first parameter named `body`.
    """
    names = list(inspect.signature(build).parameters)
    takes_body = names[0] == "body"
    names = names[takes_body:]

    @functools.cache
    def trace(types: tuple[Type, ...]) -> Function:
        parameters = tuple(map(placeholder, names, types))
        body = Body(names)
        result = build(body, *parameters) if takes_body else build(*parameters)
        body.emit("return", None, result)
        # WGSL and OpenCL have no overloading.
        suffix = next((f"_{type.value}" for type in types if type.words > 1), "")
        summary = build.__doc__ and build.__doc__.splitlines()[0]
        return Function(
            build.__name__.lstrip("_") + suffix, summary, parameters, result.type, body.statements()
        )

    @functools.wraps(build)
    def call(*operands: Expr) -> Expr:
        traced = trace(tuple(operand.type for operand in operands))
        return Expr("call", traced.returns, operands, traced)

    return call
