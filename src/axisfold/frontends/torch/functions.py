"""What ATen's operators do beyond axisfold's own functions, in NumPy, for nodes to fuse."""

import math
from typing import Any

import numpy as np

from axisfold.api import normalizing
from axisfold.frontends import functions

Axes = tuple[int, ...]


def safe_softmax(x: Any, axes: Axes) -> Any:
    """Attention's, in which a row of only -inf gives zeros."""
    return normalizing.softmax(x, axes, where=x != -np.inf)


def group_norm(
    x: Any, axes: Axes, eps: float, groups: int, statistics: tuple[str, ...], **affine: Any
) -> Any:
    """With the mean and the reciprocal deviation of each group, for the gradient."""
    grouped = x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)
    _, *moments = functions.layer_norm(grouped, (2,), eps, statistics=statistics)
    result = normalizing.group_norm(x, groups, **affine, eps=eps)
    return result, *(each.reshape(grouped.shape[:2]) for each in moments)


def batch_norm(
    x: Any,
    axes: Axes,
    eps: float,
    statistics: tuple[str, ...],
    weight: Any = None,
    bias: Any = None,
) -> Any:
    """With no running statistics. PyTorch writes an instance norm as one over a batch of 1."""
    by_channel = (slice(None), *[None] * (x.ndim - 2))
    weight, bias = (None if each is None else each[by_channel] for each in (weight, bias))
    returned = functions.layer_norm(x, axes, eps, weight, bias, statistics=statistics)
    return (returned[0], *(each.ravel() for each in returned[1:])) if statistics else returned
