"""Which kernel ONNX Runtime's WebGPU provider gives a reduction.

The limits are those of its `reduction_ops.cc`. Release 0.4 was probed on each side of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from axisfold.tensors.axes import Shape

#: (most elements, more outputs than) where it gives each output one thread: in general, and when
#: the alternative is a transpose.
SHORT, SHORT_STRIDED = (31, 1024), (128, 20_000)
#: Otherwise each output has a workgroup of this many threads. A lone output has more.
THREADS, LONE_THREADS = 64, 256


@dataclass(frozen=True)
class Launch:
    """One node of `kind`. The axes are not negative, and are in the order that the node lists."""

    kind: str
    shape: Shape
    axes: Sequence[int]

    @property
    def count(self) -> int:
        return math.prod(self.shape[axis] for axis in self.axes)

    @property
    def outputs(self) -> int:
        return math.prod(n for axis, n in enumerate(self.shape) if axis not in self.axes)

    @property
    def is_serial(self) -> bool:
        """Whether one thread reads all of an output's elements, where they lie.

        That kernel of `Reduce…` adds in float32. The other adds in the input's dtype.
        """
        if not self.kind.startswith("Reduce"):
            return self.kind.startswith("Arg")
        limits = [SHORT] if self._is_innermost else [SHORT, SHORT_STRIDED]
        return any(self.count <= most and self.outputs > outputs for most, outputs in limits)

    @property
    def transposes(self) -> bool:
        return not (self.is_serial or self._is_innermost)

    @property
    def steps(self) -> int:
        """The elements that each thread reads, one after another."""
        if self.is_serial:
            return self.count
        return math.ceil(self.count / (LONE_THREADS if self.outputs == 1 else THREADS))

    @property
    def _is_innermost(self) -> bool:
        rank = len(self.shape)
        return list(self.axes) == list(range(rank - len(self.axes), rank))
