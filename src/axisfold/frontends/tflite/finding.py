"""The reductions of a TFLite model, with their shapes, and with the values that they get."""

from collections.abc import Mapping
from dataclasses import replace

from axisfold.frontends.bounded_extents import Bounds
from axisfold.frontends.feeds import Dims, completed_feeds, default_extents, unsized_extents
from axisfold.frontends.loading import FilePath, reported_as
from axisfold.frontends.node import Node, Operand
from axisfold.frontends.tflite.extents import Shapes, marked_shapes, named_shapes
from axisfold.frontends.tflite.model import Model
from axisfold.frontends.tflite.sites import Site, sites_of
from axisfold.frontends.tflite.watching import Run, watch
from axisfold.frontends.verification import Observation
from axisfold.frontends.windows import OPEN_MAP
from axisfold.tensors.values import Values


def load(
    path: FilePath, dims: Dims | None = None, *, fused: bool = False, bounds: Bounds | None = None
) -> list[Node]:
    """The reductions of all its subgraphs. An open extent that `dims` lacks is the file's own.

    With `bounds`, even empty ones, it stays open instead. If each such extent has its bounds, the
    model is run at those, to tell which of the nodes' extents they are.
    """
    model, dims = Model(path), dims or {}
    with reported_as(model.corruption):
        sites = _sites(model, fused)
        if bounds is not None and (names := unsized_extents(model.inputs, dims, bounds)):
            is_bounded = bounds.keys() >= set(names)
            shapes = (
                named_shapes(model, sites, dims, bounds)
                if is_bounded
                else map(marked_shapes, sites)
            )
            nodes = map(_over_open_extents, sites, shapes)
            return [replace(node, open_extents=names) for node in nodes if node]
        # Shapes that the graph computes are settled only by running it.
        run = watch(model, sites, completed_feeds(model.inputs, {}, dims)) if dims else None
        return list(filter(None, (_resized(site, run) for site in sites)))


def own_extents(path: FilePath) -> dict[str, int]:
    return default_extents(Model(path).inputs)


def observe(
    path: FilePath, feeds: Mapping[str, Values], dims: Dims, *, fused: bool = False
) -> list[Observation]:
    model = Model(path)
    with reported_as(model.corruption):
        sites = _sites(model, fused)
        run = watch(model, sites, completed_feeds(model.inputs, feeds, dims))
        return list(filter(None, (_observed(site, run) for site in sites)))


def _sites(model: Model, fused: bool) -> list[Site]:
    """Without the pools that slide over a fixed map, for which no run should wait."""
    sites = (site for graph in model.graphs for site in sites_of(graph, fused))
    return [site for site in sites if site.graph.open_axes(site.source) - {0} or site.node()]


def _over_open_extents(site: Site, shapes: Shapes) -> Node | None:
    """A pool that takes the whole map at the file's own size stays listed, as refused."""
    node, shape = site.model_node(shapes), shapes[site.source]
    if node is None and any(isinstance(n, str) for n in shape[1:3]) and (own := site.node()):
        return replace(own, shape=shape, refusal=OPEN_MAP)
    return node


def _resized(site: Site, run: Run | None) -> Node | None:
    node = site.model_node(run.shapes(site) if run else {})
    if node and run and site in run.obstacles and node.is_resizable:
        return replace(node, refusal=f"its shape is not known: {run.obstacles[site]}")
    return node


def _observed(site: Site, run: Run) -> Observation | None:
    if not run.reached(site):
        node = site.model_node({})
        return Observation(node, obstacle=run.obstacles.get(site)) if node else None
    node = site.node({index: Operand.of(run.values[index]) for index in site.stored})
    results = tuple(run.values[index] for index in site.operator.outputs)
    return Observation(node, run.values[site.source], results) if node else None
