"""Partial states on the `numpy` device.

It evaluates the reducers that the kernels are made from, so its states merge with any device's.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from axisfold.engine.memory.host import Values
from axisfold.engine.numpy.interpreter import NUMPY_TYPES, Interpreted, placeholder
from axisfold.planning.space.canonical import position_weights
from axisfold.reducers.catalogue import reducer_arguments, reducers_for
from axisfold.reducers.items import Item, State
from axisfold.reducers.numbers import Number, bits_type
from axisfold.syntax.expressions import TRUE, to_words, vector
from axisfold.tensors.axes import reduced_shape
from axisfold.tensors.problem import Problem

#: Every step of an expression keeps a temporary of this many elements.
LEAF_ELEMENTS = 1 << 16


class NumpyStages:
    """Inside, a state is one record of a structured array, with the bytes of its words."""

    def __init__(self, whole: Problem) -> None:
        self._whole = whole
        self._reducers = reducers = reducers_for(whole, whole.count)
        self._arguments = reducer_arguments(whole, whole.count)
        self._fields = [f"field{number}" for number in range(len(reducers.fields))]
        types = [NUMPY_TYPES[field.type] for field in reducers.fields]
        self._record = np.dtype(list(zip(self._fields, types, strict=True)))
        dtype = whole.source.dtype
        number = Number.unpack(dtype, to_words(placeholder("bits", bits_type(dtype))), 0)
        item = Item(number, TRUE, placeholder("position", reducers.position_type))
        self._lift = Interpreted(reducers.fold([item]), self._arguments)
        self._combine = Interpreted(
            reducers.combine(self._state("a"), self._state("b")), self._arguments
        )

    def of_block(self, values: Values, origin: Sequence[int]) -> Values:
        if values.size:
            return self._words(self._folded(values, list(origin)))
        shape = reduced_shape(values.shape, self._whole.axes, keepdims=True)
        identity = Interpreted(self._reducers.identity(), self._arguments)({})
        return self._words(self._records(identity, shape))

    def merged(self, stacked: Values) -> Values:
        return self._words(self._joined(stacked.view(self._record), axis=0))

    def finished(self, stacked: Values) -> list[Values]:
        names = self._named("a", self._joined(stacked.view(self._record), axis=0).ravel())
        results = []
        for number, tensor in enumerate(self._whole.results):
            words = self._reducers.finish(self._state("a"), number).stored()
            (bits,) = Interpreted([vector(words)], self._arguments)(names)
            result = np.empty(stacked.shape[1], tensor.dtype.numpy)
            result.view(f"u{result.itemsize}")[:] = bits
            results.append(result)
        return results

    def _folded(self, values: Values, origin: list[int]) -> Values:
        """Halving keeps the chains of additions short, and the temporaries small."""
        if values.size <= LEAF_ELEMENTS:
            states = self._lifted(values, origin)
            for axis in self._whole.axes:
                states = self._joined(states, axis)
            return states
        long_axes = (axis for axis, extent in enumerate(values.shape) if extent > 1)
        axis = max(long_axes, key=lambda axis: abs(values.strides[axis]))
        first, second = np.array_split(values, 2, axis)
        later = [at + first.shape[axis] * (each == axis) for each, at in enumerate(origin)]
        halves = self._folded(first, origin), self._folded(second, later)
        return self._combined(*halves) if axis in self._whole.axes else np.concatenate(halves, axis)

    def _lifted(self, values: Values, origin: Sequence[int]) -> Values:
        whole = self._whole
        native = values.astype(whole.source.dtype.numpy, copy=False)
        names = {"bits": native.view(f"u{native.itemsize}")}
        if self._reducers.positions:
            grids = np.indices(values.shape, sparse=True)
            weights = zip(whole.axes, position_weights(whole.source.shape, whole.axes), strict=True)
            names["position"] = np.asarray(sum((grids[n] + origin[n]) * by for n, by in weights))
        return self._records(self._lift(names), values.shape)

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
