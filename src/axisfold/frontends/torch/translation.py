"""ATen's reduction operators in axisfold's terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from axisfold.frontends.node import Extent, Node
from axisfold.frontends.torch.graphs import arguments_of, operator_of
from axisfold.frontends.torch.tensors import dtype_name

#: Each operator's results, in its order. `max.dim` and `min.dim` also return the positions.
OPS = {
    **{
        name: (name,)
        for name in (
            *("sum", "nansum", "mean", "nanmean", "prod", "max", "min", "argmax", "argmin"),
            *("var", "std", "any", "all", "count_nonzero", "logsumexp"),
        )
    },
    "amax": ("max",),
    "amin": ("min",),
    "aminmax": ("min", "max"),
    "var_mean": ("var", "mean"),
    "std_mean": ("std", "mean"),
    "linalg_vector_norm": ("vector_norm",),
}
#: They are reductions when every extent of `output_size` is 1.
POOLS = {
    "_adaptive_avg_pool2d": ("mean",),
    "_adaptive_avg_pool3d": ("mean",),
    "adaptive_max_pool2d": ("max", "pool_argmax"),
    "adaptive_max_pool3d": ("max", "pool_argmax"),
}
#: The other overloads are elementwise, or write to `out`.
OVERLOADS = (*("default", "dim", "dims", "dim_int", "dim_IntList", "correction"),)


def is_reduction(call: Any) -> bool:
    """Whether this node of an FX graph is one."""
    name = operator_of(call)
    if name in POOLS:
        sizes = arguments_of(call.target, call.args, call.kwargs)["output_size"]
        return all(size == 1 for size in sizes)
    return name in OPS and call.target._overloadname in OVERLOADS


def translate(
    name: str, target: Any, given: Mapping[str, Any], extent: Callable[[Any], Extent] = int
) -> Node:
    """`given` is from `arguments_of`. Its tensor may be fake, and `extent` reads its sizes."""
    x, operator = given["self"], target.overloadpacket.__name__
    shape, dtype = tuple(map(extent, x.shape)), dtype_name(x.dtype)
    if operator in POOLS:
        axes = tuple(range(len(shape) - len(given["output_size"]), len(shape)))
        return Node(name, str(target), POOLS[operator], shape, dtype, axes, keepdims=True)
    ops: tuple[str, ...] = OPS[operator]
    if operator in ("min", "max") and "dim" in given:
        ops = (operator, f"arg{operator}")
    node = Node(name, str(target), ops, shape, dtype, keepdims=bool(given.get("keepdim")))
    if x.layout is not torch.strided:
        return replace(node, refusal="its input is not a dense tensor")
    # `any` and `all` keep uint8, which was PyTorch's bool once.
    cast_to = dtype if operator in ("any", "all") and dtype == "uint8" else None
    axes_given = _axes(operator, given.get("dim"), len(shape))
    return replace(node, axes=axes_given, options=_options(ops[0], given), cast_to=cast_to)


def _axes(operator: str, dim: Any, rank: int) -> tuple[int, ...] | None:
    if dim is None or rank == 0:  # a scalar takes dim=0 and dim=-1
        return None
    listed = tuple(dim) if isinstance(dim, Sequence) else (dim,)
    return listed if listed or operator in ("any", "all") else None


def _options(op: str, given: Mapping[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if given.get("dtype") is not None:
        options["dtype"] = dtype_name(given["dtype"])
    elif op in ("sum", "nansum", "prod") and not given["self"].is_floating_point():
        options["dtype"] = "int64"  # NumPy's would be unsigned for unsigned input
    if op in ("var", "std"):
        correction = given.get("correction", given.get("unbiased"))
        options["ddof"] = 1 if correction is None else float(correction)
    if op == "vector_norm":
        options["ord"] = given["ord"]
    return options
