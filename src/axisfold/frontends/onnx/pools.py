"""ONNX's pools, which are reductions where the window is the whole map."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from axisfold.frontends import functions
from axisfold.frontends.node import Node, Operand
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.translation import FIRST_SPATIAL_AXIS, name_of
from axisfold.frontends.windows import OPEN_MAP, only_window

POOLS = {"AveragePool": "mean", "MaxPool": "max", "LpPool": "vector_norm"}


def translate_pool(proto: onnx.NodeProto, source: Operand) -> Node | None:
    """`None` if its window is smaller than the map."""
    kind, given = proto.op_type, graphs.attributes(proto)
    rank = FIRST_SPATIAL_AXIS + len(given.get("kernel_shape", ()))
    axes = tuple(range(FIRST_SPATIAL_AXIS, rank))
    shape, dtype = source.shape, source.dtype
    node = Node(name_of(proto), kind, (POOLS[kind],), shape, dtype, axes, True, is_fused=True)
    if shape is not None and len(shape) != rank:
        return None
    extents = shape[FIRST_SPATIAL_AXIS:] if shape else ["?"] * len(axes)
    # An open map is tried at the window's size. A pool that slides even then is not worth a line.
    sizes = zip(extents, given.get("kernel_shape", ()), strict=True)
    windows = [_window(given, i, n if isinstance(n, int) else k) for i, (n, k) in enumerate(sizes)]
    if 0 in windows:
        return None
    if any(isinstance(extent, str) for extent in extents):
        return replace(node, refusal=OPEN_MAP)
    if kind == "LpPool":
        return replace(node, options={"ord": given.get("p", 2)})
    if given.get("count_include_pad") and windows != list(extents):
        options = {"window": math.prod(windows)}
        return replace(node, function=functions.padded_mean, options=options)
    return _with_indices(node, bool(given.get("storage_order"))) if any(proto.output[1:]) else node


def _window(given: Mapping[str, Any], axis: int, extent: int) -> int:
    rank, kernel = len(given["kernel_shape"]), int(given["kernel_shape"][axis])
    stride, dilation = (given.get(name, [1] * rank)[axis] for name in ("strides", "dilations"))
    if b"SAME" in given.get("auto_pad", b""):
        is_dense = dilation == 1 or kernel == 1
        return kernel if is_dense and 0 < extent <= min(kernel, stride) else 0
    before, after = given.get("pads", [0] * 2 * rank)[axis::rank]
    return only_window(
        extent, kernel, stride, dilation, (before, after), given.get("ceil_mode", False)
    )


def _with_indices(node: Node, column_major: bool) -> Node:
    node = replace(node, ops=("max", "argmax"), function=functions.max_pool)
    if node.known_shape is None or node.count is None or node.axes is None:
        return replace(node, refusal="its indices depend on extents that are open")
    maps = node.known_shape[:FIRST_SPATIAL_AXIS]
    starts = np.arange(math.prod(maps), dtype=np.int64) * node.count
    further = {"starts": Operand.of(starts.reshape(*maps, *[1] * len(node.axes)))}
    return replace(node, further=further, options={"column_major": column_major})
