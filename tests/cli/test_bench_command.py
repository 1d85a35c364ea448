"""`axisfold bench` and `axisfold tune`, and the workloads that they read."""

import json
from pathlib import Path

import pytest

import axisfold as af
from axisfold.cli.benchmarking import measuring
from axisfold.cli.benchmarking.workloads import EVERY_FILE, Workload, load_workloads
from support.command import fails, run, succeeds

ROW = {"name": "rows", "op": "sum", "dtype": "float32", "shape": [6, 40], "axes": [1]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(ROW)


def write(*rows, encoding="utf-8"):
    Path("w.json").write_text(json.dumps(rows), encoding)


def bench(*arguments):
    out = succeeds("bench", "--workloads", "w.json", "--json", "out.json", *arguments)
    return out, json.loads(Path("out.json").read_text())


def test_a_row_is_timed_and_one_that_cannot_run_is_skipped(device):
    write(ROW | {"name": "[bold]\x1b[2J"}, ROW | {"name": "middle", "op": "mode"})
    out, (row,) = bench("--device", device.name)
    assert (row["device"], row["correct"], row["dispatches"]) == (device.name, True, 1)
    assert row["gbps"] == pytest.approx((240 + 6) * 4 / row["us"] / 1e3, abs=1e-3, rel=1e-3)
    assert r"[bold]\x1b[2J" in out
    assert f"skipped middle on {device.name}: unknown reduction 'mode'" in out


@pytest.mark.runtime("vulkan")
@pytest.mark.runtime("webgpu")
def test_strategies_side_by_side_on_two_devices():
    write(ROW | {"layout": "tflite-texture2d"})
    out, rows = bench("--device", "vulkan", "--device", "webgpu", "--strategies")
    assert [row["device"].partition(":")[0] for row in rows] == ["vulkan", "webgpu"]
    assert all(row["strategies"]["workgroup"]["correct"] for row in rows)
    assert "serial us" in out


def test_a_wrong_result_fails_the_run(device, monkeypatch):
    checker = measuring.Checker
    monkeypatch.setattr(measuring, "Checker", lambda problem, values: checker(problem, values + 1))
    status, out, err = run("bench", "--workloads", "w.json", "--device", device.name)
    assert status == 1 and "WRONG" in out and "sum is wrong" in err


def test_built_in_workloads():
    workloads = load_workloads()
    assert all(workload.problem.moved_bytes for workload in workloads)
    assert {"buffer", "image"} < {workload.layout for workload in workloads}
    assert all("resnet" in workload.name for workload in load_workloads(patterns=["resnet*"]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_workloads_as_other_programs_write_them(encoding):
    write(ROW | {"shape": [6.0, 40], "axes": 1, "layout": None}, encoding=encoding)
    assert load_workloads(Path("w.json")) == [Workload("rows", "sum", "float32", (6, 40), (1,))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[{]", "line 1, column 3"),
        ("{}", "expected a list"),
        ('[{"name": "a", "name": "b"}]', "'name' appears 2 times"),
        (json.dumps([ROW, ROW]), "'rows' appears 2 times"),
        (json.dumps([{"name": "a"}]), "row 1 ('a') has no 'op'"),
        (json.dumps([ROW | {"shape": "6x40"}]), "'shape' must be a list of integers"),
        (json.dumps([ROW | {"keepdims": "false"}]), "true or false"),
        (json.dumps([ROW]).replace(', "axes": [1]', ""), "has no 'axes'"),
        (json.dumps([ROW | {"op": "vecdot"}]), "has no 'other'"),
        (json.dumps([ROW | {"op": "vecdot", "other": "40"}]), "'other' must be a list of integers"),
        (json.dumps([ROW | {"op": "vecdot", "other": [41]}]), "(41,)"),
        (json.dumps([ROW | {"op": "top_k", "k": 2.5}]), "'k' must be an integer"),
        (json.dumps([ROW | {"axes": [2]}]), "no workload could run"),
    ],
)
def test_a_bad_workloads_file_gets_one_message(content, message):
    Path("w.json").write_text(content)
    assert message in fails("bench", "--workloads", "w.json", "--device", "numpy")


def test_an_unknown_key_is_pointed_out():
    write(ROW | {"layuot": "image"})
    with pytest.warns(UserWarning, match="unknown key 'layuot'"):
        assert load_workloads(Path("w.json"))[0].layout == "buffer"


@pytest.mark.parametrize(
    "arguments",
    [
        "bench --only nothing",
        "bench --strategy fast",
        "bench --layout tiled",
        "bench --json missing/out.json",
        "tune sum",
        "tune --axis 1",
    ],
)
def test_mistakes_fail_before_any_work(arguments):
    fails(*arguments.split(), "--device", "numpy")


@pytest.mark.runtime("vulkan")
@pytest.mark.parametrize(
    "arguments", ["--workloads w.json", "sum --shape 6x4 --axis 1", "vecdot --shape 6x4 --other 4"]
)
def test_tune(arguments, tmp_path, monkeypatch):
    write(ROW | {"shape": [6, 4]})
    monkeypatch.setenv("AXISFOLD_CACHE_DIR", str(tmp_path))
    _, row = succeeds("tune", *arguments.split(), "--device", "vulkan").splitlines()
    assert float(row.split()[-1]) >= 1


PAIRED = [
    ROW | {"name": "masked", "op": "masked_mean", "other": [6, 1]},
    ROW | {"name": "weighted", "op": "weighted_mean", "dtype": "bfloat16", "other": [6, 40]},
    ROW | {"name": "query", "op": "vecdot", "dtype": "float16", "other": [40]},
]
#: Each input at its own size, and then the result.
PAIRED_BYTES = [960 + 6 + 24, 480 + 480 + 12, 480 + 80 + 12]
FUNCTIONS = [
    {"name": "norm", "op": "group_norm", "dtype": "float32", "shape": [2, 8, 5], "groups": 4},
    {"name": "counts", "op": "histogram", "dtype": "uint8", "shape": [9], "bins": 256},
    ROW | {"name": "best", "op": "top_k", "k": 5},
    ROW | {"name": "error", "op": "squared_error", "other": [6, 40]},
    ROW | {"name": "middle", "op": "median"},
    ROW | {"name": "running", "op": "cumsum"},
    {"name": "regions", "op": "sum_by", "dtype": "float32", "shape": [8, 6], "groups": 4},
]


@pytest.mark.runtime("vulkan")
@pytest.mark.filterwarnings("error")
def test_rows_of_every_op_run():
    write(*PAIRED, *FUNCTIONS)
    _, rows = bench("--device", "vulkan")
    names = [row["name"] for row in PAIRED + FUNCTIONS]
    assert [(row["name"], row["correct"]) for row in rows] == [(name, True) for name in names]
    for row, moved in zip(rows, PAIRED_BYTES, strict=False):
        assert row["gbps"] == pytest.approx(moved / row["us"] / 1e3, abs=1e-3, rel=1e-3)


def test_every_input_counts_in_the_bytes_and_rotates(monkeypatch):
    write(*PAIRED)
    workloads = load_workloads(Path("w.json"))
    assert [each.problem.moved_bytes for each in workloads] == PAIRED_BYTES
    given = {}
    monkeypatch.setattr(af.Plan, "time", lambda _, x, where, **__: given.update(x=x, where=where))
    plan = measuring.plan_workload(workloads[0], af.device("numpy"))
    measuring.Rotation(plan, measuring.Case(workloads[0]).values).time(plan)
    assert len(set(map(id, given["where"]))) == len(set(map(id, given["x"]))) > 1


def test_built_in_workloads_beyond_reductions():
    plain, every = load_workloads(), load_workloads(built_in=EVERY_FILE)
    assert every[: len(plain)] == plain
    assert [each.family for each in every[len(plain) :]] == ["fused"] * 15 + ["ordered"] * 12
    megabytes = {each.name: round(each.problem.moved_bytes / 1e6, 1) for each in every}
    assert (
        megabytes.items()
        >= {
            "sentence-pooling": 100.9,
            "area-weighted-mean": 199.3,
            "query-scores": 201.9,
            "bert-layer-norm": 100.7,
            "expert-top-8": 39.8,
            "region-sums": 134.2,
        }.items()
    )


def test_a_key_of_another_op_is_pointed_out():
    write(ROW | {"other": [40]})
    with pytest.warns(UserWarning, match="'other', which sum does not take"):
        assert load_workloads(Path("w.json"))[0].other is None
