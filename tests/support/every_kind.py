"""A call of each kind of kernel. Each is exact on small integers, and takes NumPy's arrays too."""

import numpy as np

import axisfold as af


@af.fuse
def centred(x, axis):
    return 2 * x - x.max(axis, keepdims=True)


@af.fuse
def steepest(x, axis):
    return np.max(x[1:] - x[:-1], axis)


def _on_either(fused):
    return lambda x, axis: (fused if isinstance(x, af.Array) else fused.__wrapped__)(x, axis)


def _best(x, axis):
    if isinstance(x, af.Array):
        return af.top_k(x, 1, axis)[1]
    return x.argmax(axis, keepdims=True)


FUNCTIONS = {
    "sum": lambda x, axis: x.sum(axis),
    "total": lambda x, axis: x.sum(),
    "max": lambda x, axis: x.max(axis, keepdims=True),
    "argmin": lambda x, axis: x.argmin(axis),
    "masked": lambda x, axis: x.sum(axis, where=x[::-1] > 0),
    "operator": lambda x, axis: x[::-1] * x,
    "fused": _on_either(centred),
    "fused views": _on_either(steepest),
    "cumsum": lambda x, axis: x.cumsum(axis),
    "flat cumsum": lambda x, axis: x.cumsum(),
    "histogram": lambda x, axis: np.histogram(x, 5, (-40, 40))[0],
    "median": lambda x, axis: np.median(x, axis),
    "quantile": lambda x, axis: np.quantile(x, [0.25, 1], method="lower"),
    "top_k": _best,
}
