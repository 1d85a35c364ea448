"""Shortening a reduction in stages, each of which gets the kernel with one thread for an output.

That kernel needs no transpose, and a stage has outputs enough to fill a GPU. The node itself stays,
and reduces what the stages leave.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from axisfold.frontends.onnx.rewriting.builder import PADS_INPUT, Builder
from axisfold.frontends.onnx.rewriting.floats import widen
from axisfold.frontends.onnx.rewriting.folding import Table, fold
from axisfold.frontends.onnx.rewriting.reduction import Reduction, reductions
from axisfold.frontends.onnx.rewriting.scope import Facts, Scope
from axisfold.frontends.onnx_kernels import SHORT_STRIDED, Launch
from axisfold.frontends.optimizing import Change

LONG_STEPS, FEW_OUTPUTS = 256, 1024
LARGE_TRANSPOSE = 1 << 20
PADDED_FACTOR = 4
MOST_ROWS, FEWEST_ROWS = SHORT_STRIDED[0], 4
SHORTEST_RUN = 8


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
#: A stage adds in float32, and rounds its results to the dtype. Only extremes lose nothing by that.
EXTREME_DTYPES = ("float16", "int32", "uint32")


class Stage(NamedTuple):
    axis: int
    rows: int


def cascade(scope: Scope) -> Iterator[Change]:
    for each in list(reductions(scope)):
        launch, dtype = each.launch, each.source.dtype
        if each.kind not in RULES or not launch or not (reason := cliff(launch)):
            continue
        if dtype == "float32" or (dtype in EXTREME_DTYPES and RULES[each.kind].filler is None):
            if stages := _stages(launch, each.source, scope.opset >= PADS_INPUT):
                _build(Builder(scope, each.node), each, stages)
                factors = ", then ".join(str(stage.rows) for stage in stages)
                yield each.change(f"cascade by {factors}", reason)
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


def cliff(launch: Launch, factor: int = 1) -> str | None:
    """Why it is slow enough for a stage to pay, with `factor` times the usual cost."""
    size = math.prod(launch.shape)
    if launch.is_serial or not size:
        return None
    if launch.steps >= LONG_STEPS * factor and launch.outputs <= FEW_OUTPUTS / factor:
        return f"one workgroup reads all {launch.count:,} elements of an output"
    if launch.transposes and size >= LARGE_TRANSPOSE * factor:
        return f"its {size:,} elements are transposed first"
    return None


def _stages(launch: Launch, facts: Facts, pads_at_run_time: bool) -> list[Stage]:
    stages = []
    while cliff(launch):
        assert facts.extents is not None
        extents = facts.extents
        possible = [each for each in _possible(launch) if extents[each.axis] or pads_at_run_time]
        exact = [each for each in possible if (extents[each.axis] or 1) % each.rows == 0]
        if exact:
            stage = max(exact, key=lambda each: (_run(launch, each) >= SHORTEST_RUN, each.rows))
        elif possible and cliff(launch, PADDED_FACTOR):
            stage = max(possible, key=lambda each: (launch.shape[each.axis], each.rows))
        else:
            break
        stages.append(stage)
        size = math.ceil(launch.shape[stage.axis] / stage.rows)
        facts = facts.with_axis(stage.axis, extents[stage.axis] and size, size)
        launch = replace(launch, shape=facts.sizes or ())
    return stages


def _possible(launch: Launch) -> Iterator[Stage]:
    """Those that get the serial kernel, from the outermost axis on."""
    for axis in sorted(launch.axes):
        before, (size, *after) = launch.shape[:axis], launch.shape[axis:]
        for rows in range(FEWEST_ROWS, min(size, MOST_ROWS) + 1):
            table = (*before, rows, math.ceil(size / rows), *after)
            if Launch("ReduceSum", table, [axis]).is_serial:
                yield Stage(axis, rows)


def _run(launch: Launch, stage: Stage) -> int:
    """How many neighbouring threads read neighbouring elements."""
    return math.prod(launch.shape[stage.axis :]) // stage.rows


def _build(build: Builder, reduction: Reduction, stages: list[Stage]) -> None:
    x, (kind, filler) = reduction.node.input[0], RULES[reduction.kind]
    for axis, rows in stages:
        table = fold(build, x, axis, rows, filler)
        x = build.over(kind, table.name, [axis], keepdims=0)
        if kind == "ReduceMean" and table.is_padded:
            x = build.add("Mul", x, _growth(build, table, rows))
        build.scope.facts[x] = table.without_rows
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
