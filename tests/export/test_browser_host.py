"""What only the browser's host does."""

import json
import re
import shutil
import struct

import pytest

import axisfold as af
from dimensions.cases import KINDS, draw
from export.cases import Case, read_manifest
from export.hosts import assert_passes_its_test
from export.paths import STORED
from export.test_vulkan_refusals import edit
from support.sweeps import sweep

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

#: Each of `ATTEMPTS` gives its float32 results, or its error.
TRY_EACH = """async (url) => {
    const {Reduction, loadBundle, requestDevice} = await import("/host/bundle.js");
    const bundle = await loadBundle(url);
    const device = await requestDevice(bundle);
    const {STORAGE, COPY_DST} = GPUBufferUsage;
    const buffer = (size) => device.createBuffer({size, usage: STORAGE | COPY_DST});
    const texture = (...size) => device.createTexture({size, format: "rgba32float", usage: 6});
    const x = Float32Array.from({length: 8}, (_, n) => n);
    const attempt = (options, data) => Reduction.create(device, bundle, options)
        .then((reduction) => reduction.run(data))
        .then(([result]) => [...new Float32Array(result)], (error) => error.message);
    return Promise.all([ATTEMPTS]);
}"""


def assert_outcomes(browser, folder, outcomes):
    script = TRY_EACH.replace("ATTEMPTS", ", ".join(f"attempt({each})" for each in outcomes))
    assert dict(zip(outcomes, browser.evaluate(script, folder), strict=True)) == outcomes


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


def test_memory_may_be_larger_but_not_smaller(browser, tmp_path):
    Case("sum", (2, 4), (1,), "serial").export("wgsl", tmp_path / "buffer")
    outcomes = {
        "{input: buffer(64)}, x": [6, 22],
        "{}, x.buffer": [6, 22],
        "{input: buffer(16)}": "the input is too small: its buffer has 16 bytes, and needs 32",
        "{input: texture(2, 1)}": "the input must be a GPUBuffer",
        "{shapes: {x: [4, 2]}}": "the input x has shape [4, 2], but the bundle takes [2, 4]",
    }
    assert_outcomes(browser, tmp_path / "buffer", outcomes)
    Case("sum", (1, 2, 4), (1,), "serial", layout="image").export("wgsl", tmp_path / "image")
    outcomes = {
        "{input: texture(3, 3)}, x": [4, 6, 8, 10],
        "{input: texture(1, 1)}": "the input is 1x1x1 texels, but the bundle takes 2x1x1",
    }
    assert_outcomes(browser, tmp_path / "image", outcomes)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    shape = af.Dim("m", max=4), af.Dim("n", min=2, max=9000)
    af.plan("sum", shape, "float32", 1, profile="webgpu-baseline").export(folder, "wgsl")
    return folder


@pytest.fixture
def copy(rows, tmp_path):
    return shutil.copytree(rows, tmp_path / "copy")


def test_a_bundle_with_dimensions(browser, rows):
    assert_passes_its_test(browser, rows)
    bounds = "but the bundle takes a whole number from"
    outcomes = {
        "{extents: {m: 2, n: 4}}, x": [6, 22],
        "{shapes: {x: [4, 2]}}, x": [1, 5, 9, 13],
        "{extents: {m: 2, n: 3}}, x": "the input has 32 bytes, but the bundle takes 24",
        "{extents: {m: 2}}": "the dimension n has no extent; give it in { extents }",
        "{extents: {m: 2, n: 4, k: 1}}": "the bundle has no dimension k; it has m, n",
        "{extents: {m: 1.5, n: 4}}": f"the dimension m is 1.5, {bounds} 1 to 4",
        "{shapes: {x: [2, 1]}}": f"the dimension n is 1, {bounds} 2 to 9000",
    }
    assert_outcomes(browser, rows, outcomes)


@pytest.mark.long
@sweep(8, kind=KINDS, seed=range(1000))
def test_a_random_plan_with_dimensions(browser, kind, seed, tmp_path):
    case = draw(kind, seed)
    try:
        case.open_plan(profile="webgpu-baseline").export(tmp_path, "wgsl")
    except af.UnsupportedError as error:
        pytest.skip(f"{case.text}: {error}")
    assert_passes_its_test(browser, tmp_path)


