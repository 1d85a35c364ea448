"""Softmax and the norms. They are plain NumPy, and have no kernel of their own."""

import math
from typing import Any

import numpy as np

Axes = tuple[int, ...]


def softmax(x: Any, axes: Axes, where: Any = True) -> Any:
    grown = np.exp(x - x.max(axes, keepdims=True, where=where, initial=-np.inf))
    shares = grown * (1 / grown.sum(axes, keepdims=True, where=where))
    return shares if where is True else np.where(where, shares, 0)


def log_softmax(x: Any, axes: Axes, where: Any = True) -> Any:
    lowered = x - x.max(axes, keepdims=True, where=where, initial=-np.inf)
    logarithms = lowered - np.log(np.exp(lowered).sum(axes, keepdims=True, where=where))
    return logarithms if where is True else np.where(where, logarithms, -np.inf)


def layer_norm(x: Any, axes: Axes, eps: Any, weight: Any = None, bias: Any = None) -> Any:
    mean, std = x.mean(axes, keepdims=True), x.std(axes, keepdims=True)
    scale = np.hypot(std, eps**0.5)
    # The mean of equal numbers may be rounded, which a small scale would magnify.
    scale = np.where((std == 0) & (scale > 0), np.inf, scale)
    unit = _unit(scale)
    return affine((x * unit - mean * unit) * (1 / (scale * unit)), weight, bias)


def rms_norm(x: Any, axes: Axes, eps: Any, weight: Any = None) -> Any:
    size = np.hypot(np.sqrt(np.mean(x * x, axes, keepdims=True)), eps**0.5)
    unit = _unit(size)
    return affine(x * unit * (1 / (size * unit)), weight, None)


def group_norm(
    x: Any, groups: int, channel_axis: int, eps: Any, weight: Any = None, bias: Any = None
) -> Any:
    split = (groups, x.shape[channel_axis] // groups)
    after = x.shape[channel_axis + 1 :]
    grouped = x.reshape(*x.shape[:channel_axis], *split, *after)
    axes = tuple(axis for axis in range(1, grouped.ndim) if axis != channel_axis)
    weight, bias = (
        None if each is None else each.reshape(*split, *[1] * len(after)) for each in (weight, bias)
    )
    return layer_norm(grouped, axes, eps, weight, bias).reshape(x.shape)


def normalize(x: Any, axes: Axes, eps: Any, ord: float) -> Any:
    """The norm itself may overflow, so this divides by a mean, and scales afterwards."""
    count = math.prod(x.shape[axis] for axis in axes)
    shrink = count ** (-1 / ord) if 1 <= ord < math.inf else 1
    if ord == 2:
        size = np.sqrt(np.mean(x * x, axes, keepdims=True))
    elif ord == 1:
        size = np.mean(abs(x), axes, keepdims=True)
    else:
        size = np.linalg.vector_norm(x * shrink, axis=axes, keepdims=True, ord=ord)
        return x / np.maximum(size, eps * shrink) * shrink
    size = np.maximum(size, eps * shrink)
    unit = _unit(size)
    return x * unit * (1 / (size * unit)) * shrink


def _unit(divisor: Any) -> Any:
    """A power of two that keeps the divisor's reciprocal, and `x - mean`, in range.

    One reciprocal for each row saves a dozen instructions for each element of an exact quotient.
    """
    return 1 if divisor.dtype == np.float16 else np.where(divisor > 1, 2.0**-3, 2.0**32)


def affine(x: Any, weight: Any, bias: Any) -> Any:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias
