"""The package inside TensorFlow.js, and after an onnxruntime-web model."""

import shutil
import sys

import numpy as np
import pytest

from export.npm.project import run
from export.paths import EXAMPLES
from support import normalizing
from support.machine import needs_module

LIBRARIES = ("tfjs-core/dist/tf-core.min.js", "tfjs-backend-webgpu/dist/tf-backend-webgpu.min.js")
IGNORED = shutil.ignore_patterns("node_modules")
#: `theirs` counts the shaders of its own that TensorFlow.js runs.
PRELUDE = """
    const { registerKernels } = await import("axisfold/tfjs");
    const restore = await registerKernels(tf);
    const tensor = ({ data, shape }) => tf.tensor(data, shape);
    const read = async (t) => ({ data: await t.data(), shape: t.shape, dtype: t.dtype });
    const backend = tf.backend();
    let theirs = 0;
    backend.runWebGPUProgram = (...all) =>
        ++theirs && Object.getPrototypeOf(backend).runWebGPUProgram.apply(backend, all);
    backend.device.pushErrorScope("validation");
"""
POSTLUDE = """
    const error = await backend.device.popErrorScope();
    if (error) throw new Error(error.message);
    return outcome;
"""


@pytest.fixture
def in_tfjs(page):
    tab = page.reload()
    for library in LIBRARIES:
        tab.add_script_tag(url=f"others/@tensorflow/{library}")
    assert page.evaluate("return tf.setBackend('webgpu');")

    def evaluate(body, **arguments):
        script = f"{PRELUDE} const outcome = await (async () => {{ {body} }})(); {POSTLUDE}"
        return page.evaluate(script, **arguments)

    return evaluate


def test_tfjs_runs_our_kernels_and_none_of_its_own(in_tfjs, long):
    x = np.random.default_rng(0).integers(-50, 50, (3, 5, 67)).astype(np.float32) / 8
    order = np.argsort(-x, kind="stable")[..., :4]
    exact = x.astype(float)
    expected = {
        "tf.sum(t, -1)": exact.sum(-1),
        "tf.mean(t, [0, 2], true)": exact.mean((0, 2), keepdims=True),
        "tf.min(t)": x.min(),
        "tf.max(t, 1)": x.max(1),
        "tf.argMin(t, 2)": x.argmin(2),
        "tf.argMax(t)": x.argmax(0),
        "tf.softmax(t)": normalizing.oracle("softmax", x, -1),
        "tf.topk(t, 4).values": np.take_along_axis(x, order, -1),
        "tf.topk(t, 4).indices": order,
        "tf.cumsum(t, 1, true, true)": exact[:, ::-1].cumsum(1)[:, ::-1] - x,
        "kernel('LogSumExp', { x: t }, { axis: 2 })": np.log(np.exp(exact).sum(2)),
        "kernel('Variance', { x: t }, { axis: 2, ddof: 1 })": exact.var(2, ddof=1),
        "kernel('LayerNorm', { x: t, bias: tf.tensor(x.data.slice(0, 67)) }, {})": (
            normalizing.oracle("layer_norm", x, -1) + x[0, 0]
        ),
    }
    expected = dict(list(expected.items())[:: 1 if long else 4])
    script = f"""
        const [t, kernel] = [tensor(x), (...all) => tf.engine().runKernel(...all)];
        return [await Promise.all([{", ".join(expected)}].map(read)), theirs];"""
    results, theirs = in_tfjs(script, x=x)
    assert theirs == 0
    for (call, wanted), result in zip(expected.items(), results, strict=True):
        assert result.shape == wanted.shape, call
        assert result.dtype == (np.int32 if wanted.dtype.kind == "i" else np.float32), call
        np.testing.assert_allclose(result, wanted.astype(float), 1e-5, 1e-6, err_msg=call)


def test_tfjs_keeps_its_order_its_memory_and_what_we_cannot_serve(in_tfjs):
    script = """
        const t = tensor(x);
        const before = tf.memory().numTensors;
        const chain = tf.tidy(() => {
            let y = t;
            for (let n = 0; n < 20; n++) y = tf.add(t, tf.div(tf.sum(y, 1, true), 3));
            return y;
        });
        const leaked = tf.memory().numTensors - before - 1;
        const others = [tf.sum(tf.cast(t, "int32")), tf.sum(tf.ones([2, 2, 2, 2, 2]), [0, 2, 4])];
        await registerKernels(tf, { only: ["Sum"] });
        restore();
        const count = theirs;
        tf.sum(t);
        const results = await Promise.all([chain, ...others].map(read));
        return [...results, leaked, theirs - count, tf.getKernel("Variance", "webgpu") ?? null];"""
    x = np.float32([[1, 2, 3], [4, 5, 6]])
    chain, integers, runs, *rest = in_tfjs(script, x=x)
    np.testing.assert_allclose(chain, x + 20 * x.mean(1, keepdims=True), rtol=1e-5)
    assert (integers.tolist(), runs.tolist(), rest) == (21, [[8, 8], [8, 8]], [0, 1, None])


def test_release_leaves_what_tfjs_has_yet_to_submit(in_tfjs):
    script = """
        const sums = tf.sum(tensor(x), 1);
        af.release(backend.device);
        return read(sums);"""
    assert in_tfjs(script, x=np.float32([[1, 2, 3], [4, 5, 6]])).tolist() == [6, 15]


@pytest.mark.long
def test_the_onnxruntime_example(page, project):
    onnx = needs_module("onnx")
    folder = shutil.copytree(EXAMPLES / "onnxruntime-web", project / "example", ignore=IGNORED)
    (folder / "node_modules").mkdir()
    for package in ("node_modules/axisfold", "others/onnxruntime-web"):
        (folder / "node_modules" / (project / package).name).symlink_to(project / package)
    run(sys.executable, "make_model.py", cwd=folder)

    tab = page.reload("project/example/")
    tab.evaluate("""() => {
        const { mapAsync } = GPUBuffer.prototype;
        globalThis.downloads = [];
        GPUBuffer.prototype.mapAsync = function (mode, ...rest) {
            if (mode === GPUMapMode.READ) downloads.push(this.size);
            return mapAsync.call(this, mode, ...rest);
        };
    }""")
    tab.click("button")
    text = tab.wait_for_selector("[role=status]:not(:empty)", timeout=0).inner_text()
    assert not text.startswith("error"), text
    tokens, probabilities = np.loadtxt(text.splitlines()).T

    weights = onnx.load(folder / "model.onnx").graph.initializer
    embedding, head = (onnx.numpy_helper.to_array(each).astype(float) for each in weights)
    exact = normalizing.oracle("softmax", embedding[3] @ head, -1).astype(float)
    assert tokens.tolist() == np.argsort(-exact)[:5].tolist()
    np.testing.assert_allclose(probabilities, np.sort(exact)[:-6:-1], rtol=1e-4)
    assert tab.evaluate("downloads") == [256, 256], "only the k best leave the GPU"
