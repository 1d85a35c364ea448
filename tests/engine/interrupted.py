"""A session that is interrupted over and over: `python -m engine.interrupted DEVICE SIGNALS`."""

import faulthandler
import os
import random
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue

import numpy as np
from numpy.testing import assert_array_equal

import axisfold as af
from axisfold.engine.memory import pool
from axisfold.engine.run import queue

#: Only a hang takes this long.
PATIENCE_SECONDS = 300
X = np.arange(64 * 96, dtype=np.float32).reshape(64, 96)


def copies(device, x):
    for rows in range(8, 64, 8):
        af.max(af.asarray(X[:rows], device=device), 1, strategy="serial").numpy()
        af.max(X[:rows], 1, device=device, strategy="serial")


def plain_loop(device, x):
    for _ in range(10):
        af.max(af.max(x, 1), 0)
    device.synchronize()


def batches(device, x):
    for _ in range(10):
        with device.batch(), device.batch():
            pass
    with device.batch():
        af.max(x, 1, strategy="split")
    device.synchronize()


def graphs(device, x):
    for _ in range(10):
        with device.capture():
            pass
    with device.capture() as graph:
        for _ in range(4):
            af.max(af.max(x, 1), 0)
    x[...] = X
    graph.replay()
    device.synchronize()


ACTIVITIES = (copies, plain_loop, batches, graphs)


def press_ctrl_c(delays):
    while True:
        time.sleep(delays.get())
        os.kill(os.getpid(), signal.SIGINT)


def check_all_is_well(device, x, turn):
    assert_array_equal(x.numpy(), X)
    fresh = [af.asarray(X + turn + n, device=device) for n in range(3)]
    for n, result in enumerate([af.max(each, 1) for each in fresh]):
        assert_array_equal(result.numpy(), X[:, -1] + turn + n)
    assert not device.hardware.backend._submissions._batching_threads
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def main(device, signals):
    faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
    # Caches this small are always freeing something.
    queue.MAX_RECORDINGS, pool.MAX_POOLED_BLOCKS = 6, 3
    for number in (signal.SIGINT, signal.SIGALRM):
        signal.signal(number, signal.default_int_handler)
    delays, generator = SimpleQueue(), random.Random(0)
    threading.Thread(target=press_ctrl_c, args=(delays,), daemon=True).start()
    x = af.asarray(X, device=device)
    for activity in ACTIVITIES:
        activity(device, x)
    for turn in range(signals):
        activity, delay = generator.choice(ACTIVITIES), 10 ** generator.uniform(-5, -2.5)
        try:
            # A timer's signal lands on any instruction, and a thread's when it gets the GIL.
            if turn % 4:
                signal.setitimer(signal.ITIMER_REAL, delay)
            else:
                delays.put(delay)
            while True:  # An interrupt that was swallowed would never end this.
                activity(device, x)
        except KeyboardInterrupt as interrupt:
            sys.last_value = interrupt  # A notebook keeps the frames, and shows their variables.
            for frame, _ in list(traceback.walk_tb(interrupt.__traceback__))[2:]:
                with suppress(AttributeError):  # of an object that was still being made
                    repr(frame.f_locals)
        check_all_is_well(device, x, turn)
    print("survived", signals)
    for _ in range(5):  # and exits with calls waiting
        af.max(x, 1)


if __name__ == "__main__":
    main(af.device(sys.argv[1]), int(sys.argv[2]))
