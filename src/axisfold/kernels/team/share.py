"""Giving all of a team's threads the results that its thread 0 has."""

import itertools
from collections.abc import Callable, Mapping

from axisfold.kernels.access.tiles import Cell
from axisfold.kernels.grid.placement import Placement
from axisfold.planning.schedule.spec import ReduceSpec
from axisfold.reducers.numbers import Number
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, builtin, intrinsic, to_words, vector
from axisfold.syntax.statements import Memory

Results = Mapping[Cell, Mapping[str, Number]]


def share_results(
    body: Body, spec: ReduceSpec, placement: Placement, results: Results, shared: Memory, first: int
) -> dict[Cell, dict[str, Number]]:
    """Shared memory is free for this from its word `first` on."""

    def each_word(change: Callable[[Expr], Expr]) -> dict[Cell, dict[str, Number]]:
        return {
            slot: {
                name: Number(x.dtype, body.let(name, vector([*map(change, to_words(x.bits))])))
                for name, x in numbers.items()
            }
            for slot, numbers in results.items()
        }

    if spec.shares_by_shuffles:
        leader = builtin("subgroup_lane") - placement.thread * spec.walk.thread_step
        return each_word(lambda word: intrinsic("subgroup_read", word, leader))
    if spec.shared_states == 1:
        return each_word(lambda word: word)
    with body.when(placement.thread.equals(0)):
        numbers = (number for each in results.values() for number in each.values())
        words = [word for each in numbers for word in to_words(body.let("result", each.bits))]
        for place, word in zip(itertools.count(first, spec.walk.teams), words):
            body.store(shared, placement.local_team + place, word)
    body.barrier()
    places = itertools.count(first, spec.walk.teams)
    return each_word(lambda _: shared[placement.local_team + next(places)])
