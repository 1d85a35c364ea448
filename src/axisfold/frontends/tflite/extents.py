"""Which of a model's open extents each node has. A file marks them, but with no names."""

from collections.abc import Sequence

from axisfold.frontends.bounded_extents import Bounds, explained, probed
from axisfold.frontends.feeds import Dims, completed_feeds
from axisfold.frontends.loading import ModelError
from axisfold.frontends.node import UNNAMED_EXTENT, Extent
from axisfold.frontends.tflite.model import Model
from axisfold.frontends.tflite.sites import Site
from axisfold.frontends.tflite.watching import watch
from axisfold.tensors.axes import Shape

Shapes = dict[int, tuple[Extent, ...]]


def marked_shapes(site: Site) -> Shapes:
    """Of its inputs, as the file has them."""
    return {
        index: tuple(
            UNNAMED_EXTENT if axis in site.graph.open_axes(index) else extent
            for axis, extent in enumerate(site.graph.shape(index))
        )
        for index in site.stored
    }


def named_shapes(model: Model, sites: Sequence[Site], dims: Dims, bounds: Bounds) -> list[Shapes]:
    """For each site, from runs at the bounds."""
    reached: list[Site] = []

    def shapes_at(probe: Dims, seed: int) -> dict[Site, dict[int, Shape]]:
        run = watch(model, sites, completed_feeds(model.inputs, {}, {**dims, **probe}, seed))
        if not seed:
            reached[:] = filter(run.reached, sites)
        if lost := [site for site in reached if not run.reached(site)]:
            raise ModelError(run.obstacles[lost[0]])
        return {site: run.shapes(site) for site in reached}

    tried, runs = probed(bounds, shapes_at)
    found = [marked_shapes(site) for site in sites]
    for site, shapes in zip(sites, found, strict=True):
        for index in shapes if site in reached else ():
            seen = [run[site][index] for run in runs]
            if len(set(map(len, seen))) == 1:
                shapes[index] = tuple(explained(each, tried) for each in zip(*seen, strict=True))
    return found
