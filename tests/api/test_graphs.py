"""`capture()` and `replay()`."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from axisfold.engine.run import queue
from support.proxies import Spy, spied_on

X = np.arange(64 * 96, dtype=np.float32).reshape(64, 96)


def test_a_graph_runs_at_the_end_of_its_block_and_at_each_replay(any_device):
    frame = af.asarray(X, device=any_device)
    with any_device.capture() as graph:
        low, high = af.stats(frame, ("min", "max"), axis=1)
        peak = af.max(af.max(frame, 1, strategy="split"), 0)
    for added in range(3):
        assert_array_equal(low.numpy(), X[:, 0] + added)
        assert_array_equal(high.numpy(), X[:, -1] + added)
        assert peak.item() == X.max() + added
        frame[...] = X + added + 1
        graph.replay()


def test_each_call_runs_once_in_each_replay(any_device):
    state = af.asarray(np.ones(4, np.float32), device=any_device)
    with any_device.capture() as graph:
        for _ in range(5):
            state[...] = af.sum(state)
    assert state.numpy().tolist() == [4.0**5] * 4
    graph.replay()
    graph.replay()
    assert state.numpy().tolist() == [4.0**15] * 4
    assert [seconds > 0 for seconds in graph.time(2)] == [True, True]
    assert state.numpy()[0] >= 4.0**25  # A GPU runs it again if the host was too slow to time it.


def test_a_replay_is_one_submission_and_records_nothing(device):
    spy = Spy()
    device = spied_on(device, spy)
    x = af.asarray(X, device=device)
    with device.capture() as graph:
        results = [af.max(x, 1) for _ in range(50)]
        assert spy.calls["submit"] == 0
    device.synchronize()
    before = device.counters.dispatches
    graph.replay()
    device.synchronize()
    assert (spy.calls["submit"], spy.calls["record"]) == (2, 1)
    assert device.counters.dispatches == 2 * before
    assert_array_equal(results[-1].numpy(), X[:, -1])


def test_a_graph_keeps_its_memory_from_other_calls(any_device, monkeypatch):
    monkeypatch.setattr(queue, "MAX_RECORDINGS", 2)
    square = X[:, :64]
    x = af.asarray(square, device=any_device)
    with any_device.capture() as graph:
        peak = af.max(af.max(x, 1, strategy="split"), 0)
        del x
        af.max(peak)
    gc.collect()
    others = [af.asarray(each * 0 - 1, device=any_device) for each in (square, square[0]) * 4]
    others += [af.max(each, 0) for each in others]
    peak[...] = 0
    graph.replay()
    assert peak.item() == square.max()
    assert all((each.numpy() == -1).all() for each in others)


def test_a_result_outlives_its_graph_and_the_rest_is_freed(device):
    spy = Spy()
    device = spied_on(device, spy)
    x = af.asarray(X, device=device)

    def captured_result():
        with device.capture():
            for _ in range(20):
                result = af.max(x, 1, strategy="split")
        return result

    result = captured_result()
    device.synchronize()
    assert spy.live_handles <= 5  # The input, two results in turn, and scratch.
    af.asarray(np.zeros(64, np.float32), device=device)
    assert_array_equal(result.numpy(), X[:, -1])
    handles = spy.live_handles
    for _ in range(10):
        captured_result()
    device.synchronize()
    assert spy.live_handles <= handles + 1


REFUSED = {
    "x.numpy()": "wait for the device",
    "float(af.max(x))": "wait for the device",
    "x.device.synchronize()": "wait for the device",
    "af.nanargmax(x, 1)": "wait for the device",
    "af.plan('max', X.shape, 'float32', 1, device=x.device).time([x])": "wait for the device",
    "af.asarray(X, device=x.device)": "host data",
    "af.max(X, 1, device=x.device)": "host data",
    "af.sum(x, 1, where=X > 0)": "host data",
    "x.__setitem__(..., X + 1)": "host data",
    "x.device.capture().__enter__()": "nested",
}


@pytest.mark.parametrize("code", REFUSED)
def test_waits_and_host_data_are_refused(any_device, code):
    x = af.asarray(X, device=any_device)
    with any_device.capture():
        with pytest.raises(af.UnsupportedError, match=REFUSED[code]) as raised:
            eval(code)
        result = af.max(x, 1)
    assert "capture()" in str(raised.value)
    assert_array_equal(result.numpy(), X[:, -1])


def test_a_block_that_raises_runs_nothing(any_device):
    x, out = af.asarray(X, device=any_device), af.asarray(X[:, 0], device=any_device)
    with pytest.raises(KeyError), any_device.capture() as graph:
        result = af.max(x, 1)
        af.max(x, 1, out=out)
        with pytest.raises(af.InvalidValueError, match="has not ended"):
            graph.replay()
        raise KeyError
    assert_array_equal(out.numpy(), X[:, 0])
    for use in (result.numpy, result.max, graph.replay):
        with pytest.raises(af.Error, match="block raised"):
            use()
    assert_array_equal(af.max(x, 1, out=result).numpy(), X[:, -1])


def test_other_threads_are_not_captured(any_device):
    x = af.asarray(X, device=any_device)
    with any_device.capture() as graph, ThreadPoolExecutor(1) as other:
        af.max(x, 1)
        theirs = other.submit(lambda: af.min(x, 1)).result()
        assert_array_equal(other.submit(theirs.numpy).result(), X[:, 0])
    x[...] = X + 1
    graph.replay()
    assert_array_equal(theirs.numpy(), X[:, 0])


def test_a_replay_can_be_captured(any_device):
    x = af.asarray(X, device=any_device)
    with any_device.capture() as inner:
        rows = af.max(x, 1)
    with any_device.capture() as outer:
        inner.replay()
        peak = af.max(rows)
    del inner, rows
    x[...] = X + 1
    outer.replay()
    assert peak.item() == X.max() + 1


def test_a_graph_of_nothing(any_device):
    with any_device.capture() as graph:
        pass
    graph.replay()
    assert len(graph.time(3)) == 3
    with pytest.raises(af.InvalidValueError, match="repeats"):
        graph.time(0)
