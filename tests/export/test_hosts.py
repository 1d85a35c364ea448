"""Bundles of reductions in the example hosts."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import axisfold as af
from export.cases import CASES, LONG_CASES, RECORD, Case, check_on_new_input, read_manifest
from export.hosts import assert_passes_its_test
from export.paths import STORED
from support.machine import open_device

RUN_ON_OWN_BUFFER = """async (url) => {
    const {Reduction, loadBundle, requestDevice} = await import("/host/bundle.js");
    const bundle = await loadBundle(url);
    const device = await requestDevice(bundle);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST;
    const input = device.createBuffer({size: bundle.manifest.resources[0].bytes, usage});
    device.queue.writeBuffer(input, 0, Float32Array.of(1, 2, 3, 4, 5, 6));
    const reduction = await Reduction.create(device, bundle, {input});
    const [sums] = await reduction.run();
    const refusal = await reduction.run(new Float32Array(5)).catch((error) => error.message);
    return [[...new Float32Array(sums)], refusal];
}"""

RUN_WITH_OWN_OPERAND = """async (url) => {
    const {Reduction, loadBundle, requestDevice} = await import("/host/bundle.js");
    const bundle = await loadBundle(url);
    const device = await requestDevice(bundle);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST;
    const other = device.createBuffer({size: bundle.manifest.resources[1].bytes, usage});
    device.queue.writeBuffer(other, 0, Float32Array.of(1, 10, 100));
    const x = Float32Array.of(1, 2, 3, 4, 5, 6);
    const attempt = (reduction, data) => reduction.run(data).then(
        ([dots]) => [...new Float32Array(dots)], (error) => error.message);
    const bound = await Reduction.create(device, bundle, {inputs: {other}});
    const plain = await Reduction.create(device, bundle);
    return [
        await attempt(bound, x),
        bound.results.length === 1 && bound.results[0] === bound.resources[2],
        await attempt(plain, x),
        await attempt(plain, {x, y: x}),
        await attempt(plain, {x, other: x}),
        await attempt(plain, {other: Float32Array.of(1, 1, 1)}),
    ];
}"""


def assert_runs(host, folder: Path) -> None:
    assert_passes_its_test(host, folder)
    check_on_new_input(read_manifest(folder), lambda inputs: host.run(folder, inputs))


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


@pytest.mark.parametrize("mask", [None, (3, 2500)])
def test_a_bundle_in_pieces_runs(host, mask, tmp_path):
    device = af.device("numpy").restricted("vulkan-baseline", binding_bytes=4096)
    where = mask and af.Spec(mask, "bool")
    plan = af.plan("sum", (3, 2500), "float32", 1, where=where, device=device)
    plan.export(tmp_path, host.target)
    dispatches = read_manifest(tmp_path)["dispatches"]
    assert any(window["offset"] for each in dispatches for window in each["bindings"])
    assert_runs(host, tmp_path)


def test_the_browser_reads_a_buffer_of_the_pages_own(browser, tmp_path):
    Case("sum", (2, 3), (1,), "serial").export("wgsl", tmp_path)
    sums, refusal = browser.evaluate(RUN_ON_OWN_BUFFER, tmp_path)
    assert (sums, refusal) == ([6, 15], "the input has 20 bytes, but the bundle takes 24")


def test_the_browser_takes_inputs_by_name(browser, tmp_path):
    Case("vecdot", (2, 3), (1,), "serial", flags=("--other", "3")).export("wgsl", tmp_path)
    assert browser.evaluate(RUN_WITH_OWN_OPERAND, tmp_path) == [
        [321, 654],
        True,
        "the input other has no values; pass { other } to run",
        "the bundle has no input y; it takes x, other",
        "the input other has 24 bytes, but the bundle takes 12",
        [6, 15],
    ]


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
