"""A histogram's edges as keys of its input's dtype, so that no kernel rounds anything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from axisfold.operations.edges import Edges, counted_dtype
from axisfold.tensors.dtypes import DType
from axisfold.tensors.values import Values


@dataclass(frozen=True)
class Keys:
    """Numbers the values of a dtype in their order, as uint64. NaNs lie outside `bounds`."""

    dtype: DType

    @property
    def bounds(self) -> tuple[int, int]:
        if self.dtype.is_float:
            least, greatest = self.of(np.array([-np.inf, np.inf])).tolist()
            return least, greatest
        return 0, self.dtype.bounds[1] - self.dtype.bounds[0]

    def of(self, values: Values) -> Values:
        """Of the values once they are cast."""
        with np.errstate(all="ignore"):
            bits = values.astype(self.dtype.numpy).view(self._unsigned)
        return np.asarray(bits ^ self._flips(bits >= self._sign), np.uint64)

    def values(self, keys: Values) -> Values:
        """As NumPy is to see them."""
        bits = keys.astype(self._unsigned)
        stored = (bits ^ self._flips(bits < self._sign)).view(self.dtype.numpy)
        return np.asarray(stored.astype(counted_dtype(self.dtype).numpy))

    def least_where(
        self, holds: Callable[[Values, Values], Values], guesses: Values, low: int, high: int
    ) -> Values:
        """For each of some tests that fail at `low` and hold at `high`, the first key that holds.

        `holds` takes values, and the numbers of the tests that they are for.
        """
        lows, highs = (np.full(len(guesses), each, np.uint64) for each in (low, high))
        guessed = self.of(guesses)
        nearby = [guessed, guessed - np.uint64(1), guessed + np.uint64(1)]
        while len(open_ := np.flatnonzero(highs - lows > 1)):
            below, above = lows[open_], highs[open_]
            probes = nearby.pop(0)[open_] if nearby else below + (above - below) // 2
            probes = probes.clip(below + 1, above - 1)
            held = holds(self.values(probes), open_)
            lows[open_], highs[open_] = np.where(held, below, probes), np.where(held, probes, above)
        return highs

    @property
    def _unsigned(self) -> str:
        return f"u{self.dtype.itemsize}"

    @property
    def _sign(self) -> int:
        return 1 << self.dtype.bits - 1

    def _flips(self, is_negative: Values) -> Values:
        sign = np.array(self._sign * (self.dtype.kind in ("float", "signed")), self._unsigned)
        return np.where(is_negative, sign | ~sign, sign) if self.dtype.is_float else sign


class KeyBins(NamedTuple):
    """The bins from the first that any value falls in to the last. Others may be empty too."""

    first_bin: int
    least_key: int
    last_keys: Values  # of each bin

    def within(self, start: int, stop: int) -> "KeyBins | None":
        """Those in a range of bins, numbered from its start."""
        skipped = max(start - self.first_bin, 0)
        lasts = self.last_keys[skipped : max(stop - self.first_bin, 0)]
        if not len(lasts):
            return None
        least = int(self.last_keys[skipped - 1]) + 1 if skipped else self.least_key
        if least > int(lasts[-1]):
            return None
        empty, last = np.searchsorted(lasts, np.array([least, lasts[-1]], np.uint64)).tolist()
        return KeyBins(self.first_bin + skipped + empty - start, least, lasts[empty : last + 1])


def label_bins(keys: Keys, length: int) -> KeyBins:
    least, greatest = keys.dtype.bounds
    return KeyBins(0, -least, np.arange(min(length, greatest + 1), dtype=np.uint64) + -least)


def edge_bins(keys: Keys, edges: Edges) -> KeyBins | None:
    """`None` if no value of the dtype lies within the edges."""
    low, high = keys.bounds
    ends = keys.values(np.array([low, high], np.uint64))

    def first_where(holds: Callable[[Values], Values], guess: Values) -> int:
        at_low, at_high = holds(ends)
        if at_low or not at_high:
            return low if at_low else high + 1
        return int(keys.least_where(lambda x, _: holds(x), guess, low, high)[0])

    least = first_where(edges.reaches_first, edges.values[:1])
    greatest = first_where(edges.exceeds_last, edges.values[-1:]) - 1
    if least > greatest:
        return None
    first, last = edges.bins_of(keys.values(np.array([least, greatest], np.uint64))).tolist()
    inner = edges.comparable(ends)[first + 1 : last + 1]
    starts = keys.least_where(lambda x, n: x >= inner[n], inner, least, greatest)
    return KeyBins(first, least, np.append(starts - np.uint64(1), np.uint64(greatest)))
