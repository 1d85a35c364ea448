"""Reduce: every strategy, layout and pass of a reduction is this, with another spec."""

from collections.abc import Mapping, Sequence
from functools import partial

from axisfold.kernels.access.elements import store_lane
from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.stores import store_tile, stored_words
from axisfold.kernels.access.tiles import Bounds, Cell, States
from axisfold.kernels.grid.last_workgroup import in_last_workgroup
from axisfold.kernels.grid.placement import Placement, offset_of, place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.team.join import join_threads
from axisfold.kernels.thread.accumulate import accumulate
from axisfold.kernels.thread.blocked import blocked_walk
from axisfold.kernels.thread.results import closing_numbers
from axisfold.kernels.thread.trips import Trips
from axisfold.planning.schedule.spec import ReduceSpec
from axisfold.planning.space.tiling import Access
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, Expr, argument, builtin
from axisfold.syntax.statements import Memory, Program

_JOINS = {
    "shared": "in shared memory",
    "shuffle": "by subgroup shuffles",
    "arithmetic": "by subgroup arithmetic",
}
_MERGERS = {"last workgroup": "the last of them", "second pass": "a later pass"}


@build_kernel.register
def build_reduction(spec: ReduceSpec) -> Program:
    walk = spec.walk
    inputs = {access.name: memory_for(access) for access in walk.inputs}
    outputs = [memory_for(access, writable=True) for access in walk.outputs]
    workspace = Memory("workspace", writable=True, atomic=True)
    exchange = Memory("exchange", shared_words=spec.shared_words)
    bindings = (*inputs.values(), *outputs, *[workspace] * bool(spec.collected))
    body = Body([memory.name for memory in (*bindings, exchange)])

    body.comment("Find this invocation's outputs. One with none still reaches every barrier.")
    placement = place(body, walk, builtin("local_id"))

    body.comment("Fold this thread's share of their elements.")
    if walk.blocked:
        with blocked_walk(body, spec, placement, inputs, exchange) as (lane, states):
            _store(body, spec, placement, states, inputs, outputs, lane)
    else:
        states = accumulate(body, spec, Trips(body, walk, placement, inputs, spec.fill))
        join_threads(body, spec, placement, states, exchange)

        if spec.merge == "last workgroup":
            body.comment("Post the states. The last workgroup to do so collects them all.")
            with in_last_workgroup(body, spec, placement, states, workspace, exchange):
                join_threads(body, spec, placement, states, exchange)
                _store(body, spec, placement, states, inputs, outputs)
        else:
            _store(body, spec, placement, states, inputs, outputs)

    shared = (exchange,) * bool(spec.shared_words)
    return Program(_header(spec), walk.workgroup_size, bindings, shared, body.statements())


def _store(
    body: Body,
    spec: ReduceSpec,
    placement: Placement,
    states: States,
    inputs: Mapping[str, Memory],
    outputs: list[Memory],
    lane: Expr | None = None,
) -> None:
    def words_of(access: Access, slot: Cell) -> Sequence[Expr]:
        if access.dtype is None:
            return spec.reducers.to_words(states[slot])
        return stored_words(
            body, access, spec.reducers.finish(states[slot], access.result, closing[slot])
        )

    body.comment("Store the team's outputs.")
    with body.when(placement.has_work & placement.thread.equals(0)):
        closing = closing_numbers(body, spec.walk, placement, inputs, spec.closing, lane)
        bounds = Bounds(body, spec.walk, placement.kept, TRUE)
        for memory, access in zip(outputs, spec.walk.outputs, strict=True):
            offset = offset_of(placement.kept, access.strides_of)
            if spec.merge == "second pass":
                offset += placement.split * argument("split_stride")
            address = argument(f"{memory.name}_base") + offset
            words = partial(words_of, access)
            if lane is None:
                store_tile(body, spec.walk, memory, access, address, words, bounds)
            else:
                store_lane(body, spec.walk, memory, access, address, words, lane)


def _header(spec: ReduceSpec) -> tuple[str, ...]:
    reducers, threads = spec.reducers, spec.walk.threads
    notes = ["One thread takes each tile of outputs."]
    if lanes := spec.walk.lanes:
        notes.append(f"Along axis{lanes.axis}, a loop over args.lanes such tiles is vectorized.")
    if threads > 1:
        joins = _JOINS[spec.join]
        notes = [f"A team of {threads} threads shares each tile of outputs, and joins {joins}."]
    if spec.merge:
        notes.append(
            f"Several workgroups share it, and {_MERGERS[spec.merge]} merges their states."
        )
    return describe(
        spec,
        reducers.title,
        notes,
        states=", ".join(field.name for field in reducers.fields),
        last="workspace: zeros, before and after" * bool(spec.collected),
    )
