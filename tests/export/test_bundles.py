"""What a bundle holds, and what writing one does to a folder."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import axisfold as af
from export.cases import CASES, RECORD, inputs_of, read_manifest
from export.paths import STORED
from support import packing
from support.command import fails, succeeds
from support.machine import find_program
from support.names import TARGETS
from support.oracle import expect
from support.processes import run_python

SUM = ("export", "sum", "--shape", "4x100", "--axis", "1")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def plan(op="sum", shape=(4, 100), axis=1, **settings):
    return af.plan(op, shape, "float32", axis, profile="webgpu-baseline", **settings)


@pytest.mark.parametrize("target", TARGETS)
def test_a_bundle_is_the_plans_shaders_and_what_its_manifest_names(target, tmp_path):
    find_program("glslangValidator", "glslang-tools")
    split = plan(strategy="split")
    manifest = json.loads(split.export(tmp_path / "new" / "folder", target).read_text())
    files = contents(tmp_path / "new" / "folder")
    shaders, test = manifest["shaders"], manifest["test"]
    texts = [files[shaders[each["shader"]]["source"]].decode() for each in manifest["dispatches"]]
    assert texts == split.sources(target)
    named = [shader[key] for shader in shaders for key in ("source", "spirv") if key in shader]
    assert set(files) == {"manifest.json", test["input"], *test["results"], *named}
    suffixes = {"wgsl": {"wgsl"}, "vulkan": {"comp", "spv"}, "gles": {"comp"}, "opencl": {"cl"}}
    assert {name.partition(".")[2] for name in named} == suffixes[target]
    for dispatch, step in zip(manifest["dispatches"], split.passes, strict=True):
        assert tuple(dispatch["groups"]) == step.groups
        assert 4 * len(dispatch["arguments"]) == shaders[dispatch["shader"]]["arguments"]["bytes"]


def names(value, prefix=""):
    if isinstance(value, list):
        return {name for item in value for name in names(item, prefix)}
    pairs = value.items() if isinstance(value, dict) else ()
    return {prefix}.union(*(names(item, f"{prefix}/{key}") for key, item in pairs))


def test_a_new_manifest_has_every_name_of_version_1(tmp_path):
    succeeds(
        *("export", "mean,argmax", "--shape", "2x40x3", "--axis", "1", "--keepdims"),
        *("--layout", "image", "--strategy", "split", "--target", "wgsl", "-o", tmp_path),
    )
    assert names(read_manifest(tmp_path)) >= names(read_manifest(STORED / "v1" / "wgsl"))


def test_a_new_manifest_has_every_name_of_version_2(tmp_path):
    manifest = replace(CASES["three-inputs"], strategy="split").export("wgsl", tmp_path)
    assert names(manifest) >= names(read_manifest(STORED / "v2" / "wgsl"))


def test_a_new_manifest_with_dimensions_has_every_stored_name(tmp_path):
    shape = af.Dim("m", max=2), af.Dim("n", min=2, max=3)
    plan = af.plan("mean", shape, "float16", 1, strategy="split", profile="webgpu-baseline")
    plan.export(tmp_path, "wgsl")
    assert names(read_manifest(tmp_path)) >= names(read_manifest(STORED / "v2-dimensions/wgsl"))


MASK, ROW = af.Spec((4, 1), "bool"), af.Spec((100,), "float16")


@pytest.mark.parametrize(
    ("op", "options", "further"),
    [
        (("ptp", "nanprod"), {}, []),
        ("sum", {"initial": 2}, []),
        ("sum", {"where": True}, []),
        ("average", {}, []),
        ("sum", {"where": MASK}, ["where"]),
        ("vecdot", {"other": ROW}, ["other"]),
        ("average", {"weights": ROW, "where": MASK}, ["where", "weights"]),
    ],
)
def test_a_bundle_is_version_1_exactly_when_it_has_one_input(op, options, further, tmp_path):
    manifest = json.loads(plan(op, strategy="split", **options).export(tmp_path).read_text())
    assert manifest["version"] == (2 if further else 1)
    roles = [each["role"] for each in manifest["resources"]]
    assert roles == sorted(roles, key=["input", "result", "scratch"].index)
    assert [each["name"] for each in manifest["resources"][: roles.index("result")]] == [
        "x",
        *further,
    ]
    for name in further:
        assert inputs_of(manifest)[name]["shape"] == list(options[name].shape)
    test = manifest["test"]
    assert set(test) == {"inputs" if further else "input", "results"}
    patterns = test["inputs"] if further else [test["input"]]
    assert len(set(patterns)) == 1 + len(further) and set(patterns) < set(contents(tmp_path))


def test_the_test_vector_of_several_inputs_brackets_the_oracle(tmp_path):
    specs = {"where": af.Spec((90, 70), "bool"), "weights": af.Spec((5, 90, 1), "float16")}
    manifest = json.loads(plan("average", (5, 90, 70), 1, **specs).export(tmp_path).read_text())
    tensors = inputs_of(manifest)
    inputs = {
        name: np.resize(np.fromfile(tmp_path / file, tensor["dtype"]), tensor["shape"])
        for (name, tensor), file in zip(tensors.items(), manifest["test"]["inputs"], strict=True)
    }
    assert 0.1 < inputs["where"].mean() < 0.9
    answer = expect("average", inputs.pop("x"), 1, **inputs)
    records = np.fromfile(tmp_path / "test-result0.bin", RECORD)
    assert len(records) == 256 and (records["high"] - records["low"] < 1e-3).all()
    right = ((answer.low + answer.high) / 2).ravel()[records["offset"] // 4]
    assert ((records["low"] <= right) & (right <= records["high"])).all()


def test_the_initial_of_a_sum_is_recorded_in_the_results_dtype(tmp_path):
    succeeds(*SUM, "--dtype", "int8", "--initial", "1000", "--target", "wgsl", "-o", tmp_path)
    assert read_manifest(tmp_path)["reduction"]["operations"] == [
        {"name": "sum", "initial": "1000"}
    ]


@pytest.mark.parametrize("name", ["serial", "arithmetic", "shuffles"])
def test_the_required_features_are_those_that_the_shaders_use(name, tmp_path):
    manifest = CASES[name].export("gles", tmp_path)
    text = "".join(path.read_text() for path in tmp_path.glob("*.comp"))
    used = set(re.findall(r"GL_KHR_shader_subgroup_(arithmetic|shuffle)", text))
    assert manifest["requires"]["features"] == sorted(f"subgroup-{each}" for each in used)
    assert used == {"serial": set(), "arithmetic": {"arithmetic"}, "shuffles": {"shuffle"}}[name]


def test_the_profile_bounds_what_a_bundle_requires(tmp_path):
    succeeds(*SUM, "--profile", "mali-t", "--target", "gles", "-o", tmp_path)
    manifest = read_manifest(tmp_path)
    assert manifest["profile"] == "mali-t"
    assert 0 < manifest["requires"]["limits"]["workgroup_size"] <= 32


@pytest.mark.parametrize("layout", ["buffer", "tflite-texture2d", "executorch-height"])
def test_the_test_vector_brackets_the_oracle(layout, tmp_path):
    shape = (3, 10, 21, 30)
    plan("mean", shape, 1, layout=layout, out_layout="buffer").export(tmp_path)
    pattern = np.fromfile(tmp_path / "test-input.bin", np.float32)
    if layout == "buffer":
        x = np.resize(pattern, shape)
    else:
        texels = np.resize(pattern, packing.pack(np.zeros(shape), layout).shape)
        x = af.from_texels(texels, shape, layout, device="numpy").numpy()
    records = np.fromfile(tmp_path / "test-result0.bin", RECORD)
    rows = np.moveaxis(x, 1, -1).reshape(-1, shape[1])[records["offset"] // 4]
    assert len(rows) == 256 and records["offset"][-1] // 4 == x.size // shape[1] - 1
    assert (records["high"] - records["low"] < 1e-4).all()
    expect("mean", rows, 1).assert_matches(((records["low"] + records["high"]) / 2).astype("f4"))


def test_a_bundle_for_gigabytes_is_small(tmp_path):
    plan("max", (1 << 19, 1000), 1).export(tmp_path / "rows")
    assert sum(map(len, contents(tmp_path / "rows").values())) < 100_000
    plan("max", (1 << 29,), 0).export(tmp_path / "all")
    assert read_manifest(tmp_path / "all")["test"] is None


def test_options_and_quantization_are_recorded(tmp_path):
    succeeds(
        *("export", "max", "--shape", "8", "--dtype", "int8", "--initial", "-5"),
        *("--quant", "0.5,1", "--out-quant", "0.25,0", "--target", "wgsl", "-o", tmp_path),
    )
    manifest = read_manifest(tmp_path)
    assert manifest["reduction"]["operations"] == [{"name": "max", "initial": "-5"}]
    quants = [each["tensor"]["quant"] for each in manifest["resources"][:2]]
    assert quants == [{"scale": 0.5, "zero_point": 1}, {"scale": 0.25, "zero_point": 0}]


def test_export_loads_no_driver(tmp_path):
    script = (
        "import sys; from axisfold.cli.main import main; assert main(sys.argv[1:]) == 0; "
        "print({'wgpu', 'pyopencl', 'vulkan', 'moderngl'} & set(sys.modules))"
    )
    printed = run_python("-c", script, *SUM, "--target", "wgsl", "-o", str(tmp_path))
    assert printed.endswith("manifest.json\nset()\n")


def test_a_file_with_other_contents_is_replaced_only_by_force(tmp_path):
    command = (*SUM, "--target", "wgsl", "-o", tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    succeeds(*command)
    exported = contents(tmp_path)
    succeeds(*command)

    (tmp_path / "shader0.wgsl").unlink()
    (tmp_path / "manifest.json").write_text("mine too")
    edited = contents(tmp_path)
    assert re.search("manifest.json exists.*--force", fails(*command))
    with pytest.raises(af.InvalidValueError, match="force=True"):
        plan().export(tmp_path)
    assert contents(tmp_path) == edited

    succeeds(*command, "--force")
    assert contents(tmp_path) == exported


def test_force_replaces_a_link_and_not_what_it_points_to(tmp_path):
    outside, folder = tmp_path / "outside", tmp_path / "bundle"
    outside.write_text("mine")
    folder.mkdir()
    (folder / "shader0.wgsl").symlink_to(outside)
    plan().export(folder, force=True)
    assert outside.read_text() == "mine" and not (folder / "shader0.wgsl").is_symlink()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("sum", "--target", "wgsl"), "--shape"),
        (("total", "--shape", "4", "--target", "wgsl"), "unknown reduction 'total'"),
        (("sum", "--shape", "4", "--target", "metal"), "unknown target 'metal'"),
        (("sum", "--shape", "4", "--target", "wgsl", "--axis", "1"), "axis"),
        (("sum", "--shape", "4", "--target", "wgsl", "--dtype", "float64"), "wgsl has no float64"),
        (("sum", "--shape", "4", "--target", "opencl", "--subgroups"), "no subgroups"),
        (("sum", "--shape", "4", "--target", "wgsl", "--dim", "n=1"), "for a model"),
        (("absent.onnx", "--target", "wgsl", "--axis", "1"), "--axis is not for a model"),
        (("absent.onnx", "--target", "wgsl", "--where", "4"), "--where is not for a model"),
        (("notes.txt", "--target", "wgsl"), ".onnx"),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(arguments, cause, tmp_path):
    assert cause in fails("export", *arguments, "-o", tmp_path / "bundle")
    assert not list(tmp_path.iterdir())


def test_a_file_in_place_of_the_folder_is_kept(tmp_path):
    (tmp_path / "file").write_text("mine")
    assert "not a folder" in fails(*SUM, "--target", "wgsl", "-o", tmp_path / "file", "--force")
    assert contents(tmp_path) == {"file": b"mine"}


def test_without_a_glsl_compiler_vulkan_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "glslang" in fails(*SUM, "--target", "vulkan", "-o", tmp_path / "bundle")
    assert not list(tmp_path.iterdir())
