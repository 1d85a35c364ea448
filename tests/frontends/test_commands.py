"""`axisfold inspect` and `axisfold verify`, on each format."""

import json
import zipfile

import numpy as np
import pytest
import torch

from axisfold.frontends.models import find_reductions
from frontends import onnx_models, tflite_models
from frontends.torch_models import Calling, sample
from support.command import fails, run, succeeds
from support.processes import run_python

SUFFIXES = (".onnx", ".tflite", ".pt2")
HOSTILE_NAME = "[bold]x[/bold]\x1b[2J\nnext"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """In each format, the mean over axis 1 of an input `x`, of shape (batch, 64, 8)."""
    folder = tmp_path_factory.mktemp("models")
    graph = "g (float[batch, 64, 8] x) => (float[batch, 1, 8] y) { y = ReduceMean<axes = [1]>(x) }"
    model, extents = Calling(lambda x: x.mean(1)), [{0: torch.export.Dim("batch")}]
    program = torch.export.export(model, (sample(2, 64, 8),), dynamic_shapes=extents)
    torch.export.save(program, folder / "model.pt2")
    return {
        ".onnx": onnx_models.save(folder, graph, opset=13),
        ".tflite": tflite_models.save(folder, "MEAN", (1, 64, 8), "float32", 1, open_batch=True),
        ".pt2": folder / "model.pt2",
    }


@pytest.mark.parametrize(
    ("suffix", "trouble"), [(".onnx", ["transpose"]), (".tflite", []), (".pt2", ["keepdim"])]
)
def test_inspect(models, suffix, trouble):
    arguments = "inspect", models[suffix], "--dim", "batch=3", "--profile", "mali"
    report = json.loads(succeeds(*arguments, "--json"))
    (node,) = report["nodes"]
    assert (report["device"], node["refusal"]) == (None, None)
    assert (node["shape"], node["axes"], node["dtype"]) == ([3, 64, 8], [1], "float32")
    assert [each["kind"] for each in node["trouble"]] == trouble
    text = succeeds(*arguments)
    assert all(part in text for part in ["3x64x8", node["plan"]["strategy"], "1 of 1", *trouble])


def test_inspect_says_which_extents_are_open(models):
    text = succeeds("inspect", models[".onnx"], "--profile", "mali")
    assert "refused: its shape is open; give --dim batch=N" in text


def test_inspect_times_on_a_device(models, one_device):
    before = one_device.counters.dispatches
    text = succeeds("inspect", models[".tflite"], "--device", one_device.name, "--time", "--json")
    assert isinstance(json.loads(text)["nodes"][0]["us"], float)
    assert one_device.counters.dispatches > before


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_verify(models, suffix, one_device, tmp_path):
    arguments = "verify", models[suffix], "--device", one_device.name
    assert "1 of 1 reductions" in succeeds(*arguments, "--dim", "batch=3")
    np.save(tmp_path / "x.npy", sample(5, 64, 8).numpy())
    report = json.loads(succeeds(*arguments, "--input", f"x={tmp_path / 'x.npy'}", "--json"))
    (node,) = report["nodes"]
    assert (node["shape"], node["status"]) == ([5, 64, 8], "same")


def test_verify_fails_where_the_runtime_differs(one_device, tmp_path):
    # LiteRT passes over a NaN, where axisfold gives its position.
    path = tflite_models.save(tmp_path, "ARG_MAX", (3,), "float32", 0)
    np.save(tmp_path / "x.npy", np.float32([1, np.nan, 3]))
    status, out, err = run(
        "verify", path, "--device", one_device.name, "--input", f"x={tmp_path / 'x.npy'}"
    )
    assert (status, err) == (1, "error: 1 of 1 reductions do not match LiteRT\n")
    assert "differs: axisfold matches the float64 reference" in out


def test_a_fused_node_that_differs_fails_only_when_asked_for(one_device, tmp_path):
    # ONNX Runtime's squares overflow, so it gives zeros.
    graph = "g (float[2] x) => (float[2] y) { y = LpNormalization(x) }"
    np.save(tmp_path / "x.npy", np.float32([3e30, 4e30]))
    arguments = "verify", onnx_models.save(tmp_path, graph), "--input", f"x={tmp_path / 'x.npy'}"
    text = succeeds(*arguments, "--device", one_device.name)
    assert "differs: axisfold matches" in text and "--fused makes that a failure" in text
    assert run(*arguments, "--device", one_device.name, "--fused")[0] == 1


