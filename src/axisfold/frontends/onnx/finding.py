"""The reductions of an ONNX model, with their shapes, and with the values that they get."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from axisfold.errors import InvalidValueError
from axisfold.frontends.bounded_extents import Bounds
from axisfold.frontends.feeds import Dims, given_extents, open_extents
from axisfold.frontends.loading import ModelError
from axisfold.frontends.node import UNNAMED_EXTENT, Node, Operand
from axisfold.frontends.node_plans import open_shape_refusal
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.inference import (
    inferred_operands,
    unknown_operands,
)
from axisfold.frontends.onnx.model import Model, ModelSource
from axisfold.frontends.onnx.pools import POOLS
from axisfold.frontends.onnx.sites import Site, is_site, steps_of
from axisfold.frontends.onnx.terms import Terms
from axisfold.frontends.onnx.translation import is_reduction
from axisfold.frontends.onnx.trials import operands_from_trials
from axisfold.frontends.onnx.watching import Watcher
from axisfold.frontends.verification import Observation
from axisfold.tensors.values import Values


def load(
    source: ModelSource,
    dims: Dims | None = None,
    *,
    fused: bool = False,
    bounds: Bounds | None = None,
) -> list[Node]:
    """The model's reductions, in order, and then those in its control flow, which are refused.

    With `bounds` for the extents that `dims` leaves open, it runs the model at those bounds, if
    that is the only way to tell which of the nodes' extents they are.
    """
    model, dims, bounds = Model(source), dims or {}, bounds or {}
    sites, operands = inferred_sites(model, dims, fused)
    least = {name: low for name, (low, _) in bounds.items()}
    unsettled = [site for site in sites if not _is_settled(site.node(operands))]
    if not open_extents(model.required_inputs, {**dims, **least}) and unsettled:
        # Inference loses track at computed shapes and at other domains' operators. If the model
        # cannot run either, each node that is left says so by itself, unless a bound is to blame.
        with contextlib.suppress(*(() if bounds else (InvalidValueError,))):
            operands |= operands_from_trials(model, unsettled, dims, bounds)
    still_open = open_extents(model.required_inputs, dims)
    nodes = filter(None, (site.node(operands) for site in sites))
    return [*(_left_open(node, still_open) for node in nodes), *_in_control_flow(model, fused)]


def observe(
    source: ModelSource, feeds: Mapping[str, Values], dims: Dims, *, fused: bool = False
) -> list[Observation]:
    model = Model(source)
    extents = given_extents([*model.required_inputs, *model.optional_inputs], feeds, dims)
    names = open_extents(model.required_inputs, {})
    sites, operands = inferred_sites(model, {n: x for n, x in extents.items() if n in names}, fused)
    values, blocked = _watched(model, sites, feeds, dims)
    seen = []
    for site in sites:
        if site in blocked:
            if node := site.node(operands):
                seen.append(Observation(node, obstacle=blocked[site]))
        elif node := site.node_for({**feeds, **values}):
            results = tuple(values[name] for name in site.outputs)
            seen.append(Observation(node, values[site.inputs[0]], results))
    return [*seen, *map(Observation, _in_control_flow(model, fused))]


def inferred_sites(model: Model, dims: Dims, fused: bool) -> tuple[list[Site], dict[str, Operand]]:
    """The main graph's, and what ONNX's shape inference and the constants say of their inputs."""
    operands, terms = inferred_operands(model, dims), Terms(model)
    sites = [step for step in steps_of(model, fused, operands) if isinstance(step, Site)]
    for name in {name for site in sites for name in site.inputs[1:]}:
        if (values := terms.constant(name)) is not None:
            operands[name] = Operand.of(values)
    return sites, operands


def _watched(
    model: Model, sites: list[Site], feeds: Mapping[str, Values], dims: Dims
) -> tuple[dict[str, Values], dict[Site, str]]:
    """The values, and why sites were not reached. A failure raises, unless it stops fused ones."""
    try:
        watcher = Watcher(model, sites, feeds)
        return watcher.run(dims), watcher.blocked
    except ModelError as error:
        stopped = {site: str(error) for site in sites if not any(map(is_reduction, site.protos))}
        if not stopped:
            raise
        values, blocked = _watched(model, [s for s in sites if s not in stopped], feeds, dims)
        return values, stopped | blocked


def _is_settled(node: Node | None) -> bool:
    if node is None:
        return True
    shapes = [node.shape, *(each.shape for each in node.further.values())]
    return not node.refusal and all(s is not None and UNNAMED_EXTENT not in s for s in shapes)


def _left_open(node: Node, names: tuple[str, ...]) -> Node:
    if names and node.is_fused and node.refusal and node.known_shape is None:
        node = replace(node, refusal=open_shape_refusal(names))
    return replace(node, open_extents=names)


def _in_control_flow(model: Model, fused: bool) -> Iterator[Node]:
    for outer in model.nodes:
        reason = f"it is inside control flow ({outer.op_type}), which is left to ONNX Runtime"
        for proto in graphs.nested_nodes(outer):
            is_listed = is_site(proto, fused) and proto.op_type not in POOLS
            if is_listed and (node := Site(model, proto).node(unknown_operands())):
                yield replace(node, refusal=reason)
