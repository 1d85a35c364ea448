"""When calls are sent to the device. The clock is the test's own."""

import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from axisfold.engine.run import submissions
from support.proxies import Spy, spied_on

X = np.arange(64 * 96, dtype=np.float32).reshape(64, 96)
FULL = submissions.CALLS_PER_SUBMISSION


@pytest.fixture
def pause(monkeypatch):
    """Time stands still, until this is called."""
    now = [0.0]
    monkeypatch.setattr(submissions, "monotonic", lambda: now[0])
    return lambda: now.__setitem__(0, now[0] + 1)


@pytest.fixture
def spy():
    return Spy()


@pytest.fixture
def x(device, spy, pause):
    x = af.asarray(X, device=spied_on(device, spy))
    pause()
    return x


def wait_until(condition):
    for _ in range(60_000):
        if condition():
            return
        time.sleep(1e-3)
    pytest.fail("it never happened")


def test_the_first_call_goes_at_once_and_the_rest_together(x, spy, pause):
    results = [af.max(x, 1)]
    assert spy.calls["submit"] == 1
    results += [af.max(x, 1) for _ in range(2 * FULL + 3)]
    assert spy.calls["submit"] == 3
    for result in results:
        assert_array_equal(result.numpy(), X[:, -1])
    assert spy.calls["submit"] == 4
    pause()
    af.max(x, 1)
    assert spy.calls["submit"] == 5


def test_waiting_calls_go_by_themselves(x, spy, pause):
    results = [af.max(x, 1) for _ in range(3)]
    assert spy.calls["submit"] == 1
    pause()
    wait_until(lambda: spy.calls["submit"] == 2)
    assert_array_equal(results[-1].numpy(), X[:, -1])
    assert spy.calls["submit"] == 2


def test_a_failure_that_nobody_saw_comes_from_the_next_wait(x, spy, pause):
    sent, waiting = af.max(x, 1), af.max(x, 1)
    spy.failures["submit"] = af.OutOfMemoryError("no room")
    pause()
    wait_until(lambda: spy.calls["submit"] == 2)
    with pytest.raises(af.OutOfMemoryError, match="no room"):
        x.device.synchronize()
    spy.failures.clear()
    with pytest.raises(af.DeviceError, match=r"no values.*no room"):
        waiting.numpy()
    assert_array_equal(sent.numpy(), X[:, -1])


def test_a_call_that_raises_leaves_its_out_as_it_was(x, spy, pause):
    out = af.max(x, 1)
    spy.failures["submit"] = af.OutOfMemoryError("no room")
    pause()
    with pytest.raises(af.OutOfMemoryError, match="no room"):
        af.min(x, 1, out=out)
    assert_array_equal(out.numpy(), X[:, -1])


def test_large_calls_go_sooner_while_the_device_may_be_idle(x, spy, monkeypatch):
    monkeypatch.setattr(submissions, "FIRST_BYTES", 2 * X.nbytes)
    af.max(x, 1).numpy()
    sent = []
    for _ in range(10):
        af.max(x, 1)
        sent.append(spy.calls["submit"] - 1)
    assert sent == [0, *[1] * 8, 2]


def test_a_long_batch_does_not_leave_the_device_idle(x, spy):
    with x.device.batch():
        for _ in range(FULL + 1):
            af.max(x, 1)
        assert spy.calls["submit"] == 1
    assert spy.calls["submit"] == 2


def test_memory_that_was_handed_over_is_never_kept_waiting(x, spy):
    if x.device.api not in ("webgpu", "opencl"):
        pytest.skip("its memory cannot be handed over")
    out = af.max(x, 1)
    assert out.native is not None
    for count in range(2, 5):
        af.max(x, 1, out=out)
        assert spy.calls["submit"] == count


def test_a_read_never_gets_an_earlier_copy(x):
    out = af.max(x, 1)
    other = af.asarray(X + 1, device=x.device)
    for source, added in [(x, 0), (other, 1)] * 2:
        af.max(source, 1, out=out)
        assert_array_equal(out[8:].numpy(), X[8:, -1] + added)
        assert_array_equal(out.numpy(), X[:, -1] + added)
        assert_array_equal(source.numpy(), X + added)
