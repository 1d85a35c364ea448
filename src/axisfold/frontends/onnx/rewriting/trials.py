"""Running a model and its rewritten forms on the same inputs, on ONNX Runtime's CPU provider."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from axisfold.errors import InvalidValueError
from axisfold.frontends.feeds import Dims, completed_feeds
from axisfold.frontends.loading import ModelError
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.rewriting.unrounding import unround
from axisfold.frontends.onnx.runtime import Segment
from axisfold.frontends.onnx.translation import STANDARD_DOMAINS
from axisfold.frontends.optimizing import MismatchError, compare_outputs
from axisfold.tensors.values import Values

REWRITTEN = "the rewritten model"
RANDOM_KINDS = (
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Multinomial", "Bernoulli"),
)


class Trial:
    def __init__(self, model: Model, feeds: Mapping[str, Values], dims: Dims) -> None:
        self._model, self._outputs = model, [each.name for each in model.graph.output]
        overridden = [each for each in model.optional_inputs if each.name in feeds]
        try:
            self._feeds = completed_feeds([*model.required_inputs, *overridden], feeds, dims)
            self._expected = self._run(model.proto, model.label, self._outputs)
        except InvalidValueError as error:
            raise ModelError(f"{error} (--no-check rewrites it without running it)") from error

    def watch(self, proto: onnx.ModelProto, names: Sequence[str]) -> dict[str, Values]:
        """Those of these values that are tensors."""
        values = self._run(proto, self._model.label, names)
        return {name: each for name, each in values.items() if isinstance(each, np.ndarray)}

    def compare(self, rewritten: onnx.ModelProto, exact: Callable[[], onnx.ModelProto]) -> str:
        """Says how well they agree, or raises. `exact` gives the original with float64 sums.

        The CPU provider's own rounding can exceed the tolerance: it adds in long chains, and see
        `unrounding`. So on a mismatch both are run again without it.
        """
        agreement = "On ONNX Runtime's CPU provider the two models differ by {:.3g} at most"
        found = self._run(rewritten, REWRITTEN, self._outputs)
        with contextlib.suppress(MismatchError):
            return f"{agreement}.".format(compare_outputs(found, self._expected))
        found, expected = (
            self._run(each, f"{label} in higher precision", self._outputs, unrounded=True)
            for each, label in ((rewritten, REWRITTEN), (exact(), self._model.label))
        )
        how = "with float16 as float32, and the original's long sums in float64"
        return f"{agreement}, {how}.".format(compare_outputs(found, expected))

    def _run(
        self, proto: onnx.ModelProto, label: str, names: Sequence[str], unrounded: bool = False
    ) -> dict[str, Any]:
        model, feeds = Model(proto, like=self._model), self._feeds
        if unrounded:
            unround(model.graph, model.folder)
            model = Model(model.proto, like=model)
            feeds = {
                name: x.astype(np.float32) if x.dtype == np.float16 else x
                for name, x in feeds.items()
            }
        model.label = label
        every = [each for node in model.nodes for each in (node, *graphs.nested_nodes(node))]
        for seed, node in enumerate(filter(_is_unseeded, every)):
            node.attribute.append(onnx.helper.make_attribute("seed", float(seed)))
        types = {each.name: each.type for each in model.graph.input if each.name in feeds}
        # Unoptimized, since a fusion that only one of two models allows would round another way.
        segment = Segment(model, model.nodes, types, list(dict.fromkeys(names)), optimize=False)
        return segment.run(feeds)


def _is_unseeded(node: onnx.NodeProto) -> bool:
    is_random = node.op_type in RANDOM_KINDS and node.domain in STANDARD_DOMAINS
    return is_random and "seed" not in graphs.attributes(node)
