"""A bundle's test vector, which stays small however large the tensor is.

Each input is a short pattern that repeats through its memory, padding included, and the expected
values are those of a sample of the outputs.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from axisfold.engine.verify.checking import Checker
from axisfold.operations.definition import WHERE, X
from axisfold.operations.inputs import Input
from axisfold.operations.named import NAMED
from axisfold.operations.problem import Problem
from axisfold.operations.scans import Scan
from axisfold.operations.task import Task
from axisfold.operations.top_k import TopK
from axisfold.tensors.axes import Shape, dense_strides
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values
from axisfold.tracing.task import FusedTask

#: For each input. Primes, so that they seldom line up with rows or with one another.
PATTERN_ELEMENTS = (4093, 4091, 4079, 4073)
MOST_CHECKS = 256
#: Fewer outputs are checked where working them out would read more elements than this.
SAMPLED_ELEMENTS = 1 << 22
#: Past this, even one output takes gigabytes to work out.
LONGEST_REDUCTION = 1 << 28
#: Any other task is worked out whole, which takes gigabytes from this size.
LARGEST_EVALUATED = 1 << 25
_BOUND_TYPES = {"float": "<f8", "signed": "<i8", "unsigned": "<u8", "bool": "<u8"}


@dataclass(frozen=True)
class Vector:
    patterns: tuple[bytes, ...]
    #: For each result, records of a byte offset, the least value there and the greatest.
    checks: tuple[bytes, ...]


def make_vector(task: Task) -> Vector | None:
    sample = task if isinstance(task, Problem) else _first_and_last_rows(task)
    if isinstance(task, Problem):
        if task.count > LONGEST_REDUCTION:
            return None
    elif max(each.size for each in sample.tensors) > LARGEST_EVALUATED:
        return None
    generator, patterns = np.random.default_rng(0), []
    for each, most in zip(task.inputs, itertools.cycle(PATTERN_ELEMENTS), strict=False):
        length = min(max(each.tensor.nbytes // each.tensor.dtype.itemsize, 1), most)
        patterns.append(task.draw(each, generator, length, extreme=False))
    checks = (
        _of_rows(task, patterns) if isinstance(task, Problem) else _of_all(task, sample, patterns)
    )
    return Vector(tuple(pattern.tobytes() for pattern in patterns), tuple(checks))


def _of_rows(problem: Problem, patterns: Sequence[Values]) -> Iterator[bytes]:
    """Only the elements that go into the sampled outputs are ever made."""
    most = min(MOST_CHECKS, max(SAMPLED_ELEMENTS // max(problem.count, 1), 1))
    chosen = _spread(problem.results[0].size, most)
    rows = [_rows(problem, *pair, chosen) for pair in zip(problem.inputs, patterns, strict=True)]
    inputs = tuple(replace(each, places=(0, 1)) for each in problem.inputs)
    sample = replace(problem, shape=rows[0].shape, inputs=inputs, axes=(1,), keepdims=False)
    for result, (low, high) in zip(problem.results, Checker(sample, *rows).bounds, strict=True):
        yield _records(result, chosen, low, high)


def _first_and_last_rows(task: Task) -> Task:
    """Along each kept axis, of a large task that gives a row of results for each of its rows."""
    axes, rank = task.settings.get("axes"), len(task.source.shape)
    keeps_rows = isinstance(task, FusedTask | TopK) or (
        isinstance(task, Scan) and task.axis is not None
    )
    if not (keeps_rows and isinstance(axes, tuple) and task.source.size > SAMPLED_ELEMENTS):
        return task

    def cut(tensor: Tensor) -> Tensor:
        pairs = enumerate(tensor.shape, rank - len(tensor.shape))
        shape = tuple(extent if axis in axes else min(extent, 2) for axis, extent in pairs)
        return Tensor.whole(shape, tensor.dtype, quant=tensor.quant)

    inputs = tuple(
        replace(x, tensor=cut(x.tensor)) if x.name in (X, WHERE) else x for x in task.inputs
    )
    if not isinstance(task, FusedTask):
        return replace(task, inputs=inputs, results=tuple(map(cut, task.results)))
    options = {**task.settings, **{each.name: each.tensor for each in inputs[1:]}}
    options |= {"out_quant": quant} if (quant := task.results[0].quant) else {}
    return NAMED[task.name].pose(inputs[0].tensor, options.pop("axes"), **options)


def _of_all(task: Task, sample: Task, patterns: Sequence[Values]) -> Iterator[bytes]:
    """The sample's elements along each axis are spread from the task's first to its last."""

    def indices(tensor: Tensor, part: Tensor) -> list[Values]:
        return [
            np.arange(n) * max(extent - 1, 1) // max(n - 1, 1)
            for extent, n in zip(tensor.shape, part.shape, strict=True)
        ]

    def values(own: Input, part: Input, pattern: Values) -> Values:
        along = enumerate(indices(own.tensor, part.tensor))
        offsets = (_axis_offsets(own.tensor, axis, index) for axis, index in along)
        return np.asarray(pattern[sum(np.ix_(*offsets)) % len(pattern)])

    def place(tensor: Tensor, part: Tensor, axis: int, index: Values) -> Values:
        return np.asarray(indices(tensor, part)[axis][index] * dense_strides(tensor.shape)[axis])

    bounds = Checker(sample, *map(values, task.inputs, sample.inputs, patterns)).bounds
    for result, part, (low, high) in zip(task.results, sample.results, bounds, strict=True):
        chosen = _spread(part.size, MOST_CHECKS)
        flat = _flat_offsets(
            part.shape, range(len(part.shape)), chosen, partial(place, result, part)
        )
        yield _records(result, flat, low.flat[chosen], high.flat[chosen])


def _spread(outputs: int, most: int) -> Values:
    """Evenly, from the first output to the last."""
    wanted = min(outputs, most)
    return np.array([n * (outputs - 1) // max(wanted - 1, 1) for n in range(wanted)], np.int64)


def _rows(problem: Problem, input: Input, pattern: Values, outputs: Values) -> Values:
    """For each of these outputs, an input's elements that go into it, in C order."""
    shape, period = problem.shape, len(pattern)
    if 0 in shape:  # Its other axes may be too long to count along.
        return np.empty((len(outputs), problem.count), pattern.dtype)

    def offsets(axis: int, index: Values) -> Values:
        own = input.places.index(axis) if axis in input.places else None
        if own is None or input.tensor.shape[own] != shape[axis]:
            return np.zeros_like(index)
        return _axis_offsets(input.tensor, own, index)

    kept = [axis for axis in range(len(shape)) if axis not in problem.axes]
    places = (_flat_offsets(shape, kept, outputs, offsets) % period).astype(np.uint16)
    for axis in problem.axes:
        steps = offsets(axis, np.arange(shape[axis]))
        places = np.add.outer(places, (steps % period).astype(np.uint16)).reshape(-1)
        places %= period
    return pattern[places].reshape(len(outputs), problem.count)


