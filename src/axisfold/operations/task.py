"""What every kind of work has, be it a reduction, a fused function or a copy."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from axisfold.extents.guards import Guard
from axisfold.extents.symbolic import is_open
from axisfold.operations.definition import WEIGHTS, WHERE
from axisfold.operations.inputs import Input
from axisfold.operations.samples import Draw, mostly_true, ordinary, positive
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

_SAMPLES = {WHERE: mostly_true, WEIGHTS: positive}


class Expected(NamedTuple):
    """A result, with the least and the greatest value that each of its elements may hold."""

    name: str
    value: Values
    low: Values
    high: Values


@dataclass(frozen=True)
class Task(ABC):
    """Work to carry out, apart from any device. Plans, checks, tuning and export read only this."""

    inputs: tuple[Input, ...]
    results: tuple[Tensor, ...]

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        """The results that every device is held to."""

    def evaluate_into(self, values: Sequence[Values], results: Sequence[Values]) -> None:
        """For a task that can write its results without holding them whole."""
        for result, evaluated in zip(results, self.evaluate(values), strict=True):
            result[...] = evaluated

    def expected(self, values: Sequence[Values]) -> list[Expected]:
        return [Expected(self.name, each, each, each) for each in self.evaluate(values)]

    @property
    def settings(self) -> Mapping[str, object]:
        """The options that tell it from another of the same name on the same tensors."""
        return {}

    @property
    def identity(self) -> str:
        """With its tensors, all that its best schedule depends on."""
        return f"{self.name} {dict(self.settings)}"

    @property
    def is_open(self) -> bool:
        """Whether some of its extents are known only at run time."""
        return is_open(*(extent for each in self.tensors for extent in each.shape))

    @property
    def row_length(self) -> int:
        """The most elements that are reduced, scanned or ranked together."""
        axes = self.settings.get("axes", ())
        assert isinstance(axes, tuple)
        return math.prod(self.source.shape[axis] for axis in axes)

    @property
    def guards(self) -> Mapping[Guard, str]:
        """What it needs of run-time extents, each with the refusal of those that fail."""
        return {}

    @property
    def scalars(self) -> Mapping[str, int]:
        """The bits of the kernel arguments that may change with no new plan."""
        return {}

    @property
    def open_scalars(self) -> Mapping[str, tuple[str, np.generic]]:
        """Those that a bundle's host may set too: what each stands for, and its value."""
        return {}

    @property
    def source(self) -> Tensor:
        return self.inputs[0].tensor

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """The inputs, and then the results."""
        return (*(each.tensor for each in self.inputs), *self.results)

    @property
    def moved_bytes(self) -> int:
        """The least that any kernel reads and writes."""
        return sum(tensor.size * tensor.dtype.itemsize for tensor in self.tensors)

    @property
    def unanswerable(self) -> Mapping[int, str]:
        """The results that may hold `NO_INDEX`, which is an error, each with its function."""
        return {}

    def draw(
        self, input: Input, generator: np.random.Generator, size: int, extreme: bool
    ) -> Values:
        """Flat values for one input, on which a wrong kernel gives a wrong result."""
        draw = Draw(generator, input.tensor.dtype, size, 1, extreme)
        return _SAMPLES.get(input.name, ordinary)(draw).astype(draw.dtype.numpy)
