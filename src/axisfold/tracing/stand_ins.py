"""The objects that a function gets in place of its arrays and run-time scalars."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from axisfold.errors import DTypeError, MissingMethodError, UnsupportedError
from axisfold.operations.definition import DEFINITIONS
from axisfold.tensors import views
from axisfold.tensors.dtypes import as_dtype
from axisfold.tracing import elementwise
from axisfold.tracing.functions import call_function, call_method, view_of
from axisfold.tracing.promotion import recorder_of
from axisfold.tracing.reductions import reduce_traced
from axisfold.tracing.values import Scalar, Value, unwrapped

#: The methods that are NumPy's functions of the same name.
_AS_FUNCTIONS = (
    *("sum", "prod", "mean", "min", "max", "argmin", "argmax", "var", "std", "any", "all"),
    *("clip", "round", "ravel", "squeeze", "swapaxes"),
)
_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "lshift": "<<",
    "rshift": ">>",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}


class _StandIn:
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **kwargs: Any) -> Any:
        return call_method(ufunc, method, given, kwargs)

    def __array_function__(
        self, function: Any, types: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        return call_function(function, args, kwargs)

    def __bool__(self) -> bool:
        what = "a run-time scalar" if isinstance(self, Scalar) else "an array's value"
        raise UnsupportedError(f"a branch on {what} cannot be traced; use np.where, &, | or ~")

    def _has_no_value(self, *args: Any, **kwargs: Any) -> NoReturn:
        if isinstance(self, Scalar) and self.unknown is not None:
            raise UnsupportedError(
                f"{self.unknown} is known only at run time, and cannot become a number while the "
                "function is traced; use x.shape with arithmetic or NumPy's functions, as in n**0.5"
            )
        if isinstance(self, Scalar):
            raise UnsupportedError(
                "a float or a NumPy scalar is a run-time value, and cannot become a number while "
                "the function is traced; use NumPy's functions on it, or pass a Python int"
            )
        raise UnsupportedError(
            "a traced array has no values to give as a number or a NumPy array; return it, and "
            "do that outside the fused function"
        )

    __float__ = __int__ = __index__ = __complex__ = __array__ = item = tolist = _has_no_value


class TracedArray(_StandIn, NDArrayOperatorsMixin, Value):
    #: So that a branch on `isinstance` goes the way that it does on real arguments.
    __class__ = property(lambda self: np.ndarray)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.numpy

    @property
    def ndim(self) -> int:
        return len(self.extents)

    @property
    def size(self) -> int:
        size: int = self.recorder.extent(math.prod(self.extents))
        return size

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    def transpose(self, *axes: Any) -> Any:
        order = axes[0] if len(axes) == 1 else axes or None
        return view_of(self, lambda tensor: views.transposed(tensor, order))

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return call_function(np.reshape, [self, shape[0] if len(shape) == 1 else shape, order], {})

    def flatten(self, order: str = "C") -> Any:
        return self.copy().reshape(-1, order=order).copy()

    def copy(self, order: str = "C") -> Any:
        return self.recorder.array(self.node, self.element)

    def astype(
        self, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
    ) -> Any:
        if not np.can_cast(self.dtype, wanted := as_dtype(dtype).numpy, casting):
            raise DTypeError(f"{self.dtype} does not become {wanted} with casting={casting!r}")
        return elementwise.astype(self, dtype, copy=copy)

    def average(self, axis: Any = None, weights: Any = None, **options: Any) -> Any:
        return reduce_traced(["average"], self, axis, {**options, "weights": weights})[0]

    def vecdot(self, y: Any, axis: Any = -1, **options: Any) -> Any:
        return reduce_traced(["vecdot"], self, axis, {**options, "other": y})[0]

    def __getattr__(self, name: str) -> Any:
        if name in _AS_FUNCTIONS:
            return lambda *args, **kwargs: call_function(getattr(np, name), [self, *args], kwargs)
        if name in DEFINITIONS:
            return lambda axis=None, **options: reduce_traced([name], self, axis, options)[0]
        if name.startswith("_"):
            raise AttributeError(name)
        raise MissingMethodError(f"an array's .{name} cannot be traced")

    def __getitem__(self, key: Any) -> Any:
        if any(isinstance(x, Value) for x in (key if isinstance(key, tuple) else [key])):
            raise UnsupportedError("indexing by an array cannot be traced; use np.where, or where=")
        return view_of(self, lambda tensor: views.indexed(tensor, unwrapped(key), is_traced=True))

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise UnsupportedError("assigning to elements cannot be traced; use np.where")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __round__(self, decimals: int = 0) -> Any:
        return elementwise.rounded(self, decimals)

    def __repr__(self) -> str:
        return f"<traced {self.element} {self.extents}>"


class TracedScalar(_StandIn, Scalar):
    __class__ = property(lambda self: type(self.sample))
    shape, ndim, size = (), 0, 1
    #: A set or a dict would otherwise say that it is none of their numbers.
    __hash__ = _StandIn._has_no_value

    @property
    def dtype(self) -> Any:
        return self.sample.dtype

    def astype(self, dtype: Any, **options: Any) -> Any:
        return call_function(np.astype, [self, dtype], options)

    def __round__(self, decimals: int | None = None) -> Any:
        return self.recorder.derived(round, [self, decimals], "round({}, {})")

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __neg__(self) -> Any:
        return self.recorder.derived(operator.neg, [self], "(-{})")

    def __pos__(self) -> Any:
        return self

    def __invert__(self) -> Any:
        return self.recorder.derived(np.invert, [self], "(~{})")

    def __abs__(self) -> Any:
        return self.recorder.derived(abs, [self], "abs({})")

    def __repr__(self) -> str:
        return f"<run-time scalar {self.text or self.unknown}>"


def _scalar_operator(name: str, is_reflected: bool) -> Callable[[Scalar, Any], Any]:
    def method(self: Scalar, other: Any) -> Any:
        if isinstance(other, Value):
            return NotImplemented
        operands = [other, self] if is_reflected else [self, other]
        form = f"({{}} {_OPERATORS[name]} {{}})"
        return recorder_of(operands).derived(getattr(operator, f"__{name}__"), operands, form)

    return method


for _name in _OPERATORS:
    setattr(TracedScalar, f"__{_name}__", _scalar_operator(_name, is_reflected=False))
    setattr(TracedScalar, f"__r{_name}__", _scalar_operator(_name, is_reflected=True))
