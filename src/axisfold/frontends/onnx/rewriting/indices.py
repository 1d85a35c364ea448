"""ArgMax and ArgMin in two stages: the best of each column of a table, then the best column.

The provider gives each of their outputs one thread. Indices are worked on as int32, since it takes
int64 arithmetic only if it is asked to.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.rewriting.builder import Builder, Number
from axisfold.frontends.onnx.rewriting.folding import fold
from axisfold.frontends.onnx.rewriting.reduction import Reduction, reductions
from axisfold.frontends.onnx.rewriting.scope import Scope
from axisfold.frontends.onnx.rewriting.stages import copy_pays
from axisfold.frontends.optimizing import Change

#: On an H100, in microseconds without and with: 93 and 127 for one row of 2,048, 166 and 125 for
#: one of 4,096, and 847 and 373 for 2,048 rows of 8,192. Twice as many rows gained nothing.
LONG_COUNT, FEW_OUTPUTS = 4096, 2048
#: Any of these that divides the axis saves padding it. The first is used where none does.
ROWS = (*range(128, 31, -1), *range(129, 257))
#: Of GatherElements and Range.
FIRST_OPSET = 11
EXTREMES = {"ArgMax": "ReduceMax", "ArgMin": "ReduceMin"}
INT32 = np.iinfo(np.int32)


def split_indices(scope: Scope) -> Iterator[Change]:
    for each in list(reductions(scope)):
        launch = each.launch
        if each.kind not in EXTREMES or each.source.dtype not in ("float32", "float16", "int32"):
            continue
        if not (launch and launch.count >= LONG_COUNT and launch.outputs):
            continue
        reason = f"one thread reads all {launch.count:,} elements of an output"
        if scope.opset < FIRST_OPSET:
            yield each.change(None, f"{reason}, but two stages need opset {FIRST_OPSET}")
        elif copy_pays(launch, FEW_OUTPUTS) and launch.count < INT32.max - max(ROWS):
            rows = next((rows for rows in ROWS if (each.fixed_count or 1) % rows == 0), ROWS[0])
            _build(Builder(scope, each.node), each, launch.axes[0], rows)
            yield each.change(
                f"two stages, of {rows} and {math.ceil(launch.count / rows):,}", reason
            )


def _build(build: Builder, reduction: Reduction, axis: int, rows: int) -> None:
    kind, x, rank = reduction.kind, reduction.node.input[0], len(reduction.source.sizes or ())
    is_last = bool(graphs.attributes(reduction.node).get("select_last_index"))
    table = fold(build, x, axis, rows, filler=None)
    values, trailing = table.name, rank - axis - 1
    per_column = reduction.source.shortened(axis, rows)
    row_numbers = list(range(rows))
    if reduction.source.dtype != "int32":
        # ONNX Runtime starts from the first element, and a NaN neither beats nor is beaten. With
        # that element on top of every column, a NaN elsewhere cannot hide the rest of its column.
        first = build.add("Gather", x, build.constant([[0]]), axis=axis)
        top = build.add("Expand", first, build.numbers([table.columns, *[1] * trailing]))
        values = build.add("Concat", top, values, axis=axis)
        row_numbers.insert(0, -1 if is_last else 0)
    row = build.add(kind, values, axis=axis, keepdims=1, select_last_index=int(is_last) or None)
    if reduction.source.dtype == "int32":
        best = build.over(EXTREMES[kind], values, [axis], keepdims=0)
    else:
        best = build.over("Squeeze", build.add("GatherElements", values, row, axis=axis), [axis])
    build.scope.facts[best] = per_column

    columns = _int32(build, table.columns)
    starts = build.add("Mul", build.constant(row_numbers, "int32"), columns)
    start = build.over("Squeeze", build.add("Gather", starts, row), [axis])
    column = build.add("Range", _int32(build, 0), columns, _int32(build, 1))
    index = build.add(
        "Add", start, build.add("Reshape", column, build.constant([-1, *[1] * trailing]))
    )

    # Columns interleave, so of those that tie, the index tells which wins.
    overall = build.over(EXTREMES[kind], best, [axis], keepdims=1)
    loses = build.add("Less" if kind == "ArgMax" else "Greater", best, overall)
    never = _int32(build, INT32.min if is_last else INT32.max)
    index = build.add("Where", loses, never, index, facts=replace(per_column, dtype="int32"))
    keepdims = int(reduction.keepdims)
    index = build.over("ReduceMax" if is_last else "ReduceMin", index, [axis], keepdims=keepdims)
    if is_last:
        # Below 0 is a copy of the first element, and past the end is a copy of the last.
        end = build.add("Sub", _int32(build, table.length), _int32(build, 1))
        index = build.add("Clip", index, _int32(build, 0), end)
    build.cast(index, "int64")
    build.nodes[-1].name = reduction.node.name
    build.finish()


def _int32(build: Builder, number: Number) -> str:
    if isinstance(number, int):
        return build.constant(number, "int32")
    return build.cast(build.over("Squeeze", number, [0]), "int32")
