"""Each reduction of ATen's core, written in the forms that the Vulkan backend runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from axisfold.frontends.node import Node
from axisfold.frontends.torch.executorch.forms import Axes, Step, as_rows, obstacle, steps_for
from axisfold.frontends.torch.extents import largest_extent
from axisfold.frontends.torch.translation import translate

aten = torch.ops.aten

#: The backend's own reductions, by axisfold's names.
KERNELS = {
    "sum": aten.sum.dim_IntList,
    "mean": aten.mean.dim,
    "max": aten.amax.default,
    "min": aten.amin.default,
    "argmax": aten.argmax.default,
    "argmin": aten.argmin.default,
}
POSITIONS = ("argmax", "argmin")
BUILT_OF = {"max": "amax", "min": "amin", "any": "sum", "var": "means", "vector_norm": "norm"}
NO_AXES = "the backend needs the axes listed"
FLOATS = ("float16", "float32")
OPERATORS = (
    *KERNELS.values(),
    *(aten.sum.default, aten.mean.default, aten.max.default, aten.min.default),
    *(aten.max.dim, aten.min.dim, aten.var.correction, aten.var_mean.correction),
    *(aten.linalg_vector_norm.default, aten.any.default, aten.any.dim, aten.any.dims),
)


@dataclass(frozen=True)
class Rewrite:
    node: Node  # with each open extent at its largest
    axes: Axes
    reason: str

    @property
    def action(self) -> str:
        op, shape = self.node.ops[0], self.node.known_shape or ()
        if op in POSITIONS:
            return f"{op} of the last axis"
        steps = len(steps_for(shape, self.axes))
        return f"{BUILT_OF.get(op, op)} in {steps} step{'s' * (steps > 1)}"

    def __call__(self, x: Any) -> Any:
        node, axes = self.node, self.axes
        if "dtype" in node.options:
            x = x.to(getattr(torch, node.options["dtype"]))
        results = [_result(op, x, axes, node.options) for op in node.ops]
        if not node.keepdims:
            kept = [extent for axis, extent in enumerate(x.shape) if axis not in axes]
            results = [each.view(kept) for each in results]
        return tuple(results) if len(results) > 1 else results[0]


def rewrite_of(name: str, target: Any, given: Mapping[str, Any]) -> Rewrite | None:
    """`None` if the backend runs it as it is, or runs no form of it."""
    node = translate(name, target, given, largest_extent)
    shape, axes = node.known_shape, node.reduced_axes
    if node.refusal or not shape or 0 in shape or not axes or not _has_a_form(node):
        return None
    op = node.ops[0]
    if target in (aten.sum.default, aten.mean.default):
        reason = NO_AXES
    elif target not in KERNELS.values():
        reason = f"the backend has no {target}"
    elif node.options.get("dtype", node.dtype) != node.dtype:
        reason = "the backend's kernels do not change the dtype"
    elif op in POSITIONS:
        if given["dim"] is not None and axes == (len(shape) - 1,) and not node.keepdims:
            return None
        reason = "the runtime finds positions only on a named last axis, without keepdim"
    elif not given["dim"]:
        reason = NO_AXES
    elif found := obstacle(shape, axes, node.keepdims):
        reason = found
    else:
        return None
    return Rewrite(node, axes, reason)


def _has_a_form(node: Node) -> bool:
    if node.ops == ("any",):
        return node.dtype == "bool"
    order = node.options.get("ord", 1)
    dtypes = {node.dtype, node.options.get("dtype", node.dtype)}
    return dtypes <= set(FLOATS) and (order > 0 or order == -math.inf)


def _result(op: str, x: Any, axes: Axes, options: Mapping[str, Any]) -> Any:
    """With the reduced axes kept."""
    if op in POSITIONS:
        return _stepped(op, x, as_rows(x.ndim, axes))
    if op == "any":
        return _reduced("sum", x.float(), axes) > 0  # an open extent may be 0, where `amax` raises
    if op == "var":
        return _variance(x.float(), axes, options["ddof"]).to(x.dtype)
    if op == "vector_norm":
        return _norm(x.float(), axes, options["ord"]).to(x.dtype)
    return _reduced(op, x, axes)


def _variance(x: Any, axes: Axes, ddof: float) -> Any:
    for _ in range(2):  # the first mean is rounded, which matters far from zero
        x = x - _reduced("mean", x, axes)
    if ddof == 0:
        return _reduced("mean", x * x, axes)
    squares, count = _reduced("sum", x * x, axes), math.prod(x.shape[axis] for axis in axes)
    if isinstance(count, int):
        return squares / max(count - ddof, 0.0)
    # The backend's arithmetic takes tensors and constants, and no open extent.
    return squares / (_reduced("sum", torch.ones_like(x), axes) - ddof).clamp(min=0)


def _norm(x: Any, axes: Axes, order: float) -> Any:
    if order == 2:
        return _reduced("sum", x * x, axes).sqrt()
    if order == 1:
        return _reduced("sum", x.abs(), axes)
    if math.isinf(order):
        return _reduced("max" if order > 0 else "min", x.abs(), axes)
    return _reduced("sum", x.abs() ** order, axes) ** (1 / order)


def _reduced(op: str, x: Any, axes: Axes) -> Any:
    steps, dtype = steps_for(tuple(map(largest_extent, x.shape)), axes), x.dtype  # type: ignore[arg-type]
    if len(steps) > 1 and op in ("sum", "mean"):
        x = x.float()  # a partial result in float16 would be rounded, and could overflow
    for step in steps:
        x = _stepped(op, x, step)
    return x.to(dtype)


def _stepped(op: str, x: Any, step: Step) -> Any:
    after = [1 if axis in step.reduced else extent for axis, extent in enumerate(x.shape)]
    order, merged = [axis for group in step.groups for axis in group], step.shape(x.shape)
    if order != sorted(order):
        x = x.permute(order)
    if len(merged) != x.ndim:
        x = x.reshape(merged)
    if op in POSITIONS:
        return KERNELS[op](x, -1, False).view(after)
    result = KERNELS[op](x, list(step.axes), True)
    return result if order == sorted(order) and len(merged) == len(after) else result.view(after)
