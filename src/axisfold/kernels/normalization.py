"""Normalize: reduce each row, perhaps in several stages, and then visit its elements again."""

from dataclasses import replace
from functools import partial

from axisfold.formulas.stages import Stage
from axisfold.kernels.access.loads import memory_for
from axisfold.kernels.access.staging import STAGED
from axisfold.kernels.access.stores import store_tile, stored_words
from axisfold.kernels.access.tiles import Bounds, Cell, cells_along, kept_axes
from axisfold.kernels.grid.placement import offset_of, place
from axisfold.kernels.header import describe
from axisfold.kernels.kinds import build_kernel
from axisfold.kernels.team.join import join_threads
from axisfold.kernels.team.share import share_results
from axisfold.kernels.thread.accumulate import accumulate
from axisfold.kernels.thread.results import closing_numbers, staging_for, store_visited
from axisfold.kernels.thread.trips import Trips
from axisfold.planning.schedule.rows import NormalizeSpec
from axisfold.reducers.numbers import Number
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import TRUE, argument, builtin
from axisfold.syntax.statements import Memory, Program


@build_kernel.register
def build_normalization(spec: NormalizeSpec) -> Program:
    walk, formula = spec.walk, spec.formula
    inputs = {access.name: memory_for(access) for access in walk.inputs}
    outputs = {access: memory_for(access, writable=True) for access in walk.outputs}
    exchange = Memory("exchange", shared_words=spec.exchange_words)
    bindings = (*inputs.values(), *outputs.values())
    body = Body([*(memory.name for memory in (*bindings, exchange)), STAGED])

    body.comment(
        "Find this invocation's rows. One with none repeats the first, and stores nothing."
    )
    placement = place(body, walk, builtin("local_id"), spare_teams_repeat=True)
    reading = replace(placement, has_work=TRUE)
    held = None if walk.loops else Trips(body, walk, reading, inputs, keeps_tiles=True)

    def visit(names: tuple[str, ...]) -> Trips:
        return held.holding(names) if held else Trips(body, walk, reading, inputs, keeps_tiles=True)

    reduced: dict[Cell, dict[str, Number]] = {x: {} for x in cells_along(walk, kept_axes(walk))}
    for stage in spec.stages:
        assert isinstance(stage.reducers, Stage)
        body.comment(f"Find each row's {', '.join(x.name for x in stage.reducers.members)}.")
        states = accumulate(body, stage, visit(spec.early), reduced)
        join_threads(body, stage, placement, states, exchange)
        results = {slot: stage.reducers.reduced(state) for slot, state in states.items()}
        shared = share_results(body, stage, placement, results, exchange, spec.joining_words)
        reduced = {slot: known | shared[slot] for slot, known in reduced.items()}

    along_rows = {n for n, axis in enumerate(walk.axes) if axis.reduced}
    for_rows = {each: memory for each, memory in outputs.items() if along_rows <= set(each.still)}
    if for_rows:
        body.comment("Store the results of which each row has one.")
        with body.when(placement.has_work & placement.thread.equals(0)):
            names = formula.loads([formula.outputs[x.result] for x in for_rows], False)
            closing = closing_numbers(body, walk, placement, inputs, names)
            for access, memory in for_rows.items():
                wanted = [formula.outputs[access.result]]
                words = {
                    slot: stored_words(
                        body, access, *formula.evaluate(wanted, closing[slot] | known)
                    )
                    for slot, known in reduced.items()
                }
                address = argument(f"{memory.name}_base") + offset_of(
                    placement.kept, access.strides_of
                )
                bounds = Bounds(body, walk, placement.kept, TRUE)
                store_tile(body, walk, memory, access, address, words.__getitem__, bounds)

    shared_memory = [exchange] * bool(spec.exchange_words)
    if for_elements := {each: memory for each, memory in outputs.items() if each not in for_rows}:
        body.comment("Store the result for each element.")
        staging = staging_for(body, walk, placement)
        with body.when(placement.has_work):
            trips = visit(tuple(inputs))
            store = partial(store_visited, body, walk, formula)
            trips.run(lambda _: store(trips.tiles, for_elements, reduced, staging))
        if staging:
            staging.store(bindings[-1])
            shared_memory.append(staging.memory)

    kept = "reads it again" if walk.loops else "holds it in registers"
    notes = [f"A team of {walk.threads} threads shares each tile of rows, and {kept}."]
    header = describe(spec, formula.title, notes)
    return Program(header, walk.workgroup_size, bindings, tuple(shared_memory), body.statements())
