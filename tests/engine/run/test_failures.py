"""Out of memory, and a lost device: a clear error, and never stale values."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from axisfold.engine.devices.discovery import device_for
from support.machine import open_device
from support.proxies import Spy, spied_on

X = np.arange(64 * 96, dtype=np.float32).reshape(64, 96)
LOST = af.DeviceError("the device was lost")


@pytest.fixture
def spy():
    return Spy(memory_bytes=10 * X.nbytes)


@pytest.fixture
def small(device, spy):
    return spied_on(device, spy)


def fill(device):
    arrays = []
    with pytest.raises(af.OutOfMemoryError):
        while True:
            arrays.append(af.asarray(X, device=device))
    return arrays


def test_a_full_device_keeps_its_arrays_and_recovers(small, spy):
    arrays = fill(small)
    assert len(arrays) == 10
    with pytest.raises(af.OutOfMemoryError):
        af.max(arrays[0], 1)
    assert_array_equal(arrays[-1].numpy(), X)
    del arrays[1:]
    assert_array_equal(af.max(arrays[0], 1).numpy(), X[:, -1])
    assert small.counters.allocated_bytes == spy.held_bytes


def test_pooled_memory_makes_way_for_another_size(small):
    fill(small).clear()
    larger = np.tile(X, 8)
    assert_array_equal(af.asarray(larger, device=small).numpy(), larger)


def test_arrays_in_a_dead_cycle_make_way(small):
    gc.disable()
    try:
        cycle = fill(small)
        cycle.append(cycle)
        del cycle
        assert_array_equal(af.asarray(X, device=small).numpy(), X)
    finally:
        gc.enable()


@pytest.mark.parametrize("step", ["write", "record", "submit", "read"])
def test_a_failure_at_any_step_raises_and_leaks_nothing(small, spy, step):
    def both_ways():
        assert_array_equal(af.max(af.asarray(X, device=small), 1).numpy(), X[:, -1])
        assert_array_equal(af.max(X, 1, device=small), X[:, -1])

    spy.failures[step] = af.OutOfMemoryError("no room")
    for _ in range(20):  # Twice what the device holds.
        with pytest.raises(af.OutOfMemoryError, match="no room"):
            both_ways()
    spy.failures.clear()
    both_ways()


def test_the_results_of_a_failed_batch_say_so(small, spy):
    x = af.asarray(X, device=small)
    af.max(af.max(x, 1), 0)  # The pool now holds right values, and recordings for them.
    spy.failures["submit"] = af.OutOfMemoryError("no room")
    with pytest.raises(af.OutOfMemoryError), small.batch():
        result = af.max(x, 1)
    spy.failures.clear()
    for use in (result.numpy, result.max):
        with pytest.raises(af.DeviceError, match=r"its batch failed \(no room\)"):
            use()
    assert_array_equal(af.max(x, 1, out=result).numpy(), X[:, -1])


def test_every_use_of_a_lost_device_raises(small, spy):
    x = af.asarray(X, device=small)
    result = af.max(x, 1)
    spy.failures = dict.fromkeys(("allocate", "write", "submit", "read", "synchronize"), LOST)
    assert_all_fail(small, x, result, "lost")


def assert_all_fail(device, x, result, message):
    for use in (
        result.numpy,
        result.numpy,
        device.synchronize,
        lambda: af.max(x, 1).numpy(),
        lambda: af.max(X, 1, device=device),
        lambda: af.asarray(X, device=device).numpy(),
    ):
        with pytest.raises(af.DeviceError, match=message):
            use()


def opened_again(api):
    open_device(api)
    adapter = pytest.importorskip(f"axisfold.runtimes.{api}").find_adapters()[0]
    return device_for(f"{api}:0", adapter)


@pytest.mark.runtime("webgpu")
def test_a_destroyed_webgpu_device():
    device = opened_again("webgpu")
    x = af.asarray(X, device=device)
    result = af.max(x, 1)
    device.synchronize()
    device.hardware.backend.runtime.device.destroy()
    assert_all_fail(device, x, result, "was lost")


@pytest.mark.runtime("opengl")
def test_opengl_work_that_failed_unseen_is_never_forgotten(monkeypatch):
    """OpenGL runs on a thread of its own, so the call that failed has long since returned."""
    device = opened_again("opengl")
    x = af.asarray(X, device=device)

    def reset(recordings):
        raise LOST

    monkeypatch.setattr(device.hardware.backend.runtime._runtime, "submit", reset)
    result = af.max(x, 1)
    monkeypatch.undo()
    assert_all_fail(device, x, result, "was lost")
