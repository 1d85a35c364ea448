"""ATen's softmax, norms, top-k, scan and pools in axisfold's terms."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from axisfold.frontends.functions import padded_mean
from axisfold.frontends.node import Extent, Node, Operand
from axisfold.frontends.norms.nodes import as_norm
from axisfold.frontends.torch import functions
from axisfold.frontends.torch.tensors import dtype_name
from axisfold.frontends.windows import only_window

aten = torch.ops.aten


@dataclass(frozen=True)
class Call:
    given: Mapping[str, Any]
    affine: Mapping[str, Operand]
    #: The dtypes of its results after the first, if the graph uses any of them.
    later: tuple[str, ...]
    extent: Callable[[Any], Extent]


def _softmax(node: Node, call: Call) -> Node:
    wanted = torch.float32 if call.given.get("half_to_float") else call.given.get("dtype")
    if wanted and dtype_name(wanted) != node.dtype:
        return replace(node, refusal="its result has another dtype than its input")
    function = functions.safe_softmax if "safe" in node.kind else None
    return replace(node, axes=(call.given["dim"],) if node.shape else (), function=function)


def _norm(node: Node, call: Call) -> Node:
    node, eps = (
        replace(node, axes=tuple(range(-len(call.given["normalized_shape"]), 0))),
        call.given["eps"],
    )
    if eps is None:  # that of the dtype in which PyTorch computes it
        eps = torch.finfo(torch.float64 if node.dtype == "float64" else torch.float32).eps
    return as_norm(node, float(eps), call.affine, statistics=call.later)


def _group_norm(node: Node, call: Call) -> Node:
    options = {"eps": float(call.given["eps"]), "groups": call.extent(call.given["group"])}
    node = replace(node, axes=tuple(range(1, len(node.shape or ()))), further=call.affine)
    if call.later:
        options["statistics"] = call.later  # type: ignore[assignment]
    return replace(node, options=options, function=functions.group_norm if call.later else None)


def _batch_norm(node: Node, call: Call) -> Node:
    options = {"eps": float(call.given["eps"]), "statistics": call.later}
    node = replace(node, axes=(0, *range(2, len(node.shape or ()))), further=call.affine)
    return replace(node, options=options, function=functions.batch_norm)


def _top_k(node: Node, call: Call) -> Node:
    """The results are always sorted, which `sorted=False` allows too."""
    node, k = replace(node, axes=(call.given["dim"],)), call.extent(call.given["k"])
    if isinstance(k, str):
        return replace(node, refusal="its k is known only at run time")
    return replace(node, options={"k": k, "largest": bool(call.given["largest"])})


def _cumsum(node: Node, call: Call) -> Node:
    x, dtype = call.given["self"], call.given["dtype"]
    if dtype is None and not x.is_floating_point():
        dtype = torch.int64  # NumPy's would be unsigned for unsigned input
    options = {"dtype": dtype_name(dtype)} if dtype else {}
    return replace(node, axes=(call.given["dim"],), options=options)


def _pool(node: Node, call: Call) -> Node | None:
    """`None` unless its one window holds the whole map."""
    given, shape, rank = call.given, node.shape or (), 3 if "3d" in node.kind else 2

    def along(values: Any, axis: int) -> Any:
        return call.extent(values[axis % len(values)])

    windows = []
    for axis, extent in enumerate(shape[-rank:]):
        kernel, padding = along(given["kernel_size"], axis), along(given["padding"], axis)
        stride, dilation = (
            along(given["stride"] or [kernel], axis),
            along(given.get("dilation", [1]), axis),
        )
        if isinstance(extent, str) or isinstance(kernel, str):
            windows.append(extent if extent == kernel and not padding else 0)
        else:
            windows.append(
                only_window(
                    extent, kernel, stride, dilation, (padding, padding), given["ceil_mode"]
                )
            )
    if 0 in windows:
        return None
    node = replace(node, axes=tuple(range(len(shape) - rank, len(shape))), keepdims=True)
    if node.ops == ("max",):
        return replace(node, ops=("max", "pool_argmax")) if call.later else node
    is_padded = given["count_include_pad"] and tuple(windows) != shape[-rank:]
    if given["divisor_override"] or is_padded:
        window = given["divisor_override"] or math.prod(windows)
        return replace(node, function=padded_mean, options={"window": window})
    return node


OPERATORS: dict[Any, tuple[str, Callable[[Node, Call], Node | None]]] = {
    aten._softmax.default: ("softmax", _softmax),
    aten._safe_softmax.default: ("softmax", _softmax),
    aten._log_softmax.default: ("log_softmax", _softmax),
    aten.native_layer_norm.default: ("layer_norm", _norm),
    aten.rms_norm.default: ("rms_norm", _norm),
    aten.native_group_norm.default: ("group_norm", _group_norm),
    aten._native_batch_norm_legit.no_stats: ("layer_norm", _batch_norm),
    aten.topk.default: ("top_k", _top_k),
    aten.cumsum.default: ("cumsum", _cumsum),
    aten.avg_pool2d.default: ("mean", _pool),
    aten.avg_pool3d.default: ("mean", _pool),
    aten.max_pool2d_with_indices.default: ("max", _pool),
    aten.max_pool3d_with_indices.default: ("max", _pool),
}
