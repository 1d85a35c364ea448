"""Keeps Ctrl-C out of code that changes a device's state.

Python runs signal handlers on the main thread, between any two instructions. Inside a `Section`
a signal is only noted, and its handler runs when the section ends. The program's own handlers are
put back then, or at the end of a run of calls: swapping them is a system call.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import signal
import sys
import threading
from collections.abc import Callable, Sized
from types import FrameType
from typing import Generic, TypeVar

Value = TypeVar("Value")
Handler = Callable[[int, FrameType | None], object]

# `signal`'s wrappers of these spend a microsecond on making enums.
_get_handler, _set_handler = _signal.getsignal, _signal.signal
#: The signals whose handlers commonly raise: Ctrl-C, a request to stop, and a timeout.
_INTERRUPT, _TERMINATE = _signal.SIGINT, _signal.SIGTERM
_ALARM = getattr(_signal, "SIGALRM", None) or _signal.SIGBREAK
_SIGNALS = (_INTERRUPT, _TERMINATE, _ALARM)
#: A wait for another thread looks for signals this often.
POLL_SECONDS = 0.05
#: In a `SystemExit`, which ends a thread in silence.
_EXITING = "the process is exiting, so only its main thread may use a device"


class _ThreadState(threading.local):
    """Handlers see the main thread's, so other threads' sections hold nothing back."""

    sections = 0
    scopes = 0
    noted: tuple[tuple[int, Handler], ...] = ()


class _Handlers:
    swapped_in: tuple[object, ...] = ()  # as we left them, while ours are in place


class _Exit:
    thread = 0  # the one that runs the exit handlers, once it does


_here = _ThreadState()


class _StandIn:
    """Outside a section it acts as the handler that it stands for."""

    def __init__(self, handler: Handler) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if not (_here.sections or _is_entering_scope_exit(frame)):
            self.handler(number, frame)
        elif (number, self.handler) not in _here.noted:
            _here.noted += ((number, self.handler),)


class Section:
    """A lock that also holds signals back. Handlers stay swapped while `backlog` has items."""

    __slots__ = ("_backlog", "mutex")

    def __init__(self, backlog: Sized = ()) -> None:
        self.mutex, self._backlog = threading.Lock(), backlog

    def __enter__(self) -> None:
        found = _get_handler(_INTERRUPT), _get_handler(_TERMINATE), _get_handler(_ALARM)
        if found != _Handlers.swapped_in:
            _swap_in()
        _here.sections += 1
        if not self.mutex.acquire(False):
            self._wait_for_turn()
        if _Exit.thread and _is_shut_out():
            self.__exit__(None, None, None)
            raise SystemExit(_EXITING)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.mutex.release()
        if self._backlog and not _here.noted:
            _here.sections -= 1
        else:
            _leave()

    def run_in_finalizer(self, work: Callable[[], None]) -> None:
        """Do `work` if the lock is free. Python ignores what a finalizer raises, Ctrl-C too."""
        _swap_in()
        _here.sections += 1
        try:
            if self.mutex.acquire(False):
                try:
                    if not _is_shut_out():
                        work()
                finally:
                    self.mutex.release()
        finally:
            _leave(_signal_again_soon)

    def _wait_for_turn(self) -> None:
        try:
            while not self.mutex.acquire(timeout=POLL_SECONDS):
                if _here.sections == 1:  # An outer section may be halfway through its work.
                    allow_interrupt()
        except BaseException:
            _leave()
            raise


class Scope(Generic[Value]):
    """A user's `with` block, which always ends if it began.

    `begin` and `end` run inside the section that `lock` gives. `end` learns if the block raised.
    """

    def __init__(
        self,
        lock: Callable[[], Section],
        begin: Callable[[], Value],
        end: Callable[[Value, bool], None],
    ) -> None:
        self._lock, self._begin, self._end = lock, begin, end
        self._begun: list[Value] = []

    def __enter__(self) -> Value:
        depth = len(self._begun)
        try:
            with self._lock():
                self._begun.append(self._begin())
                _here.scopes += 1
        except BaseException as error:
            if len(self._begun) > depth:
                self.__exit__(type(error), error, None)
            raise
        return self._begun[-1]

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _here.sections += 1  # before any call, since each one lets signals in
        try:
            with self._lock():
                self._end(self._begun.pop(), kind is not None)
        finally:
            _here.scopes -= 1
            _leave()


def is_in_section() -> bool:
    """Whether this thread is, as it may be where a debugger has stopped it."""
    return _here.sections > 0


def allow_interrupt() -> None:
    """For long sections, at a point where they can take an exception."""
    if _here.sections and _is_shut_out():
        raise SystemExit(_EXITING)
    noted, _here.noted = _here.noted, ()
    for number, handler in noted:
        _handle(number, handler)


def shut_out_other_threads() -> None:
    """At exit. Python kills a daemon thread where it stands, which in a binding aborts."""
    _Exit.thread = threading.get_ident()


def _is_shut_out() -> bool:
    return _Exit.thread not in (0, threading.get_ident())


def _handle(number: int, handler: Handler) -> None:
    handler(number, sys._getframe())


def _signal_again_soon(number: int, handler: Handler) -> None:
    _thread.start_new_thread(_thread.interrupt_main, (signal.Signals(number),))


def _leave(handle: Callable[[int, Handler], None] = _handle) -> None:
    if _here.sections > 1:
        _here.sections -= 1
        return
    noted, _here.noted, _here.sections = _here.noted, (), 0
    if _here.scopes <= 0:
        _swap_out()
    for number, handler in noted:
        handle(number, handler)


def _swap_in() -> None:
    if threading.get_ident() == threading.main_thread().ident:
        for number in _SIGNALS:
            handler = _get_handler(number)
            if callable(handler) and type(handler) is not _StandIn:
                try:
                    _set_handler(number, _StandIn(handler))
                except ValueError:  # An embedded interpreter may get no signals.
                    break
        _Handlers.swapped_in = tuple(map(_get_handler, _SIGNALS))


def _swap_out() -> None:
    if threading.get_ident() == threading.main_thread().ident:
        _Handlers.swapped_in = ()
        for number in _SIGNALS:
            if type(handler := _get_handler(number)) is _StandIn:
                _set_handler(number, handler.handler)


def _is_entering_scope_exit(frame: FrameType | None) -> bool:
    """Python looks for signals as a function starts, before its first statement."""
    code = Scope.__exit__.__code__
    return frame is not None and frame.f_code is code and frame.f_lineno == code.co_firstlineno
