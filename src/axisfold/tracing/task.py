"""A traced function on tensors."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from axisfold.extents.evaluation import typically
from axisfold.extents.guards import Guard, MultipleOf
from axisfold.extents.symbolic import magnitude
from axisfold.operations.inputs import Input
from axisfold.operations.task import Expected, Task
from axisfold.tensors.dtypes import DType
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values
from axisfold.tracing.allowances import estimates
from axisfold.tracing.evaluation import evaluate
from axisfold.tracing.graph import Graph
from axisfold.tracing.trace import Trace


@dataclass(frozen=True)
class FusedTask(Task):
    title: str  # a safe identifier, since it reaches shaders
    graph: Graph
    bits: tuple[int, ...]  # of each scalar node, by its number
    texts: tuple[str | None, ...]  # likewise, for those that a bundle's host may change
    options: tuple[tuple[str, object], ...] = ()
    multiples: tuple[MultipleOf, ...] = ()  # for which alone the graph holds

    @staticmethod
    def of(
        title: str, traced: Trace, inputs: Sequence[Input], scalars: Sequence[object]
    ) -> "FusedTask":
        outputs = map(traced.graph.nodes.__getitem__, traced.graph.outputs)
        results = tuple(Tensor.whole(node.shape, node.dtype) for node in outputs)
        texts = tuple(each.text for each in traced.parameters)
        bits = traced.parameter_bits(scalars)
        return FusedTask(tuple(inputs), results, title, traced.graph, bits, texts)

    @property
    def name(self) -> str:
        return self.title

    @property
    def settings(self) -> Mapping[str, object]:
        return dict(self.options)

    @property
    def identity(self) -> str:
        """Another function may have its name, and it may be edited."""
        return f"{self.title} {hashlib.sha256(repr(self.graph).encode()).hexdigest()[:16]}"

    @property
    def guards(self) -> Mapping[Guard, str]:
        return {each: f"{each.name} is no multiple of {each.unit}" for each in self.multiples}

    @property
    def row_length(self) -> int:
        nodes = self.graph.nodes
        lengths = (
            math.prod(nodes[node.operands[0]].shape[axis] for axis in node.detail.axes)
            for node in nodes
            if node.op == "reduce"
        )
        return max(lengths, key=magnitude, default=1)

    @property
    def scalars(self) -> Mapping[str, int]:
        return {scalar_name(number): bits for number, bits in enumerate(self.bits)}

    @property
    def open_scalars(self) -> Mapping[str, tuple[str, np.generic]]:
        nodes = (node for node in self.graph.nodes if node.op == "scalar")
        return {
            scalar_name(node.detail): (text, _value(typically(self.bits[node.detail]), node.dtype))
            for node in nodes
            if (text := self.texts[node.detail])
        }

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        return evaluate(self.graph, values, self.bits)

    def expected(self, values: Sequence[Values]) -> list[Expected]:
        with np.errstate(all="ignore"):
            return [
                Expected(self.title, each.value, each.moved(-1), each.moved(1))
                for each in estimates(self.graph, values, self.bits)
            ]


def scalar_name(number: int) -> str:
    return f"scalar{number}"


def _value(bits: int, dtype: DType) -> np.generic:
    value: np.generic = np.array([bits], f"u{dtype.itemsize}").view(dtype.numpy)[0]
    return value
