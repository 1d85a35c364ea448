"""Walking ONNX graphs, and reading what they declare."""

import graphlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from google.protobuf.message import Message

from axisfold.frontends.feeds import Input, extent_name
from axisfold.frontends.node import UNNAMED_EXTENT, Extent

Part = TypeVar("Part")


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def nested_nodes(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """The nodes in its branches or its body, at any depth."""
    for graph in subgraphs(node):
        for inner in graph.node:
            yield inner
            yield from nested_nodes(inner)


def names_read(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and the outer values that its subgraphs use without declaring them."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = given_names(graph) | {name for inner in graph.node for name in inner.output}
        used = [name for inner in graph.node for name in names_read(inner)]
        names += [
            name for name in (*used, *(each.name for each in graph.output)) if name not in own
        ]
    return list(dict.fromkeys(filter(None, names)))


def parts(message: Message, kind: type[Part]) -> Iterator[Part]:
    """Every message of that class within it, at any depth."""
    if isinstance(message, kind):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                yield from parts(inner, kind)


def ancestors(nodes: Sequence[onnx.NodeProto], names: Iterable[str]) -> list[onnx.NodeProto]:
    """Of `nodes`, which are in running order, those that these values need."""
    wanted, found = set(names), []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(names_read(node))
            found.append(node)
    return found[::-1]


def dependents(nodes: Iterable[onnx.NodeProto], names: Iterable[str]) -> set[str]:
    """These values, and all that `nodes`, which are in running order, compute from them."""
    found = set(names)
    for node in nodes:
        if found.intersection(names_read(node)):
            found.update(node.output)
    return found


def given_names(graph: onnx.GraphProto) -> set[str]:
    """The values that no node computes."""
    sparse = [each.values for each in graph.sparse_initializer]
    return {each.name for each in (*graph.input, *graph.initializer, *sparse)}


def in_running_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The file's order, unless a converter left that unsorted, which ONNX Runtime accepts."""
    nodes = list(graph.node)
    makers = {name: number for number, node in enumerate(nodes) for name in node.output}
    needs = {
        number: [makers[name] for name in names_read(node) if name in makers]
        for number, node in enumerate(nodes)
    }
    if all(earlier < number for number in needs for earlier in needs[number]):
        return nodes
    return [nodes[number] for number in graphlib.TopologicalSorter(needs).static_order()]


def declared_dtype(value: onnx.ValueInfoProto) -> np.dtype[Any] | None:
    element = value.type.tensor_type.elem_type
    if element not in onnx.helper.get_all_tensor_dtypes() or element == onnx.TensorProto.STRING:
        return None
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element))


def element_of(dtype: str) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def declared_shape(value: onnx.ValueInfoProto) -> tuple[Extent, ...] | None:
    if not value.type.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0  # some converters write -1
        else dim.dim_param or UNNAMED_EXTENT
        for dim in value.type.tensor_type.shape.dim
    )


def as_input(value: onnx.ValueInfoProto) -> Input:
    shape = declared_shape(value)
    if shape is not None:
        shape = tuple(
            extent_name(value.name, axis) if extent == UNNAMED_EXTENT else extent
            for axis, extent in enumerate(shape)
        )
    return Input(value.name, shape, declared_dtype(value))
