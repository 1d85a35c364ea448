"""`load`, on bundles of one shape and with dimensions."""

import numpy as np
import pytest

import axisfold as af
from export.cases import CASES, Case, check_on_new_input, inputs_of, read_manifest
from export.paths import STORED
from support import packing

PROFILE = "webgpu-baseline"

RUN_ON_BYTES = """
    const kernel = await af.load(folder, device);
    const named = Object.entries(inputs).map(([name, { data }]) => {
        const { shape, dtype } = tensors[name];
        const Typed = { float16: Uint16Array, float32: Float32Array }[dtype] ?? Uint8Array;
        return [name, { data: new Typed(data.buffer), shape }];
    });
    const results = await kernel.run(Object.fromEntries(named));
    kernel.destroy();
    return results.map(({ data }) => [...new Uint8Array(data.buffer)]);
"""


@af.fuse
def scaled_sum(x, gain):
    return (x * gain).sum(axis=1)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """The scaled sums of up to 4 rows of up to 100,000."""
    folder = tmp_path_factory.mktemp("rows")
    x = af.Spec((af.Dim("m", max=4), af.Dim("n", max=100_000)), "float32")
    scaled_sum.plan(x, 1.0, profile=PROFILE).export(folder, "wgsl", tests=False)
    return folder


@pytest.mark.parametrize("name", ["v1", "v2", "three-inputs"])
def test_a_bundle_runs_on_typed_arrays(page, name, tmp_path):
    folder = tmp_path if name in CASES else STORED / name / "wgsl"
    manifest = CASES[name].export("wgsl", folder) if name in CASES else read_manifest(folder)

    def run(inputs):
        inputs = {name: np.frombuffer(data, np.uint8) for name, data in inputs.items()}
        given = {"folder": folder, "inputs": inputs, "tensors": inputs_of(manifest)}
        return [bytes(each) for each in page.evaluate(RUN_ON_BYTES, **given)]

    check_on_new_input(manifest, run)


def test_one_encoder_takes_many_shapes_and_scalars(page, rows):
    """More calls than a kernel remembers, and more arguments than one page holds."""
    script = """
        const kernel = await af.load(folder, device);
        const { data } = onDevice(x);
        const encoder = device.createCommandEncoder();
        const results = shapes.map((shape, n) => {
            const input = { data, shape };
            return kernel.encode(encoder, input, kernel.createResults(input), {
                scalars: { gain: n % 3 } })[0];
        });
        device.queue.submit([encoder.finish()]);
        return results.filter((_, n) => n < 9 || n % 100 === 1);"""
    shapes = [
        (2, 3),
        (1, 99_999),
        (4, 100_000),
        (3, 1001),
        (2, 3),
        *((1, n) for n in range(1, 1100)),
    ]
    x = np.arange(400_000, dtype=np.float32) % 7
    assert [each.tolist() for each in page.evaluate(script, folder=rows, x=x, shapes=shapes)] == [
        (x[: np.prod(shape)].reshape(shape).sum(1) * (n % 3)).tolist()
        for n, shape in enumerate(shapes)
        if n < 9 or n % 100 == 1
    ]


def test_encoding_allocates_nothing(page, rows):
    script = """
        const kernel = await af.load(folder, device);
        const { data } = onDevice(x);
        const results = kernel.createResults(x).map(({ data }) => data);
        const encoder = device.createCommandEncoder();
        const encode = (...shape) =>
            creations(() => kernel.encode(encoder, { data, shape }, results));
        encode(...x.shape);
        return [encode(...x.shape), [...new Set(encode(3, 99_999))], encode(3, 99_999)];"""
    x = np.ones((4, 100_000), np.float32)
    assert page.evaluate(script, folder=rows, x=x) == [[], ["createBindGroup"], []]


