"""`-o` writes what its suffix names, whole or not at all."""

import errno
import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.numpy
import tifffile
import zarr
from PIL import Image

from axisfold.api import dispatch
from support.command import fails, succeeds

X = np.random.default_rng(0).integers(0, 256, (2, 3, 5, 3)).astype(np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")
    np.save("x.npy", X)


def from_hdf5(path):
    with h5py.File(path) as file:
        return {name: each[()] for name, each in file.items()}


def from_png(path):
    with Image.open(path, formats=["PNG"]) as image:
        return np.asarray(image)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


ONE = {
    "out.TIF": tifffile.imread,
    "out.ome.tiff": tifffile.imread,
    "out.png": from_png,
    "out.hdf5": lambda path: from_hdf5(path)["max"],
    "out.zarr": lambda path: zarr.open_array(path)[...],
    "out.dat": np.load,
}
SEVERAL = {
    "out.npz": np.load,
    "out.safetensors": safetensors.numpy.load_file,
    "out.H5": from_hdf5,
    "out.zarr": lambda path: {name: each[...] for name, each in zarr.open_group(path).arrays()},
}


@pytest.mark.parametrize("name", ONE)
@pytest.mark.parametrize(
    "image",
    [X[0], X[0, ..., 0], X[0, ..., :2], X[0, ..., 0] > 99, X[0, ..., 0] * np.uint16(257)],
    ids=["colour", "grey", "with alpha", "bool", "uint16"],
)
def test_one_result(name, image):
    np.save("image.npy", image[None])
    succeeds("reduce", "max", "image.npy", "--axis", 0, "-o", name)
    np.testing.assert_array_equal(ONE[name](name), image, strict=True)


@pytest.mark.parametrize("name", SEVERAL)
@pytest.mark.parametrize("axis", [1, None])
def test_several_results(name, axis):
    succeeds("reduce", "min,argmax", "x.npy", "--axis", axis, "-o", name)
    saved = dict(SEVERAL[name](name))
    assert saved.keys() == {"min", "argmax"}
    np.testing.assert_array_equal(saved["min"], X.min(axis), strict=True)
    np.testing.assert_array_equal(saved["argmax"], X.argmax(axis), strict=True)


def test_several_results_are_printed_by_name():
    out = succeeds("reduce", "min, max", "x.npy", "--check")
    assert out.splitlines()[1:3] == [f"min: {X.min()}", f"max: {X.max()}"]
    assert "by itself" in fails("reduce", "min,median", "x.npy")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("mean --axis 0,3 -o out.png", "PNG cannot hold float32 (3, 5)"),
        ("max --axis 3 -o out.png", "PNG cannot hold uint8 (2, 3, 5)"),
        ("histogram -o out.tif", "TIFF cannot hold int64 (10,)"),
        ("mean --out-dtype bfloat16 -o out.h5", "--out-dtype float32"),
        ("mean --out-dtype bfloat16 -o out.zarr", "--out-dtype float32"),
        ("min,max --axis 0 -o out.tif", "min and max"),
        ("min,max -o out.npy", "min and max"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_any_work(call, message, monkeypatch):
    monkeypatch.delattr(dispatch, "run")
    assert message in fails("reduce", *call.split(), "x.npy")
    assert os.listdir() == ["x.npy"]


@pytest.mark.parametrize(
    ("suffix", "module", "extra"),
    [
        ("png", "PIL.Image", "png"),
        ("tif", "tifffile", "tiff"),
        ("h5", "h5py", "hdf5"),
        ("zarr", "zarr", "zarr"),
    ],
)
def test_a_missing_extra_is_found_first(suffix, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"needs the {extra} extra" in fails("reduce", "max", "gone.npy", "-o", f"out.{suffix}")


@pytest.mark.parametrize("name", ["out.H5", "out.zarr"])
def test_archives_are_replaced_only_by_force(name):
    succeeds("reduce", "min,max", "x.npy", "-o", name)
    before = everything()
    assert "--force" in fails("reduce", "sum,any", "x.npy", "-o", name)
    assert "holds the input" in fails("reduce", "sum", name, "--key", "min", "-o", name, "--force")
    assert everything() == before
    succeeds("reduce", "sum,any", "x.npy", "-o", name, "--force")
    assert SEVERAL[name](name) == {"sum": X.sum(), "any": True}
    assert sorted(os.listdir()) == [name, "x.npy"]


def test_force_deletes_no_other_folder():
    Path("notes.zarr").mkdir()
    Path("notes.zarr/thesis.txt").write_text("years")
    before = everything()
    assert "no Zarr store" in fails("reduce", "sum", "x.npy", "-o", "notes.zarr", "--force")
    assert everything() == before


def test_a_full_disk_leaves_the_old_store(monkeypatch):
    succeeds("reduce", "max", "x.npy", "-o", "out.zarr")
    before, create = everything(), zarr.create_array

    def fill_up(*arguments, **options):
        create(*arguments, **options)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(zarr, "create_array", fill_up)
    assert "No space" in fails("reduce", "min,max", "x.npy", "-o", "out.zarr", "--force")
    assert everything() == before
