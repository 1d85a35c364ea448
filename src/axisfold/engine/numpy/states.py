"""Partial states on the `numpy` device.

It evaluates the reducers that the kernels are made from, so its states merge with any device's.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from axisfold.engine.numpy.interpreter import NUMPY_TYPES, Interpreted
from axisfold.operations.definition import WHERE, X
from axisfold.operations.problem import Problem
from axisfold.planning.space.canonical import position_weights
from axisfold.reducers.items import Item, State
from axisfold.reducers.numbers import Number, bits_type
from axisfold.syntax.expressions import TRUE, placeholder, to_words, vector
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import DType
from axisfold.tensors.values import Values

#: Every step of an expression keeps a temporary of this many elements.
LEAF_ELEMENTS = 1 << 16


class NumpyStages:
    """Inside, a state is one record of a structured array, with the bytes of its words."""

    def __init__(self, whole: Problem) -> None:
        self._whole = whole
        self._reducers = reducers = whole.reducers
        self._arguments = whole.arguments
        self._fields = [f"field{number}" for number in range(len(reducers.fields))]
        types = [NUMPY_TYPES[field.type] for field in reducers.fields]
        self._record = np.dtype(list(zip(self._fields, types, strict=True)))
        numbers = {each.name: _number(each.name, each.tensor.dtype) for each in whole.inputs}
        valid = numbers.pop(WHERE).is_nonzero() if WHERE in numbers else TRUE
        item = Item(numbers.pop(X), valid, placeholder("position", reducers.position_type), numbers)
        self._lift = Interpreted(reducers.fold([item]), self._arguments)
        self._combine = Interpreted(
            reducers.combine(self._state("a"), self._state("b")), self._arguments
        )

    def of_block(self, inputs: Sequence[Values], shape: Shape, origin: Sequence[int]) -> Values:
        if 0 not in shape:
            views = [np.broadcast_to(values, shape) for values in inputs]
            return self._words(self._folded(views, list(origin)))
        shape = reduced_shape(shape, self._whole.axes, keepdims=True)
        identity = Interpreted(self._reducers.identity(), self._arguments)({})
        return self._words(self._records(identity, shape))

    def merged(self, stacked: Values) -> Values:
        return self._words(self._joined(stacked.view(self._record), axis=0))

    def finished(self, stacked: Values) -> list[Values]:
        names = self._named("a", self._joined(stacked.view(self._record), axis=0).ravel())
        results = []
        for number, tensor in enumerate(self._whole.results):
            words = self._reducers.finish(self._state("a"), number, {}).stored()
            (bits,) = Interpreted([vector(words)], self._arguments)(names)
            result = np.empty(stacked.shape[1], tensor.dtype.numpy)
            result.view(f"u{result.itemsize}")[:] = bits
            results.append(result)
        return results

    def _folded(self, inputs: Sequence[Values], origin: list[int]) -> Values:
        """Halving keeps the chains of additions short, and the temporaries small."""
        x = inputs[0]
        if x.size <= LEAF_ELEMENTS:
            states = self._lifted(inputs, origin)
            for axis in self._whole.axes:
                states = self._joined(states, axis)
            return states
        long_axes = (axis for axis, extent in enumerate(x.shape) if extent > 1)
        axis = max(long_axes, key=lambda axis: abs(x.strides[axis]))
        first, second = zip(*(np.array_split(values, 2, axis) for values in inputs), strict=True)
        later = [at + first[0].shape[axis] * (each == axis) for each, at in enumerate(origin)]
        halves = self._folded(first, origin), self._folded(second, later)
        return self._combined(*halves) if axis in self._whole.axes else np.concatenate(halves, axis)

    def _lifted(self, inputs: Sequence[Values], origin: Sequence[int]) -> Values:
        whole, shape = self._whole, inputs[0].shape
        names = {
            each.name: values.astype(each.tensor.dtype.numpy, copy=False).view(
                f"u{values.itemsize}"
            )
            for each, values in zip(whole.inputs, inputs, strict=True)
        }
        if self._reducers.positions:
            grids = np.indices(shape, sparse=True)
            weights = position_weights(whole.shape, whole.axes).items()
            names["position"] = np.asarray(sum((grids[n] + origin[n]) * by for n, by in weights))
        return self._records(self._lift(names), shape)

    def _joined(self, states: Values, axis: int) -> Values:
        while (extent := states.shape[axis]) > 1:
            first, second, odd = np.split(states, [extent // 2, extent // 2 * 2], axis)
            states = self._combined(first, second)
            if odd.size:
                states = np.concatenate([states, odd], axis)
        return states

    def _combined(self, a: Values, b: Values) -> Values:
        return self._records(self._combine({**self._named("a", a), **self._named("b", b)}), a.shape)

    def _state(self, side: str) -> State:
        fields = zip(self._fields, self._reducers.fields, strict=True)
        return tuple(placeholder(side + name, field.type) for name, field in fields)

    def _named(self, side: str, states: Values) -> Mapping[str, Values]:
        return {side + name: states[name] for name in self._fields}

    def _records(self, fields: Sequence[Values], shape: Sequence[int]) -> Values:
        states = np.empty(shape, self._record)
        for name, values in zip(self._fields, fields, strict=True):
            states[name] = values
        return states

    def _words(self, states: Values) -> Values:
        return states.ravel().view(np.uint32).reshape(-1, self._reducers.state_words)


def _number(name: str, dtype: DType) -> Number:
    return Number.unpack(dtype, to_words(placeholder(name, bits_type(dtype))), 0)
