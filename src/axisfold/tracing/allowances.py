"""How far a device's results may be from a graph's, by following each rounding to the outputs.

A node's error is its own, plus how far it moves when an operand moves by that one's error.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from axisfold.formulas.ufuncs import UFUNCS
from axisfold.tensors.dtypes import FLOAT64, as_dtype
from axisfold.tensors.values import Values
from axisfold.tracing.evaluation import computed, in_order, leaf, reference_for
from axisfold.tracing.graph import Graph, Node

#: Of the same function in NumPy, in units of the last place.
_NUMPY_ERROR = 4
#: The error of these grows by so many units for each unit of the operand.
_GROWTH = {"exp": (0, 2), "expm1": (0, 2), "power": (1, 1)}


class Estimate(NamedTuple):
    value: Values
    error: Values | None = None

    def moved(self, direction: Values | int) -> Values:
        """By its error, the way that `direction` says."""
        value, dtype = self.value, as_dtype(self.value.dtype)
        if self.error is None:
            return value
        if dtype.is_float:
            moved = np.where(np.isfinite(value), value + direction * self.error, value)
            return np.asarray(moved.astype(value.dtype))
        moved = np.clip(value + direction * np.ceil(self.error.astype(float)), *dtype.bounds)
        return np.where(self.error > 0, moved.astype(value.dtype), value)


def estimates(graph: Graph, inputs: Sequence[Values], scalars: Sequence[int]) -> list[Estimate]:
    def estimate(node: Node, operands: list[Estimate]) -> Estimate:
        if not operands:
            return Estimate(leaf(node, inputs, scalars))
        values = [each.value for each in operands]
        value = computed(node, values)
        if node.op == "view":
            (error,) = (each.error for each in operands)
            return Estimate(value, None if error is None else computed(node, [error]))
        error = _own_error(node, values, value)
        for number, operand in enumerate(operands):
            moves = (
                _distance(computed(node, [*values[:number], each, *values[number + 1 :]]), value)
                for each in _extremes(node, operand, values)
            )
            if (first := next(moves, None)) is not None:
                for each in moves:
                    first = np.maximum(first, each)
                error = first if error is None else error + first
        return Estimate(value, error)

    return in_order(graph, estimate)


def _extremes(node: Node, operand: Estimate, values: Sequence[Values]) -> Iterator[Values]:
    """The values within an operand's error that are likely to move the node the most."""
    if operand.error is None:
        return
    yield from map(operand.moved, (1, -1))
    if node.op in ("equal", "not_equal"):
        yield from (np.clip(each, operand.moved(-1), operand.moved(1)) for each in values)
    if node.op == "reduce":
        reals = operand.value.astype(float)
        counts = np.sum(~np.isnan(reals), node.detail.axes, keepdims=True)
        centred = reals - np.nansum(reals, node.detail.axes, keepdims=True) / counts
        leaders = np.where(reals == np.max(reals, node.detail.axes, keepdims=True), -1, 1)
        trailers = np.where(reals == np.min(reals, node.detail.axes, keepdims=True), 1, -1)
        signs = [np.sign(each.astype(float)) for each in (centred, *values)]
        gives_index = node.detail.operation.definition.gives_index
        yield from map(operand.moved, [leaders, trailers] if gives_index else signs)


def _distance(a: Values, b: Values) -> Values:
    real = np.float32 if a.itemsize < 8 and as_dtype(a.dtype).is_float else np.float64
    is_same = (a == b) | (a != a) & (b != b)
    gap = abs(a.astype(real, copy=False) - b.astype(real, copy=False))
    return np.where(is_same, real(0), np.where(np.isnan(gap), real(np.inf), gap))


def _own_error(node: Node, operands: Sequence[Values], value: Values) -> Values | None:
    if not node.dtype.is_float:
        return None
    if node.op == "reduce":
        reference = reference_for(node, operands)
        allowance = reference.allowance(reference.unrounded())
        return allowance if allowance is None else np.nan_to_num(allowance).reshape(node.shape)
    is_rounded_twice = (
        node.op == "cast" and operands[0].dtype.kind in "iu" and operands[0].itemsize == 8
    )
    units = UFUNCS[node.op].error if node.op in UFUNCS else is_rounded_twice
    if not units:
        return None
    limits, size = np.finfo(np.float64 if node.dtype is FLOAT64 else np.float32), abs(value)
    if node.op.startswith("logaddexp"):  # The result may cancel.
        size = size + 1
    # A fused product is not rounded, where NumPy's is.
    units = 2 * units + _NUMPY_ERROR * (units > 1)
    if node.op in _GROWTH:
        which, rate = _GROWTH[node.op]
        units = units + rate * np.minimum(abs(operands[which].astype(limits.dtype)), limits.maxexp)
    error = size.astype(limits.dtype) * limits.eps * units + limits.smallest_normal
    return np.where(np.isfinite(error), error, limits.dtype.type(0))
