"""A copy to carry out, apart from any device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axisfold.operations.definition import X
from axisfold.operations.inputs import Input
from axisfold.operations.task import Task
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values


@dataclass(frozen=True)
class Copy(Task):
    """Broadcast the input to the shape of the result, and cast it to that dtype.

    A result with a `capacity` may be a view: none of the bytes around its elements change.
    """

    name = "copy"

    @staticmethod
    def of(source: Tensor, result: Tensor) -> "Copy":
        rank = len(result.shape)
        return Copy((Input(X, source, tuple(range(rank - len(source.shape), rank))),), (result,))

    def evaluate(self, values: Sequence[Values]) -> list[Values]:
        (result,) = self.results
        with np.errstate(all="ignore"):
            cast = values[0].astype(result.dtype.numpy, copy=False)
        return [np.broadcast_to(cast, result.shape)]
