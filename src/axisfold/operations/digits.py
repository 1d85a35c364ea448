"""The steps of a radix select over elements that are never all in one place."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from axisfold.operations.task import Task
from axisfold.tensors.dtypes import DType, as_dtype
from axisfold.tensors.values import Values

#: Any device has the shared memory for two histograms of these.
DIGIT_BITS = 8
BINS = 1 << DIGIT_BITS
#: The input that holds, for each row, the key that each search has found so far.
PREFIXES = "prefixes"


def keys_of(values: Values) -> Values:
    """The same as a kernel's `Keys`."""
    dtype = as_dtype(values.dtype)
    bits = values.astype(dtype.numpy, copy=False).view(f"u{dtype.itemsize}")
    sign = bits.dtype.type(1 << dtype.bits - 1)
    if dtype.is_float:
        return np.asarray(np.where(bits >= sign, ~bits, bits | sign) - _nan_patterns(dtype))
    if dtype.kind == "bool":
        return np.asarray(np.minimum(bits, 1))
    return np.asarray(bits ^ sign if dtype.kind == "signed" else bits.copy())


def values_of(keys: Values, dtype: DType) -> Values:
    bits = keys.astype(f"u{dtype.itemsize}")
    sign = bits.dtype.type(1 << dtype.bits - 1)
    if dtype.is_float:
        bits = bits + _nan_patterns(dtype)
        bits = np.where(bits >= sign, bits ^ sign, ~bits)
    return np.asarray(bits ^ sign if dtype.kind == "signed" else bits).view(dtype.numpy)


def _nan_patterns(dtype: DType) -> int:
    return (1 << dtype.mantissa_bits) - 1


def as_rows(values: Values, axes: Sequence[int]) -> Values:
    """A row for each output, in C order."""
    kept = [axis for axis in range(values.ndim) if axis not in axes]
    sides = (math.prod(values.shape[axis] for axis in group) for group in (kept, axes))
    return values.transpose(*kept, *axes).reshape(*sides)


def keyed_rows(
    x: Values, where: Values | None, axes: Sequence[int], skips_nan: bool
) -> tuple[Values, Values, Values]:
    """The keys, which of them take part, and for each row whether one of those is NaN."""
    rows = as_rows(x, axes)
    present = as_rows(np.broadcast_to(True if where is None else where, x.shape), axes)
    with np.errstate(invalid="ignore"):
        is_nan = rows != rows
    present = present & ~is_nan if skips_nan else present
    return keys_of(rows), present, np.asarray((present & is_nan).any(axis=1))


def count_digits(keyed: tuple[Values, Values, Values], prefixes: Values, shift: int) -> Values:
    """For each row, a histogram for each of its prefixes, and then a count that is 0 unless NaN."""
    keys, present, has_nan = keyed
    rows, searches = prefixes.shape
    counts = np.zeros((rows, searches * BINS + 1), np.uint64)
    counts[:, -1] = has_nan
    for search in range(searches):
        digits = (keys ^ prefixes[:, search, None].astype(keys.dtype)) >> shift
        row, column = np.nonzero(present & (digits <= BINS - 1))
        found = np.bincount(row * BINS + digits[row, column].astype(np.intp), None, rows * BINS)
        counts[:, search * BINS : (search + 1) * BINS] = found.reshape(rows, BINS)
    return counts


def narrowed(counts: Values, prefixes: Values, ranks: Values, shift: int) -> tuple[Values, Values]:
    """Each search goes into the bin that holds its rank. One histogram may serve them all."""
    ends = counts[:, :-1].reshape(len(counts), -1, BINS).astype(np.int64).cumsum(axis=2)[..., :-1]
    is_passed = ends <= ranks[..., None]
    digits = is_passed.sum(axis=2).astype(np.uint64)
    return prefixes | digits << np.uint64(shift), ranks - (ends * is_passed).max(axis=2)


def shifts_of(dtype: DType) -> range:
    return range(dtype.bits - DIGIT_BITS, -1, -DIGIT_BITS)


@dataclass(frozen=True)
class DigitCounts(Task):
    """`count_digits` of one block. Its inputs are x, any mask, and the uint64 prefixes."""

    axes: tuple[int, ...]
    skips_nan: bool
    shift: int

    name = "digit counts"

    @property
    def settings(self) -> Mapping[str, object]:
        return {"axes": self.axes, "skips_nan": self.skips_nan, "shift": self.shift}

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        x, *masks, prefixes = values
        keyed = keyed_rows(x, next(iter(masks), None), self.axes, self.skips_nan)
        return [count_digits(keyed, prefixes, self.shift)]
