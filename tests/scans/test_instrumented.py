"""Scans under tools that watch the kernels, with other subgroup sizes, and in other hosts."""

import json

import pytest

import axisfold as af
from export.conftest import site  # noqa: F401
from export.test_hosts import Browser
from reductions.test_instrumented import (  # noqa: F401
    VALIDATION,
    assert_silent,
    oclgrind,
    validated_device,
)
from support.machine import open_device
from support.processes import run_python

#: Teams that loop along rows and columns, splits, chunks, shared words and textures.
CASES = [
    {"shape": (3, 5003), "axis": 1, "strategy": "workgroup", "schedule": 1},
    {"shape": (301, 21), "axis": 0, "strategy": "workgroup", "of": "float16", "reverse": True},
    {"shape": (2, 2051), "axis": 1, "strategy": "split", "op": "cumprod", "exclusive": True},
    {"shape": (5, 700), "view": "transposed", "limits": {"binding_bytes": 8192}},
    {"shape": (9, 14, 3), "axis": 1, "layout": "image"},
]


def replay(name, cases, **environment):
    output = run_python("-m", "scans.checks", name, *map(json.dumps, cases), **environment)
    assert f"{len(cases)} passed" in output
    return output


@pytest.mark.runtime("opencl")
def test_oclgrind_finds_no_race_and_no_stray_access(oclgrind, long):  # noqa: F811
    assert_silent(oclgrind(CASES if long else CASES[:3], replay))


@pytest.mark.long
@pytest.mark.runtime("vulkan")
def test_vulkan_validation(validated_device):  # noqa: F811
    assert_silent(replay(validated_device, CASES, **VALIDATION))


@pytest.mark.long
@pytest.mark.runtime("webgpu")
def test_subgroups_of_four():
    cases = [each | {"strategy": "subgroup"} for each in CASES[:3]]
    replay(open_device("webgpu").name, cases, LP_NATIVE_VECTOR_WIDTH="128")


@pytest.mark.parametrize(
    ("op", "shape", "profile", "strategy"),
    [
        ("cumsum", (2, 5000), "apple", "split"),
        pytest.param("cumsum", (2, 40_000), "webgpu-baseline", None, marks=pytest.mark.long),
        pytest.param("cumprod", (300, 3), "webgpu-baseline", "serial", marks=pytest.mark.long),
    ],
)
def test_a_bundle_runs_in_a_browser(site, tmp_path, op, shape, profile, strategy):  # noqa: F811
    device = af.device("numpy").restricted(profile, binding_bytes=1 << 16)
    where = {"profile": profile} if strategy else {"device": device}
    plan = af.plan(op, shape, "float32", 1, exclusive=True, strategy=strategy, **where)
    plan.export(tmp_path, "wgsl")
    assert Browser(site).check(tmp_path) == "ok: 256 values are right"
