"""Cumulative sums and products."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from axisfold.errors import AxisError
from axisfold.operations.checks import as_operations
from axisfold.operations.definition import Operation, X
from axisfold.operations.inputs import Input
from axisfold.operations.named import Named, define_named
from axisfold.operations.prefixes import Prefixes
from axisfold.operations.problem import Problem
from axisfold.operations.task import Expected, Task
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.axes import as_axes, reduced_shape
from axisfold.tensors.flags import as_flag
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: The input of a block of a longer scan: the states of all before it, as (outputs, words).
STARTS = "starts"


@dataclass(frozen=True)
class Scan(Task):
    """Every prefix of the reduction `totals`, along `axis` or else flat in C order."""

    totals: Problem
    axis: int | None
    reverse: bool
    exclusive: bool

    @property
    def name(self) -> str:
        return f"cum{self.operation.name}"

    @property
    def operation(self) -> Operation:
        return self.totals.operations[0]

    @property
    def settings(self) -> Mapping[str, object]:
        return {"axes": self.totals.axes, "reverse": self.reverse, "exclusive": self.exclusive}

    @cached_property
    def reducers(self) -> FusedReducers:
        """Each prefix has a count of its own, as under a mask, and a zero point needs it."""
        (reducer,) = self.totals.reducers.members
        return FusedReducers((replace(reducer, masked=reducer.quantized),))

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        results = [np.empty(each.shape, each.dtype.numpy) for each in self.results]
        self.evaluate_into(values, results)
        return results

    def evaluate_into(self, values: Sequence[Values], results: Sequence[Values]) -> None:
        self._prefixes(values).write(self._in_order(results[0]))

    def expected(self, values: Sequence[Values]) -> list[Expected]:
        return [Expected(self.name, *map(self._in_order, self._prefixes(values).bounded()))]

    def draw(
        self, input: Input, generator: np.random.Generator, size: int, extreme: bool
    ) -> Values:
        return self.totals.draw(input, generator, size, extreme)

    def _prefixes(self, values: Sequence[Values]) -> Prefixes:
        x, axis = values[0].reshape(-1) if self.axis is None else values[0], self.axis or 0
        shape = reduced_shape(x.shape, (axis,), keepdims=True)
        start = self._decoded(values[1].reshape(*shape, -1)) if len(values) > 1 else None
        quant = self.source.quant
        return Prefixes(self.operation, self._in_order(x), quant, axis, self.exclusive, start)

    def _in_order(self, values: Values) -> Values:
        return np.flip(values, self.axis) if self.reverse else values

    def _decoded(self, words: Values) -> tuple[Values, Values]:
        """States as their values, and the powers of two that a product of floats keeps apart."""
        type = self.reducers.fields[0].type
        kind = "f" if type.is_float else "u" if self.source.dtype.kind == "unsigned" else "i"
        value, rest = (each.copy() for each in np.split(words, [type.words], axis=-1))
        powers = rest.view(np.int64)[..., 0] if rest.size else np.array(0)
        return value.view(f"{kind}{4 * type.words}")[..., 0], powers


def _pose(
    reduction: str,
    source: Tensor,
    axis: Any,
    reverse: object = False,
    exclusive: object = False,
    **options: Any,
) -> Scan:
    axes, inputs = as_axes(axis, len(source.shape)), (Input.of(X, source),)
    if axis is not None and len(axes) != 1:
        raise AxisError(f"cum{reduction} takes one axis, or None for a flat result, not {axes}")
    (operation,) = as_operations([reduction], {X: source}, options)
    total, result = (
        Tensor.whole(shape, operation.dtype, quant=operation.quant)
        for shape in (
            reduced_shape(source.shape, axes, keepdims=False),
            (source.size,) if axis is None else source.shape,
        )
    )
    totals = Problem(inputs, (total,), source.shape, axes, False, (operation,))
    flags = as_flag("reverse", reverse), as_flag("exclusive", exclusive)
    return Scan(inputs, (result,), totals, None if axis is None else axes[0], *flags)


_OPTIONS = ("dtype", "out_quant", "reverse", "exclusive")
define_named(Named("cumsum", partial(_pose, "sum"), _OPTIONS))
define_named(Named("cumprod", partial(_pose, "prod"), _OPTIONS))