def test_verify_runs_only_what_it_needs(one_device, tmp_path):
    graph = """g (float[4] x, string[n] text) => (y, z, w, v) {
        y = ReduceMax(x)
        odd = local.Unknown(y, text)
        z = Softmax(odd)
        w = ReduceMin(z)
        v = Softmax(x)
        unwatched = local.Other(v)
    }"""
    text = succeeds(
        "verify", onnx_models.save(tmp_path, graph), "--device", one_device.name, "--json"
    )
    nodes = json.loads(text)["nodes"]
    assert [node["status"] for node in nodes] == ["same", "refused", "refused", "same"]
    assert "Unknown" in nodes[2]["detail"]
    graph = "g (float[4] x) => (y) { odd = local.Unknown(x)  y = ReduceMax(odd) }"
    assert "Unknown" in fails("verify", onnx_models.save(tmp_path, graph), "--device", "numpy")


def test_inputs_settle_shapes_that_depend_on_data(tmp_path):
    graph = """g (int64[1] n) => (y) { ones = ConstantOfShape<value = float[1] {1}>(n)
        y = Softmax(ones) }"""
    path, given = onnx_models.save(tmp_path, graph), ("--input", f"n={tmp_path / 'n.npy'}")
    np.save(tmp_path / "n.npy", np.int64([37]))
    (node,) = json.loads(succeeds("inspect", path, "--profile", "mali", *given, "--json"))["nodes"]
    assert (node["shape"], node["fused"], node["refusal"]) == ([37], True, None)
    succeeds("export", path, *given, "--fused", "--target", "wgsl", "-o", tmp_path / "out")
    manifest = json.loads((tmp_path / "out/000-y/manifest.json").read_text())
    assert manifest["resources"][0]["tensor"]["shape"] == [37]


@pytest.mark.parametrize("command", ["inspect", "verify"])
def test_names_print_as_plain_text(command, one_device, tmp_path):
    path = tflite_models.save(tmp_path, "REDUCE_MAX", (2, 3), "float32", 1, name=HOSTILE_NAME)
    text = succeeds(command, path, "--device", one_device.name)
    assert r"[bold]x[/bold]\x1b[2J\nnext" in text and "\x1b" not in text


