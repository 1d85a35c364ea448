"""The `numpy` device, for a machine with no driver at all."""

import timeit
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np

from axisfold.engine.devices.counters import Counters
from axisfold.engine.devices.graph import Captures
from axisfold.engine.memory.capacity import check_host_holds
from axisfold.engine.memory.host import HostData, as_bytes, strided_view
from axisfold.engine.memory.pool import Block, Memory
from axisfold.planning.device.limits import Limits
from axisfold.planning.recipe import Recipe
from axisfold.runtimes.base import Bytes
from axisfold.runtimes.interrupts import Section, allow_interrupt
from axisfold.tensors.storage import TEXEL_COMPONENTS
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

_UNBOUNDED = 1 << 62
NUMPY_LIMITS = Limits(
    workgroup_size=256,
    binding_bytes=_UNBOUNDED,
    buffer_bytes=_UNBOUNDED,
    storage_buffers=_UNBOUNDED,
    int64=True,
    float64=True,
    texture_2d=_UNBOUNDED,
    texture_3d=_UNBOUNDED,
    texture_layers=_UNBOUNDED,
    device_class="cpu",
)


class NumpyBackend:
    """Its memory is bytes on the host, laid out as a device's would be."""

    def __init__(self, counters: Counters) -> None:
        self.counters = counters
        section = Section()
        self.captures = Captures(lambda: section, _Capture)

    def check_holds(self, tensor: Tensor) -> None:
        check_host_holds(tensor, "an array")

    def allocate(self, tensor: Tensor) -> Memory:
        block = Block(np.empty(tensor.nbytes, np.uint8), nbytes=tensor.nbytes)
        self.counters.allocated_bytes += block.nbytes
        return Memory(block, block.nbytes, self._give_back)

    def upload(self, tensor: Tensor, data: Bytes) -> Memory:
        memory = self.allocate(tensor)
        self.fill(memory, tensor, data)
        return memory

    def fill(self, memory: Memory, tensor: Tensor, data: Bytes) -> None:
        self.captures.refuse_host_data()
        memory.block.handle[:] = data
        memory.block.failure = None
        self.counters.uploaded_bytes += len(data)

    def download(self, memory: Memory, tensor: Tensor, into: Bytes, offset: int = 0) -> None:
        self.captures.refuse_wait()
        memory.block.check_written()
        into[:] = memory.block.handle[offset : offset + len(into)]
        self.counters.downloaded_bytes += len(into)

    def prepare(self, recipe: Recipe) -> "_Evaluation":
        return _Evaluation(self, recipe)

    def batch(self) -> AbstractContextManager[None]:
        return nullcontext()

    def synchronize(self) -> None:
        self.captures.refuse_wait()  # Nothing is ever queued.

    def _give_back(self, block: Block) -> None:
        self.counters.allocated_bytes -= block.nbytes


class _Capture:
    def __init__(self) -> None:
        self.calls: list[Callable[[], None]] = []
        self.made: list[Block] = []

    def include(self, other: "_Capture") -> None:
        self.calls += other.calls

    def finish(self) -> None:
        """Its calls need no more preparing."""

    def abandon(self, cause: str) -> None:
        for block in self.made:
            block.failure = cause
        self.calls, self.made = [], []

    def run(self) -> None:
        for call in self.calls:
            call()
            allow_interrupt()

    def time(self, repeats: int) -> list[float]:
        return timeit.repeat(self.run, number=1, repeat=repeats)


class _Evaluation:
    def __init__(self, backend: NumpyBackend, recipe: Recipe) -> None:
        assert recipe.task is not None
        self._backend, self._task = backend, recipe.task
        self._inputs, self._results = recipe.tensors("input"), recipe.tensors("result")

    def run(
        self, inputs: Sequence[Memory], results: Sequence[Memory] | None = None
    ) -> Sequence[Memory]:
        is_new = results is None
        results = results or [self._backend.allocate(tensor) for tensor in self._results]
        if capture := self._backend.captures.current():
            capture.calls.append(partial(self._run_now, inputs, results))
            capture.made += [memory.block for memory in results if is_new]
        else:
            self._run_now(inputs, results)
        return results

    def run_on_host(self, inputs: Sequence[HostData], results: Sequence[Bytes]) -> None:
        self._backend.captures.refuse_host_data()
        self._evaluate([each.values for each in inputs], results)

    def _run_now(self, inputs: Sequence[Memory], results: Sequence[Memory]) -> None:
        for memory in inputs:
            memory.block.check_written()
        values = list(map(_values, (memory.block.handle for memory in inputs), self._inputs))
        self._evaluate(values, [memory.block.handle for memory in results])
        for memory in results:
            memory.block.failure = None

    def _evaluate(self, values: Sequence[Values], results: Sequence[Bytes]) -> None:
        if not any(tensor.layout for tensor in self._results):
            self._task.evaluate_into(values, list(map(strided_view, results, self._results)))
            return
        evaluated = self._task.evaluate(values)
        for result, tensor, into in zip(evaluated, self._results, results, strict=True):
            if tensor.region:
                _values(into, tensor)[...] = result
            elif tensor.layout:
                into[:] = as_bytes(tensor.layout.pack(result))
            else:
                strided_view(into, tensor)[...] = result


def _values(data: Bytes, tensor: Tensor) -> Values:
    if tensor.region:
        return strided_view(data, tensor.unpacked(TEXEL_COMPONENTS))
    if tensor.layout:
        return tensor.layout.unpack(data.view(tensor.dtype.numpy), tensor.shape)
    return strided_view(data, tensor)
