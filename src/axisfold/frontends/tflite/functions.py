"""What TFLite's operators do beyond axisfold's own functions, in NumPy, for nodes to fuse.

Each takes `result_dtype`, `scale` and `zero_point` if its result is quantized.
"""

from typing import Any

import numpy as np

from axisfold.api import normalizing
from axisfold.tensors.dtypes import as_dtype
from axisfold.tracing.named import quantized

Axes = tuple[int, ...]


def softmax(x: Any, axes: Axes, beta: float, **storage: Any) -> Any:
    grown = np.exp((x - x.max(axes, keepdims=True)) * beta)
    return _stored(grown * (1 / grown.sum(axes, keepdims=True)), **storage)


def normalize(x: Any, axes: Axes, eps: float, **storage: Any) -> Any:
    return _stored(normalizing.normalize(x, axes, eps=eps), **storage)


def pool(x: Any, axes: Axes, op: str, low: float, high: float, **storage: Any) -> Any:
    """Its activation keeps the result from `low` to `high`."""
    if op == "root_mean_square":
        pooled = np.sqrt(np.mean(x * x, axes, keepdims=True))
    else:
        pooled = getattr(x, op)(axes, keepdims=True)
    return _stored(np.clip(pooled, low, high), **storage)


def _stored(x: Any, result_dtype: str | None = None, scale: Any = 1, zero_point: Any = 0) -> Any:
    return quantized(x, as_dtype(result_dtype), scale, zero_point) if result_dtype else x