def test_each_operator_in_the_browser(browser, copy):
    low, high = struct.unpack("<2I", struct.pack("<d", 1 / 7))
    values = [
        (["-", ["+", ["*", "n", 1 << 40], 3], 1], (4 << 40) + 2),
        (["//", -15, "n"], -4),
        (["%", -15, "n"], 1),
        (["pow", 2, "n"], 16),
        (["min", "n", ["max", "m", 3]], 3),
        (["+", ["<=", "n", 4], ["*", 2, ["<=", "n", 3]]], 1),
        (["==", "n", 3], 0),
        *((["bit_length", each], each.bit_length()) for each in (0, 1, 255, 256, (1 << 52) - 1)),
        (["float32", ["/", -1, 7]], 0xBE124925),
        (["float64_low", ["/", 1, 7]], low),
        (["float64_high", ["/", 1, 7]], high),
    ]
    conditions = [{"holds": ["==", *pair], "otherwise": f"not {pair}"} for pair in values]
    edit(copy, "conditions", [*conditions, {"holds": 0, "otherwise": "all were right"}])
    assert_outcomes(browser, copy, {"{extents: {m: 2, n: 4}}": "all were right"})


def test_only_the_sizes_of_this_run_must_suit_the_browser(browser, copy):
    edit(copy, "requires.limits.buffer_bytes", 1 << 50)
    edit(copy, "resources.0.bytes", ["pow", 2, ["*", 12, "m"]])
    attempts = "attempt({shapes: {x: [1, 8]}}, x), attempt({shapes: {x: [4, 2]}}, x)"
    small, large = browser.evaluate(TRY_EACH.replace("ATTEMPTS", attempts), copy)
    assert small == [28] and large.startswith(f"the bundle needs maxBufferSize {1 << 48}, but")


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("version", "1", "version must be a whole number"),
        ("requires", None, "requires must be an object"),
        ("requires.features", ["float64"], "lacks the feature float64"),
        ("resources", [], "must be the index of a resource"),
        ("resources.0.role", "scratch", "kind must be one of buffer"),
        ("resources.2.role", "input", "must list the inputs, then the results"),
        ("resources.2.bytes", 16, "does not fit resource 2"),
        ("resources.2.tensor.shape", [2, 1, 2], "shape of resource 2 does not match its bytes"),
        ("shaders.0.entry", "other", "other"),
        ("dispatches", [], "no dispatch writes resource 1"),
        ("dispatches.0.shader", 9, "must be the index of a shader"),
        ("dispatches.0.groups", [1, 1], "must be a list of 3"),
        ("dispatches.0.arguments", [1], "arguments of another length"),
        ("dispatches.0.arguments.0", -1, r"arguments\[0\] must be a whole number"),
        ("dispatches.0.bindings", [], "another number of bindings"),
        ("test.results", [], "does not belong"),
    ],
)
def test_a_malformed_manifest_in_the_browser(browser, tmp_path, path, value, cause):
    folder = shutil.copytree(STORED / "v1/wgsl", tmp_path / "copy")
    edit(folder, path, value)
    assert re.match(f"error: .*{cause}", browser.check(folder))


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("variants", [], "no variant"),
        ("resources.0.bytes", "$0", r"resources\[0\].bytes must be an expression"),
        ("resources.0.bytes", ["/", "n", 0], "is Infinity"),
        ("variants.0.terms", ["$0"], r"terms\[0\] must be an expression"),
        ("variants.0.when", [["constructor", 1]], r"when\[0\] must be an expression"),
        ("variants.0.when", [["+", 1]], r"when\[0\] must be an expression"),
        ("tests", [], "no test vector"),
    ],
)
def test_malformed_dimensions_in_the_browser(browser, copy, path, value, cause):
    edit(copy, path, value)
    assert re.match(f"error: .*{cause}", browser.check(copy))


def test_a_manifest_that_is_cut_short(browser, copy):
    (copy / "manifest.json").write_text(json.dumps(read_manifest(copy))[:-9])
    assert "manifest.json is not JSON" in browser.check(copy)
