"""The greatest element less the least."""

from functools import cached_property

import numpy as np

from axisfold.errors import DTypeError
from axisfold.operations.definition import WHERE, Definition, always, define
from axisfold.operations.reference import FLOAT32_STEP, SMALLEST_NORMAL, Reference
from axisfold.reducers.base import ElementwiseReducer
from axisfold.reducers.extremes import Extreme
from axisfold.reducers.items import Field, Item, State
from axisfold.reducers.numbers import Number
from axisfold.syntax.expressions import select, to_words
from axisfold.syntax.integers import is_negative
from axisfold.tensors.dtypes import BOOL, DType
from axisfold.tensors.values import Values


class PeakToPeak(ElementwiseReducer):
    """With everything masked out, the greatest lies below the least."""

    @cached_property
    def _ends(self) -> list[Extreme]:
        return [Extreme(self.name, self.source, self.source, greatest=end) for end in (True, False)]

    @property
    def fields(self) -> tuple[Field, ...]:
        pairs = zip(self._ends, ("highest", "lowest"), strict=True)
        return tuple(end.fields[0]._replace(name=name) for end, name in pairs)

    def identity(self) -> State:
        return tuple(end.identity()[0] for end in self._ends)

    def lift(self, item: Item) -> State:
        return tuple(end.lift(item)[0] for end in self._ends)

    def combine(self, a: State, b: State) -> State:
        return tuple(end.combine(a[n:], b[n:])[0] for n, end in enumerate(self._ends))

    def finish(self, state: State) -> Number:
        high, low = (end.finish(state[n:]) for n, end in enumerate(self._ends))
        if self.source.is_float:
            span = Number.real(high.to_real(self.real) - low.to_real(self.real))
            return span.or_nan(high.is_nan() | is_negative(span.bits))
        wrapped = select(state[0] < state[1], 0, high.bits - low.bits)
        return Number.unpack(self.source, to_words(wrapped), 0)


def _dtype(dtype: DType) -> DType:
    if dtype is BOOL:
        raise DTypeError("ptp takes no bool, which has no subtraction; use any and all")
    return dtype


def _span(reference: Reference) -> Values:
    span = reference.extreme(greatest=True) - reference.extreme(greatest=False)
    return np.where(reference.counts() == 0, np.nan if reference.dtype.is_float else 0, span)


define(
    Definition(
        "ptp",
        options=(WHERE,),
        dtype=_dtype,
        needs_elements=always,
        reducer=lambda request: request.build(PeakToPeak),
        numpy=_span,
        error=lambda reference, exact: FLOAT32_STEP * exact + 2 * SMALLEST_NORMAL,
    )
)
