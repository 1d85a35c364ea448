"""An input without its data."""

from dataclasses import dataclass
from typing import Any

from axisfold.tensors.axes import as_open_shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import BUFFER, as_layout
from axisfold.tensors.quant import Quant
from axisfold.tensors.tensor import Tensor


@dataclass(frozen=True)
class Spec:
    """What `axisfold.plan` needs to know of a further input, such as a mask."""

    shape: Any
    dtype: Any
    layout: str = BUFFER
    quant: Quant | None = None

    def __post_init__(self) -> None:
        tensor = tensor_of(self)
        object.__setattr__(self, "shape", tensor.shape)
        object.__setattr__(self, "dtype", tensor.dtype.numpy)


def tensor_of(spec: Spec) -> Tensor:
    shape, dtype = as_open_shape(spec.shape), as_dtype(spec.dtype)
    return Tensor.whole(shape, dtype, as_layout(spec.layout), spec.quant)
