"""Python's operators on arrays that are on a device, each as a fused function of one step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from axisfold.api.fused_calls import DeviceFunction
from axisfold.api.resident import Resident
from axisfold.api.signatures import RunTimeInteger
from axisfold.errors import InvalidValueError
from axisfold.tensors.dtypes import INT64, as_dtype
from axisfold.tracing.elementwise import COMPARISONS, REAL_POWERS
from axisfold.tracing.promotion import fits_in_place

Binary = Callable[[Any, Any], Any]

_CAST = DeviceFunction(lambda x, dtype: x.astype(dtype), "astype")
#: In a tuple, the exponent is part of the signature.
_SHORT_POWER = DeviceFunction(lambda x, exponent: x ** exponent[0], "power")


def run_time_operand(x: Any, beside: Any, compares: bool) -> Any:
    """A Python integer or bool as a run-time value."""
    if type(x) is bool:
        return np.bool_(x)
    if type(x) is not int:
        return x
    if compares and getattr(beside, "dtype", np.dtype(float)).kind in "biu":
        low, high = (INT64 if beside.dtype == bool else as_dtype(beside.dtype)).bounds
        if not low <= x <= high and getattr(beside, "quant", None) is None:
            return x  # The answer is known when it is traced.
    return RunTimeInteger(x)


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    function = DeviceFunction(lambda x: ufunc(x), ufunc.__name__)
    return lambda self: function(self)


def _binary(ufunc: np.ufunc) -> tuple[Binary, Binary, Binary]:
    """The operator, its reflection, and its form in place."""
    function, compares = (
        DeviceFunction(lambda x, y: ufunc(x, y), ufunc.__name__),
        ufunc in COMPARISONS,
    )

    def is_for_the_device(other: Any) -> bool:
        # Beside an array or a scalar of NumPy's, the result is NumPy's.
        return isinstance(other, Resident | int | float) and not isinstance(other, np.generic)

    def forward(self: Any, other: Any) -> Any:
        if not is_for_the_device(other):
            return NotImplemented
        if ufunc is np.power and type(other) in (int, float) and other in REAL_POWERS:
            return _SHORT_POWER(self, (other,))
        return function(self, run_time_operand(other, self, compares))

    def reflected(self: Any, other: Any) -> Any:
        if not is_for_the_device(other):
            return NotImplemented
        return function(run_time_operand(other, self, compares), self)

    def in_place(self: Any, other: Any) -> Any:
        if (result := forward(self, other)) is NotImplemented:
            return NotImplemented
        own, found = self._tensor, result._tensor
        if own.quant or found.shape != own.shape or not fits_in_place(found.dtype, own.dtype):
            raise InvalidValueError(
                f"{ufunc.__name__} gives {found.dtype} {found.shape}, which cannot replace "
                f"{'quantized ' * bool(own.quant)}{own.dtype} {own.shape} in place"
            )
        self[...] = result  # WebGPU binds no buffer for both reading and writing.
        return self

    return forward, reflected, in_place


class Arithmetic(Resident):
    __slots__ = ()

    __add__, __radd__, __iadd__ = _binary(np.add)
    __sub__, __rsub__, __isub__ = _binary(np.subtract)
    __mul__, __rmul__, __imul__ = _binary(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(np.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(np.remainder)
    __divmod__, __rdivmod__, _ = _binary(np.divmod)
    __pow__, __rpow__, __ipow__ = _binary(np.power)
    __and__, __rand__, __iand__ = _binary(np.bitwise_and)
    __or__, __ror__, __ior__ = _binary(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _binary(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _binary(np.right_shift)
    __lt__, _, _ = _binary(np.less)
    __le__, _, _ = _binary(np.less_equal)
    __gt__, _, _ = _binary(np.greater)
    __ge__, _, _ = _binary(np.greater_equal)
    del _
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        """In another dtype, made on the device. A quantized array gives its real values."""
        wanted = as_dtype(dtype)
        is_as_wanted = wanted is self._tensor.dtype and self.quant is None
        return self if is_as_wanted and not copy else _CAST(self, wanted)
