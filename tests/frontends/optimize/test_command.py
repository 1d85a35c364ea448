"""`axisfold optimize`: what it prints, what it checks, and the files that it leaves."""

import json
import os

import numpy as np
import onnx
import pytest

from axisfold.frontends.onnx.rewriting import cascades
from frontends.onnx_models import in_onnx_runtime, parse, save
from frontends.optimize.models import normal, one_node
from support.command import fails, succeeds

CLASSIFIER = """classify (float[batch, 40] x) => (float[batch, 1] y) <int64[1] last = {1}> {
    [project] logits = MatMul(x, weights)
    [total] y = ReduceLogSumExp(logits, last)
}"""
BATCH = ("--dim", "batch=2")


def classifier(folder, location=None):
    model = parse(CLASSIFIER)
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal((40, 30)), "weights"))
    model.doc_string, model.producer_name = "A classifier", "an exporter"
    model.graph.node[1].doc_string = "Its normalizer"
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    path = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=bool(location), location=location)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_prints_each_change_and_a_second_run_has_none(tmp_path):
    model, first, second = classifier(tmp_path), tmp_path / "1.onnx", tmp_path / "2.onnx"
    text = succeeds("optimize", model, "-o", first, *BATCH)
    assert "total  ReduceLogSumExp  subtract the maximum first  it is infinite from 89 on" in text
    assert "1 change for" in text and "differ by" in text
    assert json.loads(succeeds("optimize", first, "-o", second, *BATCH, "--json"))["changes"] == []
    assert first.read_bytes() == second.read_bytes()


def test_the_rest_of_the_model_stays(tmp_path):
    succeeds("optimize", classifier(tmp_path), "-o", tmp_path / "out.onnx", *BATCH)
    before, after = onnx.load(tmp_path / "model.onnx"), onnx.load(tmp_path / "out.onnx")
    nodes = {node.name: node for node in after.graph.node}
    assert nodes["project"] == before.graph.node[0]
    assert nodes["total"].doc_string == "Its normalizer"
    for each in (before, after):
        each.graph.ClearField("node")
    assert before == after


@pytest.mark.parametrize("output", ["out.onnx", "other/out.onnx"])
def test_external_weights(tmp_path, output):
    (tmp_path / "data").mkdir()
    (tmp_path / "other").mkdir()
    model, output = classifier(tmp_path, "data/weights.bin"), tmp_path / output
    before = contents(tmp_path)
    for _ in range(2):
        assert "data/weights.bin" in succeeds("optimize", model, "-o", output, *BATCH)
    assert contents(tmp_path).items() >= before.items()
    assert output.stat().st_size < 40 * 30 * 4
    feeds = {"x": normal((3, 40))}
    found, expected = in_onnx_runtime(output, feeds), in_onnx_runtime(model, feeds)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.long
def test_weights_past_two_gigabytes(tmp_path):
    size = (1 << 31) + 8
    model = parse("""big (int64[2] x) => (float[1] y) {
        picked = Gather(table, x) wide = Cast<to = 1>(picked) y = ReduceLogSumExp(wide)
    }""")
    table = model.graph.initializer.add(name="table", data_type=onnx.TensorProto.UINT8, dims=[size])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    with (tmp_path / "table.bin").open("wb") as file:
        file.seek(size - 1)
        file.write(bytes([200]))
    onnx.save(model, tmp_path / "big.onnx")
    (tmp_path / "other").mkdir()
    succeeds("optimize", tmp_path / "big.onnx", "-o", tmp_path / "other/out.onnx")
    assert in_onnx_runtime(tmp_path / "other/out.onnx", {"x": np.array([0, size - 1])}) == [200]
    (tmp_path / "other/table.bin").unlink()


@pytest.mark.parametrize("target", ["model.onnx", "weights.bin"])
@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_it_never_writes_over_its_input(tmp_path, target, link):
    model = classifier(tmp_path, "weights.bin")
    output = tmp_path / ".." / tmp_path.name / target
    if link:
        link(tmp_path / target, output := tmp_path / "link.onnx")
    before = contents(tmp_path)
    assert "cannot write" in fails("optimize", model, "-o", output, *BATCH)
    assert contents(tmp_path) == before


def test_it_keeps_another_models_weights(tmp_path):
    model = classifier(tmp_path, "weights.bin")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/weights.bin").write_bytes(b"theirs")
    before = contents(tmp_path)
    assert "something else" in fails("optimize", model, "-o", tmp_path / "other/out.onnx", *BATCH)
    assert "by that name" in fails("optimize", model, "-o", tmp_path / "other/weights.bin", *BATCH)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_mismatch_writes_nothing(tmp_path, monkeypatch, dtype):
    monkeypatch.setitem(cascades.RULES, "ReduceMean", cascades.Rule("ReduceMax", 0.0))
    model = save(tmp_path, one_node("ReduceMean", dtype, (1 << 18,), (0,)))
    (output := tmp_path / "out.onnx").write_bytes(b"earlier")
    before = contents(tmp_path)
    assert "output 'y' differs by" in fails("optimize", model, "-o", output)
    assert contents(tmp_path) == before


def test_the_originals_own_rounding_is_no_mismatch(tmp_path):
    model = save(tmp_path, one_node("ReduceSum", "float32", (1 << 19, 2), (0,)))
    np.save(tmp_path / "x.npy", np.full((1 << 19, 2), 0.1, np.float32))
    text = succeeds(
        "optimize", model, "-o", tmp_path / "out.onnx", "--input", f"x={tmp_path}/x.npy"
    )
    assert "sums in float64" in text


def test_float16_rounding_in_a_float32_result_is_no_mismatch(tmp_path):
    graph = """mixed (float[64] x) => (float[1] y) {
        narrow = Cast<to = 10>(x)
        mean = ReduceMean(narrow)
        y = Cast<to = 1>(mean)
    }"""
    assert "float16 as float32" in succeeds(
        "optimize", save(tmp_path, graph), "-o", tmp_path / "o.onnx"
    )


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("g (float[n] x) => (float[1] y) { y = ReduceLogSumExp(x) }", "--dim n=N"),
        ("g (float[2] x) => (float[1] y) { t = ReduceLogSumExp(x) y = local.Odd(t) }", "Odd"),
    ],
)
def test_a_model_that_cannot_run_needs_no_check(tmp_path, graph, cause):
    model, output = save(tmp_path, graph), tmp_path / "out.onnx"
    message = fails("optimize", model, "-o", output)
    assert cause in message and "--no-check" in message and not output.exists()
    text = succeeds("optimize", model, "-o", output, "--no-check")
    assert "1 change for" in text and "not run" in text and output.exists()


def test_bad_arguments(tmp_path):
    model, output = classifier(tmp_path), tmp_path / "out.onnx"
    assert "no open extent 'n'" in fails(
        "optimize", model, "-o", output, "--dim", "n=1", "--no-check"
    )
    assert "no folder" in fails("optimize", model, "-o", tmp_path / "none/out.onnx")
    assert "cannot be optimized" in fails("optimize", tmp_path / "model.tflite", "-o", output)
    old = save(tmp_path, "g (float[2] x) => (float[1] y) { y = ReduceSum(x) }", opset=6)
    assert "opset 6" in fails("optimize", old, "-o", output, "--no-check")
    assert not output.exists()
