"""The one kernel: every strategy, layout and pass is this, with another structure."""

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.stores import store_tile
from axisfold.kernels.access.tiles import Bounds
from axisfold.kernels.grid.last_workgroup import in_last_workgroup
from axisfold.kernels.grid.placement import Placement, offset_of, place
from axisfold.kernels.header import describe
from axisfold.kernels.team.join import join_lanes
from axisfold.kernels.thread.accumulate import States, accumulate
from axisfold.kernels.thread.blocked import swept
from axisfold.planning.schedule.launch import port_names
from axisfold.planning.schedule.spec import Structure
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, argument, builtin, constant
from axisfold.syntax.statements import Memory, Program


def build_kernel(structure: Structure) -> Program:
    source_name, *target_names = port_names(len(structure.targets))
    source = memory_for(source_name, structure.source)
    targets = [
        memory_for(name, access, writable=True)
        for name, access in zip(target_names, structure.targets, strict=True)
    ]
    mailbox = Memory("mailbox", writable=True, atomic=True)
    exchange = Memory("exchange", shared_words=structure.shared_words)
    body = Body()

    if structure.sweeps:
        with swept(body, structure, source, exchange) as (placement, states):
            _store(body, structure, placement, states, targets)
    else:
        body.comment("Find this invocation's outputs. One with none still reaches every barrier.")
        placement = place(body, structure, builtin("local_id"))

        body.comment("Fold this lane's share of their elements.")
        states = accumulate(body, structure, placement, source, skipped=constant(0))
        join_lanes(body, structure, placement, states, exchange)

        if structure.letters:
            body.comment("Post the states. The last workgroup to do so collects them all.")
            with in_last_workgroup(body, structure, placement, states, mailbox, exchange):
                join_lanes(body, structure, placement, states, exchange)
                _store(body, structure, placement, states, targets)
        else:
            _store(body, structure, placement, states, targets)

    bindings = (source, *targets)
    return Program(
        describe(structure, bindings),
        structure.invocations,
        bindings + (mailbox,) * bool(structure.letters),
        (exchange,) * bool(structure.shared_words),
        body.statements(),
    )


def _store(
    body: Body, structure: Structure, placement: Placement, states: States, targets: list[Memory]
) -> None:
    body.comment("Store the team's outputs.")
    with body.when(placement.has_work & placement.lane.equals(0)):
        offset = offset_of(placement.kept, "target")
        if not structure.letters:
            offset += placement.part * argument("part_stride")
        bounds = Bounds(body, structure, placement.kept, TRUE)
        for memory, access in zip(targets, structure.targets, strict=True):
            address = argument(f"{memory.name}_base") + offset
            store_tile(body, structure, memory, access, address, states, bounds)
