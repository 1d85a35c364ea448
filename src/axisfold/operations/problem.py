"""A reduction to carry out, apart from any device."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from axisfold.errors import InvalidValueError
from axisfold.extents.evaluation import as_real
from axisfold.extents.symbolic import highest
from axisfold.operations.definition import WHERE, Operation, Request, X
from axisfold.operations.inputs import Input
from axisfold.operations.reference import Reference
from axisfold.operations.samples import Draw
from axisfold.operations.task import Expected, Task
from axisfold.reducers.fused import FusedReducers
from axisfold.reducers.numbers import loaded_dtype
from axisfold.tensors.axes import Shape, reduced_shape
from axisfold.tensors.dtypes import DType
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: A norm of any higher order is the greatest magnitude to the last bit, and this fits a float32.
GREATEST_POWER = 1e30


@dataclass(frozen=True)
class Problem(Task):
    """Apply each operation to `inputs` over `axes` (ascending), and write it to its result."""

    shape: Shape
    axes: tuple[int, ...]
    keepdims: bool
    operations: tuple[Operation, ...]

    def __post_init__(self) -> None:
        for operation in self.operations:
            definition = operation.definition
            if (
                not self.count
                and operation.initial is None
                and definition.needs_elements(operation)
            ):
                way_out = "pass initial=, or " * ("initial" in definition.options)
                raise InvalidValueError(
                    f"{operation.name} of no elements has no value: shape {self.shape} is "
                    f"empty over axes {self.axes}; {way_out}reduce other axes"
                )

    @property
    def name(self) -> str:
        return ", ".join(operation.name for operation in self.operations)

    @property
    def settings(self) -> Mapping[str, object]:
        return {"axes": self.axes}

    @property
    def count(self) -> int:
        """The elements that go into each output, those that are masked out too."""
        return math.prod(self.shape[axis] for axis in self.axes)

    @property
    def row_length(self) -> int:
        return self.count

    @property
    def result_shape(self) -> Shape:
        return reduced_shape(self.shape, self.axes, self.keepdims)

    @property
    def unanswerable(self) -> Mapping[int, str]:
        """Those for a slice of nothing but NaN."""
        definitions = enumerate(operation.definition for operation in self.operations)
        is_float = self.source.dtype.is_float
        return {n: x.name for n, x in definitions if x.gives_index and x.skips_nan and is_float}

    @cached_property
    def reducers(self) -> FusedReducers:
        loaded = {each.name: _loaded(each.tensor) for each in self.inputs[1:]}
        masked = loaded.pop(WHERE, None) is not None
        requests = (
            Request(
                operation,
                _loaded(self.source),
                self.source.quant is not None,
                masked,
                {
                    name: each
                    for name, each in loaded.items()
                    if name in operation.definition.options
                },
                highest(self.count),
                self._initial_argument(number),
            )
            for number, operation in enumerate(self.operations)
        )
        return FusedReducers(tuple(each.operation.definition.reducer(each) for each in requests))

    @cached_property
    def arguments(self) -> dict[str, int | float]:
        """The values that its reducers may read."""
        count, source = self.count, self.source
        values: dict[str, int | float] = {
            "count": as_real(count),
            "divisor": count or 1,
            "zero": 0,
        }
        for number, operation in enumerate(self.operations):
            if "ddof" in operation.definition.options:
                values["ddof"] = operation.ddof
            if "ord" in operation.definition.options:
                values["power"] = min(operation.ord, GREATEST_POWER)
            if operation.initial is not None:
                stored = np.frombuffer(
                    operation.initial, operation.initial_dtype(source.dtype).numpy
                )
                initial = stored.astype(operation.initial_dtype(_loaded(source)).numpy)
                values[self._initial_argument(number)] = int(
                    initial.view(f"u{initial.itemsize}")[0]
                )
        if source.quant:
            result_quant = next((each.quant for each in self.operations if each.quant), None)
            result_scale = result_quant.scale if result_quant else 1.0
            values |= {
                "scale": source.quant.scale,
                "zero_point": source.quant.zero_point,
                "zero_point_total": source.quant.zero_point * count,
                "step_ratio": source.quant.scale / result_scale,
                "result_steps_per_unit": 1 / result_scale,
                "result_zero_point": float(result_quant.zero_point if result_quant else 0),
            }
        return values

    def aligned_inputs(self, tensors: Sequence[Tensor]) -> tuple[Input, ...]:
        """Others in the place of its inputs, which have all of its axes."""
        places = tuple(range(len(self.shape)))
        pairs = zip(self.inputs, tensors, strict=True)
        return tuple(Input(each.name, tensor, places) for each, tensor in pairs)

    def references(self, values: Sequence[Values]) -> list[Reference]:
        """One for each operation, given the values of each input."""
        pairs = zip(self.inputs, values, strict=True)
        inputs = {
            each.name: np.broadcast_to(each.aligned(np.asarray(own), len(self.shape)), self.shape)
            for each, own in pairs
        }
        return [Reference(each, inputs, self.source.quant, self.axes) for each in self.operations]

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        references = self.references(values)
        return [each.rounded(each.unrounded()).reshape(self.result_shape) for each in references]

    def expected(self, values: Sequence[Values]) -> list[Expected]:
        return [
            Expected(each.operation.name, *(x.reshape(self.result_shape) for x in each.bounded()))
            for each in self.references(values)
        ]

    def draw(
        self, input: Input, generator: np.random.Generator, size: int, extreme: bool
    ) -> Values:
        if input.name != X:
            return super().draw(input, generator, size, extreme)
        draw = Draw(generator, input.tensor.dtype, size, max(self.count, 1), extreme)
        return self.operations[0].definition.samples(draw).astype(draw.dtype.numpy)

    def _initial_argument(self, number: int) -> str:
        return "initial" if len(self.operations) == 1 else f"initial{number}"


def _loaded(tensor: Tensor) -> DType:
    return loaded_dtype(tensor.dtype, tensor.storage)
