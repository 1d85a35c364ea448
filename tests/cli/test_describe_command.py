"""`axisfold describe`."""

import json
import os
import sys

import h5py
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from axisfold.api import disk_arrays
from axisfold.cli.main import main
from support.command import fails, succeeds

CLEAN = np.random.default_rng(0).normal(5, 2, (40, 50, 3)).astype(np.float32)
DIRTY = CLEAN.copy()
DIRTY[:7, 0, 0], DIRTY[1, 1:3, 1], DIRTY[2, 2, 1] = np.nan, np.inf, -np.inf


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")


def described(*arguments):
    return json.loads(succeeds("describe", *arguments, "--json"), parse_constant=pytest.fail)


def check(found, x, axis=None, rtol=1e-5):
    assert (found["shape"], found["dtype"]) == (list(x.shape), x.dtype.name)
    x = x.astype(np.float64)
    assert found["nan"] == np.isnan(x).sum(axis).tolist()
    assert found["inf"] == np.isinf(x).sum(axis).tolist()
    finite = np.where(np.isfinite(x), x, np.nan)
    for name in ("min", "max", "mean", "std", "median"):
        np.testing.assert_allclose(found[name], getattr(np, f"nan{name}")(finite, axis), rtol)
    assert list(found["percentiles"]) == ["1", "5", "25", "50", "75", "95", "99"]
    for q, values in found["percentiles"].items():
        np.testing.assert_allclose(values, np.nanpercentile(finite, int(q), axis), rtol)
    edges, counts = found["histogram"]["edges"], np.array(found["histogram"]["counts"])
    assert counts.sum(-1).tolist() == np.isfinite(x).sum(axis).tolist()
    totals = counts.reshape(-1, len(edges) - 1).sum(0)
    np.testing.assert_array_equal(totals, np.histogram(x[np.isfinite(x)], edges)[0])


@pytest.mark.parametrize("axis", [None, (0, 1), 2])
@pytest.mark.parametrize("x", [CLEAN, DIRTY], ids=["clean", "dirty"])
def test_figures(x, axis):
    np.save("x.npy", x)
    (found,) = described("x.npy", "--axis", axis)
    check(found, x, axis)


@pytest.mark.long
def test_on_a_device(device):
    np.save("x.npy", DIRTY)
    check(*described("x.npy", "--device", device.name), DIRTY)


def test_streamed(monkeypatch):
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 8000)
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x", data=DIRTY.astype(">f4"), chunks=(8, 50, 3))
    check(*described("x.h5", "--axis", "0,1"), DIRTY, (0, 1))


def test_a_model_has_a_row_for_each_array():
    arrays = {
        "half": DIRTY.astype(np.float16),
        "brain": DIRTY.astype(ml_dtypes.bfloat16),
        "mask": CLEAN > 4,
        "bytes": np.arange(-128, 128).astype(np.int8),
        "step": np.array(7),
        "ones": np.ones(5, np.float32),
        "[red]\x1b[2J\n": np.float32([1, np.nextafter(np.float32(1), 2)]),
    }
    safetensors.numpy.save_file(arrays, "model.safetensors")
    found = {each["name"]: each for each in described("model.safetensors")}
    assert found.keys() == arrays.keys()
    for name, x in arrays.items():
        check(found[name], x, rtol=2**-8 if x.itemsize == 2 else 1e-5)
    assert found["bytes"]["histogram"]["counts"] == [16] * 16
    _, *rows = succeeds("describe", "model.safetensors").splitlines()
    assert {row.split()[0] for row in rows} == {*list(arrays)[:-1], r"[red]\x1b[2J\n"}
    assert [each["name"] for each in described("model.safetensors", "--key", "step")] == ["step"]


@pytest.mark.parametrize("x", [np.zeros((0, 3)), np.float32([np.nan, np.inf])], ids=str)
def test_no_finite_elements(x):
    np.save("x.npy", x)
    (found,) = described("x.npy")
    assert found["nan"] == found["inf"] == x.size // 2
    assert {found[name] for name in ("min", "std", "median", "histogram")} == {None}
    assert "mean    -" in succeeds("describe", "x.npy")
    assert "median" in succeeds("describe", "x.npy", "--axis", -1)


def test_the_ends_of_a_dtype():
    np.savez("x.npz", a=np.uint64([0, 2**64 - 1]), b=np.float64([-1.7e308, 1.7e308]))
    for found, ends in zip(described("x.npz"), ([0, 2**64 - 1], [-1.7e308, 1.7e308]), strict=True):
        assert [found["min"], found["max"]] == ends
        assert found["histogram"]["counts"] == [1, *[0] * 14, 1]


def test_the_histogram_is_drawn():
    np.save("x.npy", np.uint8([3, 3, 3, 3, 5]))
    lines = [line.split() for line in succeeds("describe", "x.npy").splitlines()]
    assert ["median", "3"] in lines and ["mean", "3.4"] in lines
    assert lines[-3:] == [["3", "3", "4", "█" * 40], ["4", "4", "0"], ["5", "5", "1", "█" * 10]]


def test_a_long_table_loses_its_middle():
    np.save("x.npy", CLEAN)
    _, _, *rows = succeeds("describe", "x.npy", "--axis", 2).splitlines()
    assert [rows[n].split()[0] for n in (0, 32, -1)] == ["0,0", "...", "39,49"]


def test_arrays_that_cannot_be_described_are_named():
    with h5py.File("x.h5", "w") as file:
        file.update({"x": CLEAN, "title\x1b": "cells", "dt": 0.5, "none": h5py.Empty("f4")})
    skipped = [each["name"] for each in described("x.h5", "--axis", "0,1") if "skipped" in each]
    assert skipped == ["dt", "none", "title\x1b"]
    assert r"skipped title\x1b: dtype" in succeeds("describe", "x.h5")
    assert "not supported" in fails("describe", "x.h5", "--key", "title\x1b")
    assert "no array of x.h5" in fails("describe", "x.h5", "--axis", 5)
    assert "--key: " in fails("describe", "x.h5", "--key", "y")


def test_a_terminal_gets_a_progress_bar(monkeypatch, capsys):
    np.savez("[red]x.npz", a=CLEAN, b=CLEAN)
    screen, terminal = os.openpty()
    with open(terminal, "w") as stderr, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        monkeypatch.setenv("TERM", "xterm")
        assert main(["describe", "[red]x.npz", "--json"]) == 0
        print("done", file=stderr, flush=True)
        text = b""
        while b"done" not in text:
            text += shown.read(1 << 16)
    assert b"Describing [red]x.npz" in text and b"100%" in text
    assert len(json.loads(capsys.readouterr().out)) == 2
