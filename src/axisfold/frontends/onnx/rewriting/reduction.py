"""A reduction node, with what its scope knows of its input."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import onnx

from axisfold.frontends.onnx.rewriting.scope import Facts, Scope
from axisfold.frontends.onnx.translation import (
    OPS,
    STANDARD_DOMAINS,
    axes_input,
    name_of,
    translate,
)
from axisfold.frontends.onnx_kernels import Launch
from axisfold.frontends.optimizing import Change


@dataclass(frozen=True)
class Reduction:
    node: onnx.NodeProto
    source: Facts
    #: Not negative, and in the node's order. None if they or the rank are not known.
    axes: tuple[int, ...] | None
    keepdims: bool

    @property
    def kind(self) -> str:
        return str(self.node.op_type)

    @property
    def launch(self) -> Launch | None:
        if self.source.sizes is None or self.axes is None:
            return None
        return Launch(self.kind, self.source.sizes, self.axes)

    @property
    def fixed_count(self) -> int | None:
        """The elements that go into each output, unless that may change from run to run."""
        if self.source.extents is None or self.axes is None:
            return None
        extents = [self.source.extents[axis] for axis in self.axes]
        return None if None in extents else math.prod(extent or 0 for extent in extents)

    def change(self, action: str | None, reason: str) -> Change:
        return Change(name_of(self.node), self.kind, action, reason)


def is_plain_reduction(node: onnx.NodeProto) -> bool:
    return node.op_type in OPS and node.domain in STANDARD_DOMAINS


def reductions(scope: Scope) -> Iterator[Reduction]:
    for proto in filter(is_plain_reduction, scope.nodes):
        source = scope.facts[proto.input[0]]
        listed = scope.constant(name) if (name := axes_input(proto)) else None
        node = translate(proto, source.sizes, source.dtype, listed)
        axes = None if node.refusal else node.reduced_axes
        if axes and node.axes and source.sizes:
            axes = tuple(dict.fromkeys(axis % len(source.sizes) for axis in node.axes))
        yield Reduction(proto, source, axes, node.keepdims)
