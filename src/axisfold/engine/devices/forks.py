"""No driver survives a fork: its threads are gone in the child, which would wait for them."""

import ctypes
import os
from typing import ClassVar, NoReturn, Protocol
from weakref import WeakSet

from axisfold.errors import DeviceError
from axisfold.runtimes.interrupts import Section

_FORKED = (
    "this process was forked after axisfold had loaded a driver, and drivers do not "
    "survive a fork; start processes with multiprocessing's 'spawn' or 'forkserver'"
)


class _Owner(Protocol):
    lock: Section


class _InheritedLock(Section):
    """Nothing gets past it, which spares every call in the parent a check."""

    def __enter__(self) -> NoReturn:
        raise DeviceError(_FORKED)


class _Drivers:
    loaded = False
    inherited = False
    owners: ClassVar[WeakSet[_Owner]] = WeakSet()


def note_driver_use() -> None:
    if _Drivers.inherited:
        raise DeviceError(_FORKED)
    _Drivers.loaded = True


def abandon_in_children(owner: _Owner) -> None:
    """A child must not use the driver objects that `owner` holds, nor free them as it exits."""
    _Drivers.owners.add(owner)


def wait_for_calls_in_progress() -> None:
    for owner in list(_Drivers.owners):
        with owner.lock:
            pass


def is_forked() -> bool:
    return _Drivers.inherited


def _skip_inherited_exit_handlers() -> None:
    """In a child, those of NVIDIA's driver hang or crash the parent's device. Needs glibc.

    C's handlers run last to first, after Python has finished. So the child's own still run, then
    its streams are flushed, and then it leaves with the status that it was given.
    """
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def _after_fork() -> None:
    _Drivers.inherited = _Drivers.loaded
    if _Drivers.inherited:
        _skip_inherited_exit_handlers()
    for owner in _Drivers.owners:
        # Python clears every reference of its own at exit, so this one is beyond its reach.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
        owner.lock = _InheritedLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
