"""Running as much of a model as its sites need, to see what they are given and what they return."""

import bisect
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import onnx

from axisfold.frontends.feeds import Dims, completed_feeds
from axisfold.frontends.loading import ModelError
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.runtime import Segment
from axisfold.frontends.onnx.sites import Site
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values

SHAPE_SUFFIX = " (shape for axisfold)"


class Watcher:
    """`blocked` has the reason for each site that ONNX Runtime cannot reach, as for a custom op."""

    def __init__(self, model: Model, sites: Sequence[Site], given: Mapping[str, Values]) -> None:
        self._model, self._given = model, given
        overridden = [each for each in model.optional_inputs if each.name in given]
        self._inputs = [*model.required_inputs, *overridden]
        self.blocked: dict[Site, str] = {}
        self._segment = self._for_reachable(list(sites)) if sites else None

    def run(self, dims: Dims, seed: int = 0) -> dict[str, Any]:
        """The inputs and outputs of the sites that are not blocked, by name."""
        return self._run(self._segment, dims, seed)

    def shapes(self, dims: Dims, seed: int) -> dict[str, Shape]:
        """Only their shapes, which takes no more memory than the model does."""
        found = self._run(self._shape_segment, dims, seed)
        return {name.removesuffix(SHAPE_SUFFIX): tuple(x.tolist()) for name, x in found.items()}

    @cached_property
    def _shape_segment(self) -> Segment:
        watched = self._segment.outputs if self._segment else []
        shapes = [onnx.helper.make_node("Shape", [name], [name + SHAPE_SUFFIX]) for name in watched]
        return self._computing([name + SHAPE_SUFFIX for name in watched], shapes)

    def _run(self, segment: Segment | None, dims: Dims, seed: int) -> dict[str, Any]:
        needed = segment.inputs if segment else []
        feeds = completed_feeds(self._inputs, self._given, dims, seed, needed)
        return segment.run(feeds) if segment else {}

    def _for_reachable(self, sites: list[Site]) -> Segment:
        while isinstance(found := self._for(sites), ModelError):
            first = bisect.bisect(
                range(len(sites)),
                False,
                key=lambda n: not isinstance(self._for(sites[: n + 1]), Segment),
            )
            reason = str(self._for([sites[first]]))
            later = graphs.dependents(self._model.nodes, sites[first].outputs)
            self.blocked |= {each: reason for each in sites if later.intersection(each.outputs)}
            sites = [each for each in sites if each not in self.blocked]
            if not sites:
                raise found
        return found

    def _for(self, sites: Sequence[Site]) -> Segment | ModelError:
        watched = list(dict.fromkeys(n for each in sites for n in (*each.inputs, *each.outputs)))
        try:
            return self._computing(watched)
        except ModelError as error:
            return error

    def _computing(self, names: Sequence[str], added: Sequence[onnx.NodeProto] = ()) -> Segment:
        fed = {each.name for each in self._inputs}
        types = {each.name: each.type for each in self._model.graph.input if each.name in fed}
        nodes = list(map(_in_order, graphs.ancestors([*self._model.nodes, *added], names)))
        # Unoptimized, since a fusion would replace the very nodes that are to be watched.
        return Segment(self._model, nodes, types, names, optimize=False)


def _in_order(node: onnx.NodeProto) -> onnx.NodeProto:
    """A top-k may leave its order open, and then could not be compared."""
    if node.op_type != "TopK" or graphs.attributes(node).get("sorted", True):
        return node
    given: dict[str, Any] = graphs.attributes(node) | {"sorted": 1}
    return onnx.helper.make_node("TopK", node.input, node.output, node.name, **given)
