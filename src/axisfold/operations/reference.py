"""What the operations' NumPy forms are made from. They work in float64 or exact integers."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from axisfold.operations.blockwise import Region, Terms, fold
from axisfold.operations.definition import WHERE, Operation, X
from axisfold.tensors.axes import reduced_shape
from axisfold.tensors.dtypes import BOOL, FLOAT64, UINT64, as_dtype
from axisfold.tensors.quant import Quant
from axisfold.tensors.values import Values

#: Arithmetic may flush anything smaller to zero.
SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)
FLOAT32_STEP = 2.0**-23
#: A quantized result may round either way this near to a tie: steps, and a share of its size.
TIE_STEPS, TIE_SHARE = 1e-3, 1e-6


def _is_subnormal(reals: Values) -> Values:
    return np.asarray((reals != 0) & (abs(reals) < SMALLEST_NORMAL))


class Reference:
    """One operation on inputs of one shape. Methods keep the reduced axes; rank 0 is rank 1."""

    def __init__(
        self,
        operation: Operation,
        inputs: Mapping[str, Values],
        quant: Quant | None,
        axes: tuple[int, ...],
    ) -> None:
        self.operation, self.quant, self.axes = operation, quant, axes
        self.inputs = {name: np.atleast_1d(values) for name, values in inputs.items()}
        self.values = self.inputs[X]
        self.dtype = as_dtype(self.values.dtype)
        self.count = math.prod(self.values.shape[axis] for axis in axes)
        self.skips_nan = operation.definition.skips_nan and self.dtype.is_float
        self.zero_point = quant.zero_point if quant else 0
        self.scale = quant.scale if quant else 1.0
        self.out_scale = operation.quant.scale if operation.quant else 1.0

    def unrounded(self) -> Values:
        """The result before its one rounding. A quantized one counts steps from the zero point."""
        with np.errstate(all="ignore"):
            return np.asarray(self.operation.definition.numpy(self))

    def rounded(self, exact: Values) -> Values:
        """An unrounded result as the operation stores it."""
        operation = self.operation
        with np.errstate(all="ignore"):
            if operation.quant:
                steps = np.where(np.isnan(exact), 0, np.copysign(np.floor(abs(exact) + 0.5), exact))
                exact = np.clip(steps + operation.quant.zero_point, *operation.dtype.bounds)
            return exact.astype(operation.dtype.numpy)

    def bounded(self) -> tuple[Values, Values, Values]:
        """The result, and the least and the greatest value that each output may hold."""
        exact = self.unrounded()
        value = self.rounded(exact)
        with np.errstate(all="ignore"):
            if (allowance := self.allowance(exact)) is None:
                return value, value, value
            # Rounding the two ends takes in the result dtype's own error, and clamping.
            allowance = np.where(np.isfinite(exact), allowance, 0)
            return value, self.rounded(exact - allowance), self.rounded(exact + allowance)

    def allowance(self, exact: Values) -> Values | None:
        """How far the unrounded result may be from `exact`. `None` where it must be the same."""
        definition = self.operation.definition
        if self.operation.quant:
            error = definition.error(self, exact) if definition.is_inexact_on_quantized else None
            return np.asarray(TIE_STEPS + TIE_SHARE * abs(exact) + (0 if error is None else error))
        return definition.error(self, exact) if self.operation.dtype.is_float else None

    @property
    def is_integral(self) -> bool:
        return not (self.operation.dtype.is_float or self.quant)

    @property
    def flushed(self) -> float:
        """The most that a sum loses where a device flushes subnormals."""
        return self.count * SMALLEST_NORMAL

    def flushed_if_subnormal(self, exact: Values) -> Values:
        """The most that is lost where only subnormal elements and results are flushed."""
        elements = self.real_sum(lambda block, _: _is_subnormal(self.reals(block)))
        return np.asarray((elements + (abs(exact) < SMALLEST_NORMAL)) * SMALLEST_NORMAL)

    def fold(self, combine: np.ufunc, identity: np.generic, terms: Terms) -> Values:
        """Over the elements that count: those that are not masked out, nor a NaN to skip."""

        def counted(block: Region, outputs: Region) -> Values:
            values = terms(block, outputs)
            if WHERE in self.inputs:
                values = np.where(self.inputs[WHERE][block], values, identity)
            if self.skips_nan:
                values = np.where(np.isnan(self.values[block]), identity, values)
            return values

        return fold(self.values, self.axes, combine, identity, counted)

    def real_sum(self, terms: Terms) -> Values:
        return self.fold(np.add, np.float64(0), terms)

    def real_total(self, term: Callable[[Values], Values] = np.asarray) -> Values:
        """The sum of the real values, or of a function of them, in the result's steps."""
        total = self.real_sum(lambda block, _: term(self.reals(block)))
        return total * (self.scale / self.out_scale)

    @cached_property
    def exponents(self) -> Values:
        """For each output, that of a power of two near its largest float64. Others need none."""
        if self.dtype is not FLOAT64:
            return np.zeros(reduced_shape(self.values.shape, self.axes, keepdims=True), int)
        return np.asarray(np.frexp(self.greatest_magnitude())[1])

    def scaled(self, block: Region, outputs: Region) -> Values:
        """`reals` in units of those powers, in which no sum or square is out of range."""
        reals = self.reals(block)
        return np.ldexp(reals, -self.exponents[outputs]) if self.dtype is FLOAT64 else reals

    def real_mean(self, term: Callable[[Values], Values] = np.asarray) -> Values:
        """Of the real values or their magnitudes, in the result's steps."""
        total = self.real_sum(lambda block, at: term(self.scaled(block, at)))
        return np.asarray(
            np.ldexp(total * (self.scale / self.out_scale) / self.counts(), self.exponents)
        )

    def greatest_magnitude(self) -> Values:
        return self.fold(np.maximum, np.float64(0), lambda block, _: abs(self.reals(block)))

    def integer_sum(self, terms: Callable[[Region], Values]) -> Values:
        return self.fold(np.add, self.operation.dtype.numpy.type(0), lambda block, _: terms(block))

    def counts(self) -> Values:
        if not (self.skips_nan or WHERE in self.inputs):
            return np.array(self.count)
        return self.fold(np.add, np.int64(0), lambda at, _: np.ones(self.values[at].shape, bool))

    def reals(self, block: Region, name: str = X) -> Values:
        """A block in float64, in steps from its zero point."""
        reals = self.inputs[name][block].astype(np.float64)
        return reals - self.zero_point if self.zero_point else reals

    def integers(self, block: Region, name: str = X) -> Values:
        """A block cast as NumPy's `dtype=` casts it: each element before any arithmetic."""
        values = self.reals(block) if self.dtype.is_float else self.inputs[name][block]
        if self.dtype.is_float and self.operation.dtype not in (BOOL, UINT64):
            values = values.astype(np.int64)
        return values.astype(self.operation.dtype.numpy)

    def comparable(self, block: Region) -> Values:
        return self.reals(block) if self.dtype.is_float else self.values[block]

    def extreme(self, greatest: bool) -> Values:
        """Of the stored values; the other end of their range where there are none."""
        if self.dtype.is_float:
            worst: np.generic = np.float64(-math.inf if greatest else math.inf)
        else:
            worst = self.dtype.numpy.type(self.dtype.bounds[not greatest])
        combine = np.maximum if greatest else np.minimum
        return self.fold(combine, worst, lambda block, _: self.comparable(block))

    def initial(self) -> Values | None:
        """As it is stored."""
        operation = self.operation
        if operation.initial is None:
            return None
        stored = np.frombuffer(operation.initial, operation.initial_dtype(self.dtype).numpy)
        return stored.astype(np.float64) if as_dtype(stored.dtype).is_float else stored

    def initial_steps(self, otherwise: int) -> Values:
        """The start of a sum or product, in the units of the unrounded result."""
        initial, quant = self.initial(), self.operation.quant
        if initial is None:
            return np.array(otherwise, self.operation.dtype.numpy if self.is_integral else float)
        return initial.astype(np.float64) - quant.zero_point if quant else initial
