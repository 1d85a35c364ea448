"""What models' operators do beyond axisfold's own functions, in NumPy, for nodes to fuse."""

import math
from typing import Any

import numpy as np

from axisfold.api import functions, normalizing
from axisfold.tracing.normalizing import affine

Axes = tuple[int, ...]


def log_softmax(x: Any, axes: Axes) -> Any:
    """ONNX wants the tiny result of a nearly certain class, which a sum with 1 would round away."""
    wide = _wide(x)
    lowered = wide - wide.max(axes, keepdims=True, initial=-np.inf)
    others = np.exp(lowered).sum(axes, keepdims=True, where=lowered != 0)
    ties = (lowered == 0).astype(wide.dtype).sum(axes, keepdims=True) - 1
    return (lowered - np.log1p(others + ties)).astype(x.dtype)


def layer_norm(
    x: Any,
    axes: Axes,
    eps: float,
    weight: Any = None,
    bias: Any = None,
    result_dtype: str | None = None,
    statistics: tuple[str | None, ...] = (),
) -> Any:
    """`statistics` has a dtype for the mean, and for the reciprocal deviation, if it is wanted."""
    wide = _wide(x)
    result = affine(normalizing.layer_norm(wide, axis=axes, eps=eps), weight, bias)
    mean, std = wide.mean(axes, keepdims=True), wide.std(axes, keepdims=True)
    return _outputs(result.astype(result_dtype or x.dtype), [mean, _inverse(std, eps)], statistics)


def rms_norm(
    x: Any,
    axes: Axes,
    eps: float,
    weight: Any = None,
    bias: Any = None,
    result_dtype: str | None = None,
    statistics: tuple[str | None, ...] = (),
) -> Any:
    wide = _wide(x)
    result = affine(normalizing.rms_norm(wide, axis=axes, eps=eps), weight, bias)
    size = np.sqrt(np.mean(wide * wide, axes, keepdims=True))
    return _outputs(result.astype(result_dtype or x.dtype), [_inverse(size, eps)], statistics)


def instance_norm(x: Any, axes: Axes, eps: float, weight: Any, bias: Any) -> Any:
    by_channel = (slice(None), *[None] * len(axes))
    return layer_norm(x, axes, eps, weight[by_channel], bias[by_channel])


def group_norm(x: Any, axes: Axes, eps: float, groups: int, weight: Any, bias: Any) -> Any:
    """In ONNX before opset 21, the weight and the bias have a value for each group."""
    grouped = x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)
    return instance_norm(grouped, (2,), eps, weight, bias).reshape(x.shape)


def normalize(x: Any, axes: Axes, ord: int) -> Any:
    """It has no `eps`, and a row of zeros stays so."""
    scaled = normalizing.normalize(_wide(x), axes, ord=ord, eps=0.0)
    return np.where(np.any(x != 0, axes, keepdims=True), scaled, 0).astype(x.dtype)


def standardize(x: Any, axes: Axes, eps: float) -> Any:
    """Unlike a layer norm's, its `eps` is added after the root."""
    wide = _wide(x)
    mean, std = wide.mean(axes, keepdims=True), wide.std(axes, keepdims=True)
    # The mean of equal numbers may be rounded, which `eps` would magnify.
    scale = np.where((std == 0) & (std + eps > 0), np.inf, std + eps)
    return ((wide - mean) / scale).astype(x.dtype)


def padded_mean(x: Any, axes: Axes, window: int) -> Any:
    """Zeros fill the rest of a window of this many elements."""
    share = math.prod(x.shape[axis] for axis in axes) / window
    return (_wide(x).mean(axes, keepdims=True) * share).astype(x.dtype)


def max_pool(x: Any, axes: Axes, starts: Any, column_major: bool) -> Any:
    """ONNX's indices count through the whole input, in which each map begins at one of `starts`."""
    index = functions.argmax(x, axes, keepdims=True)
    if column_major:
        rest, index = index, 0
        for extent in reversed([x.shape[axis] for axis in axes]):
            rest, index = rest // extent, index * extent + rest % extent
    return x.max(axes, keepdims=True), starts + index


def _wide(x: Any) -> Any:
    return x.astype(np.float32) if x.dtype.itemsize == 2 else x


def _inverse(size: Any, eps: float) -> Any:
    return 1 / np.hypot(size, eps**0.5)


def _outputs(result: Any, statistics: list[Any], dtypes: tuple[str | None, ...]) -> Any:
    wanted = [each.astype(dtype) for each, dtype in zip(statistics, dtypes, strict=False) if dtype]
    return (result, *wanted) if wanted else result
