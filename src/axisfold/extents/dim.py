"""`axisfold.Dim`."""

from typing import Any, NamedTuple

from axisfold.errors import InvalidValueError
from axisfold.extents.symbolic import Symbolic
from axisfold.extents.terms import DIMENSION, Atom

#: Far more than one binding holds, and exact in the doubles that hosts work in.
MAX_BOUND = 1 << 40
#: A manifest's own names start with it.
TERM_PREFIX = "$"


class Dimension(NamedTuple):
    name: str
    min: int
    max: int
    typical: int | None

    def check(self, extent: int) -> None:
        if not self.min <= extent <= self.max:
            raise InvalidValueError(
                f"{self.name} is {extent}, and this plan is for {self.min} to {self.max}; "
                "make another plan"
            )


class Dim(Symbolic):
    """An extent that a plan leaves open: any from `min` to `max`. It is fastest at `typical`."""

    def __init__(self, name: str, max: int, min: int = 1, typical: int | None = None) -> None:
        is_text = isinstance(name, str) and name.strip() and name.isprintable()
        if not is_text or name.startswith(TERM_PREFIX):
            raise InvalidValueError(
                f"a dimension's name is printable text that does not start with {TERM_PREFIX}, "
                f"not {name!r}"
            )
        low = _within(f"min of {name}", min, 1, MAX_BOUND)
        high = _within(f"max of {name}", max, low, MAX_BOUND)
        usual = None if typical is None else _within(f"typical of {name}", typical, low, high)
        self._dimension = Dimension(name, low, high, usual)
        super().__init__(
            (((Atom(DIMENSION, (self._dimension, 1), low, high, _sample(low, high)),), 1),)
        )

    @property
    def name(self) -> str:
        return self._dimension.name

    @property
    def min(self) -> int:
        return self._dimension.min

    @property
    def max(self) -> int:
        return self._dimension.max

    @property
    def typical(self) -> int | None:
        return self._dimension.typical


def _sample(low: int, high: int) -> int:
    """For tracing. It is small, so that a product of several fits NumPy's integers."""
    return min(low + 1, high)


def as_dim(number: object) -> Dim | None:
    """If it is one dimension, and nothing more."""
    match getattr(number, "terms", None):
        case (((Atom(operands=(Dimension() as dimension, 1)),), 1),):
            return Dim(**dimension._asdict())
    return None


def _within(what: str, value: Any, low: int, high: int) -> int:
    is_whole = not isinstance(value, bool) and hasattr(value, "__index__")
    if not is_whole or getattr(value, "ndim", 0) > 0 or not low <= value <= high:
        raise InvalidValueError(f"the {what} is an integer from {low} to {high}, not {value!r}")
    return int(value)
