"""Reducing as int32 the integers that the provider refuses, where that is exact."""

from collections.abc import Iterator

import numpy as np

from axisfold.frontends.onnx.rewriting.builder import Builder
from axisfold.frontends.onnx.rewriting.reduction import Reduction, reductions
from axisfold.frontends.onnx.rewriting.scope import Scope
from axisfold.frontends.onnx.terms import is_standard
from axisfold.frontends.optimizing import Change

NARROW = ("bool", "uint8", "int8", "uint16", "int16")
WIDE = ("int64", "uint64", "float64")
SELECTING = ("ReduceMin", "ReduceMax", "ArgMin", "ArgMax")
#: One of the provider's kernels adds integers in float32.
EXACT_SUM = 1 << 24
DEQUANTIZE_OPSET = 10


def narrow_integers(scope: Scope) -> Iterator[Change]:
    for each in list(reductions(scope)):
        dtype, x = each.source.dtype, each.node.input[0]
        reason = f"the provider refuses {dtype}"
        if dtype in NARROW and each.kind in SELECTING:
            _build(Builder(scope, each.node), each, x)
            yield each.change("in int32", reason)
        elif dtype in WIDE and (origin := _narrow_origin(scope, each)):
            _build(Builder(scope, each.node), each, origin)
            scope.replace({} if scope.readers()[x] else {x: []})
            yield each.change(f"in int32, from the {scope.facts[origin].dtype} before", reason)
        elif dtype in WIDE:
            yield each.change(None, f"{reason}, and no dtype that it takes is sure to hold it")


def _narrow_origin(scope: Scope, reduction: Reduction) -> str | None:
    """What its input is a cast of, such as a mask, if int32 holds the result for certain."""
    maker, count = scope.makers().get(reduction.node.input[0]), reduction.fixed_count
    if not (maker and is_standard(maker, "Cast")):
        return None
    dtype = scope.facts[maker.input[0]].dtype
    if dtype not in (*NARROW, "int32"):
        return None
    low, high = _bounds(dtype)
    if low < 0 and reduction.source.dtype == "uint64":
        return None
    if reduction.kind == "ReduceSum":
        is_exact = count is not None and count * max(-low, high) <= EXACT_SUM
    else:  # the extreme of no elements is that of the dtype
        is_exact = reduction.kind in SELECTING and (bool(count) or reduction.kind.startswith("Arg"))
    return str(maker.input[0]) if is_exact else None


def _build(build: Builder, reduction: Reduction, x: str) -> None:
    source, dtype = build.scope.facts[x], reduction.source.dtype or ""
    if source.dtype == "int8" and build.scope.opset >= DEQUANTIZE_OPSET:
        # The provider has no cast from int8.
        x = build.add("DequantizeLinear", x, build.constant(1, "float32"), facts=source)
    result = build.again(x if source.dtype == "int32" else build.cast(x, "int32"))
    if not reduction.kind.startswith("Arg"):
        if dtype in NARROW and not reduction.fixed_count:
            result = build.clip(result, *_bounds(dtype), "int32")  # in case there is no element
        build.cast(result, dtype)
    build.finish()


def _bounds(dtype: str) -> tuple[int, int]:
    return (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
