"""TIFF, HDF5 and Zarr as the command's input."""

import sys
from pathlib import Path

import h5py
import numcodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from axisfold.api import disk_arrays
from support.command import fails, run, succeeds

X = np.random.default_rng(0).integers(0, 60000, (6, 32, 48)).astype(np.uint16)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 2 * X[0].nbytes)


def result_of(*arguments):
    succeeds("reduce", *arguments, "-o", "out.npy")
    return np.load("out.npy")


def tiff(**how):
    return lambda path: tifffile.imwrite(path, X, **how)


def appended(path):
    for frame in X:
        tifffile.imwrite(path, frame, append=True)


def from_pillow(path):
    first, *rest = map(Image.fromarray, X)
    first.save(path, "TIFF", save_all=True, append_images=rest)


def with_pyramid(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(X, subifds=1, tile=(16, 16))
        file.write(X[:, ::2, ::2], subfiletype=1, tile=(16, 16))


def hdf5(dtype="u2", userblock_size=None, **how):
    def save(path):
        with h5py.File(path, "w", userblock_size=userblock_size) as file:
            file.create_dataset("entry/data", data=X.astype(dtype), **how)

    return save


def zarr_store(dtype="u2", **how):
    return lambda path: zarr.create_array(path, data=X.astype(dtype), chunks=(4, 16, 16), **how)


TIFFS = {
    "plain": tiff(),
    "big-endian BigTIFF": tiff(byteorder=">", bigtiff=True),
    "compressed": tiff(compression="zlib", predictor=True, rowsperstrip=5, byteorder=">"),
    "tiled": tiff(tile=(16, 16)),
    "ImageJ": tiff(imagej=True, byteorder=">", metadata={"axes": "ZYX"}),
    "ImageJ with one directory": tiff(imagej=True, truncate=True),
    "OME": tiff(ome=True, compression="zlib"),
    "OME pyramid": with_pyramid,
    "appended": appended,
    "Pillow": from_pillow,
}
HDF5S = {
    "contiguous": hdf5(),
    "gzip, big-endian": hdf5(">u2", chunks=(4, 16, 16), compression="gzip", shuffle=True),
    "user block": hdf5(userblock_size=1024, compression="lzf"),
}
ZARRS = {
    "Zarr 3": zarr_store(),
    "shards": zarr_store(shards=(8, 32, 32)),
    "Zarr 2": zarr_store(">u2", zarr_format=2, order="F"),
    "group": zarr_store(name="a/0"),
}
SAVERS = TIFFS | HDF5S | ZARRS


@pytest.mark.parametrize("kind", SAVERS)
def test_as_users_save_them(kind):
    SAVERS[kind]("DATA.X")
    np.testing.assert_array_equal(result_of("argmax", "DATA.X", "--axis", 0), X.argmax(0))


def test_pages_larger_than_a_block(monkeypatch):
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", X[0].nbytes // 2)
    TIFFS["compressed"]("x.tif")
    np.testing.assert_array_equal(result_of("max", "x.tif", "--axis", 2), X.max(2), strict=True)


def test_a_hyperstack_and_a_colour_image_keep_their_axes():
    tifffile.imwrite("x.tif", stack := X.reshape(3, 2, 32, 48), imagej=True)
    np.testing.assert_array_equal(result_of("max", "x.tif", "--axis", 0), stack.max(0))
    Image.fromarray(colours := X.reshape(64, 48, 3).astype(np.uint8)).save("x.tif")
    np.testing.assert_array_equal(result_of("sum", "x.tif", "--axis", "0,1"), colours.sum((0, 1)))


@pytest.mark.parametrize("share", [0.001, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("kind", TIFFS | HDF5S)
def test_a_cut_file_is_refused(kind, share):
    SAVERS[kind](path := Path("data"))
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    assert fails("reduce", "max", path, "--axis", 0, "-o", "out.zarr").startswith("error: data ")
    assert list(Path().iterdir()) == [path]


@pytest.mark.parametrize("name", ["c/1/1/2", "zarr.json"])
def test_a_cut_store_is_refused(name):
    zarr_store()("x.zarr")
    path = Path("x.zarr", name)
    path.write_bytes(path.read_bytes()[:99])
    assert "x.zarr cannot be read" in fails("reduce", "max", "x.zarr", "-o", "out.h5")
    assert list(Path().iterdir()) == [Path("x.zarr")]


def test_keys_of_hdf5():
    with h5py.File("x.h5", "w") as file:
        file.update({"raw/x": X, "mask": X > 999, "title": "cells", "dt": 0.5})
        file.update({"link": h5py.SoftLink("/raw"), "broken": h5py.SoftLink("/gone")})
        file["none"] = h5py.Empty("f4")
    for key in ((), ("--key", "raw"), ("--key", "broken"), ("--key", "dt/x"), ("--key", "")):
        assert "--key: 'dt', 'mask', 'none', 'raw/x', 'title'" in fails(
            "reduce", "sum", "x.h5", *key
        )
    for key in ("raw/x", "/raw/x", "link/x"):
        assert result_of("sum", "x.h5", "--key", key, "--where-key", "mask") == X[X > 999].sum()
    assert result_of("sum", "x.h5", "--key", "dt") == 0.5
    assert "not supported" in fails("reduce", "sum", "x.h5", "--key", "title")
    assert "no values for 'none'" in fails("reduce", "sum", "x.h5", "--key", "none")


@pytest.mark.parametrize("version", [2, 3])
def test_keys_of_zarr(version):
    group = zarr.create_group("x.zarr", zarr_format=version)
    group.create_array("raw/0", data=X)
    group.create_array("names", shape=2, dtype=str)
    Path("x.zarr/.DS_Store").touch()
    for key in ((), ("--key", "raw"), ("--key", "gone")):
        assert "--key: 'names', 'raw/0'" in fails("reduce", "sum", "x.zarr", *key)
    assert (
        result_of("sum", "x.zarr", "--key", "/raw/0") == result_of("sum", "x.zarr/raw/0") == X.sum()
    )
    assert "not supported" in fails("reduce", "sum", "x.zarr", "--key", "names")


def test_keys_of_tiff():
    tiff()("x.tif")
    assert "leave out --key" in fails("reduce", "sum", "x.tif", "--key", "a")
    tifffile.imwrite("x.tif", X[0, :9], append=True)
    assert "--key: '0', '1'" in fails("reduce", "sum", "x.tif")
    assert result_of("sum", "x.tif", "--key", 1) == X[0, :9].sum()


def test_conversions_and_the_check():
    hdf5()("x.h5")
    options = ("--dtype", "float32", "--where", "x.h5", "--where-dtype", "bool", "--check")
    found = result_of("sum", "x.h5", "--axis", 0, *options)
    np.testing.assert_array_equal(found, X.sum(0, np.float32), strict=True)


def test_packed_values_get_a_warning():
    with h5py.File("x.nc", "w") as file:
        file.create_dataset("t", data=X).attrs.update(scale_factor=0.1, _FillValue=np.nan)
    status, _, err = run("reduce", "max", "x.nc")
    assert status == 0 and "'t' is read as stored, without its scale_factor;" in err


def test_an_unknown_filter_is_named():
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x", (9,), "u2", compression=32008, allow_unknown_filter=True)
    assert "filter 32008" in fails("reduce", "max", "x.h5")


def test_zarr_loads_no_pickle():
    zarr_store(zarr_format=2, filters=[numcodecs.Pickle()])("x.zarr")
    assert "pickle" in fails("reduce", "max", "x.zarr")


@pytest.mark.parametrize(
    ("kind", "module", "extra"),
    [("plain", "tifffile", "tiff"), ("contiguous", "h5py", "hdf5"), ("Zarr 3", "zarr", "zarr")],
)
def test_a_missing_extra(kind, module, extra, monkeypatch):
    SAVERS[kind]("data")
    monkeypatch.setitem(sys.modules, module, None)
    assert f"needs the {extra} extra" in fails("reduce", "max", "data")
