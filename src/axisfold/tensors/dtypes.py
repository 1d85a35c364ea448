"""The element types that axisfold reduces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from axisfold.errors import DTypeError

Kind = Literal["bool", "signed", "unsigned", "float"]


@dataclass(frozen=True, eq=False)
class DType:
    """An element type. There is one instance of each, so they compare by identity."""

    name: str
    kind: Kind
    bits: int
    mantissa_bits: int = 0

    @property
    def itemsize(self) -> int:
        return self.bits // 8

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name != "bfloat16":
            return np.dtype(self.name)
        import ml_dtypes  # only now, since it can take longer to import than all the rest

        bfloat16: type[np.generic] = ml_dtypes.bfloat16
        return np.dtype(bfloat16)

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest value of an integer or bool type."""
        if self.kind == "signed":
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, 1 if self.kind == "bool" else (1 << self.bits) - 1

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)


BOOL = DType("bool", "bool", 8)
INT8 = DType("int8", "signed", 8)
INT16 = DType("int16", "signed", 16)
INT32 = DType("int32", "signed", 32)
INT64 = DType("int64", "signed", 64)
UINT8 = DType("uint8", "unsigned", 8)
UINT16 = DType("uint16", "unsigned", 16)
UINT32 = DType("uint32", "unsigned", 32)
UINT64 = DType("uint64", "unsigned", 64)
FLOAT16 = DType("float16", "float", 16, mantissa_bits=10)
BFLOAT16 = DType("bfloat16", "float", 16, mantissa_bits=7)
FLOAT32 = DType("float32", "float", 32, mantissa_bits=23)
FLOAT64 = DType("float64", "float", 64, mantissa_bits=52)

DTYPES = {
    dtype.name: dtype
    for dtype in (
        *(FLOAT32, FLOAT16, BFLOAT16, FLOAT64, BOOL),
        *(INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64),
    )
}


def as_dtype(spec: Any) -> DType:
    """The element type that a name, a NumPy dtype or a scalar type stands for."""
    if isinstance(spec, DType):
        return spec
    if isinstance(spec, str) and spec in DTYPES:  # NumPy may not know "bfloat16" yet.
        return DTYPES[spec]
    try:
        return DTYPES[np.dtype(spec).name]
    except (KeyError, TypeError, ValueError, SyntaxError):
        shown = str(spec) if isinstance(spec, np.dtype) else spec
        raise DTypeError(
            f"dtype {shown!r} is not supported; use one of {', '.join(DTYPES)}"
        ) from None
