"""A thread sorts a whole row in its registers, by a fixed network of comparisons."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import TypeVar

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.stores import store_tile, stored_words
from axisfold.kernels.access.tiles import Bounds, Cell
from axisfold.kernels.grid.placement import place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.order.operands import element_of, q_at, row_address, scattered, store_best
from axisfold.kernels.thread.trips import Trips, Visit, Visits
from axisfold.planning.order.specs import SortedQuantiles, SortedTopK
from axisfold.planning.space.jobs import SOURCE
from axisfold.reducers.numbers import Number
from axisfold.reducers.ranks import Place, high_first, precedes
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    BOOL,
    FALSE,
    TRUE,
    Expr,
    argument,
    builtin,
    constant,
    maximum,
    minimum,
    pairwise,
    select,
)
from axisfold.syntax.statements import Program

T = TypeVar("T")


def comparators(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, which sorts any count."""
    top = span = 1 << (count - 1).bit_length() >> 1
    while span:
        reach, side, gap = top, 0, span
        while gap:
            yield from ((n, n + gap) for n in range(count - gap) if n & span == side)
            gap, reach, side = reach - span, reach // 2, span
        span //= 2


def _sorted(items: Sequence[T], in_order: Callable[[T, T], tuple[T, T]]) -> list[T]:
    """The builder drops the comparisons on which no result depends."""
    items = list(items)
    for low, high in comparators(len(items)):
        items[low], items[high] = in_order(items[low], items[high])
    return items


@build_kernel.register
def build_sorted_quantiles(spec: SortedQuantiles) -> Program:
    walk, (writes,) = spec.walk, spec.walk.outputs
    inputs = {each.name: memory_for(each) for each in walk.inputs}
    sink = memory_for(writes, writable=True)
    body = Body([*inputs, sink.name])
    placement = place(body, walk, builtin("local_id"))

    def store(visits: Visits) -> None:
        rows = {cell: _quantiles_of(body, spec, row) for cell, row in visits.items()}

        def words_of(number: int, cell: Cell) -> Sequence[Expr]:
            return stored_words(body, writes, rows[cell][number])

        bounds = Bounds(body, walk, placement.kept, TRUE)
        for number in range(spec.q_count):
            offset = (argument("first_q") + number) * argument("sink_slot_stride")
            address = row_address(placement, sink.name) + offset
            store_tile(body, walk, sink, writes, address, partial(words_of, number), bounds)

    Trips(body, walk, placement, inputs).run(store)
    header = describe(spec, "quantiles", ["Each thread sorts its rows in registers."])
    return Program(header, walk.workgroup_size, (*inputs.values(), sink), (), body.statements())


def _quantiles_of(body: Body, spec: SortedQuantiles, row: Sequence[Visit]) -> list[Number]:
    quantiles, keys = spec.quantiles, spec.quantiles.keys
    elements = [element_of(visit, quantiles.skips_nan) for visit in row]

    def in_order(a: Expr, b: Expr) -> tuple[Expr, Expr]:
        return body.let("lesser", minimum(a, b)), body.let("greater", maximum(a, b))

    unsorted = [body.let("key", select(there, keys.of(x.bits), -1)) for x, there in elements]
    ordered, is_undefined = _sorted(unsorted, in_order), FALSE
    if quantiles.spreads_nan and spec.ranks:
        is_undefined = keys.number(pairwise(maximum, unsorted)).is_nan()
    elif quantiles.spreads_nan:
        is_undefined = pairwise(operator.or_, [there & x.is_nan() for x, there in elements])
    results = []
    for number, ranks in enumerate(spec.ranks or ()):
        weights = (argument(f"{name}{number}", quantiles.real) for name in ("weight", "own_weight"))
        at = Place(constant(ranks[0]), constant(ranks[0] != ranks[-1], BOOL), *weights)
        results.append(quantiles.value([ordered[rank] for rank in ranks], at, is_undefined))
    if spec.ranks:
        return results
    count = body.let("count", pairwise(Expr.__add__, [select(each, 1, 0) for _, each in elements]))
    for number in range(spec.q_count):
        at = quantiles.place(count, q_at(quantiles, constant(number), spec.q_count))
        rank = body.let("rank", at.rank)
        sides = [_item_at(ordered[side:] or ordered, rank) for side in range(quantiles.sides)]
        results.append(quantiles.value(sides, at, is_undefined | count.equals(0)))
    return results


def _item_at(items: Sequence[Expr], index: Expr) -> Expr:
    def take(found: Expr, number: int) -> Expr:
        return select(index.equals(number), items[number], found)

    return reduce(take, range(1, len(items)), items[0])


@build_kernel.register
def build_sorted_top_k(spec: SortedTopK) -> Program:
    walk, keys = spec.walk, spec.best.keys
    source = memory_for(walk.inputs[0])
    outputs = [(each, scattered(each)) for each in walk.outputs]
    bindings = (source, *(memory for _, memory in outputs))
    body = Body([each.name for each in bindings])
    placement = place(body, walk, builtin("local_id"))

    def in_order(a: list[Expr], b: list[Expr]) -> tuple[list[Expr], list[Expr]]:
        """Each is the words of a key, a position, and then the element's bits."""
        stays, pairs = body.let("stays", precedes(a[:-1], b[:-1])), list(zip(a, b, strict=True))
        better = [body.let("better", select(stays, x, y)) for x, y in pairs]
        return better, [body.let("worse", select(stays, y, x)) for x, y in pairs]

    def store(visits: Visits) -> None:
        (row,), items = visits.values(), []
        for position, visit in enumerate(row):
            bits = visit.inputs[SOURCE].number.bits
            key = body.let("key", keys.best_first(bits, spec.best.largest))
            items.append([*high_first(key), constant(position), bits])
        for slot, (*_, index, bits) in enumerate(_sorted(items, in_order)[: spec.k]):
            store_best(body, placement, outputs, constant(slot), Number(keys.dtype, bits), index)

    Trips(body, walk, placement, {SOURCE: source}).run(store)
    header = describe(spec, "top_k", ["Each thread sorts its row in registers."])
    return Program(header, walk.workgroup_size, bindings, (), body.statements())
