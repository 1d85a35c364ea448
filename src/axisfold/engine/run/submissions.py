"""Gathers calls into submissions, each of which costs the host and the device as much as a few."""

from collections.abc import Callable, Sequence
from threading import get_ident
from time import monotonic

from axisfold.engine.memory.pool import Block
from axisfold.engine.run import sender
from axisfold.errors import DeviceError
from axisfold.planning.device.limits import MIB
from axisfold.runtimes.base import Binding, Dispatch, Handle, Runtime
from axisfold.runtimes.interrupts import Section

#: A command buffer costs an H100 10 to 14 us. Loops were slower with 16 calls in each, and with 64.
CALLS_PER_SUBMISSION = 32
#: An idle device gets its first work early, and then enough to last while the next is gathered.
FIRST_DISPATCHES, DISPATCHES_GROWTH, MOST_DISPATCHES = 64, 2, 256
#: The most is under a second of a phone's time, since watchdogs count a submission as a whole.
FIRST_BYTES, BYTES_GROWTH, MOST_BYTES = 256 * MIB, 4, 8192 * MIB
#: A call that comes this long after the last submission is sent at once.
PAUSE_SECONDS = 1e-3


class Recording:
    """`is_shared`: another library has some of its memory, and may use that at any moment."""

    __slots__ = ("blocks", "dispatches", "handle", "inputs", "is_shared", "nbytes")

    def __init__(
        self,
        handle: Handle,
        dispatches: Sequence[Dispatch],
        blocks: Sequence[Block],
        inputs: int,
        is_shared: bool,
    ) -> None:
        self.handle, self.blocks, self.inputs, self.is_shared = handle, blocks, inputs, is_shared
        self.dispatches = len(dispatches)
        bound = sum(binding.size for each in dispatches for binding in each.bindings)
        # A texture's binding has no size.
        self.nbytes = max(bound, sum(block.nbytes for block in blocks))


class Submissions:
    """The calls that wait to be submitted. Its user holds `section`."""

    def __init__(self, runtime: Runtime, spoil: Callable[[set[Block], str], None]) -> None:
        self.waiting: list[Recording] = []
        self.section = Section(self.waiting)
        self._runtime, self._spoil = runtime, spoil
        self._dispatches = self._bytes = 0
        self._full_dispatches, self._full_bytes = FIRST_DISPATCHES, FIRST_BYTES
        self._sent_at = -PAUSE_SECONDS
        self._batching_threads: list[int] = []  # once for each open batch
        self._is_watched = False
        self._unreported: Exception | None = None
        sender.stop_before_drivers_close()

    def add(self, recording: Recording) -> None:
        if recording.is_shared and not self._batching_threads:
            self.send()  # It fails if its owner has freed its memory, and these need not.
        self.waiting.append(recording)
        self._dispatches += recording.dispatches
        self._bytes += recording.nbytes
        if (
            len(self.waiting) >= CALLS_PER_SUBMISSION
            or self._dispatches >= self._full_dispatches
            or self._bytes >= self._full_bytes
        ):
            self.send(is_for_last=True)
        elif self._batching_threads:
            if get_ident() not in self._batching_threads:
                self.send(is_for_last=True)  # Another thread's batch must not hold this call back.
        elif recording.is_shared or monotonic() - self._sent_at > PAUSE_SECONDS:
            self.send(is_for_last=True)
        elif not self._is_watched:
            self._is_watched = sender.repeat_until_done(self._send_after_pause)
            if not self._is_watched:
                self.send(is_for_last=True)

    def open_batch(self, thread: int) -> None:
        if not self._batching_threads:
            self.send()  # Earlier calls must not wait for the batch to end.
        self._batching_threads.append(thread)

    def close_batch(self, thread: int) -> None:
        self._batching_threads.remove(thread)
        if thread not in self._batching_threads:
            self.send()

    def send(self, next_read: Binding | None = None, *, is_for_last: bool = False) -> None:
        """`is_for_last`: the last call has not returned, so its `out` stays good if this fails."""
        if not self.waiting:
            return
        recordings = self.waiting.copy()
        self.waiting.clear()
        self._dispatches = self._bytes = 0
        self._full_dispatches = min(self._full_dispatches * DISPATCHES_GROWTH, MOST_DISPATCHES)
        self._full_bytes = min(self._full_bytes * BYTES_GROWTH, MOST_BYTES)
        try:
            self._runtime.submit([each.handle for each in recordings], next_read)
        except BaseException as error:
            promised = recordings[:-1] if is_for_last else recordings
            unwritten = {block for each in promised for block in each.blocks[each.inputs :]}
            self._spoil(unwritten, f"its batch failed ({str(error) or type(error).__name__})")
            raise
        self._sent_at = monotonic()

    def send_without_raising(self) -> None:
        """A failure is kept for the next wait."""
        try:
            self.send()
        except Exception as error:
            kind = type(error) if isinstance(error, DeviceError) else DeviceError
            self._unreported = kind(str(error))  # The original would keep its frames alive.

    def send_before_wait(self, next_read: Binding | None = None) -> None:
        self.send(next_read)
        self._full_dispatches, self._full_bytes = FIRST_DISPATCHES, FIRST_BYTES
        if self._unreported is not None:
            error, self._unreported = self._unreported, None
            raise error

    def _send_after_pause(self) -> bool:
        """On the sender's thread, which keeps out of the way of a loop that sends for itself."""
        mutex = self.section.mutex
        if monotonic() - self._sent_at < PAUSE_SECONDS or not mutex.acquire(blocking=False):
            return False
        try:
            self._is_watched = False
            if not self._batching_threads:
                self.send_without_raising()
        finally:
            mutex.release()
        return True