def test_buffers_with_no_padding(page, tmp_path):
    """The kernel reads and writes 16 bytes at a time where it can."""
    plan = af.plan("softmax", (1, 1001), "float32", profile=PROFILE)
    plan.export(tmp_path, "wgsl")
    script = """
        const kernel = await af.load(folder, device);
        const result = onDevice(x, GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC);
        const encoder = device.createCommandEncoder();
        kernel.encode(encoder, { x: onDevice(x) }, [result]);
        device.queue.submit([encoder.finish()]);
        return [result, kernel.describe(x)];"""
    x = np.linspace(0, 9, 1001, dtype=np.float32)[None]
    result, described = page.evaluate(script, folder=tmp_path, x=x)
    np.testing.assert_allclose(result, np.exp(x) / np.exp(x).sum(), rtol=1e-5)
    assert described == [{"shape": [1, 1001], "dtype": "float32", "bytes": 4016}]


@pytest.mark.long
def test_a_buffer_with_no_padding_that_is_past_one_binding(page, tmp_path):
    length = (1 << 25) + 1001
    af.plan("sum", (length,), "float32", profile=PROFILE).export(tmp_path, "wgsl", tests=False)
    script = """
        const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST;
        const data = device.createBuffer({ size: 4 * length, usage });
        for (const [n, at] of [0, 2 ** 25 - 1, 2 ** 25, length - 1].entries()) {
            device.queue.writeBuffer(data, 4 * at, Float32Array.of(10 ** n));
        }
        const kernel = await af.load(folder, device);
        const [sum] = await kernel.run({ data, shape: [length] });
        for (const each of [kernel, data]) each.destroy();
        return sum;"""
    assert page.evaluate(script, folder=tmp_path, length=length).tolist() == 1111


def test_textures_of_the_pages_own(page, tmp_path):
    shape = (af.Dim("height", max=64), af.Dim("width", max=64), 3)
    options = {"layout": "image", "out_layout": "buffer", "profile": PROFILE}
    af.plan("max", shape, "float32", 0, **options).export(tmp_path, "wgsl", tests=False)
    script = """
        const kernel = await af.load(folder, device);
        const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST;
        const create = (size, format = "rgba32float") =>
            ({ data: device.createTexture({ size, format, usage }), shape: [5, 7, 3] });
        const x = create([7, 5]);
        device.queue.writeTexture({ texture: x.data }, texels.data, { bytesPerRow: 112 }, [7, 5]);
        const [encoder, results] = [device.createCommandEncoder(), kernel.createResults(x)];
        kernel.encode(encoder, x, results);
        device.queue.submit([encoder.finish()]);
        const others = [create([8, 5]), create([7, 5], "rgba32uint")];
        others.push({ ...x, data: results[0].data });
        const refusals = others.map((each) => refusal(() => kernel.run(each)));
        return [results[0], ...await Promise.all(refusals)];"""
    x = np.random.default_rng(0).random((5, 7, 3), np.float32)
    result, *refusals = page.evaluate(script, folder=tmp_path, texels=packing.pack(x, "image"))
    np.testing.assert_array_equal(result, x.max(0))
    assert refusals == [
        "the input x is 8x5x1 texels, but the bundle takes 7x5x1",
        "the input x has the format rgba32uint, but the bundle takes rgba32float",
        "the input x must be a 2d GPUTexture",
    ]


def test_a_dimension_that_no_input_has(page, tmp_path):
    plan = af.plan("top_k", (5,), "float32", k=af.Dim("k", max=4), profile=PROFILE)
    plan.export(tmp_path, "wgsl", tests=False)
    script = """
        const kernel = await af.load(folder, device);
        return [await kernel.run(x, { extents: { k: 2 } }), await refusal(() => kernel.run(x))];"""
    (values, indices), refusal = page.evaluate(
        script, folder=tmp_path, x=np.float32([3, 9, 1, 7, 5])
    )
    assert (values.tolist(), indices.tolist()) == ([9, 7], [1, 3])
    assert refusal == "the dimension k has no extent; give it in { extents }"


@af.fuse
def blended(x, gain, step):
    return x * gain + (1 - gain) + (x.astype(np.int8) + step)


