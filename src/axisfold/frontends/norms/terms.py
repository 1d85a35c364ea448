"""Reading a graph backwards as arithmetic, whichever operators an exporter spelled it with."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.values import Values

FLOATS = ("float16", "bfloat16", "float32", "float64")

Source = TypeVar("Source")


@dataclass(frozen=True, eq=False)
class Step(Generic[Source]):
    """An operator of a model, or a part of one."""

    source: Source
    #: As ONNX names it, or "Rsqrt". A "ReduceMean" keeps its axes. Empty for all that is not read.
    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    axes: tuple[int, ...] = ()  # of a mean, unless its second input has them
    dtype: str | None = None  # of a cast

    @property
    def cast_dtype(self) -> str | None:
        """The float dtype that it casts to, if it does."""
        return self.dtype if self.dtype in FLOATS else None

    @property
    def is_copy(self) -> bool:
        return self.kind == "Identity" or self.cast_dtype is not None


def squared_difference(source: Source, inputs: tuple[str, ...], output: str) -> list[Step[Source]]:
    between = f"{output} before its square"
    return [Step(source, "Sub", inputs, (between,)), Step(source, "Mul", (between,) * 2, (output,))]


class Mean(NamedTuple):
    of: str
    axes: tuple[int, ...]


class Terms(Generic[Source]):
    """Each method takes a value's name, looks through casts to floats, and says what it is."""

    def __init__(
        self,
        steps: Iterable[Step[Source]],
        inputs: Iterable[str],
        outputs: Iterable[str],
        stored: Callable[[str], Values | None],
    ) -> None:
        """`steps` are in running order, and `stored` gives the value of a constant."""
        self.steps, self.inputs, self.outputs = list(steps), set(inputs), set(outputs)
        self._stored = stored
        self.makers = {name: step for step in self.steps for name in step.outputs}

    def copies(self, name: str) -> list[str]:
        """The value, and each that it is a cast or a copy of."""
        names = [name]
        while (node := self.makers.get(names[-1])) and node.is_copy:
            names.append(node.inputs[0])
        return names

    def origin(self, name: str) -> str:
        return self.copies(name)[-1]

    def operands(self, name: str, kind: str) -> Iterator[list[str]]:
        """The inputs of the `kind` that made it, if one did; in both orders where those commute."""
        node = self.makers.get(self.origin(name))
        if node and node.kind == kind:
            yield list(node.inputs)
            if kind in ("Add", "Mul", "Max"):
                yield list(node.inputs)[::-1]

    def constant(self, name: str) -> Values | None:
        """Its value, after the casts."""
        *copies, origin = self.copies(name)
        values = self._stored(origin)
        for dtype in filter(None, (self.makers[each].cast_dtype for each in reversed(copies))):
            with np.errstate(over="ignore"):
                values = None if values is None else values.astype(as_dtype(dtype).numpy)
        return values

    def number(self, name: str) -> float | None:
        """A constant of one element."""
        values = self.constant(name)
        is_number = values is not None and values.size == 1 and values.dtype.kind not in "OSUc"
        return float(values.item()) if values is not None and is_number else None

    def base(self, name: str, exponent: float) -> str | None:
        """What it is this power of."""
        for base, power in self.operands(name, "Pow"):
            if self.number(power) == exponent:
                return base
        found: list[str | None] = []
        if exponent == 2:
            found += [a for a, b in self.operands(name, "Mul") if self.origin(a) == self.origin(b)]
        if exponent == 0.5:
            found += [a for (a,) in self.operands(name, "Sqrt")]
        if exponent == -1:
            found += [a for (a,) in self.operands(name, "Reciprocal")]
            found += [b for a, b in self.operands(name, "Div") if self.number(a) == 1]
        if exponent == -0.5:
            found += [a for (a,) in self.operands(name, "Rsqrt")]
            for outer, inner in ((-1, 0.5), (0.5, -1)):
                found += [(between := self.base(name, outer)) and self.base(between, inner)]
        return next(filter(None, found), None)

    def mean(self, name: str) -> Mean | None:
        """A mean over constant axes, which it keeps."""
        node = self.makers.get(self.origin(name))
        if not (node and node.kind == "ReduceMean"):
            return None
        axes = self.constant(node.inputs[1]) if node.inputs[1:] else node.axes
        if axes is None or not np.size(axes):
            return None
        return Mean(node.inputs[0], tuple(sorted(set(np.ravel(axes).tolist()))))
