"""Which elements of two operands meet. Shapes that do not fit raise `ValueError`."""

import numpy as np


def aligned_weights(weights: np.ndarray, shape: tuple[int, ...], axis) -> np.ndarray:
    """A weight for each element of an array of this shape."""
    listed = [] if axis is None else np.atleast_1d(axis).tolist()
    if weights.shape != shape and weights.shape == tuple(shape[each] for each in listed):
        padded = weights.reshape(weights.shape + (1,) * (len(shape) - len(listed)))
        weights = np.moveaxis(padded, range(len(listed)), listed)
    return np.broadcast_to(weights, shape)


def aligned_pair(x: np.ndarray, y: np.ndarray, axis) -> tuple[np.ndarray, np.ndarray]:
    """The operands of `vecdot`, in one shape. Several axes are taken as aligned at the last."""
    rank = max(x.ndim, y.ndim)
    listed = list(range(rank)) if axis is None else np.atleast_1d(axis).tolist()
    if len(listed) == 1:
        (single,) = listed
        x, y = (_with_rank(each, rank, single) for each in (x, y))
        if x.shape[single] != y.shape[single]:
            raise ValueError("a single reduced axis does not broadcast")
    return tuple(np.broadcast_arrays(x, y))


def _with_rank(x, rank, axis):
    padded = x.reshape((1,) * (rank - x.ndim) + x.shape)
    # NumPy counts an axis from the operand's own first one.
    return np.moveaxis(padded, rank - x.ndim + axis, axis) if 0 <= axis < x.ndim else padded
