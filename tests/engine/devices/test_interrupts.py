"""Ctrl-C, at any moment."""

import signal
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from axisfold.engine.run.queue import PROMPTLY_FREED_BYTES
from axisfold.runtimes.interrupts import Section
from support.processes import run_python
from support.proxies import Spy, spied_on

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX timers")

X = np.arange(64 * 96, dtype=np.float32).reshape(64, 96)


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A process that was started in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


class Interrupting(Spy):
    """Gets a Ctrl-C in the middle of one kind of call."""

    during = None

    def _call(self, name, *arguments):
        if name == self.during:
            self.during = None
            signal.raise_signal(signal.SIGINT)
        return super()._call(name, *arguments)


@pytest.mark.one_runtime
def test_a_session_survives_hundreds_of_interrupts(device, long):
    signals = 1500 if long else 300
    output = run_python("-m", "engine.interrupted", device.name, str(signals))
    assert output == f"survived {signals}\n"


def test_a_signal_waits_for_the_outermost_section_and_runs_the_programs_handler():
    events = []

    def handler(number, frame):
        events.append(number)

    signal.signal(signal.SIGINT, handler)
    with Section():
        with Section():
            signal.raise_signal(signal.SIGINT)
        events.append("still inside")
    assert events == ["still inside", signal.SIGINT]
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_wait_for_another_thread_can_be_interrupted():
    section = Section()
    with section.mutex:
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt), section:
            pytest.fail("the lock was not free")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_stream_stops_between_two_windows(device):
    spy = Interrupting()
    small = spied_on(device, spy).restricted(binding_bytes=4096)
    spy.during = "submit"
    with pytest.raises(KeyboardInterrupt):
        af.max(X, 1, device=small)
    assert spy.calls["submit"] == 1
    assert_array_equal(af.max(X, 1, device=small), X[:, -1])
    assert spy.calls["submit"] > 3


def test_an_interrupt_in_a_finalizer_is_not_lost(device, monkeypatch):
    monkeypatch.setattr("axisfold.engine.memory.pool.MAX_POOLED_BYTES", 0)
    spy = Interrupting()
    large = af.asarray(np.zeros(PROMPTLY_FREED_BYTES, np.uint8), device=spied_on(device, spy))
    spy.during = "release"
    with pytest.raises(KeyboardInterrupt):
        del large
        for _ in range(6000):
            time.sleep(0.01)
    assert spy.held_bytes == 0
