"""The reductions of a TFLite model, with their shapes, and with the values that they get."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from axisfold.frontends.feeds import Dims, completed_feeds
from axisfold.frontends.loading import FilePath, reported_as
from axisfold.frontends.node import Node
from axisfold.frontends.tflite.model import Model, is_resizable, stored_shape
from axisfold.frontends.tflite.translation import Operator
from axisfold.frontends.verification import Observation
from axisfold.tensors.values import Values

MAIN_SUBGRAPH = 0


def load(path: FilePath, dims: Dims | None = None, *, fused: bool = False) -> list[Node]:
    """The reductions of all its subgraphs. An open extent that `dims` lacks is the file's own."""
    model = Model(path)
    if not dims:
        return [_as_stored(operator) for operator in model.operators]
    # Shapes that the graph computes are settled only by running it.
    seen = _run(model, completed_feeds(model.inputs, {}, dims))
    return [
        replace(each.node, is_resizable=is_resizable(operator.source))
        if operator.constant_axes is not None
        else operator.translated(each.node.known_shape or (), None)
        for operator, each in zip(model.operators, seen, strict=True)
    ]


def observe(
    path: FilePath, feeds: Mapping[str, Values], dims: Dims, *, fused: bool = False
) -> list[Observation]:
    model = Model(path)
    return _run(model, completed_feeds(model.inputs, feeds, dims))


def _as_stored(operator: Operator) -> Node:
    node = operator.translated(stored_shape(operator.source), operator.constant_axes)
    return replace(node, is_resizable=is_resizable(operator.source))


def _run(model: Model, feeds: Mapping[str, Values]) -> list[Observation]:
    if not model.operators:
        return []
    model.resize({name: values.shape for name, values in feeds.items()})
    with reported_as(model.failure):
        for name, values in feeds.items():
            model.interpreter.set_tensor(model.input_indices[name], values)
        model.interpreter.invoke()
        return [_observed(model, operator) for operator in model.operators]


def _observed(model: Model, operator: Operator) -> Observation:
    if operator.subgraph != MAIN_SUBGRAPH:
        return Observation(_as_stored(operator))
    values, axes, result = (np.asarray(model.interpreter.get_tensor(i)) for i in operator.indices)
    return Observation(operator.translated(values.shape, axes), values, (result,))
