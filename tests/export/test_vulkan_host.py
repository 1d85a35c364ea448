"""What only the C host does."""

import pytest

from export.cases import CASES, Case
from export.hosts import assert_runs
from support.machine import open_device


def test_the_c_host_names_the_input_that_is_wrong(native, tmp_path):
    Case("vecdot", (2, 3), (1,), "serial", flags=("--other", "3")).export("vulkan", tmp_path)
    x, result = tmp_path / "x.bin", tmp_path / "result.bin"
    x.write_bytes(bytes(24))
    assert "2 inputs, then for each of its 1 results" in native.check(tmp_path, x, result)
    assert "the input other has 24 bytes" in native.check(tmp_path, x, x, result)
    assert x.read_bytes() == bytes(24) and not result.exists()


def test_float64_runs_on_vulkan(native, tmp_path):
    if not open_device("vulkan").limits.float64:
        pytest.skip("this GPU has no float64")
    manifest = Case("var", (3, 200), (1,), "workgroup", "float64").export("vulkan", tmp_path)
    assert manifest["requires"]["features"] == ["float64"]
    assert_runs(native, tmp_path)


def test_arguments_too_long_to_push_run_on_vulkan(native, tmp_path):
    (shader,) = CASES["interleaved"].export("vulkan", tmp_path)["shaders"]
    assert shader["arguments"]["passed_as"] == "uniform-buffer"
    assert native.check(tmp_path).startswith("ok: ")
