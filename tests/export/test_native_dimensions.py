"""Bundles with dimensions, in the C host and in those for `gles` and `opencl`."""

from functools import partial

import pytest

import axisfold as af
from dimensions.cases import KINDS, draw
from export.cases import read_manifest
from export.hosts import assert_passes_its_test, assert_runs
from export.test_vulkan_refusals import assert_no_edit_upsets
from support.sweeps import sweep

M, N = af.Dim("m", max=3), af.Dim("n", min=2, max=40)
SHORT, LONG = af.Dim("n", min=2, max=7), af.Dim("n", max=70_000)
PROFILES = {"vulkan": "vulkan-baseline", "gles": "gles-baseline", "opencl": "gles-baseline"}
PLANS = {
    "texture": partial(
        af.plan,
        "mean",
        (M, SHORT, 3),
        "uint8",
        1,
        layout="image",
        where=af.Spec((SHORT, 1), "bool"),
    ),
    "variants": partial(af.plan, "argmax", (2, LONG), "float16", 1),
    "volume": partial(af.plan, "max", (2, M, N, 5), "int16", 2, layout="executorch-channels"),
    "stats": partial(af.plan, ("min", "var"), (LONG, M), "float32", 0),
}
FUNCTIONS = {
    "constant": partial(af.plan, "histogram", (LONG,), "float32", bins=30, range=(0, 1)),
    "softmax": partial(af.plan, "softmax", (M, LONG), "float16"),
    "norm": partial(af.plan, "layer_norm", (M, N), "float32", weight=af.Spec((N,), "float32")),
    "scan": partial(af.plan, "cumsum", (2, LONG), "float32", 1, reverse=True),
    "top_k": partial(af.plan, "top_k", (M, N), "float32", k=af.Dim("k", max=8)),
    "median": partial(af.plan, "median", (M, N), "float32", 1),
}


def quick_only(names, *quick):
    return [pytest.param(x, marks=[] if x in quick else pytest.mark.long) for x in names]


@pytest.fixture(
    scope="module",
    params=[
        "native",
        pytest.param("gles", marks=pytest.mark.runtime("opengl")),
        pytest.param("opencl", marks=pytest.mark.runtime("opencl")),
    ],
)
def host(request):
    return request.getfixturevalue(request.param)


def export(make_plan, target, folder, **options):
    make_plan(profile=PROFILES[target]).export(folder, target, **options)
    return read_manifest(folder)


@pytest.mark.parametrize("name", quick_only(PLANS, "texture"))
def test_a_reduction_at_its_tests_extents_and_at_others(host, name, tmp_path):
    manifest = export(PLANS[name], host.target, tmp_path)
    extents = {each["name"]: each["max"] * 5 // 7 for each in manifest["dimensions"]}
    assert_runs(host, tmp_path, extents)


@pytest.mark.parametrize("name", quick_only(FUNCTIONS))
def test_a_function(host, name, tmp_path):
    export(FUNCTIONS[name], host.target, tmp_path)
    assert_passes_its_test(host, tmp_path)


@pytest.mark.long
@sweep(4, kind=KINDS, seed=range(1000))
def test_a_random_plan(host, kind, seed, tmp_path):
    case = draw(kind, seed)
    try:
        export(case.open_plan, host.target, tmp_path)
    except af.UnsupportedError as error:
        pytest.skip(f"{case.text}: {error}")
    assert_passes_its_test(host, tmp_path)


def test_the_c_host_refuses_what_a_real_bundle_cannot_serve(native, tmp_path):
    m, n = af.Dim("m", max=1 << 20), af.Dim("n", max=1 << 20)
    plan = partial(af.plan, "max", (m, n), "float32", 1, strategy="workgroup")
    export(plan, "vulkan", tmp_path, tests=False)
    x, result = tmp_path / "x.bin", tmp_path / "result.bin"
    x.write_bytes(bytes(24))

    def refusal(m, n):
        return native.check(tmp_path, x, result, "--dim", f"m={m}", "--dim", f"n={n}")

    assert refusal(2, 4).endswith("has 24 bytes, but the bundle takes 32 at these extents")
    assert "more than 33554432 elements" in refusal(1 << 20, 33)
    assert native.check(tmp_path) == "error: this bundle has no test vector"
    assert not result.exists()


@pytest.mark.long
@sweep(5, seed=range(1000))
def test_any_edit_of_a_manifest(native, seed, tmp_path):
    export(PLANS["texture"], "vulkan", tmp_path)
    assert_no_edit_upsets(native, tmp_path, seed)
