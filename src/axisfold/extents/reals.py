"""Floats that follow from extents, such as a count's reciprocal. Nothing is decided by them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from axisfold.errors import UnsupportedError
from axisfold.extents.terms import operation_text

_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: lambda a, b: a + b,
    np.subtract: lambda a, b: a - b,
    np.multiply: lambda a, b: a * b,
    np.true_divide: lambda a, b: a / b,
    np.floor_divide: lambda a, b: a // b,
    np.remainder: lambda a, b: a % b,
    np.power: lambda a, b: a**b,
    np.negative: lambda a: -a,
    np.sqrt: lambda a: a**0.5,
    np.minimum: lambda a, b: Real("min", (a, b)),
    np.maximum: lambda a, b: Real("max", (a, b)),
}


def _operator(op: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float | Unknown):
            return NotImplemented
        return Real(op, (other, self) if is_reflected else (self, other))

    return method


class Unknown:
    """A number that only a run's extents settle. Arithmetic on it gives a `Real`."""

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)

    def __neg__(self) -> Any:
        return self * -1

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        numbers = [x.item() if isinstance(x, np.generic) else x for x in given]
        if not all(isinstance(each, int | float | Unknown) for each in numbers):
            raise UnsupportedError(
                f"{self} is known only at run time, and is no operand for an array; "
                "in a fused function, take it from x.shape"
            )
        if ufunc not in _UFUNCS or method != "__call__" or options:
            raise UnsupportedError(
                f"{ufunc.__name__} of {self} cannot be worked out, as that is known only at run "
                "time; use arithmetic, np.sqrt, np.minimum or np.maximum on an extent"
            )
        return self._applied(ufunc, numbers)

    def _applied(self, ufunc: np.ufunc, numbers: list[Any]) -> Any:
        return _UFUNCS[ufunc](*numbers)


@dataclass(frozen=True, repr=False)
class Real(Unknown):
    op: str
    operands: tuple[Any, ...]

    def __repr__(self) -> str:
        return operation_text(self.op, self.operands)
