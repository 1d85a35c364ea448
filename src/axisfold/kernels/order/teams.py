"""A team finds the quantiles of its row, or the k best of its stretch."""

from collections.abc import Sequence

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.grid.placement import place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.order.elements import Elements
from axisfold.kernels.order.operands import (
    candidate_key,
    element_of,
    q_at,
    row_address,
    scattered,
    store_slot,
)
from axisfold.kernels.order.radix import Team
from axisfold.kernels.order.search import Found, TeamSearch
from axisfold.kernels.thread.trips import Visit
from axisfold.planning.order.specs import CANDIDATES, TeamQuantiles, TeamSelect, TeamTopK
from axisfold.planning.space.jobs import MASK, SOURCE
from axisfold.reducers.ranks import high_first, precedes
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    TRUE,
    U32,
    Expr,
    argument,
    builtin,
    constant,
    maximum,
    minimum,
    select,
    to_words,
    vector,
)
from axisfold.syntax.statements import Memory, Program
from axisfold.syntax.wide import widen

#: Among a team's spare words.
_COUNT, _NANS, _FIRST_KEY = range(3)


def _start(spec: TeamSelect, bindings: Sequence[Memory]) -> tuple[Team, TeamSearch]:
    body = Body([*(each.name for each in bindings), "histograms", "exchange"])
    team = Team(body, spec.walk, place(body, spec.walk, builtin("local_id")))
    return team, TeamSearch(team, spec)


def _notes(spec: TeamSelect) -> list[str]:
    keys = "It reads its keys for each digit" if spec.walk.loops else "Its keys stay in registers"
    return [f"A team of {spec.walk.threads} selects by digits of {spec.digit_bits} bits. {keys}."]


@build_kernel.register
def build_team_quantiles(spec: TeamQuantiles) -> Program:
    walk, quantiles, keys = spec.walk, spec.quantiles, spec.quantiles.keys
    inputs, sink = {each.name: memory_for(each) for each in walk.inputs}, scattered(walk.outputs[0])
    team, search = _start(spec, [*inputs.values(), sink])
    body = team.body

    body.comment("Load the keys, and count those that take part and those that are NaN.")
    is_counted = MASK in inputs or (quantiles.skips_nan and keys.dtype.is_float)
    own = {name: body.variable(name, constant(0)) for name in ("own_count", "own_nans")}

    def key_words(visit: Visit) -> list[Expr]:
        number, present = element_of(visit, quantiles.skips_nan)
        return high_first(select(present, keys.of(number.bits), -1).named("key"))

    def take_census(visit: Visit) -> None:
        number, present = element_of(visit, quantiles.skips_nan)
        for total, holds in zip(own.values(), (present, present & number.is_nan()), strict=True):
            body.assign(total, total + select(holds, 1, 0))

    has_census = is_counted or quantiles.spreads_nan
    elements = Elements(
        team, inputs, keys.type.words, key_words, take_census if has_census else None
    )
    totals = [argument("count"), constant(0)]
    needed = [_COUNT] * is_counted + [_NANS] * quantiles.spreads_nan
    for number in needed:
        total = [*own.values()][number]
        with body.when(total.differs(0)):
            team.update("add", search.counts, search.total(number), total)
    if needed:
        team.sync()
    for number in needed:
        totals[number] = body.let("team_total", search.counts[search.total(number)])
    count, nans = totals

    body.comment("Narrow the keys down to each quantile's.")
    number_of_q = body.variable("q_number", constant(0))
    with body.while_(number_of_q < spec.q_count):
        at = quantiles.place(count, q_at(quantiles, number_of_q, spec.q_count))
        with body.when(team.leads):
            for word in range(quantiles.sides * keys.type.words):
                team.put(search.counts, search.total(_FIRST_KEY + word), constant(-1))
        found = search.narrow(
            lambda count_key: elements.each(lambda _, key: count_key(key)),
            [constant(bits) for bits in keys.word_bits],
            at.rank,
            lambda _, matching: matching <= 1,
        )
        sides = _least_from(team, search, elements, found, quantiles.sides)
        with body.when(team.leads & team.placement.has_work):
            sides[-1] = select(found.rank + 1 < found.matching, sides[0], sides[-1])
            value = quantiles.value(sides, at, count.equals(0) | nans.differs(0))
            store_slot(body, team.placement, sink, argument("first_q") + number_of_q, value)
        body.assign(number_of_q, number_of_q + 1)
    header, bindings = describe(spec, "quantiles", _notes(spec)), (*inputs.values(), sink)
    return Program(header, walk.workgroup_size, bindings, search.shared, body.statements())


