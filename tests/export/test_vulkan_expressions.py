"""The C host's extents, variants and arithmetic, in a bundle that shows one of its arguments."""

import json
import re
import shutil
import struct

import numpy as np
import pytest

import axisfold as af
from export.cases import read_manifest
from export.manifest_host import evaluate
from export.test_vulkan_refusals import edit

#: As a manifest holds it, it has every kind of escape.
NAME = 'länge="€😀"'


@af.fuse
def shifted(x, step):
    return x + step


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    """It adds its term $1 to a uint32. The first variant, to 5, has 100 there, and the other $0."""
    folder = tmp_path_factory.mktemp("echo")
    plan = shifted.plan(af.Spec(1, "uint32"), np.uint32(7), profile="vulkan-baseline")
    manifest = json.loads(plan.export(folder, "vulkan").read_text())
    (dispatch,), (scalar,) = manifest.pop("dispatches"), manifest["scalars"]
    dispatch["arguments"][manifest["shaders"][0]["arguments"]["fields"].index(scalar["field"])] = (
        "$1"
    )
    common = {"resources": [], "dispatches": [dispatch]}
    test = manifest.pop("test")
    manifest |= {
        "dimensions": [{"name": NAME, "min": 2, "max": 9}],
        "conditions": [{"holds": ["-", NAME, 8], "otherwise": "8 would not do"}],
        "variants": [
            {"when": [1, ["<=", NAME, 5]], "terms": [0, 100], **common},
            {"when": [], "terms": [NAME, "$0"], **common},
        ],
        "tests": [{"extents": {NAME: 7}, **test}] * 2,
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


@pytest.fixture
def copy(echo, tmp_path):
    return shutil.copytree(echo, tmp_path / "copy")


def word_at(native, folder, extent: int) -> int:
    (result,) = native.run(folder, {"x": bytes(4)}, {NAME: extent})
    return int.from_bytes(result, "little")


def test_the_first_variant_that_holds_runs(native, echo):
    assert [word_at(native, echo, extent) for extent in (2, 9)] == [100, 9]


def test_every_test_vector_is_checked(native, copy):
    assert native.check(copy) == "ok: 2 values are right"
    edit(copy, "tests.1.extents", {NAME: 6})
    assert native.check(copy).startswith("error: result 0 has a wrong uint32")


def test_each_operator(native, copy):
    low, high = struct.unpack("<2I", struct.pack("<d", 1 / 7))
    values = [
        (["+", ["*", "$0", 1 << 40], 3], 7 * (1 << 40) + 3),
        (["-", 2, NAME], -5),
        (["//", -15, NAME], -3),
        (["%", -15, NAME], 6),
        (["pow", 2, NAME], 128),
        (["min", NAME, 3], 3),
        (["max", NAME, 3], 7),
        (["+", ["<=", NAME, 7], ["*", 2, ["<=", NAME, 6]]], 1),
        (["+", ["==", NAME, 7], ["*", 2, ["==", NAME, 6]]], 1),
        *((["bit_length", each], each.bit_length()) for each in (0, 1, 255, 256, (1 << 52) - 1)),
        (["float32", ["/", 1, NAME]], 0x3E124925),
        (["float32", -1e300], 0xFF800000),
        (["float64_low", ["/", 1, NAME]], low),
        (["float64_high", ["/", 1, NAME]], high),
    ]
    assert [evaluate(x, {NAME: 7, "$0": 7}) for x, _ in values] == [value for _, value in values]
    # Bit n of the word says whether expression n is wrong. The word then wraps from below zero.
    wrong = -(1 << 32) - (1 << 31)
    for n, (expression, value) in enumerate(values):
        wrong = ["+", wrong, ["*", 1 << n, ["-", 1, ["==", expression, value]]]]
    edit(copy, "variants.1.terms.1", wrong)
    assert f"{word_at(native, copy, 7):b}" == f"{1 << 31:b}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], f"{NAME} is missing; give --dim {NAME}=N, from 2 to 9"),
        (["--dim", "n=3"], "the bundle has no dimension n"),
        (["--dim", f"{NAME}=3", f"--dim={NAME}=4"], "given twice"),
        (["--dim", f"{NAME}=1"], "is 1, but the bundle serves 2 to 9"),
        (["--dim", f"{NAME}=10"], "is 10, but the bundle serves 2 to 9"),
        (["--dim", f"{NAME}={(1 << 64) + 3}"], "but the bundle serves 2 to 9"),
        (["--dim", f"{NAME}=8"], "8 would not do"),
        *(
            (["--dim", each], "NAME=N with a whole")
            for each in ("n", "n=", "n=-3", "n=2.5", "n=3x")
        ),
    ],
)
def test_extents_that_it_does_not_serve(native, echo, tmp_path, options, cause):
    x, result = tmp_path / "x.bin", tmp_path / "result.bin"
    x.write_bytes(bytes(4))
    message = native.check(echo, *options, x, result)
    assert message.startswith("error: ") and cause in message and not result.exists()


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("dimensions", None, "dimensions is not a list"),
        ("dimensions.0.max", "9", "max is not a number"),
        ("conditions.0.holds", ["/", 0, 0], "is NaN"),
        ("conditions.0.holds", "$0", "no dimension or earlier term"),
        ("resources.0.bytes", "$0", "no dimension or earlier term"),
        ("variants", [], "no variant"),
        ("variants.1.terms.1", "$1", r'terms\[1\] is "\$1", which is no dimension or earlier term'),
        ("variants.1.terms.1", "$" + "9" * 30, "no dimension or earlier term"),
        ("variants.1.terms.1", ["eval", 1], '"eval", which is no operator of one'),
        ("variants.1.terms.1", ["+", 1], "no operator of one"),
        ("variants.1.terms.1", ["bit_length", 1, 2], "no operator of two"),
        ("variants.1.terms.1", ["+", 1, 2, 3], "not a number, a name, or an operator"),
        ("variants.1.terms.1", [1, 2], "not a number, a name, or an operator"),
        ("variants.1.terms.1", ["bit_length", -1], "is -1, not a whole number"),
        ("variants.1.terms.1", ["/", 1, 2], "is 0.5, not a whole number"),
        ("variants.1.terms.1", ["//", 1, 0], "is inf, not a whole number"),
        ("variants.1.terms.1", ["%", 1, 0], "nan, not a whole number"),
        ("variants.1.resources", [{"role": "result", "kind": "buffer", "bytes": 16}], "of order"),
        ("tests", [], "no test vector"),
        ("tests.1.extents", [7], "extents is not an object"),
    ],
)
def test_a_malformed_manifest(native, copy, path, value, cause):
    edit(copy, path, value)
    assert re.fullmatch(f"error: .*{cause}.*", native.check(copy))


def test_only_the_sizes_of_this_run_must_suit_the_device(native, copy):
    limits = read_manifest(copy)["requires"]["limits"]
    edit(copy, "requires.limits", limits | dict.fromkeys(("binding_bytes", "texture_2d"), 1 << 50))
    assert word_at(native, copy, 6) == 6
    edit(copy, "resources.0.bytes", ["pow", 2, ["*", 8, NAME]])
    edit(copy, "tests", [read_manifest(copy)["tests"][0] | {"extents": {NAME: 6}}])
    assert "requirement of buffer_bytes: it uses 281474976710656" in native.check(copy)
