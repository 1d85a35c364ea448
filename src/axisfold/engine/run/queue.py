"""A runtime with its caches: programs, recordings and pooled memory."""

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import get_ident

import numpy as np

from axisfold.dialects.shader import Shader
from axisfold.engine.devices.counters import Counters
from axisfold.engine.devices.forks import abandon_in_children, is_forked
from axisfold.engine.devices.graph import Captures
from axisfold.engine.memory.pool import Block, Kind, Memory, Pool, buffer_kind, kind_for
from axisfold.engine.run.capture import DriverCapture
from axisfold.engine.run.submissions import Recording, Submissions
from axisfold.errors import DeviceError
from axisfold.planning.device.limits import MIB
from axisfold.planning.schedule.workspace import WORKSPACE_BYTES
from axisfold.runtimes.base import Binding, Bytes, Dispatch, Handle, Runtime
from axisfold.runtimes.interrupts import Scope, allow_interrupt
from axisfold.tensors.tensor import Tensor

#: Each holds driver objects, so a program that never repeats a call must not keep them all.
MAX_RECORDINGS = 1024
#: A dropped array of this size is dealt with at once: the device's next call may never come.
PROMPTLY_FREED_BYTES = 4 * MIB


class Queue:
    """The public methods of `Backend` take the lock; the others need their caller to hold it."""

    def __init__(self, runtime: Runtime, counters: Counters) -> None:
        self.runtime, self.counters = runtime, counters
        self.pool = Pool(runtime, counters, self._forget)
        #: Whether the device is another library's, so that no call may be held back.
        self.is_guest = False
        self._submissions = Submissions(runtime, self.spoil)
        self.lock = self._submissions.section
        self.captures = Captures(lambda: self.lock, lambda: DriverCapture(self))
        self._programs: dict[str, Handle] = {}
        self._recordings: dict[Hashable, Recording] = {}
        self._workspace: Block | None = None
        abandon_in_children(self)

    def upload(self, tensor: Tensor, data: Bytes) -> Memory:
        self.captures.refuse_host_data()
        with self.lock:
            memory = self.hold(
                self.pool.take(kind_for(tensor, self.runtime.limits.buffer_bytes)), tensor
            )
            self.write(memory.block, data, tensor.texture is not None)
        return memory

    def fill(self, memory: Memory, tensor: Tensor, data: Bytes) -> None:
        self.captures.refuse_host_data()
        with self.lock:
            self.write(memory.block, data, tensor.texture is not None)

    def download(self, memory: Memory, tensor: Tensor, into: Bytes, offset: int = 0) -> None:
        self.captures.refuse_wait()
        with self.lock:
            self.read(memory.block, into, tensor.texture is not None, offset)

    def batch(self) -> Scope[None]:
        submissions, thread = self._submissions, get_ident()
        return Scope(
            lambda: self.lock,
            lambda: submissions.open_batch(thread),
            lambda *_: submissions.close_batch(thread),
        )

    def synchronize(self) -> None:
        self.captures.refuse_wait()
        with self.lock:
            self._submissions.send_before_wait()
            self.pool.collect()
            self.runtime.synchronize()

    def hold(self, block: Block, tensor: Tensor) -> Memory:
        return Memory(block, tensor.nbytes, self.finalizer_for(tensor))

    def finalizer_for(self, tensor: Tensor) -> Callable[[Block], object]:
        return self.give_back_now if tensor.nbytes >= PROMPTLY_FREED_BYTES else self.pool.give_back

    def give_back_now(self, block: Block) -> None:
        """A finalizer must neither wait, nor raise, nor send a batch early."""
        self.pool.give_back(block)
        if not (self._submissions.waiting or is_forked() or sys.is_finalizing()):
            self.lock.run_in_finalizer(self._collect_if_idle)

    @contextmanager
    def lent(self) -> Iterator[Callable[[Kind], Block]]:
        """A function that takes blocks from the pool, for the length of the `with`."""
        taken: list[Block] = []

        def take(kind: Kind) -> Block:
            taken.append(self.pool.take(kind))
            taken[-1].failure = None
            return taken[-1]

        try:
            yield take
        finally:
            self.pool.returned.extend(reversed(taken))

    def write(self, block: Block, data: Bytes, is_texture: bool = False, offset: int = 0) -> None:
        if len(data):
            self.flush()
            if is_texture:
                self.runtime.write_texture(block.handle, data)
            else:
                self.runtime.write(block.handle, data, offset)
            block.failure = None
            self.counters.uploaded_bytes += len(data)

    def read(self, block: Block, into: Bytes, is_texture: bool = False, offset: int = 0) -> None:
        if len(into):
            span = None if is_texture else Binding(block.handle, offset, len(into))
            self._submissions.send_before_wait(span)
            block.check_written()
            if is_texture:
                self.runtime.read_texture(block.handle, into)
            else:
                self.runtime.read(block.handle, into, offset)
            self.counters.downloaded_bytes += len(into)

    def borrow(self, data: Bytes, size: int) -> Block | None:
        """Host memory that a CPU device reads in place, `size` bytes of it."""
        borrow = getattr(self.runtime, "borrow", None)
        # Padding to 16 bytes from a start that is aligned to 16 never reaches another page.
        padded = np.lib.stride_tricks.as_strided(data, (size,), writeable=False)
        handle = borrow(padded) if borrow and len(data) else None
        return None if handle is None else Block(handle)

    def workspace(self) -> Handle:
        """Zeros, which each pass that uses them leaves as it found them."""
        if self._workspace is None:
            block = self.pool.take(WORKSPACE_BYTES)
            self.flush()
            try:
                self.runtime.write(block.handle, np.zeros(WORKSPACE_BYTES, np.uint8))
            except BaseException:
                self.pool.returned.append(block)
                raise
            self._workspace = block
        return self._workspace.handle

    def constant(self, data: bytes) -> Memory:
        """Part of a recipe, and so no host data that a capture would refuse."""
        block = self.pool.take(buffer_kind(len(data), self.runtime.limits.buffer_bytes))
        memory = Memory(block, len(data), self.pool.give_back)
        self.write(block, np.frombuffer(data, np.uint8))
        return memory

    def program(self, shader: Shader) -> Handle:
        if shader.text not in self._programs:
            self._programs[shader.text] = self.runtime.compile(shader)
            self.counters.compiles += 1
        return self._programs[shader.text]

    def replay(
        self,
        owner: object,
        blocks: Sequence[Block],
        inputs: int,
        dispatches: Callable[[Sequence[Block]], list[Dispatch]],
    ) -> None:
        """Queue what `owner` does with these blocks, the `inputs` first. It is recorded once."""
        known = self._recordings.get((owner, *blocks))
        recording = known or self.recording(owner, blocks, inputs, dispatches)
        self._submissions.add(recording)
        self.counters.dispatches += recording.dispatches

    def recording(
        self,
        owner: object,
        blocks: Sequence[Block],
        inputs: int,
        dispatches: Callable[[Sequence[Block]], list[Dispatch]],
    ) -> Recording:
        key = (owner, *blocks)
        if known := self._recordings.get(key):
            return known
        if len(self._recordings) >= MAX_RECORDINGS:
            self._drop(next(iter(self._recordings)))
        for block in blocks[:inputs]:
            block.check_written()
        work = dispatches(blocks)
        is_shared = self.is_guest or any(block.kind is None for block in blocks)
        recording = Recording(self.runtime.record(work), work, blocks, inputs, is_shared)
        self._recordings[key] = recording
        for block in blocks:
            block.recordings.add(key)
            block.failure = None
        return recording

    def run_once(self, dispatches: Sequence[Dispatch]) -> None:
        allow_interrupt()  # A stream holds the lock from its first window to its last.
        self.flush()
        recording = self.runtime.record(dispatches)
        try:
            self.runtime.submit([recording])
        finally:
            self.runtime.release(recording)
        self.counters.dispatches += len(dispatches)

    def flush(self) -> None:
        self._submissions.send()

    def spoil(self, unwritten: set[Block], cause: str) -> None:
        """Callers already hold these as results. Without recordings, their next use is checked."""
        for block in unwritten:
            block.failure = cause
        for block in unwritten:
            self._forget(block)

    def _collect_if_idle(self) -> None:
        if not self._submissions.waiting:
            with suppress(DeviceError):
                self.pool.collect()

    def _forget(self, block: Block) -> None:
        for key in list(block.recordings):
            self._drop(key)

    def _drop(self, key: Hashable) -> None:
        if self._recordings.get(key) in self._submissions.waiting:
            self._submissions.send_without_raising()
        if recording := self._recordings.pop(key, None):  # A failed submission drops its own.
            for block in recording.blocks:
                block.recordings.discard(key)
            self.runtime.release(recording.handle)