@pytest.mark.parametrize("command", ["inspect", "verify"])
def test_a_model_without_reductions(command, one_device, tmp_path):
    path = onnx_models.save(tmp_path, "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert "has no reductions" in succeeds(command, path, "--device", one_device.name)


@pytest.mark.parametrize("command", ["inspect", "verify"])
def test_help_warns_of_pt2_files(command):
    assert "Loading a .pt2 can run code" in " ".join(succeeds(command, "--help").split())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_bad_file_gets_one_message(models, suffix, tmp_path, capfd):
    whole, path = models[suffix].read_bytes(), tmp_path / f"bad{suffix}"
    others = [models[other].read_bytes() for other in SUFFIXES if other != suffix]
    truncations = [whole[: len(whole) * eighths // 8] for eighths in range(8)]
    for content in [*truncations, *others, b"version https://git-lfs", whole[:8] + b"\xff" * 99]:
        path.write_bytes(content)
        assert str(path) in fails("inspect", path, "--profile", "mali")
    assert capfd.readouterr().err == ""


def test_files_that_are_no_models(models, tmp_path):
    def message(name):
        return fails("inspect", tmp_path / name, "--profile", "mali")

    torch.save({}, tmp_path / "weights.pt2")
    (tmp_path / "folder.onnx").mkdir()
    with zipfile.ZipFile(tmp_path / "hollow.pt2", "w") as archive:
        archive.writestr("model/models/model.json", "{}")
    assert "holds no exported program" in message("weights.pt2")
    assert "is corrupt, or from another version" in message("hollow.pt2")
    assert "is a folder" in message("folder.onnx")
    assert "No such file" in message("absent.tflite")
    assert "axisfold reads .onnx, .tflite, .pt2" in message("model.h5")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give --dim batch=N"),
        (["--dim", "batch"], "--dim takes"),
        (["--dim", "rows=2"], "no open extent 'rows'; it has batch"),
        (["--input", "x.npy"], "--input takes NAME=FILE.npy"),
        (["--input", "z=x.npy"], "no input 'z'; it has x"),
        (["--input", "x=wide.npy"], "takes float32, not float64"),
        (["--input", "x=x.npy", "--dim", "batch=3"], "batch is given as 3, but is 2 in input 'x'"),
    ],
)
def test_bad_arguments(models, one_device, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((2, 64, 8), np.float32))
    np.save("wide.npy", np.ones((2, 64, 8)))
    assert message in fails("verify", models[".onnx"], "--device", one_device.name, *arguments)


def test_extras_load_only_when_needed_and_are_named_when_missing(models):
    script = """
import sys
from axisfold.cli.main import main
packages = {"onnx", "onnxruntime", "ai_edge_litert", "torch"}
assert not packages & sys.modules.keys()
sys.modules.update(dict.fromkeys(packages))
assert all(main(["inspect", path, "--profile", "mali"]) == 1 for path in sys.argv[1:])
"""
    lines = run_python("-c", script, *map(str, models.values())).splitlines()
    for line, extra in zip(lines, ["onnx", "tflite", "torch"], strict=True):
        assert line.startswith("error: ") and f'pip install ".[{extra}]"' in line


@pytest.mark.parametrize("before", ["local.Unknown(x)", "Reshape(x, shape)"])
def test_a_fused_node_that_is_not_reached_fails_only_when_asked_for(before, tmp_path):
    np.save(tmp_path / "shape.npy", np.int64([3]))
    graph = f"g (float[4] x, int64[1] shape) => (y) {{ odd = {before}  y = Softmax(odd) }}"
    given = onnx_models.save(tmp_path, graph), "--input", f"shape={tmp_path / 'shape.npy'}"
    assert "refused: ONNX Runtime cannot run" in succeeds("verify", *given, "--device", "numpy")
    assert run("verify", *given, "--device", "numpy", "--fused")[0] == 1
    assert "not known: ONNX Runtime cannot run" in succeeds("inspect", *given, "--profile", "mali")


def pool_over_an_open_map(suffix, folder):
    """Returns the model, and the name of the map's height."""
    if suffix == ".onnx":
        pool = 'AveragePool<kernel_shape = [4, 4], strides = [4, 4], auto_pad = "SAME_UPPER">'
        return onnx_models.save(folder, f"g (float[1, 2, h, 4] x) => (y) {{ y = {pool}(x) }}"), "h"
    if suffix == ".tflite":
        graph = tflite_models.Graph((1, 4, 4, 2), open_axes=[1])
        window = dict.fromkeys(("filterHeight", "filterWidth", "strideH", "strideW"), 4)
        graph.add("AVERAGE_POOL_2D", [graph.x], "Pool2D", **window)
        return graph.save(folder), "x:1"
    module, shapes = torch.nn.AvgPool2d(4, padding=1), [{2: torch.export.Dim.AUTO}]
    program = torch.export.export(module, (sample(1, 2, 3, 3),), dynamic_shapes=shapes)
    torch.export.save(program, folder / "model.pt2")
    return folder / "model.pt2", "input_1:2"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_pool_over_an_open_map_does_not_vanish_from_an_export(suffix, tmp_path):
    path, height = pool_over_an_open_map(suffix, tmp_path)
    given = "--fused", "--target", "wgsl", "-o", tmp_path / "out"
    status, _, err = run("export", path, "--dim", f"{height}=3:9", *given)
    assert status == 1 and "left out" in err and "is open" in err


def test_an_input_settles_a_padded_pool_in_either_byte_order(tmp_path):
    path, _ = pool_over_an_open_map(".onnx", tmp_path)
    (node,) = find_reductions(path, fused=True, inputs={"x": np.ones((1, 2, 3, 4), ">f4")})
    assert (node.shape, node.refusal) == ((1, 2, 3, 4), None)
