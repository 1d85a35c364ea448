"""A driver's captured calls, which run as one long recording."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from axisfold.engine.memory.pool import Block, Kind, Memory
from axisfold.runtimes.base import Dispatch
from axisfold.tensors.tensor import Tensor

if TYPE_CHECKING:
    from axisfold.engine.run.queue import Queue


class _Call(NamedTuple):
    blocks: Sequence[Block]
    inputs: int
    dispatches: Callable[[Sequence[Block]], list[Dispatch]]


class _CapturedMemory(Memory):
    """Once dropped, it serves a later call of its capture. Only `base` goes back to the pool."""

    __slots__ = ("base",)
    base: Memory


class DriverCapture:
    def __init__(self, queue: "Queue") -> None:
        self._queue = queue
        self._calls: list[_Call] = []
        self._own: dict[Block, Memory] = {}  # taken from the pool for results and scratch
        self._spare: list[Block] = []  # those of them that no array holds
        self._kept: set[object] = set()
        self._blocks: list[Block] = []
        self._inputs = 0
        self._owner = object()  # The queue's cache must not keep the capture alive.

    def new_memory(self, kind: Kind, tensor: Tensor) -> Memory:
        block = self._take(kind)
        memory = _CapturedMemory(block, tensor.nbytes, self._spare.append)
        memory.base = self._own[block]
        return memory

    def add(
        self,
        inputs: Sequence[Memory],
        results: Sequence[Memory],
        scratch_kinds: Sequence[Kind],
        dispatches: Callable[[Sequence[Block]], list[Dispatch]],
    ) -> None:
        scratch = [self._take(kind) for kind in scratch_kinds]
        self._spare.extend(scratch)
        given = [*inputs, *results]
        self._kept.update(memory for memory in given if memory.block not in self._own)
        blocks = [*(memory.block for memory in given), *scratch]
        self._calls.append(_Call(blocks, len(inputs), dispatches))

    def include(self, other: "DriverCapture") -> None:
        self._calls += other._calls
        self._kept.add(other)

    def finish(self) -> None:
        read: dict[Block, None] = {}  # before any call has written them
        written: dict[Block, None] = {}
        for blocks, inputs, _ in self._calls:
            read.update((block, None) for block in blocks[:inputs] if block not in written)
            written.update(dict.fromkeys(blocks[inputs:]))
        self._blocks, self._inputs = [*read, *written], len(read)
        # When this hold ends with the capture, the pool drops the recording.
        token = Block(None, recordings={(self._owner, *self._blocks)})
        self._kept.add(Memory(token, 0, self._queue.pool.give_back))

    def abandon(self, cause: str) -> None:
        self._queue.spoil(set(self._own), cause)
        self._calls, self._own, self._kept = [], {}, set()

    def run(self) -> None:
        if self._calls:
            self._queue.replay(self._owner, self._blocks, self._inputs, self._dispatches)

    def time(self, repeats: int) -> list[float]:
        if not self._calls:
            return [0.0] * repeats
        queue = self._queue
        queue.flush()
        recording = queue.recording(self._owner, self._blocks, self._inputs, self._dispatches)
        queue.counters.dispatches += recording.dispatches * repeats
        return queue.runtime.time(recording.handle, repeats)

    def _take(self, kind: Kind) -> Block:
        for block in self._spare:
            if block.kind == kind:
                self._spare.remove(block)
                return block
        block = self._queue.pool.take(kind)
        self._own[block] = Memory(block, block.nbytes, self._queue.pool.give_back)
        return block

    def _dispatches(self, _: Sequence[Block]) -> list[Dispatch]:
        return [each for call in self._calls for each in call.dispatches(call.blocks)]
