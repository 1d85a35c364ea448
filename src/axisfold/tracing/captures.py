"""What a function reads besides its arguments' values: globals, closures and attributes.

A trace holds these as they were, so an array among them is refused: a change would go unseen.
"""

import contextlib
import dis
import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from axisfold.errors import UnsupportedError
from axisfold.tracing.values import Scalar, Value

_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST", "STORE_FAST_LOAD_FAST")


class Read(NamedTuple):
    """A variable, and then attributes, as in `self.config.gain`."""

    names: tuple[str, ...]
    is_global: bool
    place: str

    def value(self, variable: Any) -> Any:
        """Its last attribute, or None. An array on the way to it is refused."""
        for count, name in enumerate(self.names, 1):
            variable = getattr(variable, name, None) if count > 1 else variable
            is_array = any(hasattr(type(variable), x) for x in ("__array__", "__dlpack__"))
            if is_array and not isinstance(variable, np.generic | Scalar | Value):
                raise UnsupportedError(
                    f"the array {'.'.join(self.names[:count])} is no argument of the fused "
                    f"function, and cannot be traced; pass it as one\n  {self.place}"
                )
            if isinstance(variable, Scalar | Value):
                break
        return variable


def refuse_captured_arrays(function: Callable[..., Any]) -> None:
    """Also those of the functions that it names, if they are of its own module."""
    waiting, seen = [function], set[FunctionType]()
    while waiting:
        bound = waiting.pop()
        own = getattr(bound, "__func__", bound)
        if not isinstance(own, FunctionType) or own in seen:
            continue
        seen.add(own)
        variables = _closure(own)
        if inspect.ismethod(bound):
            variables |= dict.fromkeys(own.__code__.co_varnames[:1], bound.__self__)
        for read in reads_of(own.__code__):
            value = read.value(
                (own.__globals__ if read.is_global else variables).get(read.names[0])
            )
            if getattr(value, "__globals__", None) is own.__globals__:
                waiting.append(value)


@functools.lru_cache(maxsize=256)
def reads_of(code: CodeType) -> tuple[Read, ...]:
    return tuple(_reads(code))


def _reads(code: CodeType) -> Iterator[Read]:
    read = None
    for each in dis.get_instructions(code):
        if read and each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            read = read._replace(names=(*read.names, each.argval))
        elif each.opname != "EXTENDED_ARG":
            yield from [read] if read else []
            read = None
            if each.opname.startswith(_LOADS):
                # From Python 3.13 on, one instruction may load two variables.
                name = each.argval[-1] if isinstance(each.argval, tuple) else each.argval
                line = each.positions.lineno if each.positions else code.co_firstlineno
                place = f'File "{code.co_filename}", line {line}, in {code.co_name}'
                read = Read((name,), each.opname == "LOAD_GLOBAL", place)
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from (x for x in _reads(inner) if x.is_global or x.names[0] in inner.co_freevars)


def _closure(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            variables[name] = cell.cell_contents
    return variables
