"""`axisfold reduce`. What it adds to the library is tested on the `numpy` device."""

import ml_dtypes
import numpy as np
import pytest

from axisfold.api import dispatch
from support.command import fails, succeeds

VALUES = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")
    np.save("x.npy", VALUES)


def result(*arguments):
    succeeds("reduce", *arguments, "-o", "out.npy", "--check")
    return np.load("out.npy")


def test_a_foreign_file_on_each_runtime(device):
    np.save("x.npy", np.asfortranarray(VALUES.astype(">f4")))
    reduced = result("sum", "x.npy", "--axis", "2,3", "--keepdims", "--device", device.name)
    np.testing.assert_array_equal(reduced, VALUES.sum((2, 3), keepdims=True), strict=True)


@pytest.mark.runtime("vulkan")
def test_layouts_profiles_and_strategies():
    reduced = result(
        *("max", "x.npy", "--axis", "1,3", "--device", "vulkan", "--profile", "mali"),
        *("--layout", "executorch-channels", "--out-layout", "buffer", "--strategy", "serial"),
    )
    np.testing.assert_array_equal(reduced, VALUES.max((1, 3)))


@pytest.mark.parametrize(
    ("text", "axes"),
    [
        *[(text, (2, 3)) for text in ("2,3", "2 3", "(2, 3)", "[2,3]", " 3, -2, ")],
        *[(text, 3) for text in ("-1", "(3,)", "\N{MINUS SIGN}1")],
        ("()", ()),
        ("None", None),
    ],
)
def test_axis_forms(text, axes):
    np.testing.assert_array_equal(result("sum", "x.npy", "--axis", text), VALUES.sum(axes))


def test_axis_may_repeat():
    assert result("sum", "x.npy", "--axis", 0, "--axis", 2).shape == (3, 5)


def test_the_functions_options():
    np.save("q.npy", np.array([1, 5, 5, 3], np.int8))
    assert result("argmax", "q.npy", "--last") == 2
    assert result("max", "q.npy", "--initial", 9) == 9
    assert result("vector_norm", "q.npy", "--ord", "-inf") == 1
    assert result("var", "q.npy", "--ddof", 2) == 5.5
    assert result("sum", "q.npy", "--out-dtype", "int16").dtype == np.int16
    assert result("sum", "q.npy", "--dtype", "float16").dtype == np.float16
    assert result("sum", "q.npy", "--quant", "0.5,1", "--out-quant", "1,-3") == 2


def test_keys_and_bfloat16():
    np.savez("x.npz", a=VALUES, b=np.ones(3, ml_dtypes.bfloat16))
    assert "--dtype bfloat16" in fails("reduce", "sum", "x.npz", "--key", "b")
    out = succeeds("reduce", "sum", "x.npz", "--key", "b", "--dtype", "bfloat16")
    assert out.splitlines()[1] == "3"


def test_random_input_follows_its_seed():
    first, again, other = (result("sum", "--random", "4x9", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


def test_operations_that_have_no_function(device):
    np.save("wide.npy", np.int32([[2**31 - 1, 2**31 - 2], [-3, -4]]))
    np.save("nans.npy", np.float32([[1, 2, 2], [np.nan, np.nan, 0]]))
    options = "--axis", "1", "--device", device.name
    assert result("exact_mean", "wide.npy", *options).tolist() == [2**31 - 2, -3]
    assert result("pool_argmax", "nans.npy", *options).tolist() == [1, 1]


def test_a_wrong_result_fails_the_check_and_is_not_saved(monkeypatch, tmp_path):
    real = dispatch.reduce
    monkeypatch.setattr(dispatch, "reduce", lambda _, *arguments: real(("mean",), *arguments))
    assert "should be 7140" in fails("reduce", "sum", "x.npy", "--check", "-o", "out.npy")
    assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("total x.npy", "unknown reduction 'total'"),
        ("sum", "--random"),
        ("sum x.npy --random 3", "either"),
        ("sum nothing.npy", "nothing.npy: No such file"),
        ("sum .", "folder"),
        ("sum x.npy --axis 4", "out of bounds"),
        ("sum x.npy --axis 1,1", "duplicate"),
        ("sum x.npy --axis 1.5", "2,3"),
        ("sum x.npy --axis 1,,2", "2,3"),
        ("sum x.npy --device cuda", "cuda"),
        ("sum x.npy --dtype float8", "float8"),
        ("sum x.npy --dtype int8", "--out-dtype"),
        ("sum x.npy --layout tiled", "unknown layout"),
        ("sum x.npy --strategy fast", "fast"),
        ("sum x.npy --ddof 1", "takes no option"),
        ("sum x.npy --quant 1,2,3", "zero point"),
        ("sum x.npy -o missing/out.npy", "no folder"),
        ("sum x.npy --axes 1", "--axes"),
        ("max --random 0x3 --axis 0", "no elements"),
        ("sum --random 99999999x99999999", "memory"),
        ("sum --random 3by4", "1x2048x7x7"),
    ],
)
def test_each_mistake_gets_one_message(arguments, message):
    assert message in fails("reduce", *arguments.split())


def test_names_stay_text():
    name = "[red]\x1b[2J\n.npy"
    assert r"[red]\x1b[2J\n.npy" in fails("reduce", "sum", name)
    assert r"saved [red]\x1b[2J\n.npy" in succeeds("reduce", "sum", "x.npy", "-o", name)
