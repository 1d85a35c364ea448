"""Running a function once on stand-ins, to find what it computes."""

import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from axisfold.errors import Error, UnsupportedError
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import FLOAT32, DType
from axisfold.tensors.quant import Quant
from axisfold.tracing.captures import refuse_captured_arrays
from axisfold.tracing.graph import Graph
from axisfold.tracing.promotion import common_dtype, recorder_of
from axisfold.tracing.rounding import with_one_rounding, with_rough_quotients
from axisfold.tracing.stand_ins import TracedArray, TracedScalar
from axisfold.tracing.values import Call, Parameter, Recorder, Value, bits_as

_LIBRARIES = tuple(
    os.path.dirname(path) + os.sep for path in (np.__file__, os.path.dirname(__file__))
)


class ArrayArgument(NamedTuple):
    """All that a trace knows of an array."""

    shape: Shape
    dtype: DType
    quant: Quant | None = None


class ScalarArgument(NamedTuple):
    name: str | None  # with none, it is no run-time value to a bundle's host
    value: Any


@dataclass(frozen=True, eq=False)
class Trace:
    graph: Graph
    calls: tuple[Call, ...]
    parameters: tuple[Parameter, ...]
    is_tuple: bool

    def parameter_bits(self, scalars: Sequence[Any]) -> tuple[int, ...]:
        """What the kernels get for these scalar arguments."""
        known = list(scalars)
        with np.errstate(all="ignore"):
            for call in self.calls:
                known.append(call(known))
        return tuple(bits_as(known[each.scalar], each.dtype) for each in self.parameters)


def trace(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Trace:
    """Arrays and scalars are numbered in the order given. Any other argument is passed as it is."""
    recorder, given = Recorder(TracedArray, TracedScalar), [*args, *kwargs.values()]
    for place, each in enumerate(given):
        if isinstance(each, ScalarArgument):
            given[place] = recorder.scalar(each.value, each.name)
    arrays = [place for place, each in enumerate(given) if isinstance(each, ArrayArgument)]
    for number, place in enumerate(arrays):
        given[place] = _input(recorder, number, given[place])
    refuse_captured_arrays(function)
    try:
        with np.errstate(all="ignore"):
            returned = function(
                *given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True))
            )
    except Error as error:
        frames = traceback.extract_tb(error.__traceback__)
        if own := [each for each in frames if not each.filename.startswith(_LIBRARIES)]:
            line = f":\n    {own[-1].line}" if own[-1].line else ""
            place_text = f'File "{own[-1].filename}", line {own[-1].lineno}, in {own[-1].name}'
            raise type(error)(f"{error}\n  {place_text}{line}") from None
        raise
    finally:
        recorder.is_open = False
    results = returned if isinstance(returned, tuple) else (returned,)
    outputs = [_output(recorder, function, each) for each in results]
    if not outputs:
        _output(recorder, function, returned)
    graph = with_one_rounding(
        with_rough_quotients(Graph(tuple(recorder.nodes), ()).giving(outputs))
    )
    return Trace(graph, tuple(recorder.calls), tuple(recorder.parameters), results is returned)


def _input(recorder: Recorder, number: int, argument: ArrayArgument) -> Any:
    """A quantized array stands for its real values."""
    shape, dtype, quant = argument
    array = recorder.array(recorder.add("input", [], shape, dtype, number), dtype)
    if quant:
        zero_point, scale = (
            recorder.derived(float, [x], "") for x in (quant.zero_point, quant.scale)
        )
        array = (array.astype(FLOAT32) - zero_point) * scale
    array.is_shared = True
    return array


def _output(recorder: Recorder, function: Callable[..., Any], result: Any) -> int:
    if not isinstance(result, Value | TracedScalar | int | float | np.generic):
        code = getattr(function, "__code__", None)
        place = f'\n  File "{code.co_filename}", line {code.co_firstlineno}' if code else ""
        raise UnsupportedError(
            "a fused function returns an array made from its arguments, or a tuple of them, "
            f"and not this {type(result).__name__}{place}"
        )
    if not isinstance(result, Value):
        dtype = common_dtype([result])
        result = recorder.array(recorder.operand(result, dtype), dtype)
    recorder_of([result, recorder.array(0, FLOAT32)])
    node = recorder.nodes[result.node]
    if node.dtype is result.element:
        return int(result.node)
    return recorder.add("cast", [result.node], node.shape, result.element)
