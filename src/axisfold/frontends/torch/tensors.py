"""Tensors between PyTorch and NumPy, which has bfloat16 only through ml_dtypes."""

from typing import Any

import torch

from axisfold.tensors.dtypes import BFLOAT16
from axisfold.tensors.values import Values


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def to_torch(values: Values) -> Any:
    if values.dtype == BFLOAT16.numpy:
        return torch.from_numpy(values.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(values)


def as_tuple(returned: Any) -> tuple[Any, ...]:
    return tuple(returned) if isinstance(returned, tuple | list) else (returned,)
