"""Map: each thread takes one tile of the input to the same place in the output."""

from collections.abc import Sequence

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.stores import store_tile, stored_words
from axisfold.kernels.access.tiles import Bounds, Cell
from axisfold.kernels.grid.placement import offset_of, place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.thread.trips import Trips, Visits
from axisfold.planning.schedule.spec import MapSpec
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, Expr, argument, builtin
from axisfold.syntax.statements import Memory, Program


@build_kernel.register
def build_map(spec: MapSpec) -> Program:
    walk = spec.walk
    (reads,), (writes,) = walk.inputs, walk.outputs
    bindings: tuple[Memory, ...] = memory_for(reads), memory_for(writes, writable=True)
    source, sink = bindings
    body = Body([source.name, sink.name])
    placement = place(body, walk, builtin("local_id"))

    def store(visits: Visits) -> None:
        def words_of(cell: Cell) -> Sequence[Expr]:
            assert writes.dtype is not None
            (visit,) = visits[cell]
            return stored_words(body, writes, visit.inputs[source.name].number.cast(writes.dtype))

        address = argument(f"{sink.name}_base") + offset_of(placement.kept, sink.name)
        bounds = Bounds(body, walk, placement.kept, TRUE)
        store_tile(body, walk, sink, writes, address, words_of, bounds)

    Trips(body, walk, placement, {source.name: source}).run(store)
    return Program(describe(spec, "copy"), walk.workgroup_size, bindings, (), body.statements())
