"""Recipes for a tensor that is never in one place: block to states, to states, to results.

Partial states travel as rows of words, one row for each output, in C order. They hold nothing of
the device that made them, so any other can merge them.
"""

from collections.abc import Sequence

from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.limits import Limits
from axisfold.planning.planner import MAX_TARGETS, Planner
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Strategy
from axisfold.planning.space.canonical import Axis, Box, Stride, position_weights, tensor_axes
from axisfold.planning.space.jobs import Job, Operand, Resource
from axisfold.reducers.catalogue import reducers_for
from axisfold.tensors.axes import reduced_shape
from axisfold.tensors.dtypes import UINT32
from axisfold.tensors.problem import Problem
from axisfold.tensors.tensor import Tensor


def plan_block(
    whole: Problem, block: Tensor, origin: Sequence[int], limits: Limits, strategy: Strategy | None
) -> Recipe:
    """The states of the block whose first element is at `origin` in the whole tensor."""
    reducers = reducers_for(whole, whole.count)
    weights = position_weights(whole.source.shape, whole.axes)
    if not reducers.positions:
        weights = (0,) * len(weights)
    outputs = Tensor.whole(reduced_shape(block.shape, whole.axes, keepdims=True), UINT32)
    axes = tensor_axes(block, whole.axes, outputs, weights)
    position = sum(origin[axis] * weight for axis, weight in zip(whole.axes, weights, strict=True))
    box = Box.canonical(axes, block.offset, 0, position)
    if block.size == 0:
        box = _columns(0, outputs.size, step=0)
    states = Tensor.whole((outputs.size, reducers.state_words), UINT32)
    job = Job(
        box, Operand.of(block, Resource("input")), (_states_operand(states, Resource("result")),)
    )
    return _solved(Planner(whole, limits, strategy, None), [job], block, (states,))


def plan_merge(whole: Problem, stacked: Tensor, limits: Limits) -> Recipe:
    """From states of shape (splits, outputs, words) to one for each output."""
    states = Tensor.whole(stacked.shape[1:], UINT32)
    job = _merging(stacked, [_states_operand(states, Resource("result"))])
    return _solved(Planner(whole, limits, None, None), [job], stacked, (states,))


def plan_finish(whole: Problem, stacked: Tensor, limits: Limits) -> Recipe:
    """From states of shape (splits, outputs, words) to a flat result for each operation."""
    results = tuple(Tensor.whole(stacked.shape[1:2], each.dtype) for each in whole.results)
    operands = [
        Operand.of(result, Resource("result", number)) for number, result in enumerate(results)
    ]
    most = min(limits.storage_buffers - 1, MAX_TARGETS)
    jobs = [
        _merging(stacked, operands[first : first + most]) for first in range(0, len(operands), most)
    ]
    return _solved(Planner(whole, limits, None, None), jobs, stacked, results)


def _merging(stacked: Tensor, targets: Sequence[Operand]) -> Job:
    splits, outputs, _ = stacked.shape
    source = _states_operand(stacked, Resource("input"))
    return Job(_columns(splits, outputs, step=1), source, tuple(targets))


def _columns(rows: int, outputs: int, step: int) -> Box:
    kept = Axis(outputs, reduced=False, source=Stride(step), target=Stride(1))
    return Box.canonical([kept, Axis(rows, reduced=True, source=Stride(step * outputs))], 0, 0)


def _states_operand(states: Tensor, resource: Resource) -> Operand:
    words = states.shape[-1]
    return Operand(resource, None, words * UINT32.bits, states.bindable_bytes, states.size // words)


def _solved(
    planner: Planner, jobs: Sequence[Job], source: Tensor, results: tuple[Tensor, ...]
) -> Recipe:
    for tensor in (planner.problem.source, *planner.problem.results):
        check_fits(tensor, planner.limits)
    for job in jobs:
        planner.solve(job, depth=0)
    # All that running a recipe needs of its problem is the tensors at its two ends.
    ends = Problem(source, axes=(), keepdims=False, operations=(), results=results)
    return Recipe(ends, tuple(planner.passes), tuple(planner.scratch), planner.leading)
