"""Putting a row's k candidates in order: each thread counts those that are better than its own."""

from collections.abc import Callable

from axisfold.kernels.grid.placement import place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.order.operands import (
    candidate_key,
    own_slot,
    row_address,
    scattered,
    split_candidate,
    store_best,
)
from axisfold.planning.order.specs import Ordering
from axisfold.planning.space.jobs import SOURCE
from axisfold.reducers.numbers import Number
from axisfold.reducers.ranks import precedes
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    WORD_VECTORS,
    Expr,
    argument,
    builtin,
    minimum,
    select,
    to_words,
)
from axisfold.syntax.statements import Memory, Program

LOADS_IN_FLIGHT = 8


@build_kernel.register
def build_ordering(spec: Ordering) -> Program:
    walk, best, words = spec.walk, spec.best, spec.best.candidate_words
    source = Memory(SOURCE, WORD_VECTORS.get(words, WORD_VECTORS[1]))
    outputs = [(each, scattered(each)) for each in walk.outputs]
    bindings = (source, *(memory for _, memory in outputs))
    body = Body([each.name for each in bindings])
    placement = place(body, walk, builtin("local_id"))
    first, loads = (
        body.let("row_start", row_address(placement, SOURCE)),
        words // source.element.words,
    )

    def candidate(slot: Expr) -> list[Expr]:
        loaded = (body.let("candidate", source[(first + slot) * loads + n]) for n in range(loads))
        return [word for each in loaded for word in to_words(each)]

    with body.when(placement.has_work):
        slot, length = own_slot(placement), argument("group_length")
        own = candidate(slot)
        key = [body.let("own_key", word) for word in candidate_key(best, own)]
        start = body.let("group_start", slot // length * length)
        end = body.let("group_end", minimum(start + length, argument("k")))
        count = _count_in_runs if spec.merges_runs else _count_each
        rank = count(body, start, end, lambda n: precedes(candidate_key(best, candidate(n)), key))
        if walk.outputs[0].dtype is None:
            index = body.let(
                "candidate_at", (row_address(placement, bindings[1].name) + rank) * words
            )
            for number, word in enumerate(own):
                body.store(bindings[1], index + number, word)
        else:
            bits, position = split_candidate(best, own)
            store_best(body, placement, outputs, rank, Number(best.keys.dtype, bits), position)
    notes = ["Each thread moves one candidate to its rank among args.group_length of them."]
    header = describe(spec, "the order of top_k", notes, states="bits, position")
    return Program(header, walk.workgroup_size, bindings, (), body.statements())


def _count_each(body: Body, start: Expr, end: Expr, is_better: Callable[[Expr], Expr]) -> Expr:
    rank, other = body.variable("rank", start), body.variable("other", start)
    with body.while_(other < end):
        others = [other + n for n in range(LOADS_IN_FLIGHT)]
        better = [(each < end) & is_better(minimum(each, end - 1)) for each in others]
        total = sum((select(each, 1, 0) for each in better), rank)
        body.assign_all([rank, other], [total, other + LOADS_IN_FLIGHT])
    return rank


def _count_in_runs(body: Body, start: Expr, end: Expr, is_better: Callable[[Expr], Expr]) -> Expr:
    """By a binary search of each. Their length is a power of two."""
    length = argument("run_length")
    rank, run = body.variable("rank", start), body.variable("run_start", start)
    with body.while_(run < end):
        stop = body.let("run_end", minimum(run + length, end))
        passed, leap = body.variable("passed", run), body.variable("leap", length)
        with body.while_(leap > 0):
            probe = body.let("probe", passed + leap)
            goes_on = (probe <= stop) & is_better(minimum(probe, stop) - 1)
            body.assign_all([passed, leap], [select(goes_on, probe, passed), leap >> 1])
        body.assign_all([rank, run], [rank + (passed - run), run + length])
    return rank
