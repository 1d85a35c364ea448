"""Saving to a pipe or to standard output, where the bytes must not mix with the command's lines."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import axisfold as af
from support.command import succeeds
from support.machine import open_device

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no /dev/stdout")
X = np.arange(12, dtype=np.float32).reshape(3, 4)


def run(*arguments, stdout=subprocess.PIPE):
    environment = os.environ | {"PYTHONPATH": str(Path(af.__file__).parents[1])}
    command = [sys.executable, "-m", "axisfold", *map(str, arguments)]
    process = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment)
    assert process.returncode == 0, process.stderr
    return process


@pytest.fixture
def reduce(tmp_path):
    np.save(tmp_path / "x.npy", X)
    return "reduce", "sum", tmp_path / "x.npy", "--axis", "0", "--device", "numpy", "--check", "-o"


@pytest.fixture
def saved():
    np.save(file := io.BytesIO(), X.sum(axis=0))
    return file.getvalue()


def test_standard_output_is_a_pipe(reduce, saved):
    process = run(*reduce, "/dev/stdout")
    assert process.stdout == saved
    assert b"check passed" in process.stderr


def test_standard_output_appends_to_a_file(reduce, saved, tmp_path):
    (log := tmp_path / "log").write_bytes(b"before")
    with log.open("ab") as file:
        run(*reduce, "/dev/stdout", stdout=file)
    assert log.read_bytes() == b"before" + saved


def test_another_pipe_leaves_the_lines_on_standard_output(reduce, saved):
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe:
        with open(writer, "wb"):
            assert "check passed" in succeeds(*reduce, f"/dev/fd/{writer}")
        assert pipe.read() == saved


def test_bench_prints_only_json(request):
    device = open_device(request.config.option.devices.split(",")[0]).name
    process = run(
        "bench", "--only", "mobilenetv3-se-nchw", "--device", device, "--json", "/dev/stdout"
    )
    assert [row["name"] for row in json.loads(process.stdout)] == ["mobilenetv3-se-nchw"]
    assert b"GB/s" in process.stderr
