"""Dask arrays on two worker processes, which talk over the loopback interface."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import axisfold as af
from axisfold.engine.memory.pool import buffer_kind
from support.machine import open_device
from support.oracle import expect
from support.values import make_values

X = make_values("ties", ["argmax"], (60, 50), 0, "float32")
CHUNKS = ((7, 0, 20, 1, 12, 20), (50,))
NAMES = ("argmax", "var")


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def one_device(request):
    """Every worker loads the driver anew, so one API stands for all in the quick run."""
    return open_device(request.config.option.devices.split(",")[0])


def check_on_cluster(x, device=None):
    results = dask.compute(*af.stats(x, NAMES, 0, device=device))
    for name, result in zip(NAMES, results, strict=True):
        expect(name, X, 0).assert_matches(result)


def scattered(client):
    """`X`, with its blocks held by the two workers in turn."""
    workers = list(client.nthreads())
    rows = np.split(X, np.cumsum(CHUNKS[0])[:-1])
    held = [client.scatter(row, workers[number % 2], hash=False) for number, row in enumerate(rows)]
    return da.concatenate(
        [da.from_delayed(each, row.shape, row.dtype) for each, row in zip(held, rows, strict=True)]
    )


def dispatches(name):
    return af.device(name).counters.dispatches


def set_default_device(name):
    os.environ["AXISFOLD_DEVICE"] = name


def die_once(block, marker, block_id=None):
    if block_id[0] == 4 and not marker.exists():
        marker.write_text(str(os.getpid()))
        os._exit(1)
    return block


@pytest.mark.long
def test_each_worker_reduces_its_blocks_on_its_device(client, device):
    before = client.run(dispatches, device.name)
    here = device.counters.dispatches
    check_on_cluster(scattered(client), device)
    after = client.run(dispatches, device.name)
    assert all(after[worker] > before[worker] for worker in before)
    assert device.counters.dispatches == here


def test_a_worker_with_a_driver_and_one_without_share_a_reduction(client, one_device):
    with_driver, without = client.nthreads()
    client.run(set_default_device, one_device.name, workers=[with_driver])
    client.run(set_default_device, "numpy", workers=[without])
    before = client.run(dispatches, one_device.name, workers=[with_driver])
    check_on_cluster(scattered(client))
    after = client.run(dispatches, one_device.name, workers=[with_driver])
    assert after[with_driver] > before[with_driver]


def test_an_error_on_a_worker_reaches_the_caller(client):
    with pytest.raises(af.DeviceError, match="no device 'numpy:7'"):
        af.sum(da.from_array(X, CHUNKS), device="numpy:7").compute()


def test_running_out_of_memory_on_a_worker_reaches_the_caller(client):
    with pytest.raises(af.OutOfMemoryError, match="do not fit"):
        client.submit(buffer_kind, 1024, limit=16).result()


@pytest.mark.long
def test_a_worker_that_dies_midway_changes_nothing(client, one_device, tmp_path):
    marker, workers = tmp_path / "died", client.run(os.getpid).values()
    x = da.from_array(X, CHUNKS).map_blocks(die_once, marker, meta=X[:0, :0])
    check_on_cluster(x, one_device)
    assert int(marker.read_text()) in workers
    client.wait_for_workers(2)
