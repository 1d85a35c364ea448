"""Count: each element adds to a bin, by integer atomics, so their order leaves no trace."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.stores import store_tile, stored_words
from axisfold.kernels.access.tiles import Bounds, Cell
from axisfold.kernels.bins.homes import HOMES, Cache
from axisfold.kernels.bins.totals import counting
from axisfold.kernels.grid.placement import offset_of, place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.thread.trips import Trips, Visit, Visits
from axisfold.operations.definition import WEIGHTS
from axisfold.planning.counts.specs import MERGED_ELEMENTS, TOTALS, WIDTHS, BinResultSpec, CountSpec
from axisfold.planning.space.jobs import MASK, SINK, SOURCE
from axisfold.planning.space.tiling import WORD_BITS
from axisfold.reducers.numbers import Number, bits_type
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    F32,
    F64,
    TRUE,
    U32,
    U64,
    WORD_VECTORS,
    Expr,
    argument,
    builtin,
    select,
    vector,
)
from axisfold.syntax.floats import opaque, quotient_of
from axisfold.syntax.statements import Memory, Program
from axisfold.tensors.dtypes import FLOAT64

NO_BIN = U32.mask


class _Entry(NamedTuple):
    bin: Expr
    counts: Expr
    amount: Expr


@build_kernel.register
def build_count(spec: CountSpec) -> Program:
    walk = spec.walk
    inputs = {access.name: memory_for(access) for access in walk.inputs}
    sink, edges = _sink(spec), Memory("edges")
    bindings = (*inputs.values(), sink, *[edges] * (spec.table_place == "binding"))
    near_edges = Memory("near_edges", shared_words=spec.keeping.table_words)
    body = Body([memory.name for memory in (*bindings, near_edges)] + ["bins", "tags"])

    body.comment("Find this invocation's rows. One with none still reaches every barrier.")
    placement = place(body, walk, builtin("local_id"))
    home = HOMES[spec.keeping.home](body, spec, placement, sink)
    shared = (*home.shared, *[near_edges] * bool(spec.keeping.table_words))

    def barrier() -> None:
        if shared and walk.workgroup_size > 1:
            body.barrier()

    home.clear()
    table = sink if spec.table_place == "sink" else edges
    if spec.keeping.table_words:
        words, size = argument("table_words"), walk.workgroup_size
        with counting(body, "word_at", builtin("local_id"), words, size) as at:
            body.store(near_edges, at, table[at])
        table = near_edges
    barrier()

    def find(slot: Cell, visit: Visit) -> tuple[Expr, Expr]:
        words = bits_type(spec.finder.dtype).words
        bin, counts = spec.finder.find(
            visit.inputs[SOURCE].number,
            lambda entry: vector([table[entry * words + n] for n in range(words)]),
        )
        if MASK in visit.inputs:
            counts &= visit.inputs[MASK].number.is_nonzero()
        bin, counts = body.let_all(
            ["bin", "counts"], [bin, counts & visit.valid & home.takes(slot)]
        )
        return bin, counts

    if isinstance(home, Cache):
        body.comment("Give the cache to the bins of a sample from all over this workgroup's share.")
        spread = replace(placement, thread=placement.thread * argument("trips") * walk.unroll)

        def propose(visits: Visits) -> None:
            for slot, (visit, *_) in visits.items():
                bin, counts = find(slot, visit)
                with body.when(counts):
                    home.propose(slot, bin)

        Trips(body, replace(walk, loops=False, unroll=1), spread, inputs).run(propose)
        barrier()

    def add(visits: Visits) -> None:
        for slot, own in visits.items():
            weights = (each.inputs.get(WEIGHTS) for each in own)
            amounts = [spec.total.amount(each.number if each else None) for each in weights]
            entries = [_Entry(*find(slot, visit), x) for visit, x in zip(own, amounts, strict=True)]
            for bin, counts, amount in _merged(body, entries) if spec.keeping.merges else entries:
                with body.when(counts):
                    home.add(slot, bin, amount)

    body.comment("Add this thread's share of the elements to their bins.")
    Trips(body, walk, placement, inputs).run(add)
    barrier()
    home.hand_on()
    return Program(_header(spec), walk.workgroup_size, bindings, shared, body.statements())


def _merged(body: Body, entries: Sequence[_Entry]) -> Iterator[_Entry]:
    """Atomics on one word take turns, so the first of a few in each bin brings the sum of all.

    The plan fixes which these are and their order, so the sums have the same bits in every run.
    """
    for start in range(0, len(entries), MERGED_ELEMENTS):
        few = entries[start : start + MERGED_ELEMENTS]
        # What does not count is merged only with its like, so a NaN there reaches no bin.
        bins = [body.let("bin_or_none", select(each.counts, each.bin, NO_BIN)) for each in few]
        is_first = [each.counts for each in few]
        for number, (_, _, total) in enumerate(few):
            for later in range(number + 1, len(few)):
                same = body.let("same", bins[number].equals(bins[later]))
                total = body.let("merged", select(same, total + few[later].amount, total))
                is_first[later] = body.let("is_first", is_first[later] & ~same)
            yield _Entry(bins[number], is_first[number], total)


def _sink(spec: CountSpec) -> Memory:
    if spec.keeping.home == "planes":
        return Memory(SINK, U64, writable=True)
    bits = spec.walk.outputs[0].element_bits
    if spec.finishes and bits >= WORD_BITS:
        return Memory(SINK, WORD_VECTORS[bits // WORD_BITS], writable=True)
    return Memory(SINK, writable=True, atomic=True)


def _header(spec: CountSpec) -> tuple[str, ...]:
    total = spec.total
    words = f"a bin's total in {total.words} words"
    notes = [f"Each output is a row of args.bins bins: {spec.summary}."]
    if spec.table_place == "sink":
        notes.append("The sink starts with the keys at which the bins end.")
    edges = "edges: the keys at which the bins end" * (spec.table_place == "binding")
    return describe(spec, "sums by bin" if total.weight else "counts by bin", notes, words, edges)


@build_kernel.register
def build_bin_results(spec: BinResultSpec) -> Program:
    walk, (writes,) = spec.walk, spec.walk.outputs
    inputs, sink = {each.name: memory_for(each) for each in walk.inputs}, memory_for(writes, True)
    body = Body([*inputs, sink.name])
    placement = place(body, walk, builtin("local_id"))

    def store(visits: Visits) -> None:
        def words_of(cell: Cell) -> Sequence[Expr]:
            assert writes.dtype
            if spec.total:
                size, planes = spec.total.words, (each.inputs[SOURCE] for each in visits[cell])
                words = [word for _, run, at in planes for word in run[at * size :][:size]]
                number = spec.total.finish(words)
            else:
                (visit,) = visits[cell]
                number = _density(*(visit.inputs[name].number for name in (SOURCE, WIDTHS, TOTALS)))
            return stored_words(body, writes, number.cast(writes.dtype))

        address = argument(f"{sink.name}_base") + offset_of(placement.kept, sink.name)
        bounds = Bounds(body, walk, placement.kept, TRUE)
        store_tile(body, walk, sink, writes, address, words_of, bounds)

    Trips(body, walk, placement, inputs).run(store)
    header = describe(spec, spec.summary, states="a bin's total")
    return Program(header, walk.workgroup_size, (*inputs.values(), sink), (), body.statements())


def _density(amount: Number, width: Number, total: Number) -> Number:
    real = F64 if amount.dtype is FLOAT64 else F32
    share = opaque(quotient_of(amount.to_real(real), total.to_real(real)))
    density = Number.real(quotient_of(share, width.to_real(real)))
    return density.or_nan(~amount.is_nonzero() & ~(width.is_nonzero() & total.is_nonzero()))
