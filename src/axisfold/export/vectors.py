"""A bundle's test vector, which stays small however large the tensor is.

The input is a short pattern that repeats through its memory, padding included, and the expected
values are those of a sample of the outputs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from axisfold.engine.memory.host import Values
from axisfold.engine.verify.checking import Checker
from axisfold.engine.verify.random_inputs import draw
from axisfold.tensors.problem import Problem
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Tensor

#: Prime, so that rows seldom line up with it.
PATTERN_ELEMENTS = 4093
MOST_CHECKS = 256
#: Fewer outputs are checked where working them out would read more elements than this.
SAMPLED_ELEMENTS = 1 << 22
#: Past this, even one output takes gigabytes to work out.
LONGEST_REDUCTION = 1 << 28
_BOUND_TYPES = {"float": "<f8", "signed": "<i8", "unsigned": "<u8", "bool": "<u8"}


@dataclass(frozen=True)
class Vector:
    pattern: bytes
    #: For each result, records of a byte offset, the least value there and the greatest.
    checks: tuple[bytes, ...]


def make_vector(problem: Problem) -> Vector | None:
    source, outputs = problem.source, problem.results[0].size
    if problem.count > LONGEST_REDUCTION:
        return None
    length = min(max(source.nbytes // source.dtype.itemsize, 1), PATTERN_ELEMENTS)
    pattern = draw(problem, np.random.default_rng(0), length, extreme=False)
    wanted = min(outputs, MOST_CHECKS, max(SAMPLED_ELEMENTS // max(problem.count, 1), 1))
    # Evenly spread, from the first output to the last.
    chosen = np.array([n * (outputs - 1) // max(wanted - 1, 1) for n in range(wanted)], np.int64)
    rows = _rows(problem, pattern, chosen)
    sample = replace(
        problem,
        source=Tensor.whole(rows.shape, source.dtype, quant=source.quant),
        axes=(1,),
        keepdims=False,
    )
    checks = tuple(
        _records(result, chosen, low, high)
        for result, (low, high) in zip(problem.results, Checker(sample, rows).bounds, strict=True)
    )
    return Vector(pattern.tobytes(), checks)


def _rows(problem: Problem, pattern: Values, outputs: Values) -> Values:
    """For each of these outputs, the elements that go into it, in C order."""
    source, period = problem.source, len(pattern)
    kept = [axis for axis in range(len(source.shape)) if axis not in problem.axes]
    places = (_offsets(source, kept, outputs) % period).astype(np.uint16)
    for axis in problem.axes:
        steps = _axis_offsets(source, axis, np.arange(source.shape[axis]))
        places = np.add.outer(places, (steps % period).astype(np.uint16)).reshape(-1)
        places %= period
    return pattern[places].reshape(len(outputs), problem.count)


def _records(result: Tensor, outputs: Values, low: Values, high: Values) -> bytes:
    bound = _BOUND_TYPES[result.dtype.kind]
    records = np.empty(len(outputs), [("offset", "<u8"), ("low", bound), ("high", bound)])
    offsets = _offsets(result, range(len(result.shape)), outputs)
    records["offset"] = offsets * result.dtype.itemsize
    records["low"], records["high"] = low.astype(bound), high.astype(bound)
    return records.tobytes()


def _offsets(tensor: Tensor, axes: Sequence[int], flat: Values) -> Values:
    """Where in memory these elements are. `flat` counts in C order over `axes`."""
    offsets = np.zeros_like(flat)
    for axis in reversed(axes):
        flat, index = np.divmod(flat, max(tensor.shape[axis], 1))
        offsets += _axis_offsets(tensor, axis, index)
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
