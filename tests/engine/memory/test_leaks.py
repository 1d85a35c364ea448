"""A long life of calls holds no more than the caches allow."""

import gc
import sys

import numpy as np
import pytest

import axisfold as af
from axisfold.engine.memory import pool
from axisfold.engine.run import prepared, queue
from support.processes import run_python
from support.proxies import Spy, spied_on

CACHED = 16


@pytest.mark.one_runtime
def test_calls_of_mixed_shapes_hold_no_more_than_the_caches(device, monkeypatch):
    monkeypatch.setattr(prepared, "MAX_PLANS", CACHED)
    monkeypatch.setattr(queue, "MAX_RECORDINGS", CACHED)
    monkeypatch.setattr(pool, "MAX_POOLED_BLOCKS", CACHED)
    spy = Spy()
    device = spied_on(device, spy)

    def one_round():
        for rows in range(64, 64 + 4 * 2 * CACHED, 4):
            x = np.full((rows, 96), rows, np.float32)
            assert af.max(af.asarray(x, device=device), 1, strategy="serial")[-1].item() == rows
            assert af.max(x, 1, device=device, strategy="serial")[-1] == rows
        device.synchronize()
        gc.collect()
        return len(gc.get_objects())

    one_round()
    before, after = one_round(), one_round()
    assert after - before < CACHED  # Far fewer objects than there were calls.
    assert spy.live_handles <= 2 * CACHED
    assert spy.held_bytes == device.counters.allocated_bytes


def test_large_arrays_are_freed_without_another_call(device, monkeypatch):
    monkeypatch.setattr(pool, "MAX_POOLED_BYTES", queue.PROMPTLY_FREED_BYTES)
    device = spied_on(device, Spy())
    x = np.zeros(queue.PROMPTLY_FREED_BYTES, np.uint8)
    arrays = [af.asarray(x, device=device) for _ in range(4)]
    assert device.counters.allocated_bytes == 4 * x.nbytes
    arrays.clear()
    assert device.counters.allocated_bytes == x.nbytes


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ten_thousand_calls_leak_nothing(device):
    output = run_python("-m", "engine.lives", "many_calls", device.name)
    print(output)
    host_growth, device_growth = map(int, output.split()[-2:])
    assert host_growth < 4 << 20  # 400 bytes a call
    assert device_growth < 1 << 20
