"""Bundles of reductions in both example hosts."""

import json
import re
import shutil

import numpy as np
import pytest

import axisfold as af
from export.cases import CASES, LONG_CASES, RECORD, read_manifest
from export.hosts import assert_runs
from export.paths import STORED


@pytest.mark.parametrize(
    "name", [*CASES, *(pytest.param(name, marks=pytest.mark.long) for name in LONG_CASES)]
)
def test_a_new_bundle_runs(host, name, tmp_path):
    (CASES | LONG_CASES)[name].export(host.target, tmp_path)
    assert_runs(host, tmp_path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_bundle_runs(host, version):
    folder = STORED / f"v{version}" / host.target
    assert read_manifest(folder)["version"] == version
    assert_runs(host, folder)


def test_a_stored_bundle_with_dimensions_runs(host):
    folder = STORED / "v2-dimensions" / host.target
    assert any(variant["resources"] for variant in read_manifest(folder)["variants"])
    assert_runs(host, folder, {"m": 2, "n": 20_001})


@pytest.mark.parametrize("mask", [None, (3, 2500)])
def test_a_bundle_in_pieces_runs(host, mask, tmp_path):
    device = af.device("numpy").restricted("vulkan-baseline", binding_bytes=4096)
    where = mask and af.Spec(mask, "bool")
    plan = af.plan("sum", (3, 2500), "float32", 1, where=where, device=device)
    plan.export(tmp_path, host.target)
    dispatches = read_manifest(tmp_path)["dispatches"]
    assert any(window["offset"] for each in dispatches for window in each["bindings"])
    assert_runs(host, tmp_path)


@pytest.fixture
def copy(host, tmp_path):
    return shutil.copytree(STORED / "v1" / host.target, tmp_path / "copy")


def test_a_wrong_value_fails_the_check(host, copy):
    records = np.fromfile(copy / "test-result0.bin", RECORD)
    records["low"][-1] = records["high"][-1] = records["high"][-1] + 1
    records.tofile(copy / "test-result0.bin")
    message = host.check(copy)
    assert message.startswith("error: result 0 has") and f"byte {records['offset'][-1]}" in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(version=3), "version 3"),
        (lambda manifest: manifest.update(target="opencl"), "--target"),
        (
            lambda manifest: manifest["requires"]["limits"].update(shared_bytes=1 << 30),
            "shared_bytes|StorageSize",
        ),
        (lambda manifest: manifest["test"].update(input="absent.bin"), "absent.bin"),
    ],
    ids=["newer", "target", "limit", "file"],
)
def test_a_bundle_that_cannot_run_is_refused(host, copy, change, cause):
    manifest = read_manifest(copy)
    change(manifest)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    assert re.fullmatch(f"error: .*({cause}).*", host.check(copy))
