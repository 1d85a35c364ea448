"""A graph in NumPy, for the `numpy` device and for checking the others."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from axisfold.formulas.casts import passing_bits
from axisfold.operations.reference import Reference
from axisfold.tensors.axes import dense_strides
from axisfold.tensors.dtypes import BOOL, UINT64, DType, as_dtype
from axisfold.tensors.values import Values
from axisfold.tracing.graph import Graph, Node
from axisfold.tracing.values import carried

T = TypeVar("T")


def evaluate(graph: Graph, inputs: Sequence[Values], scalars: Sequence[int]) -> list[Values]:
    def value(node: Node, operands: list[Values]) -> Values:
        return computed(node, operands) if node.operands else leaf(node, inputs, scalars)

    return in_order(graph, value)


def in_order(graph: Graph, make: Callable[[Node, list[T]], T]) -> list[T]:
    """Something for each output. What was made for a node is dropped after its last use."""
    uses = Counter([*graph.outputs, *(each for node in graph.nodes for each in node.operands)])
    made: dict[int, T] = {}
    with np.errstate(all="ignore"):
        for number, node in enumerate(graph.nodes):
            made[number] = make(node, [made[each] for each in node.operands])
            for each in node.operands:
                uses[each] -= 1
                if not uses[each]:
                    del made[each]
    return [made[each] for each in graph.outputs]


def leaf(node: Node, inputs: Sequence[Values], scalars: Sequence[int]) -> Values:
    if node.op == "input":
        return np.asarray(inputs[node.detail], node.dtype.numpy)
    bits = scalars[node.detail] if node.op == "scalar" else node.detail
    return np.array(bits, f"u{node.dtype.itemsize}").view(node.dtype.numpy)


def computed(node: Node, operands: Sequence[Values]) -> Values:
    if node.op == "view":
        return _viewed(operands[0], node)
    if node.op == "cast":
        return _cast(operands[0], node.dtype)
    if node.op == "reduce":
        reference = reference_for(node, operands)
        return reference.rounded(reference.unrounded()).reshape(node.shape)
    widened = [each.astype(carried(as_dtype(each.dtype)).numpy, copy=False) for each in operands]
    function: Any = np.divide if node.op == "rough_divide" else getattr(np, node.op)
    if not node.dtype.is_float and node.op in ("power", "reciprocal"):
        function = _integer_power if node.op == "power" else lambda x: np.where(abs(x) == 1, x, 0)
    return np.asarray(function(*widened), node.dtype.numpy)


def reference_for(node: Node, operands: Sequence[Values]) -> Reference:
    problem = node.detail.problem(operands[0].shape, [as_dtype(each.dtype) for each in operands])
    (reference,) = problem.references(operands)
    assert isinstance(reference, Reference)
    return reference


def _viewed(values: Values, node: Node) -> Values:
    strides, offset = node.detail
    if not np.prod(node.shape, dtype=object):
        return np.empty(node.shape, values.dtype)
    own = [
        step * (n > 1) for n, step in zip(values.shape, dense_strides(values.shape), strict=True)
    ]
    if not offset and list(strides[len(strides) - len(own) :]) == own and _broadcasts(values, node):
        return np.broadcast_to(values, node.shape)
    flat = np.ascontiguousarray(values).reshape(-1)
    steps = [step * flat.itemsize for step in strides]
    return np.lib.stride_tricks.as_strided(flat[offset:], node.shape, steps, writeable=False)


def _broadcasts(values: Values, node: Node) -> bool:
    """Whether the view takes all of each axis, and adds only axes along which nothing moves."""
    added = len(node.shape) - values.ndim
    pairs = zip(values.shape, node.shape[added:], strict=False)
    return (
        added >= 0 and not any(node.detail.strides[:added]) and all(n in (1, m) for n, m in pairs)
    )


def _cast(values: Values, dtype: DType) -> Values:
    if dtype.is_float or dtype is BOOL or not as_dtype(values.dtype).is_float:
        return values.astype(dtype.numpy)
    reals, bits = values.astype(np.float64), passing_bits(dtype)
    least = -(2.0 ** (bits - 1))
    cut = np.where(abs(reals) < -least, reals, least).astype(f"int{bits}").astype(dtype.numpy)
    if dtype is UINT64:
        return np.where((reals >= 0) & (reals < 2.0**64), reals.astype(np.uint64), cut)
    return cut


def _integer_power(base: Values, exponent: Values) -> Values:
    odd_or_even = np.where(exponent < 0, exponent & 1, exponent)
    return np.where((exponent < 0) & (abs(base) != 1), 0, np.power(base, odd_or_even))
