"""Whole lives of a process: `python -m engine.lives LIFE DEVICE`."""

import gc
import os
import signal
import sys
import threading
import warnings

import numpy as np
import pytest

import axisfold as af
from support.footprint import anonymous_bytes, status_bytes

#: Only a hang takes this long.
PATIENCE_SECONDS = 600
X = np.arange(64 * 96, dtype=np.float32).reshape(64, 96)
kept_until_exit = []


def fork_then_exit_busy(device):
    x = af.asarray(X, device=device)
    result = af.max(x, 1)
    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
    with device.hardware.backend.lock:  # as if another thread were in the middle of a call
        child = os.fork()
        if not child:
            live_as_a_child(device, x, result)
    assert os.waitpid(child, 0)[1] == 0
    assert af.max(x, 1)[-1].item() == X.max()

    def for_ever(call):
        while True:
            call()

    for call in (lambda: af.max(x, 1), lambda: af.max(x, 1).numpy()):
        threading.Thread(target=for_ever, args=[call], daemon=True).start()
    large = af.asarray(np.zeros(8 << 20, np.uint8), device=device)
    kept_until_exit.extend([large, *(af.max(x, 1) for _ in range(200))])
    print("parent done")


def live_as_a_child(device, x, result):
    signal.alarm(PATIENCE_SECONDS // 10)
    for use in (result.numpy, x.max, device.synchronize, lambda: af.sum(X, device=device)):
        with pytest.raises(af.DeviceError, match="forked"):
            use()
    assert af.max(X, device="numpy") == X.max()
    print("child done")
    sys.exit()  # through every finalizer and exit handler


def run_out_of_memory(device):
    """A software driver's memory is the process's own, so a limit on that is a real one."""
    import resource

    x = np.ones((6 << 10, 2 << 10), np.float32)
    assert af.max(af.asarray(x, device=device), 1)[0].item() == 1
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (status_bytes("VmSize") + int(4.5 * x.nbytes), most))
    arrays = []
    with pytest.raises(af.OutOfMemoryError) as raised:
        for _ in range(20):
            arrays.append(af.asarray(x, device=device))
    print(len(arrays), raised.value)
    del arrays[1:]
    assert af.max(af.asarray(x, device=device), 1)[0].item() == 1
    assert af.max(arrays[0], 1)[-1].item() == 1
    print("recovered")


def many_calls(device):
    """Prints the growth of host and device memory, once the caches and kernels are all there."""
    rng = np.random.default_rng(0)
    shapes = [(rows, columns) for rows in range(40, 200, 4) for columns in range(40, 120, 4)]

    def make_calls(order):
        for number in order:
            x = np.full(shapes[number], number, np.float32)
            source = x if number % 3 else af.asarray(x, device=device)
            for axis in (0, 1, 0, 1):
                assert np.asarray(af.max(source, axis, device=device))[-1] == number
        device.synchronize()
        gc.collect()
        return np.array([anonymous_bytes(), device.counters.allocated_bytes])

    # The caches and the allocator's heap take some 15,000 calls to settle.
    before = make_calls([*range(len(shapes)), *rng.integers(len(shapes), size=3500)])
    print(*make_calls(rng.integers(len(shapes), size=2500)) - before)


if __name__ == "__main__":
    life, name = sys.argv[1:]
    signal.alarm(PATIENCE_SECONDS)
    globals()[life](af.device(name))
