"""Many threads on one device, and batches."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from axisfold.engine.memory import pool as memory_pool
from axisfold.engine.run import queue
from support.proxies import Spy, spied_on

THREADS = 8
X = np.arange(64 * 96, dtype=np.float32).reshape(64, 96)


@pytest.fixture
def restless_threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("batched", [False, True])
def test_eight_threads_get_right_answers(device, batched, long, restless_threads, monkeypatch):
    # Caches this small are forever dropping what another thread is about to use.
    monkeypatch.setattr(queue, "MAX_RECORDINGS", 5)
    monkeypatch.setattr(memory_pool, "MAX_POOLED_BLOCKS", 3)
    device, start = spied_on(device, Spy()), threading.Barrier(THREADS)
    shared = af.asarray(X, device=device)

    def work(thread):
        start.wait()
        for turn in range(200 if long else 8):
            x = X + (thread * 1000 + turn)
            with device.batch() if batched and thread % 4 else nullcontext():
                own = af.asarray(x, device=device)
                results = [af.max(own, 1), af.max(shared, 1), af.max(own, 1, strategy="split")]
                del own
            assert_array_equal(af.max(x, 1, device=device), x[:, -1])
            for result, source in zip(results, (x, X, x), strict=True):
                assert_array_equal(result.numpy(), source[:, -1])

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))


def test_a_batch_is_one_submission(device):
    spy = Spy()
    device = spied_on(device, spy)
    x = af.asarray(X, device=device)
    with device.batch():
        with device.batch():
            results = [af.max(x, 1) for _ in range(20)]
        chained = af.max(results[-1])
        assert spy.calls["submit"] == 0
    assert spy.calls["submit"] == 1
    assert chained.item() == X.max()
    for result in results:
        assert_array_equal(result.numpy(), X[:, -1])


def test_a_batch_is_sent_by_a_read_or_an_exception(device):
    spy = Spy()
    device = spied_on(device, spy)
    x = af.asarray(X, device=device)
    with pytest.raises(KeyError), device.batch():
        assert_array_equal(af.max(x, 1).numpy(), X[:, -1])
        result = af.max(x, 1)
        raise KeyError
    assert spy.calls["submit"] == 2
    assert_array_equal(result.numpy(), X[:, -1])


def test_a_batch_does_not_hold_back_another_thread(device):
    spy = Spy()
    device = spied_on(device, spy)
    x = af.asarray(X, device=device)

    def batch_of_one():
        with device.batch():
            af.max(x, 1)

    with device.batch(), ThreadPoolExecutor(1) as other:
        other.submit(af.max, x, 1).result()
        assert spy.calls["submit"] == 1
        other.submit(batch_of_one).result()
        assert spy.calls["submit"] == 2
