"""Bundles of the two targets that have no example host, run from their manifests alone."""

import numpy as np
import pytest

import axisfold as af
from export.cases import CASES, LONG_CASES, RECORD, read_manifest
from export.hosts import assert_passes_its_test, assert_runs
from support.command import succeeds

#: Neither target's default profile has subgroups.
WITHOUT_SUBGROUPS = [name for name, x in (CASES | LONG_CASES).items() if x.strategy != "subgroup"]


def long_unless(is_quick, *arguments):
    return pytest.param(*arguments, marks=[] if is_quick else pytest.mark.long)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("gles", marks=pytest.mark.runtime("opengl")),
        pytest.param("opencl", marks=pytest.mark.runtime("opencl")),
    ],
)
def host(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "name", [long_unless(name == "texture-array", name) for name in WITHOUT_SUBGROUPS]
)
def test_a_reduction(host, name, tmp_path):
    (CASES | LONG_CASES)[name].export(host.target, tmp_path)
    assert_runs(host, tmp_path)


@pytest.mark.parametrize(
    ("call", "version"),
    [
        ("histogram --shape 901 --bins 30 --range 0,1", 2),
        long_unless(False, "softmax --shape 9x197 --dtype float16", 1),
        long_unless(False, "layer_norm --shape 5x2001 --weight 2001 --strategy split", 2),
        long_unless(False, "rms_norm --shape 2x7x5x10 --axis 1 --layout executorch-channels", 1),
        long_unless(False, "cumsum --shape 2x40000 --axis 1 --reverse", 1),
        long_unless(False, "median --shape 2x70 --axis 1 --strategy split", 2),
        long_unless(False, "top_k --shape 3x301 --k 130 --strategy split", 1),
    ],
)
def test_a_function_by_name(host, call, version, tmp_path):
    succeeds("export", *call.split(), "--target", host.target, "-o", tmp_path)
    manifest = read_manifest(tmp_path)
    assert manifest["version"] == version
    assert "histogram" not in call or manifest["resources"][-1]["role"] == "constant"
    assert_passes_its_test(host, tmp_path)


def test_bindings_with_offsets(host, tmp_path):
    device = af.device("numpy").restricted("gles-baseline", binding_bytes=4096)
    af.plan("max", (9, 256), "int32", 1, strategy="serial", device=device).export(
        tmp_path, host.target
    )
    dispatches = read_manifest(tmp_path)["dispatches"]
    assert any(window["offset"] for each in dispatches for window in each["bindings"])
    assert_runs(host, tmp_path)


def test_a_wrong_value_fails_the_check(host, tmp_path):
    CASES["serial"].export(host.target, tmp_path)
    records = np.fromfile(tmp_path / "test-result0.bin", RECORD)
    records["low"][-1] = records["high"][-1] = records["high"][-1] + 1
    records.tofile(tmp_path / "test-result0.bin")
    with pytest.raises(AssertionError, match=r"test-result0\.bin"):
        host.check(tmp_path)
