"""Bundles of histograms, whose edges and zeros are constants, in the example hosts."""

import pytest

import axisfold as af
from export.cases import read_manifest
from export.test_hosts import assert_runs, browser, host, native  # noqa: F401

PLANS = {
    "rows": ("histogram", (9, 40), "float16", {"axis": 1, "bins": [-1, 0, 0.5, 3]}),
    "density": ("histogram", (9001,), "float32", {"bins": 30, "range": (0, 1), "density": True}),
    "cache": (
        "bincount",
        (9001,),
        "int32",
        {"length": 5000, "weights": af.Spec((9001,), "float32")},
    ),
}


@pytest.mark.parametrize("name", PLANS)
def test_a_host_runs_a_count(host, name, tmp_path):  # noqa: F811
    *arguments, options = PLANS[name]
    af.plan(*arguments, profile="webgpu-baseline", **options).export(tmp_path, host.target)
    manifest = read_manifest(tmp_path)
    assert manifest["version"] == 2
    assert any(each["role"] == "constant" for each in manifest["resources"])
    assert_runs(host, tmp_path)
