"""Recipes for a tensor that is never in one place: block to states, to states, to results.

Partial states travel as rows of words, one row for each output, in C order. They hold nothing of
the device that made them, so any other can merge them.
"""

from collections.abc import Sequence
from dataclasses import replace

from axisfold.operations.inputs import Input
from axisfold.operations.problem import Problem
from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.limits import Limits
from axisfold.planning.planner import Planner
from axisfold.planning.recipe import Recipe, Role
from axisfold.planning.schedule.schedule import Strategy
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride, box_of
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import UINT32
from axisfold.tensors.tensor import Tensor


def plan_block(
    whole: Problem,
    shape: Shape,
    inputs: Sequence[Input],
    origin: Sequence[int],
    limits: Limits,
    strategy: Strategy | None,
) -> Recipe:
    """The states of a block of this shape, whose first element is at `origin` in the whole."""
    planner = Planner(whole, limits, strategy)
    operands, placed = planner.add_inputs(inputs)
    planner.most_outputs(operands)
    outputs = Tensor.whole(reduced_shape(shape, whole.axes, keepdims=True), UINT32)
    weights = planner.weights()
    box = box_of(shape, weights, [*placed, (outputs, range(len(shape)))])
    box = replace(box, position_base=sum(origin[axis] * each for axis, each in weights.items()))
    states = _add_states(planner, "result", (outputs.size, whole.reducers.state_words))
    return _solved(planner, [Job(box, operands, (states,))])


def plan_merge(whole: Problem, stacked: Shape, limits: Limits) -> Recipe:
    """From states of shape (blocks, outputs, words) to one for each output."""
    planner = Planner(whole, limits)
    source = _add_states(planner, "input", stacked)
    return _solved(
        planner, [_merging(stacked, source, [_add_states(planner, "result", stacked[1:])])]
    )


def plan_finish(whole: Problem, stacked: Shape, limits: Limits) -> Recipe:
    """From states of shape (blocks, outputs, words) to a flat result for each operation."""
    planner = Planner(whole, limits)
    source = _add_states(planner, "input", stacked)
    sinks = planner.add_results([Tensor.whole(stacked[1:2], each.dtype) for each in whole.results])
    most = planner.most_outputs([source])
    starts = range(0, len(sinks), most)
    return _solved(planner, [_merging(stacked, source, sinks[n : n + most]) for n in starts])


def _add_states(planner: Planner, role: Role, shape: Shape) -> Operand:
    tensor, words = Tensor.whole(shape, UINT32), shape[-1]
    name, resource = SOURCE if role == "input" else SINK, planner.builder.add_tensor(role, tensor)
    return Operand(name, resource, None, 32 * words, tensor.bindable_bytes, tensor.size // words)


def _merging(stacked: Shape, source: Operand, sinks: Sequence[Operand]) -> Job:
    blocks, outputs, _ = stacked
    kept = Axis(outputs, reduced=False, strides=(Stride(1),) * (1 + len(sinks)))
    merged = Axis(blocks, reduced=True, strides=(Stride(outputs), *[STILL] * len(sinks)))
    return Job(Box((kept, merged), (0,) * (1 + len(sinks))), (source,), tuple(sinks))


def _solved(planner: Planner, jobs: Sequence[Job]) -> Recipe:
    for tensor in planner.problem.tensors:
        check_fits(tensor, planner.limits)
    for job in jobs:
        planner.solve(job.canonical(), depth=0)
    return planner.builder.recipe()