def test_scalars_are_given_whole_or_refused(page, tmp_path):
    plan = blended.plan(af.Spec(2, "float32"), 0.5, np.int8(1), profile=PROFILE)
    plan.export(tmp_path, "wgsl", tests=False)
    script = """
        const kernel = await af.load(folder, device);
        const run = (scalars) => kernel.run(x, { scalars });
        const wrong = [{ gain: 3 }, { step: 128 }, { step: 0.5 }, { step: null }];
        const refusals = await Promise.all(wrong.map((each) => refusal(() => run(each))));
        return [...await run({ gain: 3, "(1 - gain)": -2, step: -100 }), ...refusals];"""
    result, *refusals = page.evaluate(script, folder=tmp_path, x=np.float32([1, 2]))
    assert result.tolist() == [-98, -94]
    assert refusals == [
        'the scalar "(1 - gain)" depends on gain, so give it a value too',
        "the scalar step is int8, which cannot hold 128",
        "the scalar step is int8, which cannot hold 0.5",
        "the scalar step must be a number, not null",
    ]


def test_every_file_is_fetched_with_the_urls_query(page, rows):
    script = """
        const { open } = await af.loadBundle(`${folder}/manifest.json?v=2`);
        return [(await open("shader0.wgsl")).url, await refusal(() => af.load(null, device))];"""
    url, refusal = page.evaluate(script, folder=rows)
    assert url.endswith("/shader0.wgsl?v=2")
    assert refusal == "a bundle needs the URL of its folder, not null"


def test_a_shape_is_checked_against_a_bundle_of_one_shape(page, tmp_path):
    Case("sum", (2, 3), (1,), "serial").export("wgsl", tmp_path)
    script = "return refusal(async () => (await af.load(folder, device)).run(onDevice(x)));"
    refusal = page.evaluate(script, folder=tmp_path, x=np.ones((2, 4), np.float32))
    assert refusal == "the input x has shape [2, 4], but the bundle takes [2, 3]"


def test_a_missing_feature_is_refused(page, tmp_path):
    CASES["arithmetic"].export("wgsl", tmp_path)
    refusal = page.evaluate("return refusal(() => af.load(folder, device));", folder=tmp_path)
    assert refusal == "this device lacks the feature subgroups"


def test_calls_that_it_cannot_serve_are_refused(page, rows):
    causes = {
        "kernel.run(x.data)": "the input x must be { data, shape }",
        "kernel.run({ x: x.data })": "the input x must be { data, shape }",
        "kernel.run({ data: x.data })": "the input x must be { data, shape }",
        "kernel.run({ y: x })": "the bundle has no input y; it takes x",
        "kernel.run({})": "the input x is missing",
        "kernel.run({ ...x, shape: [6] })": "has shape [6], but the bundle takes rank 2",
        "kernel.run({ ...x, shape: [6, 1] })": "m is 6, but the bundle takes a whole number",
        "kernel.run({ ...x, shape: [2, 2] })": "needs 4 elements, not 6",
        "kernel.run({ ...x, data: new Int32Array(6) })": "type Float32Array, not Int32Array",
        "kernel.run(x, { extents: { n: 4 } })": "has shape [2, 3], but the bundle takes [2, 4]",
        "kernel.run(x, { extents: { seq: 4 } })": "no dimension seq; it has m, n",
        "kernel.run(x, { scalars: { gian: 4 } })": "no scalar gian; it has gain",
        "kernel.run(x, { scalars: { gain: undefined } })": "gain must be a number, not undefined",
        "kernel.encode(encoder, { ...own, shape: [2, 4] }, [out])": "has 24 bytes, and needs 32",
        "kernel.encode(encoder, own, [small])": "result 0, float32 of shape [2], is too small",
        "kernel.encode(encoder, own, [{ data: out, shape: [3] }])": "has shape [3], not [2]",
        "kernel.encode(encoder, own, out)": "the results must be an array of 1",
        "kernel.encode(encoder, own, [own.data])": "result 0 shares its memory",
        "kernel.encode(encoder, x, [out])": "use run for typed arrays",
        "kernel.destroy() ?? kernel.run(x)": "this kernel has been destroyed",
    }
    script = f"""
        const kernel = await af.load(folder, device);
        const [encoder, own, out] = [device.createCommandEncoder(), onDevice(x), onDevice(x).data];
        const small = device.createBuffer({{ size: 4, usage: GPUBufferUsage.STORAGE }});
        return [{", ".join(f"await refusal(() => {each})" for each in causes)}];"""
    messages = page.evaluate(script, folder=rows, x=np.ones((2, 3), np.float32))
    for cause, message in zip(causes.values(), messages, strict=True):
        assert cause in message
