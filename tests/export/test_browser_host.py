"""What only the browser's host does."""

from export.cases import Case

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
