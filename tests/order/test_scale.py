"""Streams, with a tiny window, and Dask arrays."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest

import axisfold as af
from axisfold.api.lazy import quantiles as lazy_quantiles
from axisfold.engine.run import streaming
from order.checks import assert_quantiles, assert_top_k, make
from support.names import DTYPES
from support.proxies import Spy, spied_on
from support.sweeps import sweep

WINDOW = 16 << 10
#: With the most reads of the input.
STREAMS = {
    "one long row": ((40_000,), None, {"q": (0.1, 0.5)}, 4.5),
    "a stack": ((5, 100, 99), 0, {"q": 0.5}, 2),
    "the best of a long row": ((50_000,), 0, {"k": 30}, 1.5),
    "the best of many rows": ((1000, 50), 1, {"k": 7}, 2),
}


@sweep(1, long=4, stream=STREAMS, order="CF")
@pytest.mark.one_runtime
def test_a_file_streams_in_bounded_memory(device, monkeypatch, tmp_path, stream, order):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", WINDOW)
    monkeypatch.setattr(streaming, "SKIPPED_GAP_BYTES", WINDOW // 256)
    (shape, axis, asked, reads), fresh = STREAMS[stream], spied_on(device, Spy())
    x = make("ordinary", shape, "float32")
    np.save(tmp_path / "x.npy", np.asarray(x, order=order))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    if "q" in asked:
        assert_quantiles(af.quantile(mapped, asked["q"], axis, device=fresh), x, asked["q"], axis)
    else:
        assert_top_k(af.top_k(mapped, asked["k"], axis, device=fresh), x, asked["k"], axis)
    assert fresh.counters.allocated_bytes <= 7 * WINDOW < x.nbytes
    assert fresh.counters.uploaded_bytes < reads * x.nbytes


CHUNKS = ((3, 0, 4), (20, 1, 0, 19), (2, 3))


@pytest.fixture
def long_rows(monkeypatch):
    monkeypatch.setattr(lazy_quantiles, "GATHERED_ROW", 10)


def check_lazy_quantiles(device, dtype, axis, method="linear", keepdims=False):
    x, mask = make("special", (7, 40, 5), dtype), make("ordinary", (40, 1), "bool")
    options = {"method": method, "keepdims": keepdims, "where": mask, "device": device}
    lazy = af.nanquantile(da.from_array(x, CHUNKS), (0.2, 1), axis, **options)
    found = lazy.compute(scheduler="sync")
    assert found.shape == lazy.shape == (2, *x.any(axis, keepdims=keepdims).shape)
    assert_quantiles(found, x, (0.2, 1), axis, method, nan=True, where=mask)


@sweep(8, dtype=DTYPES, axis=(None, 0, 1, (0, 2), ()), keepdims=(False, True))
def test_quantiles_of_blocks_are_exact(long_rows, dtype, axis, keepdims):
    check_lazy_quantiles("numpy", dtype, axis, "nearest" if keepdims else "linear", keepdims)


@sweep(1, long=4, dtype=("int8", "float16", "float32", "uint64"))
@pytest.mark.one_runtime
def test_a_driver_counts_the_digits_of_blocks(device, long_rows, dtype):
    x = make("special", (4, 120), dtype)
    lazy = af.median(da.from_array(x, (4, 40)), 1, device=device)
    assert_quantiles(lazy.compute(), x, 0.5, 1)


@sweep(5, dtype=DTYPES, axis=range(3), k=(0, 1, 5), largest=(True, False))
def test_the_best_of_blocks(dtype, axis, k, largest):
    x = make("ties", (7, 40, 5), dtype)
    lazy = af.top_k(da.from_array(x, CHUNKS), k, axis, largest=largest, device="numpy")
    assert_top_k(dask.compute(*pickle.loads(pickle.dumps(lazy))), x, k, axis, largest)


def test_blocks_are_made_late_and_anew_for_each_digit(long_rows):
    made = []

    def note(block):
        made.append(block.size)
        return block

    x = make("ordinary", (600,), "float32")
    lazy = af.median(da.from_array(x, 30).map_blocks(note, meta=x[:0]), device="numpy")
    assert not any(made)
    assert_quantiles(lazy.compute(), x, 0.5)
    assert sum(made) == 4 * x.size


def test_a_block_that_is_not_as_declared_is_refused():
    wrong = da.ones(8, chunks=4).map_blocks(np.float32, dtype="int32")
    with pytest.raises(af.InvalidValueError, match="its Dask array declares"):
        af.top_k(wrong, 1, device="numpy")[0].compute()


@pytest.mark.long
def test_a_cluster_selects_from_blocks_that_its_workers_hold(long_rows):
    from distributed import Client, LocalCluster

    x = make("ordinary", (50, 9), "int16")
    options = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        held = da.from_array(x, (7, 5)).persist()
        assert_quantiles(af.median(held, 0, device="numpy").compute(), x, 0.5, 0)
        assert_top_k(dask.compute(*af.top_k(held, 9, 0, device="numpy")), x, 9, 0)


def test_empty_blocks_and_empty_arrays():
    x, mask = make("ordinary", (1, 30), "float32"), da.from_array(np.array([True]), ((0, 1),))
    lazy = af.median(da.from_array(x, ((0, 1), (10, 20))), 1, where=mask, device="numpy")
    assert_quantiles(lazy.compute(scheduler="sync"), x, 0.5, 1)
    lazy = af.median(da.ones((2, 0, 40_000), chunks=-1), 0, device="numpy")
    assert lazy.compute(scheduler="sync").shape == (0, 40_000)