def _records(result: Tensor, outputs: Values, low: Values, high: Values) -> bytes:
    bound = _BOUND_TYPES[result.dtype.kind]
    records = np.empty(len(outputs), [("offset", "<u8"), ("low", bound), ("high", bound)])
    offsets = _flat_offsets(
        result.shape, range(len(result.shape)), outputs, partial(_axis_offsets, result)
    )
    records["offset"] = offsets * result.dtype.itemsize
    records["low"], records["high"] = low.astype(bound), high.astype(bound)
    return records.tobytes()


def _flat_offsets(
    shape: Shape, axes: Sequence[int], flat: Values, along: Callable[[int, Values], Values]
) -> Values:
    """Where in memory these elements are. `flat` counts in C order over `axes`."""
    offsets = np.zeros_like(flat)
    for axis in reversed(axes) if flat.size else ():
        flat, index = np.divmod(flat, max(shape[axis], 1))
        offsets += along(axis, index)
    return offsets


def _axis_offsets(tensor: Tensor, axis: int, index: Values) -> Values:
    """In elements, with a texture's texels tightly packed in (z, y, x) order."""
    if tensor.layout is None:
        return index * tensor.strides[axis]
    component: Values | int = 0
    if axis == tensor.packed_axis:
        index, component = np.divmod(index, TEXEL_COMPONENTS)
    address = index * tensor.strides[axis] // TEXEL_COMPONENTS
    size = tensor.layout.size(tensor.shape)
    texel = np.zeros_like(index)
    for side, bits in enumerate(tensor.layout.coordinate_bits(tensor.shape)):
        address, coordinate = np.divmod(address, 1 << bits)
        texel += coordinate * math.prod(size[:side])
    return np.asarray(texel * TEXEL_COMPONENTS + component)
