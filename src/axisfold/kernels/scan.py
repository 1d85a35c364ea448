"""Scan: a team goes along its stretch, and stores at each place the state of all before it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.stores import store_tile, stored_words
from axisfold.kernels.access.tiles import (
    Bounds,
    Cell,
    States,
    cell_in,
    cells_along,
    kept_axes,
    slot_of,
)
from axisfold.kernels.grid.placement import Placement, place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.team.prefix import NOTHING, across_clusters, joined, within_clusters
from axisfold.kernels.thread.stretch import Stretch, Tile, by_cell, load_tile
from axisfold.kernels.thread.trips import Loaded
from axisfold.planning.schedule.scan_spec import ScanSpec
from axisfold.planning.space.tiling import WORD_BITS
from axisfold.reducers.items import Item, State, select_state
from axisfold.reducers.running import Running
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import Expr, argument, builtin, constant
from axisfold.syntax.statements import Memory, Program


@build_kernel.register
def build_scan(spec: ScanSpec) -> Program:
    walk = spec.walk
    source, *starts = (memory_for(access) for access in walk.inputs)
    sink, *ends = (memory_for(access, writable=True) for access in walk.outputs)
    bindings = (source, *starts, sink, *ends)
    exchange = Memory("exchange", shared_words=spec.shared_words)
    body = Body([memory.name for memory in (*bindings, exchange)])

    body.comment("Find this invocation's rows. One with none still reaches every barrier.")
    placement = place(body, walk, builtin("local_id"))
    if walk.is_split:  # The last split goes first: its elements may still be in the cache.
        split = body.let("own_split", argument("splits") - 1 - placement.split)
        placement = replace(placement, split=split)
    bounds = Bounds(body, walk, placement.kept, placement.has_work)
    own = Tile(placement.kept, bounds, bounds)
    carries = _carries(body, spec, placement, own, starts)

    trip = _Trip(body, spec, placement, carries, sink, exchange)
    Stretch(body, spec, placement, source).run(trip.scan)

    for memory, access in zip(ends, walk.outputs[1:], strict=True):
        body.comment("Leave the carries for the next chunk.")
        words = {slot: spec.reducers.to_words(carry) for slot, carry in carries.items()}
        with body.when(placement.thread.equals(0)):
            bounds = Bounds(body, walk, placement.kept, placement.has_work)
            store_tile(body, walk, memory, access, own.address(access), words.__getitem__, bounds)

    shared = (exchange,) * bool(spec.shared_words)
    return Program(_header(spec), walk.workgroup_size, bindings, shared, body.statements())


def _carries(
    body: Body, spec: ScanSpec, placement: Placement, own: Tile, starts: Sequence[Memory]
) -> States:
    """Variables for all that came before, alike in every thread of a team."""
    walk, running = spec.walk, Running(spec.reducers)
    firsts = dict.fromkeys(cells_along(walk, kept_axes(walk)), running.of(spec.reducers.identity()))
    for memory, access in zip(starts, walk.inputs[1:], strict=True):
        address = own.address(access) + placement.split * argument("split_stride")
        loaded = by_cell(walk, access, load_tile(body, walk, memory, access, address, own.inside))
        firsts = {slot: running.from_words(_state_words(loaded[slot])) for slot in firsts}
    names = [f"carry_{field.name}" for field in running.fields]
    return {slot: tuple(map(body.variable, names, first)) for slot, first in firsts.items()}


def _state_words(loaded: Loaded) -> Sequence[Expr]:
    count = loaded.access.element_bits // WORD_BITS
    return loaded.words[loaded.place * count :][:count]


class _Trip:
    """A prefix is the carry, then earlier clusters, turns and threads, then the tile's own."""

    def __init__(
        self,
        body: Body,
        spec: ScanSpec,
        placement: Placement,
        carries: States,
        sink: Memory,
        exchange: Memory,
    ) -> None:
        self._body, self._spec, self._placement = body, spec, placement
        self._carries, self._sink, self._exchange = carries, sink, exchange
        self._joined = partial(joined, body, spec.reducers)
        self._cells = cells_along(spec.walk, range(len(spec.walk.axes)))[:: 1 - 2 * spec.reverse]

    def scan(self, tiles: Sequence[Tile], loaded: Sequence[Mapping[Cell, Loaded]]) -> None:
        body, spec, running = self._body, self._spec, Running(self._spec.reducers)
        body.comment("Scan each tile, and then the tiles of this thread's cluster.")
        scanned = list(map(self._scan_tile, tiles, loaded))
        states = [state for _, own in scanned for state in own.values()]
        prefixes = iter(within_clusters(body, spec, self._placement, states, self._exchange))
        totals, turns = dict[Cell, State](), []
        for tile, (within, own) in zip(tiles, scanned, strict=True):
            earlier = {}
            for slot, (before, total) in zip(own, prefixes, strict=False):
                earlier[slot] = totals.get(slot, NOTHING), before
                totals[slot] = self._joined("turns", totals.get(slot, NOTHING), total)
            turns.append((tile, earlier, within))

        body.comment("Add what comes before the cluster, and store.")
        own_totals = [totals[slot] for slot in self._carries]
        team = across_clusters(body, spec, self._placement, own_totals, self._exchange)
        follows = spec.walk.loops or len(spec.walk.inputs) > 1
        bases = {
            slot: self._joined("base", running.state(carry) if follows else NOTHING, prefix.before)
            for (slot, carry), prefix in zip(self._carries.items(), team, strict=True)
        }
        for tile, earlier, within in turns:
            firsts = {slot: self._joined("start", *earlier[slot], bases[slot]) for slot in bases}
            self._store(tile, firsts, within)
        for carry, prefix in zip(self._carries.values(), team, strict=True):
            after = running.add(carry, prefix.total) if follows else running.of(prefix.total)
            body.assign_all(carry, after)

    def _scan_tile(
        self, tile: Tile, elements: Mapping[Cell, Loaded]
    ) -> tuple[dict[Cell, State], States]:
        """Each cell's prefix within the tile, and each slot's total."""
        within, totals = dict[Cell, State](), dict[Cell, State]()
        for cell in self._cells:
            slot = slot_of(self._spec.walk, cell)
            before = totals.get(slot, NOTHING)
            totals[slot] = self._joined("within", before, self._lifted(tile, elements, cell))
            within[cell] = before if self._spec.exclusive else totals[slot]
        return within, totals

    def _lifted(self, tile: Tile, elements: Mapping[Cell, Loaded], cell: Cell) -> State:
        reducers, reads = self._spec.reducers, self._spec.walk.inputs[0]
        loaded, valid = elements[cell_in(reads, cell)], tile.counted.contains(cell)
        if reads.dtype is not None:
            return reducers.fold([Item(loaded.number, valid, constant(0))])
        return select_state(valid, reducers.from_words(_state_words(loaded)), reducers.identity())

    def _store(self, tile: Tile, firsts: States, within: Mapping[Cell, State]) -> None:
        body, walk, reducers = self._body, self._spec.walk, self._spec.reducers
        writes = walk.outputs[0]

        def words_of(cell: Cell) -> Sequence[Expr]:
            prefix = self._joined("prefix", firsts[slot_of(walk, cell)], within[cell])
            prefix = prefix or reducers.identity()
            if writes.dtype is None:
                return reducers.to_words(prefix)
            return stored_words(body, writes, reducers.finish(prefix, 0, {}))

        store_tile(body, walk, self._sink, writes, tile.address(writes), words_of, tile.inside)


def _header(spec: ScanSpec) -> tuple[str, ...]:
    walk, reducers = spec.walk, spec.reducers
    team = f"A team of {walk.threads} threads" if walk.threads > 1 else "One thread"
    notes = [f"{team} goes {'backward ' * spec.reverse}along the reduced axes, with a carry."]
    if walk.is_split:
        notes.append("Several workgroups share them, and each starts from a state of its own.")
    title = f"{'exclusive ' * spec.exclusive}cumulative {reducers.members[0].name}"
    return describe(spec, title, notes, ", ".join(field.name for field in reducers.fields))
