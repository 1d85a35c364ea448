"""The thread that submits waiting calls once the program has turned to something else."""

import atexit
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from axisfold.engine.devices.forks import is_forked, wait_for_calls_in_progress
from axisfold.runtimes.interrupts import shut_out_other_threads

#: Each look takes the GIL from a loop that is still making calls.
LOOK_SECONDS = 3e-3

_errands = SimpleQueue[Callable[[], bool]]()
_working = threading.Lock()
_starting = threading.Lock()


class _State:
    is_started = False
    is_stopped = False


def repeat_until_done(errand: Callable[[], bool]) -> bool:
    """Have `errand` called every few milliseconds until it is true. False if no thread can."""
    with _starting:
        if not (_State.is_started or _State.is_stopped):
            try:
                # A daemon, since Python joins other threads before the exit handlers.
                threading.Thread(target=_serve, name="axisfold-sender", daemon=True).start()
            except RuntimeError:  # The process is exiting, or is out of threads.
                return False
            _State.is_started = True
    _errands.put(errand)
    return not _State.is_stopped


def stop_before_drivers_close() -> None:
    """Exit handlers run last to first, so call this after each driver has registered its own."""
    atexit.unregister(_stop)
    atexit.register(_stop)


def _stop() -> None:
    _State.is_stopped = True
    if not is_forked():  # The child has no such thread, but may have its lock.
        shut_out_other_threads()
        with _working:
            wait_for_calls_in_progress()


def _serve() -> None:
    while True:
        errands = [_errands.get()]
        while errands:
            time.sleep(LOOK_SECONDS)
            while not _errands.empty():
                errands.append(_errands.get())
            with _working:
                if _State.is_stopped:
                    return
                errands = [errand for errand in errands if not errand()]
