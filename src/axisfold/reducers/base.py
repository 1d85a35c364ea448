"""The interface of a reducer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from axisfold.reducers.accumulators import Accumulator, Origin
from axisfold.reducers.items import Field, Item, State, select_state
from axisfold.reducers.numbers import Number
from axisfold.syntax.expressions import F32, F64, Expr, Type, pairwise
from axisfold.tensors.dtypes import FLOAT32, FLOAT64, DType


@dataclass(frozen=True)
class Reducer(ABC):
    """Holds only what shapes the source. Counts and options reach the kernel as arguments.

    `combine` is associative and commutative up to rounding, so the one that joins two elements
    also joins threads, workgroups and chunks.
    """

    name: str
    source: DType
    result: DType
    skips_nan: bool = False
    quantized: bool = False

    #: Rough instruction counts, which tell the planner when arithmetic outweighs memory.
    element_cost: ClassVar[float] = 1
    combine_cost: ClassVar[float] = 1
    finish_cost: ClassVar[float] = 0

    @property
    def conversion_cost(self) -> float:
        """What this source dtype adds to `element_cost`."""
        return 0

    @property
    def real(self) -> Type:
        return F64 if FLOAT64 in (self.source, self.result) else F32

    @property
    def real_dtype(self) -> DType:
        return FLOAT64 if self.real is F64 else FLOAT32

    @property
    def neutral(self) -> int | None:
        """The bits of an element that changes no state, if there is one."""
        return None

    @property
    @abstractmethod
    def fields(self) -> tuple[Field, ...]: ...

    @abstractmethod
    def identity(self) -> State: ...

    @abstractmethod
    def fold(self, items: Sequence[Item]) -> State:
        """The state of the elements that a thread has just loaded."""

    @abstractmethod
    def combine(self, a: State, b: State) -> State: ...

    @abstractmethod
    def finish(self, state: State) -> Number:
        """The result, in any dtype that casts to the one asked for."""

    def accumulator(self, in_order: bool) -> Accumulator:
        """The cheapest. `in_order` promises that a thread meets its elements by rising position."""
        return Folding(self)

    def present(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items, with NaNs marked as absent if they are to be skipped."""
        if not self.skips_nan:
            return items
        return [item._replace(valid=item.valid & ~item.number.is_nan()) for item in items]


class ElementwiseReducer(Reducer):
    """One that gains nothing from seeing several elements at once."""

    @abstractmethod
    def lift(self, number: Number) -> State:
        """The state of one element."""

    def fold(self, items: Sequence[Item]) -> State:
        states = []
        for valid, group in groupby(self.present(items), key=lambda item: item.valid):
            state = pairwise(self.combine, [self.lift(item.number) for item in group])
            states.append(select_state(valid, state, self.identity()))
        return pairwise(self.combine, states)


class Folding(Accumulator):
    """The state itself, which serves any reducer for any number of elements."""

    capacity = math.inf

    def __init__(self, reducer: Reducer) -> None:
        self._reducer = reducer
        self.element_cost = reducer.element_cost + reducer.conversion_cost
        self.add_cost = reducer.combine_cost

    @property
    def fields(self) -> tuple[Field, ...]:
        return self._reducer.fields

    def empty(self) -> State:
        return self._reducer.identity()

    def add(self, accumulator: State | None, items: Sequence[Item], seen: Expr) -> State:
        state = self._reducer.fold(items)
        return state if accumulator is None else self._reducer.combine(accumulator, state)

    def settle(self, accumulator: State, origin: Origin | None = None) -> State:
        return accumulator
