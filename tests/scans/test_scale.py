"""Scans of files, a window at a time, and of Dask arrays."""

import tracemalloc

import dask.array
import numpy as np
import pytest

import axisfold as af
from axisfold.engine.run import streaming
from scans.checks import OPTIONS, expect_scan
from support.proxies import Spy, spied_on
from support.sweeps import sweep
from support.values import make_values

WINDOW = 16 << 10
VIEWS = {"plain": lambda x: x, "fortran": np.asfortranarray, "reversed": np.flip}
#: With an empty block, and enough along axis 0 for several levels of merges.
CHUNKS = ((3, 1, 0, 4, 2, 2, 1, 3, 2, 2, 3), (4, 5))


@sweep(1, long=2, view=VIEWS, axis=(None, 0, 1), options=OPTIONS)
def test_a_file_streams_into_a_file_in_one_read(device, tmp_path, monkeypatch, view, axis, options):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", WINDOW)
    monkeypatch.setattr(streaming, "SKIPPED_GAP_BYTES", WINDOW // 256)
    np.save(tmp_path / "x.npy", make_values("ordinary", ["sum"], (320, 256), axis, "float32"))
    x, fresh = VIEWS[view](np.load(tmp_path / "x.npy", mmap_mode="r")), spied_on(device, Spy())
    wanted = expect_scan("cumsum", x, axis, **options)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", x.dtype, wanted.low.shape)
    assert af.cumsum(x, axis, out=out, device=fresh, **options) is out
    wanted.assert_matches(out)
    assert fresh.counters.allocated_bytes <= 5 * WINDOW <= x.nbytes / 4
    assert fresh.counters.uploaded_bytes < 1.2 * x.nbytes


def test_the_numpy_device_holds_no_copy_of_the_result():
    x, out = np.ones((2000, 2000), np.float32), np.empty((2000, 2000), np.float32)
    tracemalloc.start()
    try:
        af.cumsum(x, 0, out=out, device="numpy")
        assert tracemalloc.get_traced_memory()[1] < out.nbytes / 2
    finally:
        tracemalloc.stop()
    assert (out == np.arange(1, 2001)[:, None]).all()


def check_lazy(device, op, of, axis, **options):
    x = make_values("ordinary", [op.removeprefix("cum")], (23, 9), axis, of)
    lazy = getattr(af, op)(dask.array.from_array(x, CHUNKS), axis, device=device, **options)
    assert isinstance(lazy, dask.array.Array)
    expect_scan(op, x, axis, **options).assert_matches(lazy.compute(scheduler="sync"))


@pytest.mark.parametrize("op", ["cumsum", "cumprod"])
@pytest.mark.parametrize("of", ["float16", "float64", "int8", "uint32", "bool"])
def test_dask_blocks_carry_on_from_one_another(op, of):
    for axis, options in zip((None, 0, 0, 1), OPTIONS, strict=True):
        check_lazy("numpy", op, of, axis, **options)
    check_lazy("numpy", op, of, 0, dtype="bool")


@pytest.mark.long
@sweep(1, long=1, op=("cumsum", "cumprod"), of=("float32", "int8"), options=OPTIONS)
def test_dask_blocks_on_a_driver(device, op, of, options):
    check_lazy(device, op, of, 1, **options)


@pytest.mark.long
def test_a_dask_block_in_chunks_starts_from_the_blocks_before(device):
    x = make_values("ordinary", ["sum"], (3000, 3), 0, "float32")
    small = device.restricted(binding_bytes=4096)
    lazy = af.cumsum(dask.array.from_array(x, (1000, 3)), 0, device=small)
    expect_scan("cumsum", x, 0).assert_matches(lazy.compute(scheduler="sync"))


def test_a_product_keeps_its_exponent_from_block_to_block():
    x = dask.array.from_array(np.repeat(np.float32([2.0**-100, 2.0**100]), 40), 8)
    assert af.cumprod(x, device="numpy")[-2:].compute().tolist() == [2.0**-100, 1]


def test_nothing_runs_until_a_lazy_result_is_computed():
    def unreadable(block):
        raise OSError("read")

    x = dask.array.ones(10, chunks=3).map_blocks(unreadable, meta=np.empty(0))
    lazy = af.cumsum(x, device="numpy")
    with pytest.raises(OSError, match="read"):
        lazy.compute()
    assert af.cumsum(x[:0], device="numpy").shape == (0,)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize(
    "chunks", [((0, 2, 0), (300,)), ((1, 0, 1), (0, 9)), ((3, 40_000), (0, 0))]
)
def test_dask_blocks_may_be_empty(chunks, axis):
    x = np.random.default_rng(0).integers(0, 9, tuple(map(sum, chunks)))
    lazy = af.cumsum(dask.array.from_array(x, chunks), axis, device="numpy")
    np.testing.assert_array_equal(lazy.compute(scheduler="sync"), x.cumsum(axis), strict=True)
    assert axis is None or lazy.chunks == chunks
