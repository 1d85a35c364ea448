"""The reductions of an ONNX model, with their shapes, and with the values that they get."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from axisfold.errors import InvalidValueError
from axisfold.frontends.feeds import Dims, completed_feeds, open_extents
from axisfold.frontends.node import UNNAMED_EXTENT, Node
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.inference import dependents_of_input_values, inferred_operands
from axisfold.frontends.onnx.model import Model, ModelSource
from axisfold.frontends.onnx.runtime import Segment
from axisfold.frontends.onnx.translation import axes_input, is_reduction, run_time_node, translate
from axisfold.frontends.verification import Observation
from axisfold.tensors.values import Values

#: An extent that differs between runs on these two random inputs depends on the data.
TRIAL_SEEDS = (0, 1)


def load(source: ModelSource, dims: Dims | None = None, *, fused: bool = False) -> list[Node]:
    """The model's reductions, in order, and then those in its control flow, which are refused."""
    model, dims = Model(source), dims or {}
    nodes = inferred_nodes(model, dims)
    if any((node.known_shape is None or node.refusal) and not node.open_extents for node in nodes):
        # Inference loses track at computed shapes and at other domains' operators. If the model
        # cannot run either, each node that is left says so by itself.
        with contextlib.suppress(InvalidValueError):
            nodes = _nodes_from_trials(model, dims)
    return [*nodes, *_in_control_flow(model)]


def observe(
    source: ModelSource, feeds: Mapping[str, Values], dims: Dims, *, fused: bool = False
) -> list[Observation]:
    model = Model(source)
    overridden = [each for each in model.optional_inputs if each.name in feeds]
    feeds = completed_feeds([*model.required_inputs, *overridden], feeds, dims)
    (seen,) = _observations(model, [feeds])
    return [*seen, *map(Observation, _in_control_flow(model))]


def inferred_nodes(model: Model, dims: Dims) -> list[Node]:
    """The main graph's reductions, as far as ONNX's shape inference knows them."""
    still_open = open_extents(model.required_inputs, dims)
    operands = inferred_operands(model, dims)
    nodes = []
    for proto in filter(is_reduction, model.nodes):
        source = operands[proto.input[0]]
        axes = model.constant(name) if (name := axes_input(proto)) else None
        node = translate(proto, source.shape, source.dtype, axes)
        nodes.append(replace(node, open_extents=still_open))
    return nodes


def _nodes_from_trials(model: Model, dims: Dims) -> list[Node]:
    trials = [completed_feeds(model.required_inputs, {}, dims, seed) for seed in TRIAL_SEEDS]
    first, second = ([each.node for each in seen] for seen in _observations(model, trials))
    from_data = dependents_of_input_values(model)
    nodes = []
    for proto, a, b in zip(filter(is_reduction, model.nodes), first, second, strict=True):
        shape = None
        if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
            pairs = zip(a.shape, b.shape, strict=True)
            shape = tuple(x if x == y else UNNAMED_EXTENT for x, y in pairs)
        if shape is None or axes_input(proto) in from_data:
            nodes.append(translate(proto, shape, a.dtype))
        else:
            nodes.append(replace(a, shape=shape))
    return nodes


def _observations(
    model: Model, runs: Sequence[Mapping[str, Values]]
) -> Iterator[list[Observation]]:
    protos = list(filter(is_reduction, model.nodes))
    watched = dict.fromkeys(name for each in protos for name in (*each.input, *each.output) if name)
    if not watched:
        yield from ([] for _ in runs)
        return
    types = {each.name: each.type for each in model.graph.input if each.name in runs[0]}
    # Unoptimized, since a fusion would replace the very nodes that are to be watched.
    whole = Segment(model, model.nodes, types, list(watched), optimize=False)
    for feeds in runs:
        values = whole.run(feeds)
        yield [
            Observation(
                run_time_node(each, values), values[each.input[0]], (values[each.output[0]],)
            )
            for each in protos
        ]


def _in_control_flow(model: Model) -> Iterator[Node]:
    for outer in model.nodes:
        for proto in filter(is_reduction, graphs.nested_nodes(outer)):
            reason = f"it is inside control flow ({outer.op_type}), which is left to ONNX Runtime"
            yield replace(translate(proto, None, None), refusal=reason)
