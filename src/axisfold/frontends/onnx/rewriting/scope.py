"""One graph that is being rewritten, and what is known of its values."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import onnx
from onnx import helper, numpy_helper

from axisfold.frontends.feeds import Dims, open_extents
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.inference import inferred_operands, of_varying_rank
from axisfold.frontends.onnx.model import IR_WITH_OPTIONAL_INPUTS, SMALL_TENSOR_ELEMENTS, Model
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values


@dataclass(frozen=True)
class Facts:
    """A rewrite must be right whatever the open extents are. `sizes` only says whether it pays."""

    dtype: str | None = None
    extents: tuple[int | None, ...] | None = None  # None for one that is open, or for the rank
    sizes: Shape | None = None

    def shortened(self, axis: int, factor: int) -> "Facts":
        assert self.extents is not None and self.sizes is not None
        size = math.ceil(self.sizes[axis] / factor)
        extent = None if self.extents[axis] is None else size
        extents = (*self.extents[:axis], extent, *self.extents[axis + 1 :])
        sizes = (*self.sizes[:axis], size, *self.sizes[axis + 1 :])
        return replace(self, extents=extents, sizes=sizes)


class Scope:
    """The main graph, a branch or a body. `view` has it as a model of its own, without weights."""

    def __init__(
        self,
        model: Model,
        proto: onnx.ModelProto,
        graph: onnx.GraphProto,
        dims: Dims,
        outer: "Scope | None" = None,
    ) -> None:
        """`graph` is part of `proto`, which is the copy of `model` that is to be changed."""
        self._model, self._proto, self._graph = model, proto, graph
        self.nodes = graphs.in_running_order(graph)
        self._is_changed = False
        self.opset = model.opset
        self._taken: set[str] = outer._taken if outer else set(_names(graph))
        self._made: dict[str, Values] = {}
        self.view, dims = self._viewed(dict(dims), outer)
        open_names = open_extents(self.view.required_inputs, {})
        dims = {name: size for name, size in dims.items() if name in open_names}
        self.operands, sized = inferred_operands(self.view, {}), inferred_operands(self.view, dims)
        self.facts: dict[str, Facts] = defaultdict(Facts)
        self._sized: set[str] = set()
        self._unranked = of_varying_rank(self.view, self.operands)
        for name, operand in list(self.operands.items()):
            shape = None if name in self._unranked else sized[name].shape or operand.shape
            extents = None if operand.shape is None else tuple(map(_fixed, operand.shape))
            sizes = None if shape is None else tuple(n if isinstance(n, int) else 1 for n in shape)
            if extents is None and sizes is not None:
                extents = (None,) * len(sizes)
            self.facts[name] = Facts(operand.dtype, extents, sizes)
            if operand.dtype and shape is not None and sizes == shape:
                self._sized.add(name)

    def is_sized(self, name: str) -> bool:
        """Whether inference found its dtype and every size. One that it missed is taken as 1."""
        return name in self._sized

    def learn(self, name: str, values: Values) -> None:
        """Take a value's dtype and sizes from a run."""
        extents = self.facts[name].extents
        has_ranks = all(each.shape is not None for each in self.view.required_inputs)
        if extents is None and has_ranks and name not in self._unranked:
            extents = (None,) * values.ndim
        is_ranked = extents is not None and len(extents) == values.ndim
        dtype = values.dtype.name
        self.facts[name] = Facts(dtype, extents, values.shape) if is_ranked else Facts(dtype)

    def within(self, graph: onnx.GraphProto) -> "Scope":
        return Scope(self._model, self._proto, graph, {}, self)

    def constant(self, name: str) -> Values | None:
        return self._made[name] if name in self._made else self.view.constant(name)

    def new_name(self, wanted: str, constant: Values | None = None) -> str:
        """One that no value or node of the whole model has."""
        numbered = (f"{wanted}_{number}" for number in itertools.count(1))
        name = next(each for each in itertools.chain([wanted], numbered) if each not in self._taken)
        self._taken.add(name)
        if constant is not None:
            self._made[name] = constant
        return name

    def makers(self) -> dict[str, onnx.NodeProto]:
        return {name: node for node in self.nodes for name in node.output}

    def readers(self) -> dict[str, list[onnx.NodeProto | None]]:
        """`None` stands for whoever takes the graph's outputs."""
        readers: dict[str, list[onnx.NodeProto | None]] = defaultdict(list)
        for node in self.nodes:
            for name in graphs.names_read(node):
                readers[name].append(node)
        for output in self._graph.output:
            readers[output.name].append(None)
        return readers

    def replace(self, replacements: Mapping[str, Sequence[onnx.NodeProto]]) -> None:
        """Put nodes in the place of others, each of which is known by its output."""
        self._is_changed |= bool(replacements)
        self.nodes = [
            new
            for node in self.nodes
            for new in replacements.get(next(iter(node.output), ""), [node])
        ]

    def commit(self) -> None:
        """Store the nodes in the graph. That copies them, so inner scopes come first."""
        if not self._is_changed:
            return
        gone = {name for node in self._graph.node for name in node.output} - self.makers().keys()
        described = [each for each in self._graph.value_info if each.name not in gone]
        new = onnx.GraphProto(node=self.nodes, value_info=described)
        self._graph.ClearField("node")
        self._graph.ClearField("value_info")
        self._graph.MergeFrom(new)

    def _viewed(self, dims: dict[str, int], outer: "Scope | None") -> tuple[Model, Dims]:
        inputs, constants = {each.name: each for each in self._graph.input}, []
        has_defaults = self._proto.ir_version >= IR_WITH_OPTIONAL_INPUTS
        for tensor in self._graph.initializer:
            if has_defaults and tensor.name in inputs:
                continue  # it is no constant, since a caller may give another value
            inputs[tensor.name] = helper.make_tensor_value_info(
                tensor.name, tensor.data_type, tensor.dims
            )
            if math.prod(tensor.dims) <= SMALL_TENSOR_ELEMENTS:
                constants.append(tensor)
                del inputs[tensor.name]
        own = graphs.given_names(self._graph) | self.makers().keys()
        for name in (name for name in self.readers() if outer and name not in own):
            assert outer
            values = outer.constant(name)
            if values is not None and values.size <= SMALL_TENSOR_ELEMENTS:
                constants.append(numpy_helper.from_array(values, name))
            else:
                inputs[name] = _declared(name, outer.facts[name], dims)
        described = [*self._graph.value_info, *self._graph.output]
        if any(None in map(_fixed, each.shape or ()) for each in self._model.required_inputs):
            described = list(map(_unless_stale, described))
        graph = helper.make_graph(
            self.nodes,
            "view",
            list(inputs.values()),
            described[len(self._graph.value_info) :],
            constants,
            value_info=described[: len(self._graph.value_info)],
            sparse_initializer=self._graph.sparse_initializer,
        )
        proto = helper.make_model(
            graph, opset_imports=self._proto.opset_import, functions=self._proto.functions
        )
        return Model(proto, like=self._model), dims


