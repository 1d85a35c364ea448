"""The interface of a reducer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from axisfold.reducers.accumulators import Accumulator, Origin
from axisfold.reducers.items import Field, Item, State, select_state
from axisfold.reducers.numbers import Number, bits_type
from axisfold.syntax.expressions import F32, F64, Expr, Type, argument, pairwise, to_words
from axisfold.tensors.dtypes import BFLOAT16, FLOAT32, FLOAT64, DType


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
    masked: bool = False
    initial: str | None = None  # the argument that holds one more element
    others: tuple[tuple[str, DType], ...] = ()  # the further inputs that it reads

    @property
    def has_gaps(self) -> bool:
        """Whether outputs may differ in how many elements they get."""
        return self.masked or self.skips_nan

    @property
    def most_elements(self) -> float:
        """For one output, over all chunks."""
        return math.inf

    @property
    def real(self) -> Type:
        dtypes = (self.source, self.result, *dict(self.others).values())
        return F64 if FLOAT64 in dtypes else F32

    @property
    def spans_the_range(self) -> bool:
        """Whether elements may be as large and as small as any number of the `real` type."""
        return self.source in ((FLOAT64,) if self.real is F64 else (FLOAT32, BFLOAT16))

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

    def initial_as(self, dtype: DType) -> Number:
        assert self.initial is not None
        return Number.unpack(dtype, to_words(argument(self.initial, bits_type(dtype))), 0)

    def present(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items, with NaNs marked as absent if they are to be skipped."""
        if not self.skips_nan:
            return items
        return [item._replace(valid=item.valid & ~item.number.is_nan()) for item in items]


class ElementwiseReducer(Reducer):
    """One that gains nothing from seeing several elements at once."""

    @abstractmethod
    def lift(self, item: Item) -> State:
        """The state of one element."""

    def fold(self, items: Sequence[Item]) -> State:
        states = []
        for valid, group in groupby(self.present(items), key=lambda item: item.valid):
            state = pairwise(self.combine, [self.lift(item) for item in group])
            states.append(select_state(valid, state, self.identity()))
        return pairwise(self.combine, states)


class Folding(Accumulator):
    """The state itself, which serves any reducer for any number of elements."""

    capacity = math.inf

    def __init__(self, reducer: Reducer) -> None:
        self._reducer = reducer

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
