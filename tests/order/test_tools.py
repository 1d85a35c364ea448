"""Each kernel that selects under Oclgrind, under Vulkan's validation, and in a browser."""

import json
import re

import numpy as np
import pytest

import axisfold as af
from export.cases import read_manifest
from export.conftest import site  # noqa: F401
from export.test_hosts import Browser
from order.checks import assert_quantiles, assert_top_k, make
from reductions import test_instrumented
from reductions.test_instrumented import (  # noqa: F401
    VALIDATION,
    assert_silent,
    oclgrind,
    validated_device,
)
from support.processes import run_python

CASES = [
    {"shape": (5, 9), "axis": 0, "q": 0.5, "of": "uint8"},
    {"shape": (5, 7), "axis": 1, "k": 2, "of": "int8"},
    {"shape": (5, 67), "axis": 1, "q": (0.2, 0.9), "of": "float16", "where": (67,)},
    {"shape": (70, 3), "axis": 0, "q": 0.4, "of": "int16", "strategy": "split"},
    {"shape": (3, 301), "axis": 1, "k": 130, "kind": "ties", "strategy": "split"},
]
LONG_CASES = [
    {"shape": (3, 300), "axis": 1, "q": 0.5, "of": "int64", "limits": {"workgroup_size": 8}},
    {"shape": (2, 301), "axis": 1, "k": 3, "strategy": "serial"},
    {"shape": (5, 6, 7), "axis": 1, "k": 2, "layout": "tflite-texture2d"},
    {"shape": (5, 301), "axis": 0, "q": 0.5, "limits": {"binding_bytes": 4096}},
]


def replay(name, cases, **environment):
    lines = (json.dumps(case | {"discrete": True}) for case in cases)
    output = run_python("-m", "order.checks", name, *lines, **environment)
    assert f"{len(cases)} passed" in output
    return output


@pytest.mark.runtime("opencl")
def test_oclgrind_finds_no_race_and_no_stray_access(oclgrind, monkeypatch, long):  # noqa: F811
    monkeypatch.setattr(test_instrumented, "replay", replay)
    assert_silent(oclgrind(CASES + LONG_CASES * long))


@pytest.mark.runtime("vulkan")
def test_vulkan_validation(validated_device, long):  # noqa: F811
    assert_silent(replay(validated_device, CASES if long else CASES[3:], **VALIDATION))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        pytest.param((5, 9), {"q": 0.3}, marks=pytest.mark.long),
        pytest.param((5, 9), {"k": 2}, marks=pytest.mark.long),
        pytest.param((5, 67), {"q": (0.2, 0.9)}, marks=pytest.mark.long),
        pytest.param((2, 70), {"q": 0.4, "strategy": "split"}, marks=pytest.mark.long),
        ((3, 301), {"k": 130, "strategy": "split"}),
    ],
    ids=str,
)
def test_a_bundle_runs_in_a_browser(site, tmp_path, shape, options):  # noqa: F811
    name, browser = "top_k" if "k" in options else "nanquantile", Browser(site)
    af.plan(name, shape, "float32", 1, profile="webgpu-baseline", **options).export(tmp_path)
    assert re.fullmatch(r"ok: [1-9]\d* values are right", browser.check(tmp_path))
    x = make("special", shape, "float32")
    results = [each for each in read_manifest(tmp_path)["resources"] if each["role"] == "result"]
    found = [
        np.frombuffer(data, each["tensor"]["dtype"]).reshape(each["tensor"]["shape"])
        for data, each in zip(browser.run(tmp_path, {"x": x.tobytes()}), results, strict=True)
    ]
    if "k" in options:
        assert_top_k(found, x, options["k"])
    else:
        assert_quantiles(*found, x, options["q"], 1, nan=True)
