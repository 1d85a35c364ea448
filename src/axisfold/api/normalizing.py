"""Softmax and the norms. Each also takes `device`, `out`, `out_layout` and `strategy`."""

from typing import Any

from axisfold.api.dispatch import reduce
from axisfold.tensors.axes import AxisSpec


def softmax(x: Any, axis: AxisSpec = -1, *, where: Any = None, **options: Any) -> Any:
    """exp(x) over its sum, without overflow. What is masked out gives 0.

    A quantized input gives float32, unless `out_quant` is given.
    """
    return _call("softmax", x, axis, options, where=where)


def log_softmax(x: Any, axis: AxisSpec = -1, *, where: Any = None, **options: Any) -> Any:
    """The logarithm of `softmax`. What is masked out gives -inf."""
    return _call("log_softmax", x, axis, options, where=where)


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    axis: AxisSpec = -1,
    eps: float = 1e-5,
    **options: Any,
) -> Any:
    """(x - mean) / sqrt(var + eps) * weight + bias, where those two are shaped like `axis`."""
    return _call("layer_norm", x, axis, options, weight=weight, bias=bias, eps=eps)


def rms_norm(
    x: Any, weight: Any = None, *, axis: AxisSpec = -1, eps: float = 1e-6, **options: Any
) -> Any:
    """x / sqrt(mean(x * x) + eps) * weight, where that is shaped like `axis`."""
    return _call("rms_norm", x, axis, options, weight=weight, eps=eps)


def group_norm(
    x: Any,
    groups: int,
    weight: Any = None,
    bias: Any = None,
    *,
    channel_axis: int = 1,
    eps: float = 1e-5,
    **options: Any,
) -> Any:
    """`layer_norm` over each group of channels of each item in the batch, which is axis 0."""
    own = {"groups": groups, "channel_axis": channel_axis, "eps": eps}
    return _call("group_norm", x, None, options, weight=weight, bias=bias, **own)


def normalize(
    x: Any, axis: AxisSpec = -1, *, ord: float = 2, eps: float = 1e-12, **options: Any
) -> Any:
    """x / max(norm, eps)."""
    return _call("normalize", x, axis, options, ord=ord, eps=eps)


def _call(name: str, x: Any, axis: AxisSpec, options: dict[str, Any], **own: Any) -> Any:
    for option, value in own.items():
        if value is not None:
            options[option] = value
    return reduce((name,), x, axis, options)[0]
