"""A histogram's edges, which are host data, and NumPy's to the last bit."""

import functools
import operator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.tensors.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, UINT8, DType
from axisfold.tensors.values import Values

#: A float32 tells no more equal bins apart, and planning them takes seconds.
MAX_BINS = 1 << 24
_COUNTED_AS = {FLOAT16: FLOAT32, BFLOAT16: FLOAT32, BOOL: UINT8}


class Edges(NamedTuple):
    """A tuple of constants, so that a call finds its plan by it."""

    dtype: str
    data: bytes
    #: A range of integers, which NumPy compares with integer elements before any rounding.
    exact_range: tuple[int, int] | None = None

    @property
    def values(self) -> Values:
        return np.frombuffer(self.data, self.dtype)

    @property
    def bins(self) -> int:
        return len(self.values) - 1

    def reaches_first(self, x: Values) -> Values:
        return np.asarray(x >= (self.exact_range or self.comparable(x))[0])

    def exceeds_last(self, x: Values) -> Values:
        return np.asarray(x > (self.exact_range or self.comparable(x))[-1])

    def comparable(self, x: Values) -> Values:
        """In the dtype in which NumPy's search compares them with `x`."""
        return self.values.astype(np.result_type(x.dtype, self.dtype), copy=False)

    def bins_of(self, x: Values) -> Values:
        """For elements within the range. The last bin includes its right edge."""
        return np.asarray(np.searchsorted(self.comparable(x)[1:-1], x, "right"))

    def __repr__(self) -> str:
        return f"({self.values[0]} ... {self.values[-1]})"


def counted_dtype(dtype: DType) -> DType:
    """What NumPy is given in its place."""
    return _COUNTED_AS.get(dtype, dtype)


def as_bin_count(option: str, value: Any, least: int) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise InvalidValueError(f"{option} must be an integer, not {value!r}") from None
    if count < least:
        raise InvalidValueError(f"{option} must be {least} or more, not {count}")
    check_bin_count(count, f"{option}={count}")
    return count


def check_bin_count(count: int, cause: str) -> None:
    if count > MAX_BINS:
        raise TooManyBinsError(f"{cause} is past the limit of {MAX_BINS} bins (2^24); use fewer")


class TooManyBinsError(UnsupportedError, InvalidValueError):
    """More than `MAX_BINS`."""


def is_count(bins: object) -> bool:
    """Whether `bins` says how many there are, and is not their edges."""
    if isinstance(bins, str):
        raise UnsupportedError(
            f"bins={bins!r} is not supported; pass a number of bins, or their edges"
        )
    return not (isinstance(bins, list | tuple | range) or getattr(bins, "ndim", 0) > 0)


def as_edges(bins: Any, limits: Any, dtype: DType) -> Edges:
    """As in NumPy, a range has no effect on edges that are given."""
    if isinstance(bins, Edges):
        return bins
    if not is_count(bins):
        return _given(bins)
    count = as_bin_count("bins", bins, least=1)
    if limits is None:
        raise InvalidValueError("a plan's edges cannot follow the data; pass range=, or the edges")
    return _evenly_spaced(count, *_as_range(limits), counted_dtype(dtype))


def _as_range(limits: Any) -> tuple[Any, Any]:
    try:
        first, last = map(_as_number, limits)
    except (TypeError, ValueError):
        raise InvalidValueError(f"range must be two numbers, not {limits!r}") from None
    return first, last


def _as_number(value: Any) -> Any:
    if type(value) in (int, float):
        return value
    number = _widened(np.asarray(value))[()]
    if not isinstance(number, Real):
        raise TypeError(value)
    return number


def _widened(values: Values) -> Values:
    stand_in = {"bfloat16": np.float32, "bool": np.uint8}.get(values.dtype.name)
    return values.astype(stand_in) if stand_in else values


@functools.lru_cache(maxsize=16, typed=True)
def _evenly_spaced(count: int, first: Any, last: Any, dtype: DType) -> Edges:
    try:
        with np.errstate(all="ignore"):
            edges = np.histogram_bin_edges(np.empty(0, dtype.numpy), count, (first, last))
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidValueError(
            f"cannot cut the range from {first} to {last} into {count} bins: {error}"
        ) from None
    if not (np.isfinite(edges).all() and (edges[:-1] < edges[1:]).all()):
        raise InvalidValueError(
            f"the range from {first} to {last} has no {count} finite bins in {edges.dtype}"
        )
    is_exact = not dtype.is_float and all(isinstance(x, int | np.integer) for x in (first, last))
    exact_range = (int(first), int(last)) if is_exact and first < last else None
    return Edges(edges.dtype.name, edges.tobytes(), exact_range)


def _given(bins: Any) -> Edges:
    try:
        edges = _widened(np.asarray(bins))
    except ValueError as error:
        raise InvalidValueError(f"bins must be an integer or a list of edges: {error}") from None
    if edges.ndim != 1 or len(edges) < 2 or edges.dtype.kind not in "fiu":
        raise InvalidValueError(
            f"edges must be two or more numbers in one dimension, not {edges.dtype} {edges.shape}"
        )
    check_bin_count(len(edges) - 1, f"a list of {len(edges)} edges")
    if len(falls := np.flatnonzero(~(edges[:-1] <= edges[1:]))):
        at = falls[0]
        raise InvalidValueError(
            f"edges must increase monotonically, but {edges[at]} is followed by {edges[at + 1]}"
        )
    return Edges(edges.dtype.name, edges.astype(edges.dtype.name).tobytes())
