"""Computing in float32 what overflows in 16 bits: sums, and the arithmetic around them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import onnx

from axisfold.frontends.node import Operand
from axisfold.frontends.norms.finding import WrittenNorm
from axisfold.frontends.onnx.pools import translate_pool
from axisfold.frontends.onnx.rewriting.builder import Builder
from axisfold.frontends.onnx.rewriting.reduction import Reduction, reductions
from axisfold.frontends.onnx.rewriting.scope import Facts, Scope
from axisfold.frontends.onnx.terms import Terms
from axisfold.frontends.onnx.translation import STANDARD_DOMAINS, name_of
from axisfold.frontends.onnx.written_norms import find_written_norms
from axisfold.frontends.onnx_kernels import Launch
from axisfold.frontends.optimizing import Change

OVERFLOW = "float16 overflows on the way"
SUMS = ("ReduceSum", "ReduceSumSquare", "ReduceL1")
#: These square or exponentiate, so they can overflow in either of the provider's kernels.
ALWAYS = ("ReduceL2", "ReduceLogSumExp", "GlobalAveragePool")
ACCUMULATING = (*SUMS, *ALWAYS, "ReduceMean", "ReduceProd", "ReduceLogSum")
#: A sum that float16 cannot hold may pass through the first, and be made small by the second. After
#: a division or a product it may still be large, as a mean of squares is.
PASSING = ("Add", "Max", "Clip", "Reshape", "Squeeze", "Unsqueeze", "Expand", "Identity")
SCALING, ROOTS = ("Div", "Mul"), ("Sqrt", "Log", "Reciprocal", "Pow")
#: Enough for a division, an epsilon, a reshape and a root. It keeps the rest of a model out.
MOST_STEPS = 4
#: The other inputs of these, and of reductions, are axes or shapes.
ONE_OPERAND = ("Reshape", "Squeeze", "Unsqueeze", "Expand")
BINARY = ("Add", "Sub", "Mul", "Div", "Max")  # not Pow, whose exponent may have another dtype

Region = Sequence[onnx.NodeProto]


def widen_floats(scope: Scope) -> Iterator[Change]:
    found = list(reductions(scope))
    for dtype in ("float16", "bfloat16"):
        narrow = {each.node.output[0]: each for each in found if each.source.dtype == dtype}
        regions: list[Region] = []
        for norm in find_written_norms(scope.view, scope.operands) if narrow else ():
            if means := [narrow.pop(n.output[0]) for n in norm.nodes if n.output[0] in narrow]:
                regions.append(_between_casts(_unscaled(norm), [each.node for each in means]))
                what = "layer norm" if norm.op == "layer_norm" else "RMS norm"
                action = f"its {what} in float32 ({len(regions[-1])} nodes)"
                yield means[0].change(action, _reason(dtype, "a square overflows from 256 on"))
        neighbours = _Neighbours(scope)
        for each in narrow.values():
            region = neighbours.region(each) if each.kind in ACCUMULATING else [each.node]
            if dtype == "bfloat16" or len(region) > 1 or _accumulates_narrowly(each):
                regions.append(region)
                others = ", ".join(node.op_type for node in region if node is not each.node)
                action = f"in float32, with its {others}" if others else "in float32"
                yield each.change(action, _reason(dtype, OVERFLOW))
        for node in scope.nodes if dtype == "float16" else ():
            source = scope.facts[next(iter(node.input), "")]
            if source.dtype == dtype and _is_whole_map_mean(node, source):
                regions.append([node])
                yield Change(name_of(node), node.op_type, "in float32", OVERFLOW)
        widen(scope, [node for region in regions for node in region], dtype, "float32")


def widen(scope: Scope, region: Region, narrow: str, wide: str) -> None:
    """Compute these nodes in `wide`. Only what the rest of the graph reads is cast back."""
    inside, readers = {node.output[0] for node in region}, scope.readers()
    widened: dict[str, str] = {}
    replacements = {}
    for node in (node for node in scope.nodes if inside.intersection(node.output)):
        build, (output,) = Builder(scope, node), node.output
        has_one = node.op_type in ONE_OPERAND or node.op_type.startswith("Reduce")
        operands = node.input[:1] if has_one else node.input
        for name in operands:
            if name and name not in widened:
                widened[name] = build.cast(name, wide)
        result = build.again(*(name and widened[name] for name in operands))
        if not node.op_type.startswith("Arg"):
            scope.facts[result] = replace(scope.facts[output], dtype=wide)
            widened[output] = result
            if not all(each and inside.intersection(each.output) for each in readers[output]):
                result = build.cast(result, narrow)
        if widened.get(output) != result:
            build.nodes[-1].output[0] = output
        replacements[output] = build.nodes
    scope.replace(replacements)


def _reason(dtype: str, overflow: str) -> str:
    return overflow if dtype == "float16" else f"the provider refuses {dtype}"


def _unscaled(norm: WrittenNorm[onnx.NodeProto]) -> Region:
    """Without a gain and a bias that come last. The normalized values are small by then.

    ONNX Runtime would fuse them into a LayerNormalization of float16 values and a float32 gain,
    which the provider fails on.
    """
    nodes = list(norm.nodes)
    for kind, parameter in (("Add", norm.bias), ("Mul", norm.gain)):
        while nodes[-1].op_type in ("Cast", "Identity"):
            nodes.pop()
        if nodes[-1].op_type == kind and parameter in nodes[-1].input:
            nodes.pop()
    return nodes


def _between_casts(nodes: Region, means: Region) -> Region:
    """Those of a norm that are joined to `means` by no cast, and so have their dtype."""
    others = [node for node in nodes if node.op_type != "Cast"]
    names = {node.output[0] for node in means}
    for _ in others:
        joined = [node for node in others if names.intersection([*node.input, *node.output])]
        for node in joined:
            names.update(node.output, node.input if node.op_type in BINARY else node.input[:1])
    return joined


def _is_whole_map_mean(node: onnx.NodeProto, source: Facts) -> bool:
    if node.op_type != "AveragePool" or node.domain not in STANDARD_DOMAINS or not source.sizes:
        return False
    return translate_pool(node, Operand(source.sizes, source.dtype)) is not None


def _accumulates_narrowly(reduction: Reduction) -> bool:
    if reduction.kind not in ACCUMULATING or reduction.kind in ALWAYS:
        return reduction.kind in ALWAYS
    count, extents = reduction.fixed_count, reduction.source.extents
    if count is None:
        return True
    least = tuple(1 if extent is None else extent for extent in extents or ())
    return count > 1 and not Launch(reduction.kind, least, reduction.axes or ()).is_serial


class _Neighbours:
    def __init__(self, scope: Scope) -> None:
        self._terms = Terms(scope.view)
        self._makers = scope.makers()
        self._readers: Mapping[str, list[onnx.NodeProto | None]] = scope.readers()

    def region(self, reduction: Reduction) -> Region:
        """The node, with the squaring before it, and the steps that make a large result small."""
        node, x = reduction.node, reduction.node.input[0]
        maker = self._makers.get(x)
        is_square = maker and maker.op_type in ("Pow", "Mul") and self._terms.base(x, 2)
        before = [maker] if maker and is_square and reduction.kind != "ReduceProd" else []
        after = self._shrinking(node, MOST_STEPS) if before or reduction.kind in SUMS else []
        return [*before, node, *after]

    def _shrinking(self, node: onnx.NodeProto, steps: int, is_scaled: bool = False) -> Region:
        found: list[onnx.NodeProto] = []
        for reader in self._readers[node.output[0]] if steps else ():
            if reader is None or reader.domain not in STANDARD_DOMAINS:
                continue
            kind = reader.op_type
            if kind in ROOTS:
                found.append(reader)
            elif kind in (*PASSING, *SCALING):
                rest = self._shrinking(reader, steps - 1, is_scaled or kind in SCALING)
                found += [reader, *rest] if rest or (kind in SCALING and not is_scaled) else []
        return found
