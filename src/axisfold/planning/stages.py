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
from axisfold.planning.problems import input_operands, most_outputs, result_operands, weights_of
from axisfold.planning.recipe import Recipe, RecipeBuilder, Role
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
    builder = RecipeBuilder(limits, strategy)
    for each in inputs:
        builder.add_tensor("input", each.tensor)
    operands, placed = input_operands(inputs)
    most_outputs(operands, limits)
    outputs = Tensor.whole(reduced_shape(shape, whole.axes, keepdims=True), UINT32)
    weights = weights_of(whole)
    box = box_of(shape, weights, [*placed, (outputs, range(len(shape)))])
    box = replace(box, position_base=sum(origin[axis] * each for axis, each in weights.items()))
    states = _add_states(builder, "result", (outputs.size, whole.reducers.state_words))
    return _solved(whole, builder, [Job(box, operands, (states,))])


def plan_merge(whole: Problem, stacked: Shape, limits: Limits) -> Recipe:
    """From states of shape (blocks, outputs, words) to one for each output."""
    builder = RecipeBuilder(limits)
    source = _add_states(builder, "input", stacked)
    merged = _add_states(builder, "result", stacked[1:])
    return _solved(whole, builder, [_merging(stacked, source, [merged])])


def plan_finish(whole: Problem, stacked: Shape, limits: Limits) -> Recipe:
    """From states of shape (blocks, outputs, words) to a flat result for each operation."""
    builder = RecipeBuilder(limits)
    source = _add_states(builder, "input", stacked)
    results = [Tensor.whole(stacked[1:2], each.dtype) for each in whole.results]
    for result in results:
        builder.add_tensor("result", result)
    sinks, most = result_operands(results, first=1), most_outputs([source], limits)
    starts = range(0, len(sinks), most)
    return _solved(whole, builder, [_merging(stacked, source, sinks[n : n + most]) for n in starts])


def _add_states(builder: RecipeBuilder, role: Role, shape: Shape) -> Operand:
    tensor, words = Tensor.whole(shape, UINT32), shape[-1]
    name, resource = SOURCE if role == "input" else SINK, builder.add_tensor(role, tensor)
    return Operand(name, resource, None, 32 * words, tensor.bindable_bytes, tensor.size // words)


def _merging(stacked: Shape, source: Operand, sinks: Sequence[Operand]) -> Job:
    blocks, outputs, _ = stacked
    kept = Axis(outputs, reduced=False, strides=(Stride(1),) * (1 + len(sinks)))
    merged = Axis(blocks, reduced=True, strides=(Stride(outputs), *[STILL] * len(sinks)))
    return Job(Box((kept, merged), (0,) * (1 + len(sinks))), (source,), tuple(sinks))


def _solved(whole: Problem, builder: RecipeBuilder, jobs: Sequence[Job]) -> Recipe:
    for tensor in whole.tensors:
        check_fits(tensor, builder.limits)
    planner = Planner(builder, whole.reducers, whole.arguments)
    for job in jobs:
        planner.solve(job.canonical(), depth=0)
    return builder.recipe()
