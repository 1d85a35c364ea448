"""NumPy arrays as the flat bytes that a device reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axisfold.runtimes.base import Bytes
from axisfold.tensors.axes import dense_strides
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.quant import Quant, check_quant
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


def as_bytes(contiguous: Values) -> Bytes:
    return contiguous.reshape(-1).view(np.uint8)


def strided_view(data: Bytes, tensor: Tensor) -> Values:
    """The values of an unpacked tensor whose memory is `data`."""
    if tensor.size == 0:
        return np.empty(tensor.shape, tensor.dtype.numpy)
    size = tensor.dtype.itemsize
    strides = [step * size for step in tensor.strides]
    return np.ndarray(tensor.shape, tensor.dtype.numpy, data, tensor.offset * size, strides)


@dataclass(frozen=True)
class HostData:
    """`tensor` says where each element is among the bytes of `stored`, taken in C order.

    Transposed, reversed and broadcast arrays keep their memory order, and so need no copy.
    """

    tensor: Tensor
    stored: Values
    values: Values  # as they were given

    @staticmethod
    def of(values: Values, quant: Quant | None = None, outwards: Sequence[int] = ()) -> "HostData":
        """`outwards` has a number for each axis, to order them by in place of their strides."""
        dtype = as_dtype(values.dtype)
        if values.flags.c_contiguous and not outwards:
            return HostData(Tensor.whole(values.shape, dtype, quant=quant), values, values)
        if quant is not None:
            check_quant(quant, dtype)
        signs = [int(np.sign(step)) for step in values.strides]
        forward = values[tuple(slice(None, None, sign) if sign else slice(1) for sign in signs)]
        order = sorted(range(values.ndim), key=lambda axis: -(outwards or forward.strides)[axis])
        stored = forward.transpose(order)
        steps = dict(zip(order, dense_strides(stored.shape), strict=True))
        strides = tuple(sign * steps[axis] for axis, sign in enumerate(signs))
        offset = sum(
            (1 - n) * step for n, step in zip(values.shape, strides, strict=True) if step < 0
        )
        return HostData(Tensor(values.shape, dtype, strides, offset, quant=quant), stored, values)

    @property
    def is_flat(self) -> bool:
        return self.stored.flags.c_contiguous and self.stored.dtype.isnative

    def read(self, start: int = 0, stop: int | None = None) -> Bytes:
        """Bytes of whole elements. Gaps and a foreign byte order cost a copy of these alone."""
        if self.is_flat:
            return as_bytes(self.stored)[start:stop]
        first, last, _ = slice(start, stop).indices(self.stored.nbytes)
        gathered = np.empty((last - first) // self.stored.itemsize, self.tensor.dtype.numpy)
        _gather(np.atleast_1d(self.stored), first // self.stored.itemsize, gathered)
        return as_bytes(gathered)


def _gather(values: Values, start: int, into: Values) -> None:
    """Copy elements from flat position `start`: part of a row, whole rows, then part of a row."""
    if into.size == 0:
        return
    row_size = values.size // len(values)
    row, skipped = divmod(start, row_size)
    if skipped:
        head = min(row_size - skipped, into.size)
        _gather(values[row], skipped, into[:head])
        row, into = row + 1, into[head:]
    rows, tail = divmod(into.size, row_size)
    into[: rows * row_size].reshape(rows, *values.shape[1:])[...] = values[row : row + rows]
    if tail:
        _gather(values[row + rows], 0, into[-tail:])
