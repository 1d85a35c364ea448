"""Map: each thread takes one tile of the inputs through a formula, to its place in the outputs."""

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.staging import STAGED
from axisfold.kernels.grid.placement import place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.thread.results import staging_for, store_visited
from axisfold.kernels.thread.trips import Trips
from axisfold.planning.schedule.spec import MapSpec
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import builtin
from axisfold.syntax.statements import Program


@build_kernel.register
def build_map(spec: MapSpec) -> Program:
    walk = spec.walk
    inputs = {access.name: memory_for(access) for access in walk.inputs}
    outputs = {access: memory_for(access, writable=True) for access in walk.outputs}
    bindings = (*inputs.values(), *outputs.values())
    body = Body([*(memory.name for memory in bindings), STAGED])
    placement = place(body, walk, builtin("local_id"))
    staging = staging_for(body, walk, placement)
    trips = Trips(body, walk, placement, inputs, keeps_tiles=True)
    trips.run(lambda _: store_visited(body, walk, spec.formula, trips.tiles, outputs, {}, staging))
    if staging:
        staging.store(bindings[-1])
    header, shared = describe(spec, spec.formula.title), (staging.memory,) if staging else ()
    return Program(header, walk.workgroup_size, bindings, shared, body.statements())
