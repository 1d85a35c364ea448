"""ReduceLogSumExp about its largest element. The provider takes `exp` of the values as they are."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.rewriting.builder import Builder
from axisfold.frontends.onnx.rewriting.reduction import Reduction, reductions
from axisfold.frontends.onnx.rewriting.scope import Scope
from axisfold.frontends.optimizing import Change

KIND = "ReduceLogSumExp"
LARGEST = float(np.finfo(np.float32).max)
#: What a cascade puts between the subtraction and the node.
STAGE_KINDS = (KIND, "Pad", "Unsqueeze", "Reshape")
CLIPPING_KINDS = ("Clip", "Min", "Max")


def shift_logsumexp(scope: Scope) -> Iterator[Change]:
    for each in list(reductions(scope)):
        if each.kind == KIND and each.source.dtype == "float32" and not _is_shifted(scope, each):
            _build(Builder(scope, each.node), each)
            yield each.change("subtract the maximum first", "it is infinite from 89 on")


def _build(build: Builder, reduction: Reduction) -> None:
    x, *axes = reduction.node.input
    given = graphs.attributes(reduction.node)
    keeping: dict[str, Any] = given | {"keepdims": 1}
    largest = build.add("ReduceMax", x, *axes, **keeping)
    # An infinite shift would give inf - inf. With a finite one, infinities come through.
    shift = build.clip(largest, -LARGEST, LARGEST, "float32")
    result = build.again(build.add("Sub", x, shift, facts=reduction.source))
    if reduction.axes is None and not reduction.keepdims:
        shift = build.add("ReduceMax", shift, *axes, **given)  # this only drops the axes
    elif reduction.axes and not reduction.keepdims:
        shift = build.over("Squeeze", shift, sorted(reduction.axes))
    build.add("Add", result, shift)
    build.finish()


def _is_shifted(scope: Scope, reduction: Reduction) -> bool:
    """Whether it reads `x - Clip(ReduceMax(…))`, as `_build` leaves it."""
    makers = scope.makers()
    node = makers.get(reduction.node.input[0])
    while node and node.op_type in STAGE_KINDS:
        node = makers.get(node.input[0])
    if not (node and node.op_type == "Sub"):
        return False
    bound = makers.get(node.input[1])
    while bound and bound.op_type in CLIPPING_KINDS:
        node, bound = bound, makers.get(bound.input[0])
    return bool(bound and bound.op_type == "ReduceMax" and node.op_type in CLIPPING_KINDS)
