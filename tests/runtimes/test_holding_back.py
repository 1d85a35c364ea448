"""The kernel that holds a device back must end before a watchdog does it."""

import struct

import pytest

from axisfold.planning.device.limits import Limits
from axisfold.runtimes import holding_back

WATCHDOG_SECONDS = 2


class Gpu:
    """Its clock moves only by the spins that it is given."""

    target, limits = "opencl", Limits(device_class="integrated")

    def __init__(self, seconds_per_trip):
        self.seconds_per_trip, self.spins = seconds_per_trip, []

    def __getattr__(self, name):
        return lambda *arguments: arguments and arguments[0]

    def submit(self, recordings):
        self.run(recordings[0][0])

    def run(self, spin):
        self.spins.append(struct.unpack("4I", spin.arguments)[0] * self.seconds_per_trip)
        return 1.0, False  # The host is never in time, so spins grow as far as they may.


@pytest.mark.parametrize("seconds_per_trip", [5e-9, 2e-7, 5e-6])
def test_no_spin_nears_a_watchdog(seconds_per_trip, monkeypatch):
    gpu = Gpu(seconds_per_trip)
    monkeypatch.setattr(holding_back, "perf_counter", lambda: sum(gpu.spins))
    assert holding_back.Spinner(gpu).time(gpu.run, calls=200, repeats=2) == [1.0, 1.0]
    assert 0.05 < max(gpu.spins) < WATCHDOG_SECONDS / 4
