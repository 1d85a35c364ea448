"""Scans in NumPy, in float64 or exact integers, one small block at a time."""

from collections.abc import Iterator

import numpy as np

from axisfold.operations.blockwise import Region, Terms, regions
from axisfold.operations.definition import Operation, X
from axisfold.operations.reference import Reference
from axisfold.syntax.exponents import EXPONENT_REACH
from axisfold.tensors.axes import reduced_shape
from axisfold.tensors.quant import Quant
from axisfold.tensors.values import Values


class Prefixes(Reference):
    """A sum or a product of every prefix along one axis.

    `start` comes before the first element: a value, and for a product of floats a power of two.
    """

    def __init__(
        self,
        operation: Operation,
        values: Values,
        quant: Quant | None,
        axis: int,
        exclusive: bool,
        start: tuple[Values, Values] | None = None,
    ) -> None:
        super().__init__(operation, {X: values}, quant, (axis,))
        self._axis, self._exclusive, self._start = axis, exclusive, start
        self._combine: np.ufunc = np.multiply if operation.name == "prod" else np.add

    def write(self, result: Values) -> None:
        for block, exact in self._blocks():
            result[block] = self.rounded(exact)

    def allowance(self, exact: Values) -> Values | None:
        """Each prefix has that of its own number of elements."""
        counts = np.arange(self.values.shape[self._axis]) + (not self._exclusive)
        self.count = counts.reshape(-1, *[1] * (self.values.ndim - self._axis - 1))
        return super().allowance(exact)

    def unrounded(self) -> Values:
        result = np.empty(self.values.shape, self._wide)
        for block, exact in self._blocks():
            result[block] = exact
        return result

    def fold(self, combine: np.ufunc, identity: np.generic, terms: Terms) -> Values:
        """For the allowed error, which is that of each prefix."""
        whole = (slice(None),) * self.values.ndim
        totals = combine.accumulate(terms(whole, whole), self._axis)
        return self._shifted(np.full_like(self._part(totals, slice(1)), identity), totals)

    @property
    def _wide(self) -> np.dtype[np.generic]:
        return self.operation.dtype.numpy if self.is_integral else np.dtype(np.float64)

    def _blocks(self) -> Iterator[tuple[Region, Values]]:
        shape = reduced_shape(self.values.shape, self.axes, keepdims=True)
        start = self._start or (np.array(self._combine.identity), np.array(0))
        carry = np.broadcast_to(start[0], shape).astype(self._wide)
        powers = np.broadcast_to(start[1], shape).astype(np.int64)
        for block in regions(self.values):
            at = tuple(slice(None) if n == self._axis else part for n, part in enumerate(block))
            with np.errstate(all="ignore"):
                if self.is_integral:
                    exact = self._carried(self.integers(block), carry[at])
                elif self._combine is np.add:
                    exact = self._carried(self.reals(block), carry[at])
                    exact = exact * (self.scale / self.out_scale)
                else:
                    exact = self._products(self.reals(block) * self.scale, carry[at], powers[at])
            yield block, exact

    def _products(self, factors: Values, carry: Values, powers: Values) -> Values:
        """Each factor gives up the power of two that keeps the running product near 1."""

        def logarithms(reals: Values) -> Values:
            return np.asarray(np.log2(np.where(np.isfinite(reals) & (reals != 0), abs(reals), 1)))

        taken = np.rint(logarithms(factors).cumsum(self._axis) + logarithms(carry)).astype(np.int64)
        steps = np.diff(taken, axis=self._axis, prepend=0)
        products = self._carried(np.ldexp(factors, -steps), carry) / self.out_scale
        exponents = self._carried(steps, powers, np.add)
        return np.asarray(np.ldexp(products, exponents.clip(-EXPONENT_REACH, EXPONENT_REACH)))

    def _carried(self, terms: Values, carry: Values, combine: np.ufunc | None = None) -> Values:
        """The prefixes of a block that follows `carry`, which then takes the block in."""
        combine = combine or self._combine
        totals = combine(carry, combine.accumulate(terms, self._axis, carry.dtype))
        prefixes = self._shifted(carry, totals)
        carry[...] = self._part(totals, slice(-1, None))
        return prefixes

    def _shifted(self, first: Values, totals: Values) -> Values:
        if not self._exclusive:
            return totals
        return np.concatenate([first, self._part(totals, slice(-1))], self._axis)

    def _part(self, values: Values, along: slice) -> Values:
        return values[(*[slice(None)] * self._axis, along)]
