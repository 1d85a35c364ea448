"""Shortening a reduction in stages, which need no transpose and have outputs enough to fill a GPU.

The node itself stays, and reduces what the stages leave.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from axisfold.frontends.onnx.rewriting.builder import PADS_INPUT, Builder
from axisfold.frontends.onnx.rewriting.floats import widen
from axisfold.frontends.onnx.rewriting.folding import Table, fold
from axisfold.frontends.onnx.rewriting.reduction import Reduction, reductions
from axisfold.frontends.onnx.rewriting.scope import Scope
from axisfold.frontends.onnx.rewriting.stages import Stage, cliff, plan_stages
from axisfold.frontends.optimizing import Change


class Rule(NamedTuple):
    stage: str
    filler: float | None  # None is the last element again, which no extreme notices


RULES = {
    "ReduceSum": Rule("ReduceSum", 0.0),
    "ReduceMean": Rule("ReduceMean", 0.0),
    "ReduceProd": Rule("ReduceProd", 1.0),
    "ReduceMin": Rule("ReduceMin", None),
    "ReduceMax": Rule("ReduceMax", None),
    "ReduceSumSquare": Rule("ReduceSumSquare", 0.0),
    "ReduceL1": Rule("ReduceL1", 0.0),
    "ReduceL2": Rule("ReduceL2", 0.0),
    "ReduceLogSum": Rule("ReduceSum", 0.0),
    "ReduceLogSumExp": Rule("ReduceLogSumExp", -math.inf),
    "GlobalAveragePool": Rule("ReduceMean", 0.0),
    "GlobalMaxPool": Rule("ReduceMax", None),
}
#: A stage may add in float32, and rounds to the dtype. Only extremes lose nothing by that.
EXTREME_DTYPES = ("float16", "int32", "uint32")


def cascade(scope: Scope) -> Iterator[Change]:
    for each in list(reductions(scope)):
        launch, dtype = each.launch, each.source.dtype
        if each.kind not in RULES or not launch or not (reason := cliff(launch)):
            continue
        if dtype == "float32" or (dtype in EXTREME_DTYPES and RULES[each.kind].filler is None):
            if stages := plan_stages(launch, each.source, scope.opset >= PADS_INPUT):
                _build(Builder(scope, each.node), each, stages)
                factors = ", then ".join(str(stage.factor) for stage in stages)
                yield each.change(f"cascade by {factors}", reason)
            else:
                yield each.change(None, f"{reason}, but a stage would cost as much in padding")
        elif dtype in ("int32", "uint32"):
            yield each.change(None, f"{reason}, but a stage would round its integers to float32")


def widen_long_sums(scope: Scope) -> Iterator[Change]:
    """What a cascade is held against: the node as it was, but in float64."""
    for each in list(reductions(scope)):
        launch, dtype = each.launch, each.source.dtype
        is_sum = each.kind.startswith("Reduce") and RULES[each.kind].filler is not None
        if is_sum and dtype in ("float16", "float32") and launch and (reason := cliff(launch)):
            widen(scope, [each.node], dtype, "float64")
            yield each.change("in float64", reason)


def _build(build: Builder, reduction: Reduction, stages: list[Stage]) -> None:
    x, (kind, filler) = reduction.node.input[0], RULES[reduction.kind]
    for axis, factor, in_blocks in stages:
        facts = build.scope.facts[x].shortened(axis, factor)
        rows = (facts.sizes or ())[axis] if in_blocks else factor
        table = fold(build, x, axis, rows, filler)
        x = build.over(kind, table.name, [axis + 1 if in_blocks else axis], keepdims=0)
        if kind == "ReduceMean" and table.is_padded:
            x = build.add("Mul", x, _growth(build, table, rows))
        build.scope.facts[x] = facts
        kind = "ReduceSum" if kind == "ReduceSumSquare" else kind
    if reduction.kind == "ReduceSumSquare":
        build.over(kind, x, reduction.axes or (), keepdims=int(reduction.keepdims))
        build.nodes[-1].name = reduction.node.name
    else:
        build.again(x)
    build.finish()


def _growth(build: Builder, table: Table, rows: int) -> str:
    """The padded length over the true one."""
    if isinstance(table.length, int) and isinstance(table.columns, int):
        return build.constant(rows * table.columns / table.length, "float32")
    padded = build.add("Mul", str(table.columns), build.constant([rows]))
    return build.add("Div", build.cast(padded, "float32"), build.cast(str(table.length), "float32"))
