"""An object in a process of its own, so that a crash or a hang loses one request."""

import multiprocessing
import pkgutil
import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

#: Importing a framework and opening a driver, on a cold disk.
START_SECONDS = 60.0
#: A worker that has crashed or hung this often is not started again.
MAX_LOSSES = 3
MAX_REASON_LENGTH = 300
#: Drivers do not survive a fork.
PROCESSES = multiprocessing.get_context("spawn")


class WorkerError(Exception):
    """A request raised, crashed its process or ran out of time."""


class Worker:
    """Holds `factory(*arguments)`, where `factory` is "module:name". One thread at a time."""

    def __init__(self, factory: str, *arguments: object) -> None:
        self._recipe = (factory, arguments)
        self._losses = 0
        self._start()

    def ask(self, method: str, *arguments: object, seconds: float) -> Any:
        """Call a method of the object, and wait that long for its result."""
        if self._losses >= MAX_LOSSES:
            raise WorkerError(f"given up after {MAX_LOSSES} crashes or hangs")
        try:
            if not self._is_ready:
                self._receive(START_SECONDS)
                self._is_ready = True
            self._pipe.send((method, arguments))
            return self._receive(seconds)
        except (EOFError, OSError) as error:
            self.close()
            self._losses += 1
            status = self._process.exitcode
            if self._losses < MAX_LOSSES:
                self._start()
            reason = error if isinstance(error, TimeoutError) else f"crashed with status {status}"
            raise WorkerError(str(reason)) from None

    def close(self) -> None:
        # Killed, since a driver that has hung would never get to a request to leave.
        self._process.kill()
        self._process.join(timeout=5)
        self._pipe.close()

    def _start(self) -> None:
        self._pipe, theirs = PROCESSES.Pipe()
        self._process = PROCESSES.Process(target=_serve, args=(theirs, *self._recipe), daemon=True)
        self._process.start()
        self._is_ready = False
        theirs.close()

    def _receive(self, seconds: float) -> Any:
        if not self._pipe.poll(seconds):
            raise TimeoutError(f"no answer in {seconds:.0f} s")
        succeeded, answer = self._pipe.recv()
        if not succeeded:
            raise WorkerError(answer)
        return answer


def share_out(
    workers: Sequence[Worker], method: str, items: Sequence[object], seconds: float
) -> list[tuple[Worker, Any]]:
    """Give each item to the next idle worker. Returns who took it, and its answer or error."""
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def ask(item: object) -> tuple[Worker, Any]:
        worker = idle.get()
        try:
            return worker, worker.ask(method, item, seconds=seconds)
        except WorkerError as error:
            return worker, error
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(len(workers)) as threads:
        return list(threads.map(ask, items))


def _serve(pipe: Connection, factory: str, arguments: tuple[object, ...]) -> None:
    try:
        held, failure = pkgutil.resolve_name(factory)(*arguments), None
    except Exception as error:
        held, failure = None, reason_for(error)
    pipe.send((True, None))
    while True:
        try:
            method, arguments = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send((False, failure) if failure else (True, getattr(held, method)(*arguments)))
        except Exception as error:
            pipe.send((False, reason_for(error)))


def reason_for(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:MAX_REASON_LENGTH]
