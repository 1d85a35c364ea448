"""From a reduction's tensors to its jobs."""

import math
from collections.abc import Sequence
from itertools import groupby

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import magnitude
from axisfold.operations.definition import WHERE, X
from axisfold.operations.inputs import Input
from axisfold.operations.problem import Problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.planner import Planner
from axisfold.planning.recipe import RecipeBuilder
from axisfold.planning.space.canonical import Placed, box_of, position_weights
from axisfold.planning.space.jobs import MASK, SINK, SOURCE, Job, Operand
from axisfold.planning.tasks import add_passes
from axisfold.tensors.storage import Storage
from axisfold.tensors.tensor import Tensor

#: WebGPU and OpenGL ES promise four storage textures.
MAX_OUTPUTS = 4
_SHADER_NAMES = {X: SOURCE, WHERE: MASK}


@add_passes.register
def add_reduction(problem: Problem, builder: RecipeBuilder) -> None:
    if not problem.results[0].size:
        return
    inputs, placed = input_operands(problem.inputs)
    sinks = result_operands(problem.results, first=len(inputs))
    places = [n for n in range(len(problem.shape)) if problem.keepdims or n not in problem.axes]
    most, jobs = most_outputs(inputs, builder.limits), []
    pairs = zip(problem.results, sinks, strict=True)
    for _, group in groupby(pairs, key=lambda pair: _kept_strides(pair[0], problem)):
        alike = list(group)
        for first in range(0, len(alike), most):
            results, outputs = zip(*alike[first : first + most], strict=True)
            written = [(each, places) for each in results]
            box = box_of(problem.shape, weights_of(problem), placed + written)
            jobs.append(Job(box, inputs, outputs))
    planner = Planner(builder, problem.reducers, problem.arguments)
    if len(jobs) == 1:
        planner.solve(jobs[0].canonical(), depth=0)
    else:
        planner.solve_through_states(jobs)


def input_operands(inputs: Sequence[Input]) -> tuple[tuple[Operand, ...], list[Placed]]:
    """Of a recipe's first resources, with the one that takes the most memory in the lead."""
    ranked = sorted(enumerate(inputs), key=lambda pair: -magnitude(_stored_bytes(pair[1].tensor)))
    operands = (
        Operand.of(_SHADER_NAMES.get(each.name, each.name), resource, each.tensor)
        for resource, each in ranked
    )
    return tuple(operands), [(each.tensor, each.places) for _, each in ranked]


def result_operands(results: Sequence[Tensor], first: int) -> list[Operand]:
    """`first` is the resource of the first."""
    names = [SINK] if len(results) == 1 else [f"{SINK}{n}" for n in range(len(results))]
    return [
        Operand.of(name, first + number, tensor, number)
        for number, (name, tensor) in enumerate(zip(names, results, strict=True))
    ]


def weights_of(problem: Problem) -> dict[int, int]:
    """Those of the reduced axes. Where no position is wanted, more axes merge without them."""
    if problem.reducers.positions:
        return position_weights(problem.shape, problem.axes)
    return dict.fromkeys(problem.axes, 0)


def most_outputs(inputs: Sequence[Operand], limits: Limits) -> int:
    buffers = sum(each.storage is Storage.BUFFER for each in inputs)
    if buffers >= limits.storage_buffers:
        raise UnsupportedError(
            f"{buffers} input buffers and a result are more than this device's "
            f"storage_buffers limit of {limits.storage_buffers}; make two calls"
        )
    return min(limits.storage_buffers - max(buffers, 1), MAX_OUTPUTS)


def _stored_bytes(tensor: Tensor) -> int:
    extents = (n for n, stride in zip(tensor.shape, tensor.strides, strict=True) if stride)
    return math.prod(extents) * tensor.dtype.itemsize


def _kept_strides(result: Tensor, problem: Problem) -> list[tuple[int, bool]]:
    kept = (n for n in range(len(result.shape)) if not (problem.keepdims and n in problem.axes))
    return [(result.strides[n], n == result.packed_axis) for n in kept]
