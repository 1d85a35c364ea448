"""A radix select across workgroups: a pass counts each digit, and another narrows the searches."""

from collections.abc import Sequence

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.grid.placement import Placement, place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.order.operands import (
    element_of,
    own_slot,
    q_at,
    row_address,
    scattered,
    store_slot,
)
from axisfold.kernels.order.radix import Histogram, Team, digit_of, find_bin, in_leader
from axisfold.kernels.thread.trips import Trips, Visits
from axisfold.planning.order.specs import (
    COUNTS,
    SEARCH_WORDS,
    SEARCHES,
    Counting,
    Finishing,
    Narrowing,
)
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.reducers.ranks import high_first
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    Expr,
    Type,
    argument,
    builtin,
    constant,
    pairwise,
    select,
    to_words,
    vector,
)
from axisfold.syntax.statements import Memory, Program

#: Where each field of a search's record starts.
_PREFIX, _RANK, _COUNT, _HAS_NAN = 0, 2, 4, 6
_RECORDS = "a record for each row"


def _start(spec: KernelSpec, memories: Sequence[Memory]) -> Team:
    body = Body([*(each.name for each in memories), "histograms"])
    return Team(body, spec.walk, place(body, spec.walk, builtin("local_id")))


def _record(placement: Placement, search: Expr, words: int = SEARCH_WORDS) -> Expr:
    return (row_address(placement, SEARCHES) * argument("row_searches") + search) * words


def _read(memory: Memory, first: Expr, type: Type) -> Expr:
    return vector([memory[first + word] for word in range(type.words)])


@build_kernel.register
def build_counting(spec: Counting) -> Program:
    walk, keys, step = spec.walk, spec.keys, spec.digit
    inputs = {each.name: memory_for(each) for each in walk.inputs}
    searches, counts = Memory(SEARCHES), Memory(COUNTS, writable=True, atomic=True)
    bindings = (*inputs.values(), *[searches] * (not step.is_first), counts)
    team = _start(spec, bindings)
    body, placement, bins = team.body, team.placement, 1 << step.bits
    shared, own_words = team.shared("histograms", spec.shared_words), spec.searches * bins
    own_bins = body.let("own_bins", placement.local_team * own_words)

    def prefix_of(number: int) -> list[Expr]:
        if step.is_first:
            return [constant(0)]
        record = _record(placement, argument("first_search") + number, step.search_words)
        prefix = _read(searches, select(placement.has_work, record + _PREFIX, 0), keys.type)
        return high_first(body.let("prefix", prefix))[: step.word + 1]

    prefixes = [prefix_of(number) for number in range(spec.searches)]
    team.share(own_words, lambda number: team.put(shared, own_bins + number, constant(0)))
    team.sync()

    body.comment("Count this digit of the keys that begin as a search's prefix does.")
    has_nan = body.variable("has_nan", constant(0))
    looks_for_nan = step.is_first and keys.dtype.is_float and not spec.skips_nan

    def count(visits: Visits) -> None:
        (row,) = visits.values()
        for visit in row:
            element, present = element_of(visit, spec.skips_nan)
            key = high_first(body.let("key", keys.of(element.bits)))
            if looks_for_nan:
                body.assign(has_nan, select(present & element.is_nan(), 1, has_nan))
            for number, prefix in enumerate(prefixes):
                digit, matches = digit_of(key, prefix, argument("shift"), argument("bins"))
                digit = body.let("digit", digit)
                with body.when(present if step.is_first else present & matches):
                    team.update("add", shared, own_bins + digit + number * bins, constant(1))

    Trips(body, walk, placement, inputs).run(count)
    team.sync()

    body.comment("Add the team's counts to its row's.")
    words = step.count_type.words
    row = body.let("row_start", row_address(placement, COUNTS) * argument("row_words"))
    first = body.let("first_bin", row + argument("first_search") * (bins * words))

    def add(number: Expr) -> None:
        own, index = body.let("own_count", shared[own_bins + number]), first + number * words
        with body.when(own.differs(0)):
            if words == 1:
                body.emit("atomic_add", counts, index, own)
                return
            earlier = body.let("earlier", counts.update("add", index, own))
            with body.when(earlier + own < own):
                body.emit("atomic_add", counts, index + 1, constant(1))

    team.share(own_words, add)
    if looks_for_nan:
        with body.when(has_nan.differs(0)):
            body.emit("atomic_or", counts, row + argument("row_words") - words, constant(1))
    header = describe(spec, "the histograms of a radix select", states=_RECORDS)
    return Program(header, walk.workgroup_size, bindings, (shared,), body.statements())


