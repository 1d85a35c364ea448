"""No driver survives a fork: its threads are gone in the child, which would wait for them."""

import ctypes
import os
from typing import ClassVar
from weakref import WeakSet

from axisfold.errors import DeviceError


class _Drivers:
    loaded = False
    inherited = False
    owners: ClassVar[WeakSet[object]] = WeakSet()


def note_driver_use() -> None:
    check_not_forked()
    _Drivers.loaded = True


def abandon_in_children(owner: object) -> None:
    """A child must not free the driver objects that `owner` holds, even as it exits."""
    _Drivers.owners.add(owner)


def is_forked() -> bool:
    return _Drivers.inherited


def check_not_forked() -> None:
    if _Drivers.inherited:
        raise DeviceError(
            "this process was forked after axisfold had loaded a driver, and drivers do not "
            "survive a fork; start processes with multiprocessing's 'spawn' or 'forkserver'"
        )


def _after_fork() -> None:
    _Drivers.inherited = _Drivers.loaded
    for owner in _Drivers.owners:
        # Python clears every reference of its own at exit, so this one is beyond its reach.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
