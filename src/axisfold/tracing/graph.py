"""What a traced function computes, as nodes that each use earlier ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from axisfold.operations.definition import Operation, X
from axisfold.operations.inputs import Input
from axisfold.operations.problem import Problem
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import DType
from axisfold.tensors.tensor import Tensor


class Node(NamedTuple):
    """An array. Its ops are those of a formula's steps, with `input` and `view` for `load`.

    The detail of an input or a scalar is its number. All operands but a view's have one shape.
    The dtype is that in which the value is carried, so float32 for one of 16 bits not yet rounded.
    """

    op: str
    operands: tuple[int, ...]
    shape: Shape
    dtype: DType
    detail: Any = None


class View(NamedTuple):
    """In elements of its operand, taken in C order."""

    strides: tuple[int, ...]
    offset: int


class Reduction(NamedTuple):
    """It keeps the reduced axes, and has at least one element for each output."""

    operation: Operation
    axes: tuple[int, ...]
    further: tuple[str, ...]  # the options that the operands after the first stand for

    def problem(self, shape: Shape, dtypes: Sequence[DType]) -> Problem:
        pairs = zip((X, *self.further), dtypes, strict=True)
        inputs = tuple(Input.of(name, Tensor.whole(shape, dtype)) for name, dtype in pairs)
        kept = tuple(1 if axis in self.axes else n for axis, n in enumerate(shape))
        result = Tensor.whole(kept, self.operation.dtype)
        return Problem(inputs, (result,), shape, self.axes, True, (self.operation,))


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.nodes, self.outputs))

    def needed(self, wanted: Iterable[int], given: Iterable[int] = ()) -> list[int]:
        """These nodes and all that they use, in order. Nothing is needed for those `given`."""
        found, given = set(wanted), set(given)
        for number in range(max(found, default=-1), -1, -1):
            if number in found and number not in given:
                found.update(self.nodes[number].operands)
        return sorted(found)

    def giving(self, outputs: Sequence[int]) -> "Graph":
        """With other outputs, and only the nodes that those need."""
        numbers = {old: new for new, old in enumerate(self.needed(outputs))}
        nodes = tuple(
            node._replace(operands=tuple(numbers[each] for each in node.operands))
            for node in map(self.nodes.__getitem__, numbers)
        )
        return Graph(nodes, tuple(numbers[each] for each in outputs))
