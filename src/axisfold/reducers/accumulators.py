"""What a thread keeps while it loops, where that can be cheaper than a state that merges."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from axisfold.reducers.items import Field, Item, State
from axisfold.syntax.expressions import Expr, constant


class Origin(NamedTuple):
    """Where an accumulator's elements came from."""

    has_any: Expr
    #: From an element's number among those added, to its position among those reduced.
    position_of: Callable[[Expr], Expr]


class Accumulator(ABC):
    """Takes up to `capacity` elements of one output, and then settles into a reducer's state."""

    capacity: float

    @property
    @abstractmethod
    def fields(self) -> tuple[Field, ...]: ...

    def empty(self) -> State:
        return tuple(constant(0, field.type) for field in self.fields)

    @abstractmethod
    def add(self, accumulator: State | None, items: Sequence[Item], seen: Expr) -> State:
        """`seen` counts the items of earlier calls, absent ones too."""

    @abstractmethod
    def settle(self, accumulator: State, origin: Origin | None = None) -> State:
        """Only an accumulator of positions needs `origin`."""

    def fold(self, items: Sequence[Item]) -> State:
        return self.settle(self.add(None, items, constant(0)))
