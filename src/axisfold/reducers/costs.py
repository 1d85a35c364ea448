"""The instructions that a reducer needs, counted from the expressions that it builds."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from axisfold.reducers.accumulators import Accumulator
from axisfold.reducers.base import Folding, Reducer
from axisfold.reducers.items import Field, Item, State
from axisfold.reducers.numbers import Number, bits_type
from axisfold.reducers.positions import Position
from axisfold.syntax.cost import instruction_count
from axisfold.syntax.expressions import TRUE, U32, Expr, constant, placeholder
from axisfold.tensors.dtypes import DType

#: An element's cost is what doubling this many adds for each, so what they share is left out.
SAMPLED_ELEMENTS = 4


class LoopCost(NamedTuple):
    element: float
    trip: float  # to add a trip's elements to what the thread has


class Costs(NamedTuple):
    accumulating: LoopCost
    folding: LoopCost  # where a thread keeps the state itself
    combine: float
    finish: float


@lru_cache(maxsize=1024)
def costs_of(reducers: Sequence[Reducer], in_order: bool) -> Costs:
    """Those of all these reducers together."""
    combined: list[Expr] = []
    finished = []
    for number, reducer in enumerate(reducers):
        a, b = (_state(f"{side}{number}", reducer.fields) for side in "ab")
        combined += reducer.combine(a, b)
        finished.append(reducer.finish(a).cast(reducer.result).bits)
    return Costs(
        _loop_cost([(each, each.accumulator(in_order)) for each in reducers]),
        _loop_cost([(each, Folding(each)) for each in reducers]),
        instruction_count(combined),
        instruction_count(finished),
    )


def _loop_cost(pairs: Sequence[tuple[Reducer, Accumulator]]) -> LoopCost:
    def adding(elements: int, is_first: bool) -> int:
        values: list[Expr] = []
        for number, (reducer, accumulator) in enumerate(pairs):
            so_far = None if is_first else _state(f"own{number}", accumulator.fields)
            seen = constant(0) if is_first else placeholder("seen", U32)
            values += accumulator.add(so_far, [_item(reducer, n) for n in range(elements)], seen)
        return instruction_count(values)

    few = adding(SAMPLED_ELEMENTS, is_first=False)
    return LoopCost(
        (adding(2 * SAMPLED_ELEMENTS, is_first=False) - few) / SAMPLED_ELEMENTS,
        few - adding(SAMPLED_ELEMENTS, is_first=True),
    )


def _state(prefix: str, fields: Sequence[Field]) -> State:
    return tuple(placeholder(f"{prefix}_{field.name}", field.type) for field in fields)


def _item(reducer: Reducer, index: int) -> Item:
    def number(name: str, dtype: DType) -> Number:
        return Number(dtype, placeholder(f"{name}{index}", bits_type(dtype)))

    position_type = reducer.position_type if isinstance(reducer, Position) else U32
    others = {name: number(name, dtype) for name, dtype in reducer.others}
    position = placeholder(f"position{index}", position_type)
    return Item(number("source", reducer.source), TRUE, position, others)
