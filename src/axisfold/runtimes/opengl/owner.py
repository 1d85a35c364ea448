"""A context is current on one thread only, so ours has a thread that does all its work."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from axisfold.dialects.shader import Shader, Target
from axisfold.errors import DeviceError
from axisfold.planning.device.limits import KIB
from axisfold.runtimes.base import Binding, Bytes, Dispatch, Handle, Runtime
from axisfold.tensors.storage import TextureFormat

Result = TypeVar("Result")

#: With this many tasks queued, a submitter waits for the thread to catch up.
LONGEST_BACKLOG = 4096
#: Up to here, copying the caller's data is quicker than waiting for the thread.
COPIED_WRITE_BYTES = 64 * KIB


class OwnerThread:
    """Runs tasks in order."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]] | None] = SimpleQueue()
        self._failure: Exception | None = None  # of a task that nobody waited for
        # A daemon, since Python joins other threads before the exit handlers that stop this one.
        self._thread = threading.Thread(target=self._serve, name="axisfold-opengl", daemon=True)
        self._thread.start()

    @property
    def backlog(self) -> int:
        return self._tasks.qsize()

    def post(self, task: Callable[..., Any], *arguments: Any) -> None:
        """Queue a task. If it fails, every later `call` raises, since what it left is unknown."""
        self._tasks.put((task, arguments))

    def call(self, task: Callable[..., Result], *arguments: Any) -> Result:
        """Queue a task and wait for its result."""
        if not self._thread.is_alive():
            raise DeviceError(
                "the OpenGL context is gone, as it is after a fork and at exit; "
                "start processes with the 'spawn' method"
            )
        outcome: Future[Result] = Future()
        self.post(self._answer, outcome, partial(task, *arguments))
        return outcome.result()

    def stop(self, last_task: Callable[[], None]) -> None:
        self.post(last_task)
        self._tasks.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while queued := self._tasks.get():
            try:
                queued[0](*queued[1])
            except Exception as error:
                self._failure = self._failure or error
            del queued  # or an idle thread would keep the caller's last array alive

    def _answer(self, outcome: Future[Result], task: Callable[[], Result]) -> None:
        try:
            if self._failure is not None:
                raise DeviceError(
                    f"queued OpenGL work failed ({self._failure}), and the device's data is "
                    "lost with it; restart the program"
                )
            outcome.set_result(task())
        except Exception as error:
            outcome.set_exception(error)


class ThreadedRuntime:
    """Lets any thread use a runtime that belongs to `owner`."""

    def __init__(self, owner: OwnerThread, runtime: Runtime) -> None:
        self.target: Target = runtime.target
        self.limits = runtime.limits
        self._owner = owner
        self._runtime = runtime

    def allocate(self, nbytes: int) -> Handle:
        return self._owner.call(self._runtime.allocate, nbytes)

    def allocate_texture(self, format: TextureFormat) -> Handle:
        return self._owner.call(self._runtime.allocate_texture, format)

    def release(self, handle: Handle) -> None:
        self._owner.post(self._runtime.release, handle)

    def write(self, buffer: Handle, data: Bytes, offset: int = 0) -> None:
        if len(data) <= COPIED_WRITE_BYTES:
            self._enqueue(self._runtime.write, buffer, data.copy(), offset)
        else:
            self._owner.call(self._runtime.write, buffer, data, offset)

    def read(self, buffer: Handle, into: Bytes, offset: int = 0) -> None:
        self._owner.call(self._runtime.read, buffer, into, offset)

    def write_texture(self, texture: Handle, data: Bytes) -> None:
        self._owner.call(self._runtime.write_texture, texture, data)

    def read_texture(self, texture: Handle, into: Bytes) -> None:
        self._owner.call(self._runtime.read_texture, texture, into)

    def compile(self, shader: Shader) -> Handle:
        return self._owner.call(self._runtime.compile, shader)

    def record(self, dispatches: Sequence[Dispatch]) -> Handle:
        return self._owner.call(self._runtime.record, dispatches)

    def submit(self, recordings: Sequence[Handle], next_read: Binding | None = None) -> None:
        self._enqueue(self._runtime.submit, tuple(recordings))

    def time(self, recording: Handle, repeats: int) -> list[float]:
        return self._owner.call(self._runtime.time, recording, repeats)

    def synchronize(self) -> None:
        self._owner.call(self._runtime.synchronize)

    def _enqueue(self, task: Callable[..., None], *arguments: Any) -> None:
        if self._owner.backlog < LONGEST_BACKLOG:
            self._owner.post(task, *arguments)
        else:
            self._owner.call(task, *arguments)
