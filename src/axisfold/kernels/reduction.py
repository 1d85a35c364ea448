"""The one kernel: every strategy, layout and pass is this, with another spec."""

from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.stores import store_tile
from axisfold.kernels.access.tiles import Bounds
from axisfold.kernels.grid.last_workgroup import in_last_workgroup
from axisfold.kernels.grid.placement import Placement, offset_of, place
from axisfold.kernels.header import describe
from axisfold.kernels.team.join import join_threads
from axisfold.kernels.thread.accumulate import States, accumulate
from axisfold.kernels.thread.blocked import blocked_walk
from axisfold.planning.schedule.launch import operand_names
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, argument, builtin, constant
from axisfold.syntax.statements import Memory, Program


def build_kernel(spec: KernelSpec) -> Program:
    source_name, *target_names = operand_names(len(spec.targets))
    source = memory_for(source_name, spec.source)
    targets = [
        memory_for(name, access, writable=True)
        for name, access in zip(target_names, spec.targets, strict=True)
    ]
    workspace = Memory("workspace", writable=True, atomic=True)
    exchange = Memory("exchange", shared_words=spec.shared_words)
    body = Body([source.name, *target_names, workspace.name, exchange.name])

    if spec.blocked:
        with blocked_walk(body, spec, source, exchange) as (placement, states):
            _store(body, spec, placement, states, targets)
    else:
        body.comment("Find this invocation's outputs. One with none still reaches every barrier.")
        placement = place(body, spec, builtin("local_id"))

        body.comment("Fold this thread's share of their elements.")
        states = accumulate(body, spec, placement, source, skipped=constant(0))
        join_threads(body, spec, placement, states, exchange)

        if spec.collected:
            body.comment("Post the states. The last workgroup to do so collects them all.")
            with in_last_workgroup(body, spec, placement, states, workspace, exchange):
                join_threads(body, spec, placement, states, exchange)
                _store(body, spec, placement, states, targets)
        else:
            _store(body, spec, placement, states, targets)

    bindings = (source, *targets)
    return Program(
        describe(spec, bindings),
        spec.invocations,
        bindings + (workspace,) * bool(spec.collected),
        (exchange,) * bool(spec.shared_words),
        body.statements(),
    )


def _store(
    body: Body, spec: KernelSpec, placement: Placement, states: States, targets: list[Memory]
) -> None:
    body.comment("Store the team's outputs.")
    with body.when(placement.has_work & placement.thread.equals(0)):
        offset = offset_of(placement.kept, "target")
        if not spec.collected:
            offset += placement.split * argument("split_stride")
        bounds = Bounds(body, spec, placement.kept, TRUE)
        for memory, access in zip(targets, spec.targets, strict=True):
            address = argument(f"{memory.name}_base") + offset
            store_tile(body, spec, memory, access, address, states, bounds)
