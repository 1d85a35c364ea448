"""The cheapest way to find an element's bin that is exact for these bins."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from axisfold.planning.counts.keys import KeyBins, Keys
from axisfold.reducers.bins import BinFinder
from axisfold.tensors.dtypes import FLOAT64
from axisfold.tensors.values import Values


class Finding(NamedTuple):
    finder: BinFinder
    arguments: Mapping[str, int | float]
    table: bytes = b""


def finding_for(keys: Keys, bins: KeyBins) -> Finding:
    dtype, ends = keys.dtype, bins.last_keys - np.uint64(bins.least_key)
    takes_all = not dtype.is_float and (bins.least_key, int(bins.last_keys[-1])) == keys.bounds
    arguments: dict[str, int | float] = {
        "least_key": bins.least_key + (0 if dtype.is_float else dtype.bounds[0]),
        "last_offset": int(ends[-1]),
        "first_bin": bins.first_bin,
    }
    entry = "<u8" if dtype.bits == 64 else "<u4"
    if (steps := _shift(ends)) is not None:
        arguments["phase"] = (1 << steps) - 1 - int(ends[0])
        shares = dtype.bits == 64 and bins.least_key >> 32 == int(bins.last_keys[-1]) >> 32
        return Finding(BinFinder(dtype, "shift", steps, takes_all, shares), arguments)
    if line := _line(keys, bins, ends):
        finder = BinFinder(dtype, "estimate", 0, takes_all)
        return Finding(finder, arguments | line, ends.astype(entry).tobytes())
    steps = (len(ends) - 1).bit_length()
    finder = BinFinder(dtype, "search", steps, takes_all)
    return Finding(finder, arguments, _tree(ends, steps).astype(entry).tobytes() * bool(steps))


def _shift(ends: Values) -> int | None:
    """If all hold the same power of two of keys, but for fewer in the first and the last."""
    widths = np.diff(ends)
    steps = max(int(ends[0]), int(widths.max(initial=1)) - 1).bit_length()
    fits_a_word = len(ends) << steps <= 1 << 32 and steps < 32
    return steps if fits_a_word and (widths[:-1] == 1 << steps).all() else None


def _line(keys: Keys, bins: KeyBins, ends: Values) -> dict[str, int | float] | None:
    """One that takes each element to its bin or the one before, however a device rounds."""
    real = np.finfo(np.float64 if keys.dtype is FLOAT64 else np.float32)
    starts = np.append(np.uint64(0), ends[:-1] + np.uint64(1))
    numbers = np.flatnonzero(starts <= ends)
    extremes = np.stack([starts[numbers], ends[numbers]])
    if keys.dtype.is_float:
        extremes = keys.values(extremes + np.uint64(bins.least_key))
    least, greatest = extremes.astype(np.float64)
    with np.errstate(all="ignore"):
        # A bin of integers is wider than from its first to its last.
        gap = 0 if keys.dtype.is_float else min(1, (greatest[-1] + 1) / len(ends))
        scale = float(real.dtype.type(len(ends) / (greatest[-1] - least[0] + gap)))
        lowest, highest = least * scale - numbers, greatest * scale - numbers
        shift = float(real.dtype.type(-(lowest.min() + highest.max()) / 2))
        largest = max(abs(least[0]), abs(greatest[-1])) * scale
        # A conversion for each word, a product and a sum, each rounded in either direction.
        error = float(real.eps) * ((2 + (keys.dtype.bits == 64)) * largest + len(ends))
        flushed = np.finfo(np.float16) if keys.dtype.name == "float16" else real
        error += float(flushed.smallest_normal) * scale
        is_near = lowest.min() + shift - error >= -1 and highest.max() + shift + error < 1
    is_normal = real.smallest_normal <= scale < np.inf
    return {"scale": scale, "shift": shift} if is_near and is_normal else None


def _tree(ends: Values, steps: int) -> Values:
    """Node n has the children 2n and 2n + 1, so a level's nodes lie in different banks."""
    padded = np.pad(ends, (0, (1 << steps) - len(ends)), "edge")
    levels = (padded[(1 << below) - 1 :: 2 << below] for below in reversed(range(steps)))
    return np.concatenate([padded[:1], *levels])
