"""A copy to carry out, apart from any device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axisfold.operations.definition import X
from axisfold.operations.inputs import Input
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


@dataclass(frozen=True)
class Copy:
    """Broadcast `source` to the shape of `result`, and cast it to that dtype.

    A result with a `capacity` may be a view: none of the bytes around its elements change.
    """

    source: Tensor
    result: Tensor

    @property
    def inputs(self) -> tuple[Input]:
        rank = len(self.result.shape)
        return (Input(X, self.source, tuple(range(rank - len(self.source.shape), rank))),)

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        with np.errstate(all="ignore"):
            cast = values[0].astype(self.result.dtype.numpy, copy=False)
        return [np.broadcast_to(cast, self.result.shape)]