def _least_from(
    team: Team, search: TeamSearch, elements: Elements, found: Found, sides: int
) -> list[Expr]:
    """For the first thread: the least key that was found, and the least after all of those."""
    body = team.body
    low, high = vector(found.low[::-1]), vector(found.high[::-1])
    starts = [body.let("least_wanted", each) for each in (low, high + 1)[:sides]]
    # A key below the start wraps round to the far end.
    gaps = [body.variable("least_gap", constant(-1, low.type)) for _ in starts]

    def lower(_: Expr, key: Sequence[Expr]) -> None:
        for gap, start in zip(gaps, starts, strict=True):
            body.assign(gap, minimum(gap, vector(key[::-1]) - start))

    elements.each(lower)
    words = low.type.words
    places = [
        [search.total(_FIRST_KEY + n * words + w) for w in range(words)] for n in range(sides)
    ]
    for word in reversed(range(words)):
        for gap, own in zip(gaps, places, strict=True):
            is_last = word + 1 == words
            with body.when(TRUE if is_last else gap[1].equals(search.counts[own[1]])):
                team.update("min", search.counts, own[word], gap[word])
        team.sync()
    pairs = zip(starts, places, strict=True)
    return [start + vector([search.counts[n] for n in own]) for start, own in pairs]


@build_kernel.register
def build_team_top_k(spec: TeamTopK) -> Program:
    walk, best, keys = spec.walk, spec.best, spec.best.keys
    source, candidates = memory_for(walk.inputs[0]), Memory(CANDIDATES, writable=True)
    team, search = _start(spec, [source, candidates])
    body, placement, k = team.body, team.placement, argument("k")
    reads_candidates, key_words = walk.inputs[0].dtype is None, keys.type.words
    tie_words = best.position_type.words if reads_candidates else 1

    def words_of(visit: Visit) -> list[Expr]:
        """The key, a candidate's position, and the element's bits."""
        loaded = visit.inputs[SOURCE]
        if reads_candidates:
            words = loaded.words[loaded.place * best.candidate_words :]
            key, bits = candidate_key(best, words), words[:key_words]
            present = visit.valid & key[key_words].differs(-1)
        else:
            element = loaded.number.bits.named("element")
            key, bits = high_first(keys.best_first(element, best.largest)), to_words(element)
            present = visit.valid
        return [*(select(present, word, -1) for word in key), *bits]

    def whole_key(number: Expr, words: Sequence[Expr]) -> Sequence[Expr]:
        return words[:-key_words] if reads_candidates else [*words[:key_words], number]

    body.comment("Find the k-th key. Among equal ones, the lower position comes first.")
    held_words = 2 * key_words + tie_words * reads_candidates
    elements = Elements(team, {SOURCE: source}, held_words, words_of)
    minima = Memory("minima", shared_words=spec.screened_trips)
    if spec.screened_trips:
        # The k-th of the trips' minima has k keys up to it, so no later key is wanted.
        first_word = [constant(keys.word_bits[0])]
        elements.screen(
            minima, lambda each: search.narrow(each, first_word, k - 1, _takes_all).high[0]
        )
    ties = argument("tie_bits")
    tie_bits = [ties] if tie_words == 1 else [maximum(ties, 32) - 32, constant(32)]
    found = search.narrow(
        lambda count_key: elements.each(lambda *element: count_key(whole_key(*element))),
        [*map(constant, keys.word_bits), *tie_bits],
        k - 1,
        _takes_all,
    )

    body.comment("Write out the elements up to it, in any order. All ones mark a spare place.")
    start = body.let("stretch_start", placement.split * argument("stretch"))
    length = body.let("length_left", select(placement.has_work, argument("count") - start, 0))
    first = body.let("first_candidate", row_address(placement, CANDIDATES) + placement.split * k)

    def store(slot: Expr, words: Sequence[Expr]) -> None:
        index = body.let("candidate_at", (first + slot) * best.candidate_words)
        for number, word in enumerate(words):
            body.store(candidates, index + number, word)

    def keep(number: Expr, words: Sequence[Expr]) -> None:
        key = whole_key(number, words)
        is_kept, position = precedes(key, found.high, or_equals=True), vector(key[key_words:][::-1])
        if not reads_candidates:
            is_kept &= number < length
            offset = start + number if best.position_type is U32 else widen(start + number)
            position = argument("origin", best.position_type) + offset
        with body.when(is_kept):
            store(_next_slot(team, search), [*words[-key_words:], *to_words(position)])

    elements.each(keep)
    team.sync()
    spare = body.variable("spare", search.counts[search.total(_COUNT)] + placement.thread)
    with body.while_(placement.has_work & (spare < k)):
        store(spare, [constant(-1)] * best.candidate_words)
        body.assign(spare, spare + walk.threads)
    header = describe(spec, "the candidates of top_k", _notes(spec), states="bits, position")
    shared = (*search.shared, *[minima] * bool(spec.screened_trips))
    return Program(header, walk.workgroup_size, (source, candidates), shared, body.statements())


def _takes_all(rank: Expr, matching: Expr) -> Expr:
    return matching <= rank + 1


def _next_slot(team: Team, search: TeamSearch) -> Expr:
    body, counter = team.body, search.total(_COUNT)
    if not team.is_alone:
        return body.let("slot", search.counts.update("add", counter, constant(1)))
    slot = body.let("slot", search.counts[counter])
    team.put(search.counts, counter, slot + 1)
    return slot
