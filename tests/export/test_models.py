"""A bundle for each reduction in a model, whatever its nodes are called."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import helper

import axisfold as af
from axisfold.frontends.models import bounded_reductions
from export.cases import read_manifest
from frontends import onnx_models, tflite_models
from support.command import fails, run, succeeds

AWKWARD_NAMES = (
    "../../outside",
    "/pool/Mean",
    "a*/ b\n#define c //",
    "\x1b[2J名前",
    "CON",
    "con",
    "x" * 500,
    "[\n1]",
)


def save_model(path, nodes, shape=(1, 6, 5, 4)):
    """Each of `nodes` is a name, an operator and any axes other than 2 and 3."""

    def tensor(name, extents):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, extents)

    operators = [
        helper.make_node(kind, ["x"], [f"y{number}"], name, axes=axes or [2, 3])
        for number, (name, kind, *axes) in enumerate(nodes)
    ]
    outputs = [tensor(f"y{number}", (*shape[:2], 1, 1)) for number in range(len(nodes))]
    graph = helper.make_graph(operators, "model", [tensor("x", shape)], outputs)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def read_index(folder):
    return json.loads((folder / "index.json").read_text())["nodes"]


def test_names_reach_the_manifest_as_text_and_nothing_else(tmp_path):
    model = save_model(tmp_path / "m.onnx", [(name, "ReduceMean") for name in AWKWARD_NAMES])
    folder = tmp_path / "a" / "b" / "out"
    printed = succeeds("export", model, "--target", "wgsl", "-o", folder)
    assert printed.replace("\n", "").isprintable()
    assert all(folder in p.parents for p in tmp_path.rglob("*") if p.is_file() and p != model)

    nodes = read_index(folder)
    assert tuple(node["name"] for node in nodes) == AWKWARD_NAMES
    assert len({node["folder"].lower() for node in nodes}) == len(nodes)
    for node in nodes:
        assert re.fullmatch(r"\d{3}[-A-Za-z0-9]{0,61}", node["folder"])
        assert read_manifest(folder / node["folder"])["node"]["name"] == node["name"]
    assert len({path.read_text() for path in folder.glob("*/shader0.wgsl")}) == 1


def test_a_node_is_exported_as_its_reduction_would_be(tmp_path):
    model = save_model(tmp_path / "m.onnx", [("pool", "ReduceMax")], ("batch", 6, 5, 4))
    common = ("--layout", "executorch-channels", "--profile", "mali", "--target", "gles")
    succeeds("export", model, "--dim", "batch=2", *common, "-o", tmp_path / "model")
    typed = ("max", "--shape", "2x6x5x4", "--axis", "2,3", "--keepdims")
    succeeds("export", *typed, *common, "-o", tmp_path / "typed")
    from_model = read_manifest(tmp_path / "model" / "000-pool")
    assert from_model | {"node": None} == read_manifest(tmp_path / "typed")


def test_a_model_with_nothing_to_export_says_why(tmp_path):
    model = save_model(tmp_path / "m.onnx", [("pool", "ReduceMax")], ("batch", 6, 5, 4))
    status, _, err = run("export", model, "--target", "wgsl", "-o", tmp_path / "out")
    assert status != 0 and "--dim batch=N" in err
    assert not (tmp_path / "out").exists()


def test_a_node_that_cannot_be_exported_does_not_stop_the_others(tmp_path):
    model = save_model(tmp_path / "m.onnx", [("mean", "ReduceMean"), ("broken", "ReduceMax", 9)])
    status, _, err = run("export", model, "--target", "wgsl", "-o", tmp_path / "out")
    exported, refused = read_index(tmp_path / "out")
    assert status == 0 and "left out 'broken'" in err
    assert (exported["folder"], refused["folder"]) == ("000-mean", None)
    assert "9" in refused["refusal"]


@pytest.mark.parametrize("flags", [(), ("--force",)])
def test_a_link_in_place_of_a_nodes_folder_is_not_followed(flags, tmp_path):
    model = save_model(tmp_path / "m.onnx", [("pool", "ReduceMax")])
    outside, folder = tmp_path / "outside", tmp_path / "out"
    outside.mkdir()
    folder.mkdir()
    (folder / "000-pool").symlink_to(outside)
    assert "link" in fails("export", model, "--target", "wgsl", "-o", folder, *flags)
    assert not list(outside.iterdir())


def test_only_fused_makes_one_kernel_of_a_written_out_norm(tmp_path):
    model = onnx_models.save(tmp_path, onnx_models.LAYER_NORM)
    arguments = "export", model, "--dim", "batch=2", "--dim", "length=5", "--target", "wgsl"
    succeeds(*arguments, "-o", tmp_path / "plain")
    succeeds(*arguments, "--fused", "-o", tmp_path / "fused")
    plain, fused = ([n["folder"] for n in read_index(tmp_path / f)] for f in ("plain", "fused"))
    assert (plain, fused) == (["000-mean", "001-variance", "002-best"], ["000-y", "001-best"])
    manifest = read_manifest(tmp_path / "fused" / "000-y")
    shapes = [each["tensor"]["shape"] for each in manifest["resources"]]
    assert (len(manifest["dispatches"]), shapes) == (1, [[2, 5, 8], [8], [2, 5, 8]])


def masked_tflite(folder, fused):
    graph = tflite_models.Graph((1, 1), open_axes=[0, 1])
    masked = graph.add(
        "MUL", [graph.x, graph.input("mask", (1, 1), "float32", None, [0, 1])], "Mul"
    )
    if fused:
        graph.add("SOFTMAX", [masked], "Softmax", name="y", beta=1.0)
    else:
        graph.add("SUM", [masked, np.int32([1])], "Reducer", shape=(), name="y")
    return graph.save(folder)


def masked_onnx(folder, fused):
    body = f"masked = Mul(x, mask)  y = {'Softmax' if fused else 'ReduceSum'}(masked)"
    return onnx_models.save(folder, f"g (float[?, ?] x, float[?, ?] mask) => (y) {{ {body} }}")


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("save", [masked_tflite, masked_onnx])
def test_extents_that_must_agree_become_one_dimension(save, fused, tmp_path):
    path = save(tmp_path, fused)
    dims = {name: af.Dim(name, 9) for name in ("batch", "x:1", "mask:1")}
    (node,) = bounded_reductions(path, dims, fused=fused)
    assert [extent.name for extent in node.shape] == ["batch", "x:1"]
    given = "--dim", "batch=1", "--dim", "x:1=1:9", "--dim", "mask:1=1:20", "--fused"
    assert "the same bounds" in fails("export", path, *given, "--target", "wgsl", "-o", tmp_path)


def test_extents_that_fail_for_another_reason_are_not_taken_as_one(tmp_path):
    body = "cells = SpaceToDepth<blocksize = 2>(x)  y = ReduceSum(cells)"
    path = onnx_models.save(tmp_path, f"g (float[1, 1, h, w] x) => (y) {{ {body} }}")
    given = "--dim", "h=2:8", "--dim", "w=2:8", "--target", "wgsl", "-o", tmp_path / "out"
    assert "at h=4, w=5" in fails("export", path, *given)
