"""h5py, Zarr and xarray arrays, with blocks so small that a small array has many."""

from collections import Counter

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

import axisfold as af
from axisfold.api import disk_arrays

SHAPE, CHUNKS = (12, 20, 14), (5, 8, 7)
X = np.random.default_rng(0).integers(-99, 99, SHAPE).astype(np.float32)
MASK = X % 3 == 0
DIMENSIONS = ("t", "y", "x")
ACCURACY = {"rtol": 1e-5, "atol": 1e-5}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 2400)
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")


@pytest.fixture
def stored(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        yield lambda values, **how: file.create_dataset(str(len(file)), data=values, **how)


class CountingStore(zarr.storage.MemoryStore):
    def __init__(self):
        super().__init__()
        self.reads = Counter()

    async def get(self, key, *arguments, **options):
        self.reads[key] += 1
        return await super().get(key, *arguments, **options)


def counted(values, chunks=CHUNKS):
    store = CountingStore()
    x = zarr.create_array(store, data=values, chunks=chunks, compressors=None)
    store.reads.clear()
    return x, store.reads


def check(found, expected):
    for own, wanted in zip(
        *(x if type(x) is tuple else (x,) for x in (found, expected)), strict=True
    ):
        assert type(own) is type(wanted)
        np.testing.assert_allclose(own, wanted, **ACCURACY, strict=True)


@af.fuse
def standardized(x):
    return (x - x.mean(0)) / x.std(0)


@af.fuse
def summary(x):
    return np.abs(x).max(), (x * x).sum(1)


#: Each with its passes over the data.
CALLS = {
    "projection": (lambda x: af.max(x, axis=0), 1),
    "stats": (lambda x: af.stats(x, ("argmin", "std"), axis=(0, 2), keepdims=True), 1),
    "scalar": (lambda x: af.mean(x), 1),
    "no axis": (lambda x: af.max(x, axis=(), dtype="float16"), 1),
    "mask": (lambda x: af.sum(x, axis=1, where=MASK[0]), 1),
    "weights": (lambda x: af.average(x, axis=1, weights=np.arange(20, dtype="f4")), 1),
    "itself": (lambda x: af.vecdot(x, x), 1),
    "number": (lambda x: af.sum(x, where=np.True_), 1),
    "histogram": (lambda x: af.histogram(x, 9, (-50, 50), axis=(0, 2)), 1),
    "own range": (lambda x: af.histogram(x, 9), 2),
    "scan": (lambda x: af.cumsum(x, axis=1), 1),
    "flat scan": (lambda x: af.cumsum(x), 1),
    "top_k": (lambda x: af.top_k(x, 3, axis=0), 1),
    "short rows": (lambda x: af.quantile(x, [0.1, 0.9], axis=(0, 1)), 1),
    "median": (lambda x: af.median(x, axis=0, where=MASK), 1),
    "softmax": (lambda x: af.softmax(x, axis=2), 1),
    "two passes": (standardized, 2),
    "fused": (summary, 1),
    "plan": (lambda x: af.plan("sum", SHAPE, "float32", 1)(x), 1),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_chunk_is_read_once_a_pass(name):
    (call, passes), (x, reads) = CALLS[name], counted(X)
    check(call(x), call(X))
    assert len(reads) == 18 and set(reads.values()) == {passes}


@pytest.mark.one_runtime
def test_on_a_device(device, stored):
    x = stored(X.astype(">f4"), chunks=CHUNKS, compression="gzip")
    check(af.stats(x, ("max", "argmax"), axis=0, device=device), (X.max(0), X.argmax(0)))


def test_a_long_row_is_read_once_for_each_digit():
    values = np.random.default_rng(1).integers(0, 60000, 70000).astype(np.uint16)
    x, reads = counted(values, (10000,))
    assert af.median(x) == np.median(values)
    assert set(reads.values()) == {2}


def test_a_median_across_planes_reads_each_once():
    x, reads = counted(X, (1, 20, 14))
    check(af.median(x, axis=0), np.median(X, axis=0))
    assert set(reads.values()) == {1}


@pytest.mark.parametrize(
    "how",
    [{"zarr_format": 2, "order": "F"}, {"shards": (10, 16, 14)}, {"shards": (5, 8, 14)}],
    ids=str,
)
def test_kinds_of_zarr(how):
    x = zarr.create_array({}, data=X, chunks=CHUNKS, **how)
    check(af.argmax(x, axis=1), X.argmax(1))


def test_no_read_is_much_over_a_block(stored, monkeypatch):
    sizes, read = [], h5py.Dataset.__getitem__

    def measured(*arguments):
        sizes.append((block := read(*arguments)).nbytes)
        return block

    monkeypatch.setattr(h5py.Dataset, "__getitem__", measured)
    check(af.sum(stored(X), axis=0), X.sum(0))
    assert sum(sizes) == X.nbytes and max(sizes) <= disk_arrays.BLOCK_BYTES


def test_operands_in_other_chunks(stored):
    (x, reads), (mask, mask_reads) = counted(X), counted(MASK, (2, 20, 3))
    check(af.sum(x, axis=0, where=mask), X.sum(0, where=MASK))
    assert {*reads.values(), *mask_reads.values()} == {1}
    check(af.vecdot(X[0, 0], stored(X)), np.vecdot(X[0, 0], X))
    labels = np.abs(X).astype(np.int32)
    sums = np.bincount(labels.ravel(), X.ravel()).astype(np.float32)
    check(af.bincount(stored(labels, chunks=CHUNKS), stored(X)), sums)


@pytest.mark.parametrize("chunks", [None, {}], ids=["lazy", "dask"])
def test_xarray_decodes_and_stays_lazy(tmp_path, chunks):
    encoding = {"chunksizes": CHUNKS, "dtype": "int16", "scale_factor": 0.5, "_FillValue": -999}
    values = np.where(MASK, np.nan, X).astype(np.float64)
    dataset = xr.Dataset({"v": (DIMENSIONS, values)})
    dataset.to_netcdf(tmp_path / "x.nc", engine="h5netcdf", encoding={"v": encoding})
    with xr.open_dataset(tmp_path / "x.nc", engine="h5netcdf", chunks=chunks) as opened:
        check(af.nansum(opened.v, axis=0), np.nansum(values, 0))
        part = opened.v.isel(t=slice(1, None), x=3).T
        check(af.nansum(part, axis=0), np.nansum(values[1:, :, 3], 1))
        assert not opened.v.variable._in_memory


@pytest.mark.parametrize("scheduler", [None, "threads"])
def test_xarray_over_dask_makes_each_block_once(scheduler):
    x, reads = counted(X)
    wrapped = xr.DataArray(da.from_array(x, CHUNKS, name=False), dims=DIMENSIONS) + 1
    with dask.config.set(scheduler=scheduler):
        check(af.stats(wrapped, ("min", "sum"), axis=0), ((X + 1).min(0), (X + 1).sum(0)))
    assert set(reads.values()) == {1}


def test_out(stored):
    out = np.zeros(SHAPE[1:], np.float32)
    assert af.max(stored(X, chunks=CHUNKS), axis=0, out=out) is out
    np.testing.assert_array_equal(out, X.max(0))
    values, indices = X.copy(), np.full(SHAPE[1:], -7)
    values[:, -1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        af.nanargmax(stored(values, chunks=CHUNKS), axis=0, out=indices)
    assert (indices == -7).all()


def test_small_scalar_and_empty_datasets(stored):
    for values in (X[0, 0], X[0, 0, 0], X[:0]):
        check(af.sum(stored(values)), values.sum())


def test_mistakes_read_nothing(stored):
    x, reads = counted(X)
    with pytest.raises(af.AxisError):
        af.sum(x, axis=3)
    with pytest.raises(ValueError, match="out has shape"):
        af.sum(x, axis=0, out=np.zeros(3, np.float32))
    assert not reads
    with pytest.raises(TypeError, match="S8"):
        af.sum(stored(np.zeros(SHAPE, "S8")))


def test_fused_views_and_dependent_reductions(stored):
    @af.fuse
    def busy(x):
        scaled = x / np.abs(x).max(0)
        centred = scaled - scaled.mean(0)
        return centred[1:].T, (centred * centred).reshape(12, 10, 2, 14).sum((0, 2))

    check(busy(stored(X, chunks=CHUNKS)), busy(X))
