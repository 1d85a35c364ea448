"""A runtime with its caches: programs, recordings and pooled memory."""

import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from axisfold.dialects.shader import Shader
from axisfold.engine.devices.counters import Counters
from axisfold.engine.devices.forks import abandon_in_children, check_not_forked, is_forked
from axisfold.engine.memory.pool import Block, Kind, Memory, Pool, kind_for
from axisfold.errors import DeviceError
from axisfold.planning.device.limits import MIB
from axisfold.planning.schedule.workspace import WORKSPACE_BYTES
from axisfold.runtimes.base import Bytes, Dispatch, Handle, Runtime
from axisfold.tensors.tensor import Tensor

#: Each holds driver objects, so a program that never repeats a call must not keep them all.
MAX_RECORDINGS = 1024
#: A dropped array of this size is dealt with at once: the device's next call may never come.
PROMPTLY_FREED_BYTES = 4 * MIB

#: The driver's handle, the blocks that it binds, and how many of the first it only reads.
Recording = tuple[Handle, Sequence[Block], int]


class Queue:
    """The public methods of `Backend` take the lock; the others need their caller to hold it."""

    def __init__(self, runtime: Runtime, counters: Counters) -> None:
        self.runtime, self.counters = runtime, counters
        self.pool = Pool(runtime, counters, self._forget)
        self._lock = threading.Lock()
        self._programs: dict[str, Handle] = {}
        self._recordings: dict[Hashable, Recording] = {}
        self._workspace: Block | None = None
        self._batching_threads: list[int] = []  # once for each open batch
        self._batched: list[Recording] = []
        abandon_in_children(self)

    @property
    def lock(self) -> threading.Lock:
        check_not_forked()  # first, since the parent may have held the lock
        return self._lock

    def upload(self, tensor: Tensor, data: Bytes) -> Memory:
        with self.lock:
            memory = self.hold(
                self.pool.take(kind_for(tensor, self.runtime.limits.buffer_bytes)), tensor
            )
            self.write(memory.block, data, tensor.texture is not None)
        return memory

    def download(self, memory: Memory, tensor: Tensor, into: Bytes, offset: int = 0) -> None:
        with self.lock:
            self.read(memory.block, into, tensor.texture is not None, offset)

    @contextmanager
    def batch(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self.lock:
            self._batching_threads.append(thread)
        try:
            yield
        finally:
            with self.lock:
                self._batching_threads.remove(thread)
                if thread not in self._batching_threads:
                    self.flush()

    def synchronize(self) -> None:
        with self.lock:
            self.flush()
            self.pool.collect()
            self.runtime.synchronize()

    def hold(self, block: Block, tensor: Tensor) -> Memory:
        return Memory(block, tensor.nbytes, self._give_back)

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
            self.flush()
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
        key = (owner, *blocks)
        known = self._recordings.get(key)
        if known is None:
            for block in blocks[:inputs]:
                block.check_written()
            if len(self._recordings) >= MAX_RECORDINGS:
                self._drop(next(iter(self._recordings)))
            known = self._recordings[key] = self.runtime.record(dispatches(blocks)), blocks, inputs
            for block in blocks:
                block.recordings.add(key)
                block.failure = None
        if self._batching_threads:
            self._batched.append(known)
            if threading.get_ident() not in self._batching_threads:
                self.flush()  # Another thread's batch must not hold this call back.
        else:
            self.runtime.submit(known[:1])

    def run_once(self, dispatches: Sequence[Dispatch]) -> None:
        self.flush()
        recording = self.runtime.record(dispatches)
        try:
            self.runtime.submit([recording])
        finally:
            self.runtime.release(recording)
        self.counters.dispatches += len(dispatches)

    def flush(self) -> None:
        if self._batched:
            batched, self._batched = self._batched, []
            try:
                self.runtime.submit([handle for handle, _, _ in batched])
            except BaseException as error:
                self._spoil({block for _, blocks, n in batched for block in blocks[n:]}, error)
                raise

    def _spoil(self, unwritten: set[Block], error: BaseException) -> None:
        """Callers already hold these as results. Without recordings, their next use is checked."""
        for block in unwritten:
            block.failure = str(error) or type(error).__name__
        for block in unwritten:
            self._forget(block)

    def _give_back(self, block: Block) -> None:
        self.pool.returned.append(block)
        if block.nbytes >= PROMPTLY_FREED_BYTES:
            self._collect_if_idle()

    def _collect_if_idle(self) -> None:
        """A finalizer must neither wait, nor raise, nor send a batch early."""
        if not (is_forked() or sys.is_finalizing()) and self._lock.acquire(blocking=False):
            try:
                if not self._batched:
                    with suppress(DeviceError):
                        self.pool.collect()
            finally:
                self._lock.release()

    def _forget(self, block: Block) -> None:
        for key in list(block.recordings):
            self._drop(key)

    def _drop(self, key: Hashable) -> None:
        self.flush()
        recording, blocks, _ = self._recordings.pop(key)
        for block in blocks:
            block.recordings.discard(key)
        self.runtime.release(recording)