def _fixed(extent: int | str) -> int | None:
    return extent if isinstance(extent, int) else None


def _declared(name: str, facts: Facts, dims: dict[str, int]) -> onnx.ValueInfoProto:
    """An outer value as an input. The sizes of its open extents are added to `dims`."""
    if facts.dtype is None:
        return onnx.ValueInfoProto(name=name)
    shape: list[int | str] = []
    for axis, (extent, size) in enumerate(zip(facts.extents or (), facts.sizes or (), strict=True)):
        shape.append(f"{name}:{axis}" if extent is None else extent)
        if extent is None:
            dims[f"{name}:{axis}"] = size
    element = graphs.element_of(facts.dtype)
    return helper.make_tensor_value_info(name, element, None if facts.extents is None else shape)


def _unless_stale(value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    """Tools that open a model's inputs leave the old shapes on its other values."""
    shape = graphs.declared_shape(value)
    if not shape or None in map(_fixed, shape):
        return value
    element = value.type.tensor_type.elem_type
    return helper.make_tensor_value_info(value.name, element, [None] * len(shape))


def _names(graph: onnx.GraphProto) -> Iterator[str]:
    yield from graphs.given_names(graph)
    yield from (each.name for each in graph.value_info)
    for node in graph.node:
        yield from (node.name, *node.output)
        for inner in graphs.subgraphs(node):
            yield from _names(inner)
