"""Bundles of each kind of kernel beyond reductions, in the example hosts."""

import numpy as np
import pytest

import axisfold as af
from export.cases import read_manifest
from export.hosts import assert_passes_its_test
from support.command import succeeds


def long(*arguments):
    return pytest.param(*arguments, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("call", "version"),
    [
        ("softmax --shape 9x197 --dtype float16", 1),
        ("layer_norm --shape 5x2001 --weight 2001 --bias 2001 --strategy split", 2),
        long("rms_norm --shape 2x7x5x10 --axis 1 --layout executorch-channels", 1),
        long("group_norm --shape 2x6x70 --groups 3 --weight 6 --profile apple", 2),
        ("cumsum --shape 2x5000 --axis 1 --exclusive --strategy split --profile apple", 1),
        long("cumsum --shape 2x40000 --axis 1 --reverse", 1),
        long("cumprod --shape 300x3 --axis 0 --strategy serial", 1),
        long("histogram --shape 9x40 --dtype float16 --axis 1 --bins -1,0,0.5,3", 2),
        ("histogram --shape 9001 --bins 30 --range 0,1 --density", 2),
        long(
            "bincount --shape 9001 --dtype int32 --length 5000 --weights 9001 --weights-dtype f4", 2
        ),
        long("nanquantile --shape 5x9 --axis 1 --q 0.3", 1),
        long("percentile --shape 5x67 --axis 1 --q 20,90", 1),
        ("median --shape 2x70 --axis 1 --strategy split", 2),
        long("top_k --shape 5x9 --k 2 --smallest", 1),
        ("top_k --shape 3x301 --k 130 --strategy split", 1),
    ],
)
def test_a_function_by_name(host, call, version, tmp_path):
    succeeds("export", *call.split(), "--target", host.target, "-o", tmp_path)
    assert read_manifest(tmp_path)["version"] == version
    assert_passes_its_test(host, tmp_path)


@af.fuse
def thresholded(x, least, step):
    return np.where(x > least, np.tanh(x), 0) + (x * 0).astype(np.int64) * step + step


def export_thresholded(folder, target):
    plan = thresholded.plan(af.Spec(3, "float32"), 0.5, np.int64(2), profile="webgpu-baseline")
    plan.export(folder, target)


def test_a_map_of_the_users(host, tmp_path):
    export_thresholded(tmp_path, host.target)
    assert_passes_its_test(host, tmp_path)


SET_SCALARS = """async (url) => {
    const {Reduction, loadBundle, requestDevice} = await import("/host/bundle.js");
    const bundle = await loadBundle(url);
    const reduction = await Reduction.create(await requestDevice(bundle), bundle);
    reduction.setScalars({least: 1.5, step: -3});
    const [result] = await reduction.run(Float32Array.of(1, 2, 3));
    try {
        reduction.setScalars({gain: 1});
    } catch (error) {
        return [[...new Float32Array(result)], error.message];
    }
}"""


SET_A_SCALAR_AND_THEN_ITS_ARITHMETIC = """async (url) => {
    const {Reduction, loadBundle, requestDevice} = await import("/host/bundle.js");
    const bundle = await loadBundle(url);
    const reduction = await Reduction.create(await requestDevice(bundle), bundle);
    reduction.setScalars({gain: 3});
    const refusal = await reduction.run(Float32Array.of(2)).catch((error) => error.message);
    reduction.setScalars({"(1 - gain)": -2});
    return [refusal, ...new Float32Array((await reduction.run())[0])];
}"""


def test_a_browser_runs_with_no_scalar_left_behind(browser, tmp_path):
    blend = af.fuse(lambda x, gain: x * gain + (1 - gain))
    blend.plan(af.Spec(1, "float32"), 0.5, profile="webgpu-baseline").export(tmp_path, "wgsl")
    refusal, result = browser.evaluate(SET_A_SCALAR_AND_THEN_ITS_ARITHMETIC, tmp_path)
    assert '"(1 - gain)" depends on gain' in str(refusal) and result == 4


def test_a_browser_sets_run_time_scalars(browser, tmp_path):
    export_thresholded(tmp_path, "wgsl")
    result, refusal = browser.evaluate(SET_SCALARS, tmp_path)
    np.testing.assert_allclose(result, [-3, np.tanh(2) - 3, np.tanh(3) - 3], rtol=1e-6)
    assert refusal == "the bundle has no scalar gain; it has least, step"
