"""What each format's GPU runtime is known to do badly with a reduction.

The rules follow those runtimes' sources: `reduction_ops.cc`, `softmax.cc` and `cum_sum.cc` in ONNX
Runtime's WebGPU provider, `tasks/reduce.cc` in LiteRT's GPU delegate, and `op_registry.py`,
`Reduce.cpp` and `ArgReduce.cpp` in ExecuTorch's Vulkan backend. `benchmarks/rewrites.py` times or
reproduces ONNX Runtime's.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps

from axisfold.frontends.node import Node
from axisfold.frontends.onnx_kernels import Launch
from axisfold.tensors.axes import Shape
from axisfold.tensors.storage import TEXEL_COMPONENTS

#: With so few outputs, each so long, one workgroup for each leaves most of a GPU idle.
LONG_REDUCTION, FEW_OUTPUTS = 4096, 256
FLOAT16_MAX = 65504
#: An overflow is flagged if values of this size are enough. Activations do get so large.
PLAUSIBLE_MAGNITUDE = 100

ONNX_OVERFLOW = "it accumulates in float16, which overflows"
EXECUTORCH_OPS = ("mean", "sum", "amax", "amin", "argmax", "argmin")
EXECUTORCH_MAX_AXES = 2
#: Convolutions leave the channels packed, and ExecuTorch counts axes from the right.
EXECUTORCH_CHANNELS = -3


@dataclass(frozen=True)
class Trouble:
    kind: str  # a short label
    explanation: str


@dataclass(frozen=True)
class _Site:
    """A node whose shape and axes are known."""

    node: Node
    shape: Shape
    axes: tuple[int, ...]
    count: int

    @property
    def outputs(self) -> int:
        return math.prod(self.shape) // self.count

    @property
    def is_innermost(self) -> bool:
        return self.axes == tuple(range(len(self.shape) - len(self.axes), len(self.shape)))


def _rules(find: Callable[[_Site], Iterator[Trouble]]) -> Callable[[Node], list[Trouble]]:
    @wraps(find)
    def applied(node: Node) -> list[Trouble]:
        shape, axes, count = node.known_shape, node.reduced_axes, node.count
        if shape is None or not axes or not count or node.refusal:
            return []
        return list(find(_Site(node, shape, axes, count)))

    return applied


@_rules
def in_onnx(site: _Site) -> Iterator[Trouble]:
    kind = site.node.kind
    if site.node.is_fused:
        yield from _fused_in_onnx(site)
        return
    if kind.startswith("Arg"):
        if site.count >= LONG_REDUCTION:
            yield Trouble(
                "one thread", f"one thread reads all {site.count:,} elements of an output"
            )
        return
    yield from _one_workgroup(site)
    launch = Launch(kind, site.shape, site.axes)
    if launch.transposes:
        yield Trouble("transpose", "the axes are not the last, so the input is copied first")
    if site.node.dtype == "float16" and kind != "GlobalLpPool" and not launch.is_serial:
        yield from _float16_overflow(site, ONNX_OVERFLOW)


def _fused_in_onnx(site: _Site) -> Iterator[Trouble]:
    node = site.node
    if node.parts:
        squares = node.parts[-1]
        yield from (each for each in in_onnx(squares) if each.kind != "float16 overflow")
        if squares.dtype == "float16":
            size = math.sqrt(FLOAT16_MAX)
            yield Trouble("float16 overflow", f"one value of {size:.0f} overflows its square")
    elif node.kind == "AveragePool" and node.dtype == "float16":
        yield from _float16_overflow(site, ONNX_OVERFLOW)
    elif node.kind == "Softmax":
        yield from _one_workgroup(site)
        if not site.is_innermost:
            yield Trouble("transpose", "the axis is not the last, so input and result are copied")
    elif node.kind == "CumSum" and site.count >= LONG_REDUCTION:
        yield Trouble("one thread", f"each thread adds up to {site.count:,} elements by itself")


@_rules
def in_litert(site: _Site) -> Iterator[Trouble]:
    if site.node.is_fused:
        yield from _in_parts(site.node, in_litert)
        return
    (op,) = site.node.ops
    yield from _one_workgroup(site)
    rank = len(site.shape)
    if rank > 1 and rank - 1 in site.axes and op in ("sum", "mean", "prod", "min", "max"):
        if op in ("min", "max"):
            yield Trouble("packed axis", "channels are masked by multiplying: infinity gives NaN")
        elif site.shape[-1] % TEXEL_COMPONENTS:
            yield Trouble(
                "packed axis", "padding is masked by multiplying, which keeps a NaN in it"
            )
    if op == "sum" and site.node.dtype in ("float16", "float32"):
        yield from _float16_overflow(site, "where float16 is allowed, the result overflows")


@_rules
def in_executorch(site: _Site) -> Iterator[Trouble]:
    node, rank = site.node, len(site.shape)
    if node.is_fused:
        yield from _in_parts(node, in_executorch)
        return
    if node.kind.split(".")[1] not in EXECUTORCH_OPS:
        return
    if len(site.axes) > EXECUTORCH_MAX_AXES:
        yield Trouble("three axes", "it refuses more than two axes, so this runs on the CPU")
    elif not node.keepdims and site.axes != (rank - 1,):
        yield Trouble(
            "keepdim", "without keepdim it takes only the last axis; this runs on the CPU"
        )
    elif rejection := _executorch_rejection(site):
        yield Trouble("rejected", f"the partitioner admits it, but the runtime {rejection}")
    else:
        if len(site.axes) == EXECUTORCH_MAX_AXES and rank + EXECUTORCH_CHANNELS in site.axes:
            yield Trouble(
                "packed axis", "the channels are one of two axes, so it repacks the input"
            )
        yield from _one_workgroup(site)
        if node.dtype == "float16" and node.ops == ("sum",):
            yield from _float16_overflow(site, "the float16 result overflows")


def _executorch_rejection(site: _Site) -> str | None:
    if site.node.ops[0].startswith("arg") and not (site.is_innermost and len(site.axes) == 1):
        return "finds positions only on the last axis"
    if len(site.shape) == 4 and (0 in site.axes or (1 in site.axes and site.shape[0] > 1)):
        return "reduces neither the batch, nor the channels of a batch"
    return None


def _in_parts(node: Node, rules: Callable[[Node], list[Trouble]]) -> Iterator[Trouble]:
    """The runtime runs a written-out norm's reductions one by one."""
    yield from dict.fromkeys(trouble for part in node.parts for trouble in rules(part))


def _one_workgroup(site: _Site) -> Iterator[Trouble]:
    if site.count >= LONG_REDUCTION and site.outputs <= FEW_OUTPUTS:
        yield Trouble(
            "one workgroup",
            f"one workgroup reads all {site.count:,} elements of an output, "
            "and there are too few outputs to fill a GPU",
        )


def _float16_overflow(site: _Site, cause: str) -> Iterator[Trouble]:
    (op,), share = site.node.ops, FLOAT16_MAX / site.count
    if op == "sum_of_squares" or site.node.options.get("ord") == 2:
        magnitude = math.sqrt(share)
    elif op == "logsumexp":
        magnitude = math.log(share)
    else:
        magnitude = share if op in ("sum", "mean", "vector_norm") else math.inf
    if magnitude <= PLAUSIBLE_MAGNITUDE:
        yield Trouble("float16 overflow", f"{cause} once the values are about {magnitude:.3g}")
