"""Finding the layer norms and RMS norms that an exporter wrote out as ReduceMean, Sub, Pow, ..."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import onnx

from axisfold.frontends.node import Operand
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.inference import dependents_of_input_values, inferred_operands
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.norm_formulas import Formula, formulas
from axisfold.frontends.onnx.terms import FLOAT_ELEMENTS, Terms, cast_dtype, is_copy, is_standard


@dataclass(frozen=True)
class WrittenNorm:
    """`output = op(input, axes, eps) * gain + bias`, with values by their names in the graph.

    The gain and the bias broadcast as ONNX's do, and may have another float dtype than the input.
    """

    op: Literal["layer_norm", "rms_norm"]
    input: str
    axes: tuple[int, ...]  # as the model gives them, so they may be negative
    eps: float
    gain: str | None
    bias: str | None
    output: str
    dtype: str | None  # of the output; None is the input's
    #: All that lie between the input and the output, in running order. No constant is among them.
    nodes: tuple[onnx.NodeProto, ...] = ()
    #: Those of them that the rest of the graph needs too, even if the output is made another way.
    shared: tuple[onnx.NodeProto, ...] = ()
    #: What it takes the mean of squares in; None is the input's dtype.
    mean_dtype: str | None = None


def find_written_norms(
    model: Model, operands: Mapping[str, Operand] | None = None
) -> list[WrittenNorm]:
    """Those of the main graph, in running order. `operands` is from `inferred_operands`."""
    return _Finder(model, operands or inferred_operands(model, {})).norms


class _Finder:
    def __init__(self, model: Model, operands: Mapping[str, Operand]) -> None:
        self._terms, self._operands = Terms(model), operands
        self._outputs = {each.name for each in model.graph.output}
        self._from_data = dependents_of_input_values(model)
        self._places = {id(node): place for place, node in enumerate(model.nodes)}
        self._readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in model.nodes:
            for name in graphs.names_read(node):
                self._readers[name].append(node)
        self.norms: list[WrittenNorm] = []
        taken: set[int] = set()
        for node in model.nodes:
            if node.op_type in ("Div", "Mul", "Add") and node.output and id(node) not in taken:
                found = (
                    self._norm(f, node.output[0]) for f in formulas(self._terms, node.output[0])
                )
                if norm := next(filter(None, found), None):
                    self.norms.append(norm)
                    taken.update(map(id, norm.nodes))

    def _norm(self, formula: Formula, output: str) -> WrittenNorm | None:
        first, *others = map(self._terms.copies, formula.reads)
        sources = [name for name in first if all(name in each for each in others)]
        if self._operands[sources[0]].dtype not in (None, *FLOAT_ELEMENTS.values()):
            return None
        op, axes, gain, bias = formula.op, formula.axes, formula.gain, formula.bias
        norm = WrittenNorm(op, sources[0], axes, formula.eps, gain, bias, output, None)
        if not all(self._is_parameter(name, norm) for name in (gain, bias) if name):
            return None
        if not (norm.gain or norm.bias) and (step := self._next_step(norm, "Mul")):
            norm = replace(norm, gain=step[0], output=step[1])
        if not norm.bias and (step := self._next_step(norm, "Add")):
            norm = replace(norm, bias=step[0], output=step[1])
        norm = self._with_casts(norm, sources)
        nodes = self._ancestors([norm.output], norm)
        own = set(map(id, nodes))
        wanted = [
            name
            for node in nodes[:-1]
            for name in node.output
            if name in self._outputs or any(id(each) not in own for each in self._readers[name])
        ]
        *_, last_mean = (node for node in nodes if node.op_type == "ReduceMean")
        shared, mean_dtype = self._ancestors(wanted, norm), self._dtype(last_mean.output[0], norm)
        return replace(norm, nodes=nodes, shared=shared, mean_dtype=mean_dtype)

    def _only_reader(self, name: str) -> onnx.NodeProto | None:
        readers = self._readers[name]
        return readers[0] if len(readers) == 1 and name not in self._outputs else None

    def _next_step(self, norm: WrittenNorm, kind: str) -> tuple[str, str] | None:
        """The parameter that the output is next multiplied by or added to, and that result."""
        name = norm.output
        while (node := self._only_reader(name)) and is_copy(node):
            name = node.output[0]
        if not (node and is_standard(node, kind)):
            return None
        other = node.input[node.input[0] == name]
        return (
            (other, node.output[0]) if other != name and self._is_parameter(other, norm) else None
        )

    def _is_parameter(self, name: str, norm: WrittenNorm) -> bool:
        """A weight, or an input that stands for one. A residual or a gate is neither."""
        shape, origin = self._operands[name].shape, self._terms.origin(name)
        if shape is None or origin == self._terms.origin(norm.input):
            return False
        is_given = origin not in self._from_data or origin not in self._terms.makers
        return is_given and sum(extent != 1 for extent in shape) <= len(norm.axes)

    def _with_casts(self, norm: WrittenNorm, sources: list[str]) -> WrittenNorm:
        """Takes in the casts from a 16-bit input and back, and works out the output's dtype."""
        last = self._only_reader(norm.output)
        ends = [(norm.output, self._dtype(norm.output, norm))]
        ends += [(last.output[0], cast_dtype(last))] if last and cast_dtype(last) else []
        own = self._operands[norm.input].dtype
        narrow = self._operands[sources[1]].dtype if len(sources) > 1 else None
        is_widened = narrow in ("float16", "bfloat16") and own in ("float32", "float64")
        if is_widened and all(earlier.output != norm.input for earlier in self.norms):
            for output, dtype in ends:
                if dtype == narrow:
                    return replace(norm, input=sources[1], output=output)
        output, dtype = next((end for end in ends if end[1] in (None, own)), ends[0])
        return replace(norm, output=output, dtype=None if dtype == own else dtype)

    def _dtype(self, name: str, norm: WrittenNorm) -> str | None:
        """Inference may have lost track before the norm. Only a cast changes a dtype within it."""
        while name != norm.input and not self._operands[name].dtype:
            if (node := self._terms.makers.get(name)) is None or cast_dtype(node):
                return node and cast_dtype(node)
            name = node.input[0]
        return self._operands[name].dtype

    def _ancestors(self, names: Iterable[str], norm: WrittenNorm) -> tuple[onnx.NodeProto, ...]:
        found: dict[int, onnx.NodeProto] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name in (norm.input, norm.gain, norm.bias) or self._terms.number(name) is not None:
                continue
            if (node := self._terms.makers.get(name)) and id(node) not in found:
                found[id(node)] = node
                pending += node.input[:1] if node.op_type == "ReduceMean" else node.input
        return tuple(found[key] for key in sorted(found, key=self._places.__getitem__))
