"""Finding the layer norms and RMS norms that an exporter wrote out as ReduceMean, Sub, Pow, ..."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, Literal

from axisfold.frontends.node import Operand
from axisfold.frontends.norms.formulas import Formula, formulas
from axisfold.frontends.norms.terms import FLOATS, Source, Step, Terms
from axisfold.tensors.values import Values


@dataclass(frozen=True)
class WrittenNorm(Generic[Source]):
    """`output = op(input, axes, eps) * gain + bias`, with values by their names in the graph.

    The gain and the bias broadcast as NumPy's do, and may have another float dtype than the input.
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
    nodes: tuple[Source, ...] = ()
    #: Those of them that the rest of the graph needs too, even if the output is made another way.
    shared: tuple[Source, ...] = ()
    #: Those of them that take a mean.
    means: tuple[Source, ...] = ()
    #: What it takes the mean of squares in; None is the input's dtype.
    mean_dtype: str | None = None
    #: What it was recognised by, such as its eps, exponents and axes.
    constants: Mapping[str, Values] = field(default_factory=dict, compare=False)


def find_norms(terms: Terms[Source], operands: Mapping[str, Operand]) -> list[WrittenNorm[Source]]:
    """In running order. `operands` has the shape and dtype of any value, as far as known."""
    return _Finder(terms, operands).norms


def _sources(steps: Iterable[Step[Source]]) -> tuple[Source, ...]:
    return tuple({id(step.source): step.source for step in steps}.values())


class _Finder(Generic[Source]):
    def __init__(self, terms: Terms[Source], operands: Mapping[str, Operand]) -> None:
        self._terms, self._operands = terms, operands
        self._outputs, self._from_data = terms.outputs, set(terms.inputs)
        self._places = {node: place for place, node in enumerate(terms.steps)}
        self._readers: dict[str, list[Step[Source]]] = defaultdict(list)
        for node in terms.steps:
            if node.kind != "Shape" and self._from_data.intersection(node.inputs):
                self._from_data.update(node.outputs)
            for name in node.inputs:
                self._readers[name].append(node)
        self.norms: list[WrittenNorm[Source]] = []
        taken: set[int] = set()
        for node in terms.steps:
            if node.kind in ("Div", "Mul", "Add") and node.outputs and id(node.source) not in taken:
                found = (self._norm(f, node.outputs[0]) for f in formulas(terms, node.outputs[0]))
                if norm := next(filter(None, found), None):
                    self.norms.append(norm)
                    taken.update(map(id, norm.nodes))

    def _norm(self, formula: Formula, output: str) -> WrittenNorm[Source] | None:
        first, *others = map(self._terms.copies, formula.reads)
        sources = [name for name in first if all(name in each for each in others)]
        if self._operands[sources[0]].dtype not in (None, *FLOATS):
            return None
        op, axes, gain, bias = formula.op, formula.axes, formula.gain, formula.bias
        norm = WrittenNorm[Source](op, sources[0], axes, formula.eps, gain, bias, output, None)
        if not all(self._is_parameter(name, norm) for name in (gain, bias) if name):
            return None
        if not (norm.gain or norm.bias) and (step := self._next_step(norm, "Mul")):
            norm = replace(norm, gain=step[0], output=step[1])
        if not norm.bias and (step := self._next_step(norm, "Add")):
            norm = replace(norm, bias=step[0], output=step[1])
        norm = self._with_casts(norm, sources)
        nodes = self._ancestors([norm.output], norm)
        read = {name for node in nodes for name in node.inputs} - {norm.input, norm.gain, norm.bias}
        constants = {name: x for name in read if (x := self._terms.constant(name)) is not None}
        least_rank = max(axis + 1 if axis >= 0 else -axis for axis in axes)
        rank = len(self._operands[norm.input].shape or ()) or least_rank
        if any(each.ndim > rank for each in constants.values()):
            return None  # broadcasting gives its result more axes than its input has
        wanted = [
            name
            for node in nodes[:-1]
            for name in node.outputs
            if name in self._outputs or any(each not in nodes for each in self._readers[name])
        ]
        means = [node for node in nodes if node.kind == "ReduceMean"]
        return replace(
            norm,
            nodes=_sources(nodes),
            shared=_sources(self._ancestors(wanted, norm)),
            means=_sources(means),
            mean_dtype=self._dtype(means[-1].outputs[0], norm),
            constants=constants,
        )

    def _only_reader(self, name: str) -> Step[Source] | None:
        readers = self._readers[name]
        return readers[0] if len(readers) == 1 and name not in self._outputs else None

    def _next_step(self, norm: WrittenNorm[Source], kind: str) -> tuple[str, str] | None:
        """The parameter that the output is next multiplied by or added to, and that result."""
        name = norm.output
        while (node := self._only_reader(name)) and node.is_copy:
            name = node.outputs[0]
        if not (node and node.kind == kind):
            return None
        other = node.inputs[node.inputs[0] == name]
        return (
            (other, node.outputs[0]) if other != name and self._is_parameter(other, norm) else None
        )

    def _is_parameter(self, name: str, norm: WrittenNorm[Source]) -> bool:
        """A weight, or an input that stands for one. A residual or a gate is neither."""
        shape, origin = self._operands[name].shape, self._terms.origin(name)
        if shape is None or origin == self._terms.origin(norm.input):
            return False
        is_given = origin not in self._from_data or origin not in self._terms.makers
        return is_given and sum(extent != 1 for extent in shape) <= len(norm.axes)

    def _with_casts(self, norm: WrittenNorm[Source], sources: list[str]) -> WrittenNorm[Source]:
        """Takes in the casts from a 16-bit input and back, and works out the output's dtype."""
        last = self._only_reader(norm.output)
        ends = [(norm.output, self._dtype(norm.output, norm))]
        ends += [(last.outputs[0], last.cast_dtype)] if last and last.cast_dtype else []
        own = self._operands[norm.input].dtype
        narrow = self._operands[sources[1]].dtype if len(sources) > 1 else None
        is_widened = narrow in ("float16", "bfloat16") and own in ("float32", "float64")
        if is_widened and all(earlier.output != norm.input for earlier in self.norms):
            for output, dtype in ends:
                if dtype == narrow:
                    return replace(norm, input=sources[1], output=output)
        output, dtype = next((end for end in ends if end[1] in (None, own)), ends[0])
        return replace(norm, output=output, dtype=None if dtype == own else dtype)

    def _dtype(self, name: str, norm: WrittenNorm[Source]) -> str | None:
        """Inference may have lost track before the norm. Only a cast changes a dtype within it."""
        while name != norm.input and not self._operands[name].dtype:
            if (node := self._terms.makers.get(name)) is None or node.cast_dtype:
                return node.cast_dtype if node else None
            name = node.inputs[0]
        return self._operands[name].dtype

    def _ancestors(self, names: Iterable[str], norm: WrittenNorm[Source]) -> list[Step[Source]]:
        found: set[Step[Source]] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name in (norm.input, norm.gain, norm.bias) or self._terms.number(name) is not None:
                continue
            if (node := self._terms.makers.get(name)) and node not in found:
                found.add(node)
                pending += node.inputs[:1] if node.kind == "ReduceMean" else node.inputs
        return sorted(found, key=self._places.__getitem__)
