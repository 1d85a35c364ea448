"""Applying every rewrite to every graph of a model."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import onnx
import onnx.inliner
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from axisfold.frontends.feeds import Dims, given_extents
from axisfold.frontends.loading import FilePath, ModelError, reported_as
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.rewriting.cascades import cascade, widen_long_sums
from axisfold.frontends.onnx.rewriting.floats import widen_floats
from axisfold.frontends.onnx.rewriting.indices import split_indices
from axisfold.frontends.onnx.rewriting.integers import narrow_integers
from axisfold.frontends.onnx.rewriting.logsumexp import shift_logsumexp
from axisfold.frontends.onnx.rewriting.reduction import is_plain_reduction, reductions
from axisfold.frontends.onnx.rewriting.scope import Scope
from axisfold.frontends.onnx.rewriting.trials import Trial
from axisfold.frontends.optimizing import Change, Optimized
from axisfold.tensors.values import Values

Pass = Callable[[Scope], Iterable[Change]]

#: Each takes up what those before it made: a float32 sum, or the ReduceMax of an ArgMax.
PASSES = (widen_floats, narrow_integers, shift_logsumexp, split_indices, cascade)
#: ONNX Runtime promises nothing for those before it, in which operators broadcast another way.
FIRST_OPSET = 7


def optimize(path: FilePath, feeds: Mapping[str, Values], dims: Dims, check: bool) -> Optimized:
    model = Model(path)
    with reported_as(f"{path} is not a valid ONNX model"):
        # `model` has its functions inlined, and its small external tensors read in.
        original = onnx.load(path, "protobuf", load_external_data=False)
    inputs = [*model.required_inputs, *model.optional_inputs]
    extents = given_extents(inputs, feeds, dims)
    trial = Trial(model, feeds, dims) if check else None
    proto, changes = _rewritten(original, model, extents, trial, PASSES)
    if holders := _functions_with_reductions(original):
        # A function has no types or shapes but those of each call.
        inlined = onnx.inliner.inline_selected_functions(original, holders)
        other, more = _rewritten(inlined, model, extents, trial, PASSES)
        if sum(bool(each.action) for each in more) > sum(bool(each.action) for each in changes):
            reason = "a function can be rewritten only where it is called"
            inlining = [Change(name, "function", "inlined", reason) for _, name in holders]
            original, proto, changes = inlined, other, [*inlining, *more]

    def with_exact_sums() -> onnx.ModelProto:
        return _rewritten(original, model, extents, trial, [widen_long_sums])[0]

    agreement = None
    if trial and proto == original:
        agreement = "It runs on ONNX Runtime's CPU provider."
    elif trial:
        agreement = trial.compare(proto, with_exact_sums)
    with reported_as("the rewritten model cannot be saved"):
        content = proto.SerializeToString()
    return Optimized(changes, lambda file: file.write(content), agreement, _data_files(proto))


def _rewritten(
    original: onnx.ModelProto, model: Model, dims: Dims, trial: Trial | None, passes: Sequence[Pass]
) -> tuple[onnx.ModelProto, list[Change]]:
    proto = onnx.ModelProto()
    proto.CopyFrom(original)
    scope = Scope(model, proto, proto.graph, dims)
    if scope.opset < FIRST_OPSET and _has_work(proto.graph.node):
        raise ModelError(
            f"{model.label} has opset {scope.opset}; convert it to {FIRST_OPSET} or later, "
            "which is what ONNX Runtime supports"
        )
    if trial and (unknown := _unknown_sources(scope)):
        for name, values in trial.watch(original, unknown).items():
            scope.learn(name, values)
    return proto, _apply(scope, passes)


def _apply(scope: Scope, passes: Sequence[Pass]) -> list[Change]:
    bodies = [graph for node in scope.nodes for graph in graphs.subgraphs(node)]
    inner = [
        change
        for graph in bodies
        if _has_work(graph.node)
        for change in _apply(scope.within(graph), passes)
    ]
    unseen = [
        each.change(None, "the dtype of its input is known only at run time")
        for each in reductions(scope)
        if each.source.dtype is None
    ]
    changes = [change for rewrite in passes for change in rewrite(scope)]
    scope.commit()
    return [*changes, *unseen, *inner]


def _has_work(nodes: Iterable[onnx.NodeProto]) -> bool:
    """Whether a rewrite may concern any of them, or a node in their subgraphs."""
    every = (each for node in nodes for each in (node, *graphs.nested_nodes(node)))
    return any(is_plain_reduction(each) or each.op_type == "AveragePool" for each in every)


def _unknown_sources(scope: Scope) -> list[str]:
    """The values of the main graph that are reduced, and of which inference has lost track."""
    names: list[str] = []
    for node in (node for node in scope.nodes if _has_work([node])):
        names += graphs.names_read(node) if any(graphs.subgraphs(node)) else node.input[:1]
    return [name for name in dict.fromkeys(names) if not scope.is_sized(name)]


def _functions_with_reductions(proto: onnx.ModelProto) -> list[tuple[str, str]]:
    """The domains and names of those that hold one, or call one that does."""
    bodies = {
        (each.domain, each.name): [
            n for node in each.node for n in (node, *graphs.nested_nodes(node))
        ]
        for each in proto.functions
    }

    def holds(node: onnx.NodeProto) -> bool:
        body = bodies.get((node.domain, node.op_type), ())
        return _has_work([node]) or any(map(holds, body))

    return [key for key, body in bodies.items() if any(map(holds, body))]


def _data_files(proto: onnx.ModelProto) -> list[str]:
    tensors = filter(uses_external_data, graphs.parts(proto, onnx.TensorProto))
    return list(dict.fromkeys(ExternalDataInfo(tensor).location for tensor in tensors))
