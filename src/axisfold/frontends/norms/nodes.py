"""A layer norm or an RMS norm as a node."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from axisfold.frontends import functions
from axisfold.frontends.node import Node, Operand
from axisfold.frontends.norms.finding import WrittenNorm
from axisfold.operations.definition import BIAS, WEIGHT

WRITTEN_KINDS = {"layer_norm": "written-out layer norm", "rms_norm": "written-out RMS norm"}


def written_node(
    norm: WrittenNorm[Any],
    name: str,
    means: Iterable[tuple[str, str]],
    operands: Mapping[str, Operand],
) -> Node:
    """`means` has the name and the kind of each of the norm's."""
    kind, source = WRITTEN_KINDS[norm.op], operands[norm.input]
    dtype = norm.mean_dtype or source.dtype
    parts = tuple(Node(*each, ("mean",), source.shape, dtype, norm.axes, True) for each in means)
    node = Node(
        name, kind, (norm.op,), source.shape, source.dtype, norm.axes, is_fused=True, parts=parts
    )
    affine = {key: operands[each] for key, each in ((WEIGHT, norm.gain), (BIAS, norm.bias)) if each}
    return as_norm(node, norm.eps, affine, norm.dtype)


def as_norm(
    node: Node,
    eps: float,
    affine: Mapping[str, Operand],
    dtype: str | None = None,
    statistics: tuple[str | None, ...] = (),
) -> Node:
    """A layer norm or RMS norm whose weight and bias broadcast, and whose result has `dtype`."""
    (op,), shape, axes = node.ops, node.shape or (), node.reduced_axes or ()
    is_last = bool(axes) and axes[0] + len(axes) == len(shape)
    fits = all(is_last and each.shape == shape[axes[0] :] for each in affine.values())
    is_plain = dtype in (None, node.dtype) and not any(statistics)
    if fits and is_plain and not (op == "rms_norm" and BIAS in affine):
        return replace(node, further=affine, options={"eps": eps})
    options = {"eps": eps, "result_dtype": dtype, "statistics": statistics}
    return replace(node, further=affine, options=options, function=getattr(functions, op))
