"""Calls that are recorded once and run many times."""

from collections.abc import Callable
from numbers import Integral
from threading import get_ident
from typing import Generic, Protocol, Self, TypeVar

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.runtimes.interrupts import Scope, Section


class Capture(Protocol):
    """A backend's record of calls, which keeps their memory alive. Its user holds the lock."""

    def include(self, other: Self) -> None:
        """Add the calls of one that has finished."""

    def finish(self) -> None:
        """No more calls will come."""

    def abandon(self, cause: str) -> None:
        """It will never run, so the arrays that were made in it have no values."""

    def run(self) -> None: ...

    def time(self, repeats: int) -> list[float]: ...


C = TypeVar("C", bound=Capture)


class Captures(Generic[C]):
    """The open captures of one backend, by thread."""

    def __init__(self, lock: Callable[[], Section], new: Callable[[], C]) -> None:
        self.open: dict[int, C] = {}
        self.lock, self._new = lock, new

    def current(self) -> C | None:
        return self.open.get(get_ident())

    def refuse(self, what: str, remedy: str) -> None:
        if self.open and get_ident() in self.open:
            raise UnsupportedError(
                f"{what} inside capture(), where calls are only recorded; {remedy}"
            )

    def refuse_wait(self) -> None:
        self.refuse("this would wait for the device", "do it after the block")

    def refuse_host_data(self) -> None:
        self.refuse(
            "host data cannot be taken",
            "upload it before the block, and refill it with `array[...] = data`",
        )

    def scope(self) -> "Scope[Graph[C]]":
        thread = get_ident()

        def begin() -> Graph[C]:
            if thread in self.open:
                raise UnsupportedError("capture() cannot be nested; end the open block first")
            self.open[thread] = self._new()
            return Graph(self, self.open[thread])

        def end(graph: Graph[C], has_raised: bool) -> None:
            capture = self.open.pop(thread)
            try:
                if not has_raised:
                    capture.finish()
                    capture.run()
                    graph._unready = None
            finally:
                if graph._unready:
                    graph._unready = "its capture() block raised an exception"
                    capture.abandon(graph._unready)

        return Scope(self.lock, begin, end)


class Graph(Generic[C]):
    """The calls of a `with device.capture()` block. It keeps their arrays and scratch alive."""

    def __init__(self, captures: Captures[C], capture: C) -> None:
        self._captures, self._capture = captures, capture
        self._unready: str | None = "its capture() block has not ended"

    def replay(self) -> None:
        """Queue the calls again, on whatever their arrays hold now."""
        self._check_ready()
        with self._captures.lock():
            if outer := self._captures.current():
                outer.include(self._capture)
            else:
                self._capture.run()

    def time(self, repeats: int = 5) -> list[float]:
        """The device's seconds for each of `repeats` replays, which it waits for."""
        if not isinstance(repeats, Integral) or repeats < 1:
            raise InvalidValueError(f"repeats must be 1 or more, and an integer, not {repeats!r}")
        self._check_ready()
        self._captures.refuse_wait()
        with self._captures.lock():
            return self._capture.time(int(repeats))

    def __repr__(self) -> str:
        return f"<axisfold graph{f', unusable since {self._unready}' if self._unready else ''}>"

    def _check_ready(self) -> None:
        if self._unready:
            raise InvalidValueError(f"this graph cannot run, since {self._unready}")
