"""The reductions, on traced arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.errors import UnsupportedError
from axisfold.operations.checks import as_operations
from axisfold.operations.definition import INPUT_NAMES, WHERE, Operation, X
from axisfold.operations.inputs import lay_out
from axisfold.operations.named import NAMED
from axisfold.operations.problem import Problem
from axisfold.operations.reference import Reference
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import BOOL
from axisfold.tensors.flags import as_flag
from axisfold.tensors.tensor import Tensor
from axisfold.tracing.graph import Reduction
from axisfold.tracing.promotion import common_dtype, recorder_of
from axisfold.tracing.values import Recorder, Scalar, Value, carried

#: What takes `initial` in, once the elements have been reduced.
_JOINS = {
    **dict.fromkeys(("sum", "nansum"), "add"),
    **dict.fromkeys(("prod", "nanprod"), "multiply"),
    "min": "minimum",
    "max": "maximum",
    "nanmin": "fmin",
    "nanmax": "fmax",
}
_TRUTH_JOINS = {"add": "logical_or", "multiply": "logical_and"}
_OF_A_WHOLE_CALL = ("out", "out_layout", "out_quant", "device", "strategy")


def reduce_traced(names: Sequence[str], x: Any, axis: Any, options: Mapping[str, Any]) -> list[Any]:
    if names[0] in NAMED:
        raise UnsupportedError(f"{names[0]} cannot be traced; call it outside the fused function")
    options = {name: value for name, value in options.items() if value is not None}
    if options.get(WHERE) is True:
        del options[WHERE]
    given = {X: x} | {name: options.pop(name) for name in INPUT_NAMES[1:] if name in options}
    recorder = recorder_of([*given.values(), *[options.get("initial")] * _has_scalar(options)])
    recorder.count()
    for name, value in options.items():
        if name in _OF_A_WHOLE_CALL:
            raise UnsupportedError(f"{name}= is for the whole fused call, and not for one step")
        if isinstance(value, Value) or (isinstance(value, Scalar) and name != "initial"):
            raise UnsupportedError(
                f"{name}= shapes the kernel, so it cannot be a run-time value; pass an int, or "
                "write it in the function"
            )
    initial = options["initial"] if _has_scalar(options) else None
    if initial is not None:
        options["initial"] = initial.sample
    arrays = {name: as_array(recorder, each) for name, each in given.items()}
    keepdims = as_flag("keepdims", options.pop("keepdims", False))
    tensors = {name: each.tensor for name, each in arrays.items()}
    operations = as_operations(names, tensors, options)
    shape, listed, inputs = lay_out(tensors, axis)
    axes = tuple(sorted(listed))
    Problem(inputs, (), shape, axes, keepdims, operations)  # It refuses what needs elements.
    nodes = {x.name: recorder.spread(arrays[x.name].node, shape, x.places) for x in inputs}
    results = []
    for operation in operations:
        own = {n: node for n, node in nodes.items() if n in (X, *operation.definition.options)}
        node = _reduced(recorder, operation, own, shape, axes)
        if operation.initial is not None:
            source = arrays[X].element
            stored = np.frombuffer(operation.initial, operation.initial_dtype(source).numpy)
            start = stored[0] if initial is None else initial
            node = _with_initial(recorder, operation, node, start)
        result = Tensor.whole(reduced_shape(shape, axes, keepdims), operation.dtype)
        results.append(recorder.array(recorder.view(node, result), operation.dtype))
    return results


def _has_scalar(options: Mapping[str, Any]) -> bool:
    return isinstance(options.get("initial"), Scalar)


def as_array(recorder: Recorder, x: Any) -> Value:
    if isinstance(x, Value):
        return x
    dtype = common_dtype([x])
    array: Value = recorder.array(recorder.operand(x, dtype), dtype)
    return array


def _reduced(
    recorder: Recorder,
    operation: Operation,
    nodes: Mapping[str, int],
    shape: Shape,
    axes: tuple[int, ...],
) -> int:
    bare = replace(operation, dtype=carried(operation.dtype), initial=None)
    kept = reduced_shape(shape, axes, keepdims=True)
    if all(shape[axis] for axis in axes):
        detail = Reduction(bare, axes, tuple(nodes)[1:])
        return recorder.add("reduce", list(nodes.values()), kept, bare.dtype, detail)
    nothing = {name: np.empty(0, recorder.nodes[n].dtype.numpy) for name, n in nodes.items()}
    reference = Reference(bare, nothing, None, (0,))
    (value,) = reference.rounded(reference.unrounded())
    return recorder.spread(recorder.operand(value, bare.dtype), kept)


def _with_initial(recorder: Recorder, operation: Operation, node: int, start: Any) -> int:
    join, dtype = _JOINS[operation.name], operation.dtype
    if not isinstance(start, Scalar) and start == {"maximum": -np.inf, "minimum": np.inf}.get(join):
        return node
    join = _TRUTH_JOINS.get(join, join) if dtype is BOOL else join
    joined: Value = recorder.elementwise(
        join, [node, recorder.operand(start, dtype, rounds=True)], dtype
    )
    return joined.node
