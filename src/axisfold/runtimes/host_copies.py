"""Copies between host buffers. One core moves far less than the bus to a GPU can take."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from axisfold.planning.device.limits import MIB
from axisfold.runtimes.base import Bytes

THREADS = min(os.cpu_count() or 1, 4)
#: A smaller copy is over before another thread has woken.
LEAST_SHARED_BYTES = 4 * MIB

_helpers = ThreadPoolExecutor(THREADS, "axisfold-copy")


def copy_in_parallel(into: Bytes, data: Bytes) -> None:
    shares = THREADS if len(data) >= LEAST_SHARED_BYTES else 1
    if shares > 1:
        try:
            list(
                _helpers.map(np.copyto, np.array_split(into, shares), np.array_split(data, shares))
            )
            return
        except RuntimeError:
            pass  # No thread starts while the interpreter exits.
    into[:] = data
