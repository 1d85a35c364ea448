"""The norms that a graph spells out in arithmetic, each gathered into one call."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from axisfold.frontends.node import Node, Operand
from axisfold.frontends.norms.finding import WrittenNorm, find_norms
from axisfold.frontends.norms.nodes import written_node
from axisfold.frontends.norms.terms import Step, Terms, squared_difference
from axisfold.frontends.torch.graphs import arguments_of, gather, is_check, name_of, operator_of
from axisfold.frontends.torch.tensors import dtype_name
from axisfold.operations.definition import BIAS, WEIGHT, X

ARITHMETIC = {
    **{kind.lower(): kind for kind in ("Add", "Sub", "Mul", "Div", "Pow")},
    **{kind.lower(): kind for kind in ("Sqrt", "Rsqrt", "Reciprocal")},
    **dict.fromkeys(("maximum", "clamp_min", "clamp"), "Max"),
    **dict.fromkeys(("clone", "alias"), "Identity"),
}
#: A number in a call is a value of this name and then its digits, which no node's name can be.
LITERAL = "="

#: Makes the node from the operands of a gathered call, which are `X` and those of `Node.further`.
Translation = Callable[[Mapping[str, Operand]], Node]


def gather_norms(graph: Any) -> dict[Any, tuple[tuple[str, ...], Translation]]:
    """Changes the graph. For each new call, the roles of its first arguments, and its node."""
    calls = {call.name: call for call in graph.nodes}
    operands: dict[str, Operand] = defaultdict(lambda: Operand(None, None))
    for name, call in calls.items():
        if isinstance(value := call.meta.get("val"), torch.Tensor):
            shape = tuple(n if isinstance(n, int) else str(n) for n in value.shape)
            operands[name] = Operand(shape, dtype_name(value.dtype))
    steps = (step for call in graph.nodes if call.op == "call_function" for step in _steps(call))
    inputs = (call.name for call in graph.find_nodes(op="placeholder"))
    outputs = (call.name for call in graph.output_node().all_input_nodes)
    found = {}
    for norm in find_norms(Terms(steps, inputs, outputs, _literal), operands):
        roles = {r: n for r, n in ((X, norm.input), (WEIGHT, norm.gain), (BIAS, norm.bias)) if n}
        found[calls[norm.output]] = tuple(roles), _translation(norm, roles)
        gather(calls[norm.output], [calls[name] for name in roles.values()])
    for call in calls.values():
        if normalizing := _normalizing(call):
            found[call] = (X,), normalizing
            gather(call, call.args[:1])
    return found


def _translation(norm: WrittenNorm[Any], roles: Mapping[str, str]) -> Translation:
    name, means = (
        name_of(norm.nodes[-1]),
        [(name_of(each), str(each.target)) for each in norm.means],
    )
    return lambda given: written_node(norm, name, means, {roles[r]: x for r, x in given.items()})


def _literal(name: str) -> Any:
    return np.asarray(float(name.removeprefix(LITERAL))) if name.startswith(LITERAL) else None


def _value(argument: Any) -> str:
    is_number = isinstance(argument, int | float)
    return f"{LITERAL}{float(argument)!r}" if is_number else str(argument)


def _steps(call: Any) -> Iterator[Step[Any]]:
    kind, own, read = operator_of(call), (call.name,), tuple(map(str, call.all_input_nodes))
    given = arguments_of(call.target, call.args, call.kwargs) if kind else {}
    is_scaled = (
        given.get("alpha", 1) != 1 or given.get("rounding_mode") or given.get("max") is not None
    )
    if is_check(call) or (call.target is operator.getitem and _moment_axes(call.args[0])):
        return
    if kind in ARITHMETIC and not is_scaled:
        listed = (given[key] for key in ("self", "other", "exponent", "min") if key in given)
        yield Step(call, ARITHMETIC[kind], tuple(map(_value, listed)), own)
    elif kind == "_to_copy" and call.meta["val"].device == call.args[0].meta["val"].device:
        yield Step(call, "Cast", read, own, dtype=dtype_name(call.meta["val"].dtype))
    elif kind == "mean" and (axes := _kept_axes(given)) and not given["dtype"]:
        yield Step(call, "ReduceMean", read, own, axes)
    elif axes := _moment_axes(call):
        # `var_mean` gives its results their names only when they are taken from it.
        parts = (
            {user.args[1]: user.name for user in call.users}
            if kind == "var_mean"
            else {0: call.name}
        )
        mean, squares = parts.get(1, f"mean in {call}"), f"squares in {call}"
        yield Step(call, "ReduceMean", read, (mean,), axes)
        yield from squared_difference(call, (*read, mean), squares)
        yield Step(call, "ReduceMean", (squares,), (parts.get(0, call.name),), axes)
    else:
        yield Step(call, "Shape" if kind == "sym_size" else "", read, own)


def _kept_axes(given: Mapping[str, Any]) -> tuple[int, ...]:
    rank = given["self"].meta["val"].ndim
    axes = given.get("dim") if given.get("keepdim") and rank else None
    return tuple(sorted({axis % rank for axis in axes or ()}))


def _moment_axes(call: Any) -> tuple[int, ...]:
    """Those of a variance that is a plain mean of squares."""
    if operator_of(call) not in ("var", "var_mean"):
        return ()
    given = arguments_of(call.target, call.args, call.kwargs)
    return _kept_axes(given) if given.get("correction", given.get("unbiased")) == 0 else ()


def _normalizing(call: Any) -> Translation | None:
    """`x / norm(x)`, with or without the floor under the norm that `functional.normalize` has."""
    if call.target is not torch.ops.aten.div.Tensor:
        return None
    (x, size), eps = call.args, 0.0
    while (
        kind := operator_of(size) if isinstance(size, torch.fx.Node) else None
    ) != "linalg_vector_norm":
        given = arguments_of(size.target, size.args, size.kwargs) if kind else {}
        if isinstance(given.get("min"), int | float) and given.get("max") is None:
            eps = max(eps, float(given["min"]))
        elif kind != "expand":
            return None
        size = size.args[0]
    given = arguments_of(size.target, size.args, size.kwargs)
    axes, order = _kept_axes(given), given["ord"]
    if given["self"] is not x or not axes or given["dtype"] or not isinstance(order, int | float):
        return None
    if str(call.meta["val"].shape) != str(x.meta["val"].shape):  # comparing would fix open extents
        return None
    options = {"ord": order, "eps": eps}
    node = Node(
        name_of(call),
        "written-out normalize",
        ("normalize",),
        None,
        None,
        axes,
        False,
        options,
        is_fused=True,
    )
    part = Node(
        name_of(size), str(size.target), ("vector_norm",), None, None, axes, True, {"ord": order}
    )

    def translated(operands: Mapping[str, Operand]) -> Node:
        about: dict[str, Any] = {"shape": operands[X].shape, "dtype": operands[X].dtype}
        return replace(node, parts=(replace(part, **about),), **about)

    return translated