@build_kernel.register
def build_narrowing(spec: Narrowing) -> Program:
    quantiles, step, type = spec.quantiles, spec.digit, spec.digit.count_type
    counts, searches = Memory(COUNTS), Memory(SEARCHES, writable=True, atomic=True)
    totals = Memory("exchange", shared_words=spec.shared_words)
    team = _start(spec, [counts, searches, totals])
    body, placement, slot = team.body, team.placement, own_slot(team.placement)
    search = body.let("search", argument("first_q") * quantiles.sides + slot)
    own_row = select(placement.has_work, row_address(placement, COUNTS), 0)
    row = body.let("row_start", own_row * argument("row_words"))
    first = body.let("own_bins", row if step.is_first else row + (search << step.bits) * type.words)
    histogram = Histogram(
        step.bits, lambda n: _read(counts, first + n * type.words, type), totals, constant(0)
    )

    def write(field: Expr, value: Expr) -> None:
        for number, word in enumerate(to_words(value)):
            team.put(searches, field + number, word)

    with in_leader(team, histogram) as groups, body.when(placement.has_work):
        record, key_type = body.let("record", _record(placement, search)), quantiles.keys.type
        if step.is_first:
            count = body.let("count", pairwise(Expr.__add__, groups))
            at = quantiles.place(count, q_at(quantiles, slot // quantiles.sides, spec.q_count))
            is_second = at.is_between & (slot % quantiles.sides).differs(0)
            rank, prefix = at.rank + select(is_second, constant(1, type), 0), constant(0, key_type)
            write(record + _COUNT, count)
            write(record + _HAS_NAN, counts[row + argument("row_words") - type.words])
        else:
            rank = _read(searches, record + _RANK, type)
            prefix = body.let("prefix", _read(searches, record + _PREFIX, key_type))
        rank = body.let("rank", rank)
        digit, before = find_bin(body, histogram, groups, rank)
        words = high_first(prefix)
        words[step.word] |= (digit & argument("bins") - 1) << argument("shift")
        write(record + _PREFIX, vector(words[::-1]))
        write(record + _RANK, rank - before)
    notes = ["Each workgroup finds the next digit of one search."]
    header = describe(spec, "a step of a radix select", notes, states=_RECORDS)
    return Program(
        header, spec.walk.workgroup_size, (counts, searches), (totals,), body.statements()
    )


@build_kernel.register
def build_finishing(spec: Finishing) -> Program:
    quantiles, searches, sink = spec.quantiles, Memory(SEARCHES), scattered(spec.walk.outputs[0])
    team = _start(spec, [searches, sink])
    body, placement = team.body, team.placement
    with body.when(placement.has_work):
        slot = body.let("slot", argument("first_q") + own_slot(placement))
        record = body.let("record", _record(placement, slot * quantiles.sides))
        count = body.let("count", _read(searches, record + _COUNT, spec.count_type))
        keys = [
            body.let("key", _read(searches, record + side * SEARCH_WORDS, quantiles.keys.type))
            for side in range(quantiles.sides)
        ]
        at = quantiles.place(count, q_at(quantiles, own_slot(placement), spec.q_count))
        is_undefined = count.equals(0) | searches[record + _HAS_NAN].differs(0)
        store_slot(body, placement, sink, slot, quantiles.value(keys, at, is_undefined))
    header = describe(spec, "quantiles from their keys", states=_RECORDS)
    return Program(header, spec.walk.workgroup_size, (searches, sink), (), body.statements())
