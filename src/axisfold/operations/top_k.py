"""The k greatest or least elements along an axis, with their indices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from axisfold.errors import AxisError, InvalidValueError, OptionError, UnsupportedError
from axisfold.extents.guards import Guard
from axisfold.extents.symbolic import Symbolic, highest, lowest
from axisfold.operations.blockwise import PIECE_ELEMENTS, pieces
from axisfold.operations.definition import X
from axisfold.operations.digits import keys_of
from axisfold.operations.inputs import Input
from axisfold.operations.named import Named, define_named
from axisfold.operations.task import Task
from axisfold.tensors.axes import as_axes
from axisfold.tensors.dtypes import INT64
from axisfold.tensors.flags import as_flag
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

MAX_K = 16_384


@dataclass(frozen=True)
class TopK(Task):
    """Its results are the values and the indices, best first."""

    axis: int
    k: int
    largest: bool

    name = "top_k"

    @property
    def settings(self) -> Mapping[str, object]:
        return {"axes": (self.axis,), "k": self.k, "largest": self.largest}

    @property
    def count(self) -> int:
        return self.source.shape[self.axis]

    @property
    def guards(self) -> Mapping[Guard, str]:
        return {Guard(self.k, self.count): f"k is more than the elements along axis {self.axis}"}

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        """A bounded piece at a time, so that the input may be larger than memory."""
        results = [np.empty(each.shape, each.dtype.numpy) for each in self.results]
        x, best, indices = (np.moveaxis(each, self.axis, -1) for each in (values[0], *results))
        for rows in pieces(x.shape[:-1], PIECE_ELEMENTS // self.count) if best.size else ():
            own = x[rows]
            kept, places = own[..., :0], np.empty((*own.shape[:-1], 0), np.int64)
            for start in range(0, self.count, PIECE_ELEMENTS):
                piece = own[..., start : start + PIECE_ELEMENTS]
                numbers = np.broadcast_to(start + np.arange(piece.shape[-1]), piece.shape)
                kept, places = (np.concatenate(p, -1) for p in ((kept, piece), (places, numbers)))
                order = np.argsort(self._keys(kept), axis=-1, kind="stable")[..., : self.k]
                kept, places = (np.take_along_axis(each, order, -1) for each in (kept, places))
            best[rows], indices[rows] = kept, places
        return results

    def _keys(self, values: Values) -> Values:
        keys = keys_of(values)
        if self.source.dtype.is_float:
            with np.errstate(invalid="ignore"):
                keys[values == 0] = keys_of(np.zeros(1, values.dtype))[0]
                keys[values != values] = np.iinfo(keys.dtype).max
        return ~keys if self.largest else keys


def as_k(k: object) -> int:
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 0:
        raise InvalidValueError(f"k must be an integer of 0 or more, not {k!r}")
    return int(k)


def _pose(
    source: Tensor, axis: object, k: object = None, largest: object = True, out_quant: object = None
) -> TopK:
    if k is None:
        raise OptionError("top_k needs k=")
    wanted, axes = k if isinstance(k, Symbolic) else as_k(k), as_axes(axis, len(source.shape))
    if len(axes) != 1:
        raise AxisError(f"top_k takes one axis, not {axis!r}; reshape to join several")
    (along,), shape = axes, list(source.shape)
    if isinstance(wanted, Symbolic) and lowest(wanted) < 1:
        raise InvalidValueError(
            f"k is {wanted}, which may be less than 1; raise its dimension's min"
        )
    if lowest(wanted - shape[along]) > 0:
        raise InvalidValueError(f"k is {wanted}, but axis {along} has {shape[along]} elements")
    if highest(wanted) > MAX_K:
        raise UnsupportedError(
            f"k is {highest(wanted)}, past top_k's limit of {MAX_K}; "
            "quantile finds the value at any rank"
        )
    if out_quant not in (None, source.quant):
        raise OptionError("top_k keeps its input's quantization, and takes no other")
    shape[along] = wanted
    values = Tensor.whole(tuple(shape), source.dtype, quant=source.quant)
    results = values, Tensor.whole(tuple(shape), INT64)
    return TopK((Input.of(X, source),), results, along, wanted, as_flag("largest", largest))


define_named(Named("top_k", _pose, ("k", "largest", "out_quant"), default_axis=-1, results=2))
