"""What a manifest with dimensions says. The hosts' own tests run such bundles."""

import json
import random

import numpy as np
import pytest

import axisfold as af
from axisfold.dialects.generate import generate
from axisfold.export import vectors
from dimensions.cases import KINDS, draw, random_extents
from export.cases import RECORD, read_manifest
from export.manifest_host import at_extents, evaluate
from export.paths import STORED
from export.test_models import read_index, save_model
from frontends.tflite_models import Graph
from support.command import fails, run, succeeds
from support.sweeps import sweep


@sweep(16, long=160, kind=KINDS, seed=range(1000))
def test_a_host_that_works_in_doubles_gets_the_planners_numbers(kind, seed, tmp_path):
    case, rng = draw(kind, seed), random.Random(seed)
    plan = case.open_plan(profile="webgpu-baseline")
    manifest = json.loads(plan.export(tmp_path, tests=False).read_text())
    (variants,) = plan._variants.values()
    assert (manifest["version"], manifest["tests"]) == (2, [])
    drawn = [variants.typical, *(random_extents(rng, case.dims) for _ in range(30))]
    for extents in list(filter(variants.runs, drawn))[:6]:
        fixed, recipe = at_extents(manifest, extents), variants.recipe_at(extents)
        for entry, step in zip(fixed["dispatches"], recipe.passes, strict=True):
            words = np.frombuffer(
                generate(step.spec, "wgsl").arguments(step, recipe.scalars), "<u4"
            )
            assert [each % (1 << 32) for each in entry["arguments"]] == words.tolist(), case.text
            assert entry["groups"] == list(step.groups)
            assert [tuple(each.values()) for each in entry["bindings"]] == list(step.windows)


def test_the_vectors_cover_each_variant_and_both_bounds(tmp_path):
    shape = "--shape", "1x12xseqxseq", "--dim", "seq=1:2048", "--dtype", "float16"
    succeeds("export", "softmax", *shape, "--target", "wgsl", "-o", tmp_path)
    manifest = read_manifest(tmp_path)
    assert manifest["dimensions"] == [{"name": "seq", "min": 1, "max": 2048}]
    assert manifest["resources"][0]["tensor"]["shape"] == [1, 12, "seq", "seq"]
    tested = [each["extents"] for each in manifest["tests"]]
    assert {"seq": 1} in tested and {"seq": 2048} in tested
    variants = manifest["variants"]
    served = [[all(evaluate(x, at) for x in each["when"]) for each in variants] for at in tested]
    assert {each.index(True) for each in served} == set(range(len(variants)))
    assert len(variants) <= 8


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("softmax", {"where": af.Spec((7, 1), "bool")}),
        ("layer_norm", {"weight": af.Spec((7,), "float32"), "eps": 0.5}),
        ("cumsum", {"reverse": True}),
        ("top_k", {"k": 3}),
    ],
)
def test_a_vector_from_a_few_rows_agrees_with_one_from_all(op, options, monkeypatch):
    task = af.plan(op, (3, 7, 5), "float32", axis=1, profile="mali", **options).problem
    whole = vectors.make_vector(task)
    monkeypatch.setattr(vectors, "SAMPLED_ELEMENTS", 0)
    for every, few in zip(whole.checks, vectors.make_vector(task).checks, strict=True):
        every, few = ({bytes(x) for x in np.frombuffer(each, RECORD)} for each in (every, few))
        assert few < every and len(few) == len(every) * 4 // 15


@pytest.mark.parametrize(("dim", "version"), [("batch=2", 1), ("batch=1:3", 2)])
def test_an_index_has_the_version_of_its_latest_bundle(dim, version, tmp_path):
    model = save_model(tmp_path / "m.onnx", [("pool", "ReduceMax")], ("batch", 6, 5, 4))
    succeeds("export", model, "--dim", dim, "--target", "wgsl", "-o", tmp_path / "out")
    stored = (STORED / f"v{version}" / "index.json").read_text()
    assert (tmp_path / "out" / "index.json").read_text() == stored
    shape = read_manifest(tmp_path / "out" / "000-pool")["resources"][1]["tensor"]["shape"]
    assert shape == [2 if version == 1 else "batch", 6, 1, 1]


def test_an_open_extent_is_never_frozen_in_silence(tmp_path):
    graph = Graph((1, 3, 6), open_axes=(0, 1))
    graph.add("LOG_SOFTMAX", [graph.x])
    export = "export", graph.save(tmp_path), "--fused", "--target", "wgsl", "--dim", "x:1=1:4"
    status, _, err = run(*export, "-o", tmp_path / "out")
    assert status == 0 and "leaves 'batch' open, and its bundles serve only 1" in err
    (node,) = read_index(tmp_path / "out")
    manifest = read_manifest(tmp_path / "out" / node["folder"])
    assert manifest["resources"][0]["tensor"]["shape"] == [1, "x:1", 6]
    export = *export, "--dim", "batch=2"
    succeeds(*export, "-o", tmp_path / "quiet")
    assert "no open extent 'n'" in fails(*export, "--dim", "n=1:4", "-o", tmp_path / "never")
