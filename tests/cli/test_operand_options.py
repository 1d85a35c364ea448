"""`--where`, `--weights` and `--other`, on the `numpy` device unless a test names another."""

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import axisfold as af
from axisfold.api import dispatch
from support.command import fails, succeeds
from support.oracle import expect

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
MASK = np.array([[True], [False], [True]])
ROW = np.float16([1, 2, 0, 5])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")
    arrays = {"x": X, "mask": MASK, "row": ROW, "bytes": 255 * MASK.astype(np.uint8)}
    for name, values in arrays.items():
        np.save(f"{name}.npy", values)
    np.save("raw.npy", ROW.astype(ml_dtypes.bfloat16))
    np.savez("all.npz", **arrays)
    safetensors.numpy.save_file(arrays, "all.safetensors")


def result(arguments):
    assert "check passed" in succeeds("reduce", *arguments.split(), "-o", "out.npy", "--check")
    return np.load("out.npy")


@pytest.mark.parametrize(
    ("arguments", "axis", "options"),
    [
        ("mean x.npy --axis 1 --where mask.npy", 1, {"where": MASK}),
        (
            "min x.npy --where bytes.npy --where-dtype bool --initial 3",
            None,
            {"where": MASK, "initial": 3},
        ),
        (
            "sum all.npz --key x --where-key mask --initial 0.5",
            None,
            {"where": MASK, "initial": 0.5},
        ),
        ("average x.npy --axis 2 --weights all.safetensors --weights-key row", 2, {"weights": ROW}),
        ("average x.npy --axis 0", 0, {}),
        ("vecdot x.npy --other row.npy", -1, {"other": ROW}),
        ("vecdot x.npy --other raw.npy --other-dtype bfloat16", -1, {"other": ROW}),
        (
            "vecdot x.npy --other x.npy --axis all --where mask.npy",
            None,
            {"other": X, "where": MASK},
        ),
        ("ptp x.npy --axis 1", 1, {}),
        ("nanprod x.npy --axis 0 --initial 2", 0, {"initial": 2}),
    ],
)
def test_operands_from_files(arguments, axis, options):
    expect(arguments.split()[0], X, axis, **options).assert_matches(result(arguments))


@pytest.mark.runtime("vulkan")
def test_a_packed_operand_on_a_device():
    operands = "--weights row.npy --weights-layout executorch-width --where mask.npy"
    reduced = result(f"average x.npy --axis 1,2 {operands} --device vulkan")
    expect("average", X, (1, 2), weights=ROW, where=MASK).assert_matches(reduced)


def test_random_operands_follow_the_seed_and_may_meet_files():
    first, again, other = (result(f"vecdot --random 5x9 --other 9 --seed {n}") for n in (1, 1, 2))
    assert first.shape == (5,) and (first == again).all() and (first != other).all()
    assert result("vecdot --random 5x9 --other 9 --dtype int8").dtype == np.int64
    assert result("vecdot --random 5x9 --other 9 --dtype int8 --other-dtype f2").dtype == np.float16
    counts = result("count_nonzero --random 3x1000 --axis 1 --where 1000")
    assert len(set(counts)) == 1 and 700 < counts[0] < 900
    counts = result("count_nonzero --random 3x1000 --axis 1 --where mask.npy")
    assert counts.tolist() == [1000, 0, 1000]


def test_a_result_that_ignores_the_mask_fails_the_check(monkeypatch):
    real = dispatch.reduce
    monkeypatch.setattr(dispatch, "reduce", lambda names, x, axis, _: real(names, x, axis, {}))
    assert "should be 184" in fails("reduce", "sum", "x.npy", "--where", "mask.npy", "--check")


def test_explain_prints_the_plan():
    specs = {
        "other": af.Spec((384,), "float16", "tflite-buffer"),
        "where": af.Spec((512, 1), "bool"),
    }
    plan = af.plan("vecdot", (512, 384), "float16", -1, profile="mali", **specs)
    arguments = "--shape 512x384 --dtype float16 --other 384 --other-layout tflite-buffer"
    out = succeeds("explain", "vecdot", *arguments.split(), "--where", "512x1", "--profile", "mali")
    assert out.strip() == str(plan).strip()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reduce sum x.npy --where nothing.npy", "nothing.npy: No such file"),
        ("reduce sum x.npy --where 3x1", "--where takes a file"),
        ("reduce sum x.npy --where bytes.npy", "--where-dtype bool"),
        ("reduce sum x.npy --where row.npy --where-dtype int8", "bool"),
        ("reduce sum x.npy --where all.npz", "choose one with --where-key"),
        ("reduce sum x.npy --where-key mask", "leave out --where-key"),
        ("reduce sum x.npy --where-layout image", "--where-layout needs --where"),
        ("reduce sum x.npy --weights row.npy", "weights"),
        ("reduce sum --random 3x4 --where 3", "(3, 4)"),
        ("reduce sum --random 3x4 --where 4 --where-key mask", "--where-key names an array in a"),
        ("reduce sum --random 3x4 --where-key mask", "--where-key names an array in a"),
        ("reduce max x.npy --where mask.npy", "initial"),
        ("reduce argmax x.npy --where mask.npy", "where"),
        ("reduce vecdot x.npy", "--other"),
        ("reduce vecdot x.npy --other raw.npy", "--other-dtype bfloat16"),
        ("reduce vecdot x.npy --other row.npy --other-dtype int8", "--other-dtype"),
        ("explain sum --shape 3x4 --where mask.npy", "--where: a shape looks like"),
        ("explain average --shape 3x4 --weights-dtype int8", "--weights-dtype needs --weights"),
        ("tune --where 4", "need OP and --shape"),
    ],
)
def test_each_mistake_gets_one_message(arguments, message):
    assert message in fails(*arguments.split())
