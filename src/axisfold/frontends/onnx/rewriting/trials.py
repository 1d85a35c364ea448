"""Running a model and its rewritten forms on the same inputs, on ONNX Runtime's CPU provider."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from axisfold.errors import InvalidValueError
from axisfold.frontends.feeds import Dims, completed_feeds
from axisfold.frontends.loading import ModelError
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.runtime import Segment
from axisfold.frontends.onnx.translation import STANDARD_DOMAINS
from axisfold.tensors.values import Values

RANDOM_KINDS = (
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Multinomial", "Bernoulli"),
)


class Trial:
    def __init__(self, model: Model, feeds: Mapping[str, Values], dims: Dims) -> None:
        self._model = model
        overridden = [each for each in model.optional_inputs if each.name in feeds]
        try:
            self._feeds = completed_feeds([*model.required_inputs, *overridden], feeds, dims)
            self.expected = self.outputs(model.proto, model.label)
        except InvalidValueError as error:
            raise ModelError(f"{error} (--no-check rewrites it without running it)") from error

    def outputs(self, proto: onnx.ModelProto, label: str) -> dict[str, Any]:
        return self._run(proto, label, [each.name for each in proto.graph.output])

    def watch(self, proto: onnx.ModelProto, names: Sequence[str]) -> dict[str, Values]:
        """Those of these values that are tensors."""
        values = self._run(proto, self._model.label, names)
        return {name: each for name, each in values.items() if isinstance(each, np.ndarray)}

    def _run(self, proto: onnx.ModelProto, label: str, names: Sequence[str]) -> dict[str, Any]:
        model = Model(proto, like=self._model)
        model.label = label
        every = [each for node in model.nodes for each in (node, *graphs.nested_nodes(node))]
        for seed, node in enumerate(filter(_is_unseeded, every)):
            node.attribute.append(onnx.helper.make_attribute("seed", float(seed)))
        types = {each.name: each.type for each in model.graph.input if each.name in self._feeds}
        # Unoptimized, since a fusion that only one of two models allows would round another way.
        segment = Segment(model, model.nodes, types, list(dict.fromkeys(names)), optimize=False)
        return segment.run(self._feeds)


def _is_unseeded(node: onnx.NodeProto) -> bool:
    is_random = node.op_type in RANDOM_KINDS and node.domain in STANDARD_DOMAINS
    return is_random and "seed" not in graphs.attributes(node)
