"""Tuning and its cache. The clock is a stand-in, which says who wins."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import axisfold as af
from axisfold.engine.devices.device import Hardware
from axisfold.engine.numpy.backend import NumpyBackend
from axisfold.engine.tuning import cache, search
from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.schedule import Schedule
from support.processes import run_python
from support.proxies import Spy, spied_on

SHAPE = (64, 96)
X = np.arange(64 * 96, dtype=np.float32).reshape(SHAPE)
VERSION_1 = (Path(__file__).parent / "data" / "tuning-v1.json").read_text()
SAVED = Schedule((4, 1), workgroup_size=128, threads=8, unroll=2, splits=1, subgroups=False)


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("AXISFOLD_CACHE_DIR", str(tmp_path))


@pytest.fixture
def fresh(device):
    return spied_on(device, Spy())


@pytest.fixture
def later_is_faster(monkeypatch):
    """Two candidates, of which the default is the slower."""
    timed = []

    def time_calls(device, executable, sources, calls, repeats):
        if executable not in timed:
            timed.append(executable)
        return [1e-3 / (1 + timed.index(executable))]

    monkeypatch.setattr(search, "MOST_CANDIDATES", 2)
    monkeypatch.setattr(search, "time_calls", time_calls)


@pytest.fixture
def example():
    """The device that the committed file is for, which needs no driver."""
    device = Hardware("vulkan:0", "Example GPU", "1.0", True, NumpyBackend).device(Limits())
    cache.cache_path(device.hardware).parent.mkdir()
    return device


def plan_on(device):
    return af.plan("max", SHAPE, "float32", 1, device=device)


def schedule_of(plan):
    return plan.passes[0].schedule


def test_the_winner_serves_this_process_and_later_ones(fresh, later_is_faster):
    default = plan_on(fresh)
    tuned = af.tune(default)
    assert tuned.tuning == (pytest.approx(1000), pytest.approx(500), 2)
    assert schedule_of(default) != schedule_of(tuned) == schedule_of(plan_on(fresh))
    assert "tuning found it" in str(tuned)
    np.testing.assert_array_equal(tuned(X), X[:, -1])
    plan = f"axisfold.plan('max', {SHAPE}, 'float32', 1, device={fresh.name!r})"
    later = run_python("-c", f"import axisfold; print({plan}.passes[0].schedule)")
    assert later.strip() == str(schedule_of(tuned))


@pytest.mark.long
def test_tuning_by_the_real_clock(fresh):
    tuned = af.tune(plan_on(fresh))
    assert tuned.tuning.candidates > 2
    np.testing.assert_array_equal(tuned(X), X[:, -1])


def break_schedules(monkeypatch, device, is_broken):
    """They write nothing at all, which leaves in pooled memory whatever was there."""
    backend = device.hardware.backend
    prepare = backend.prepare

    def sabotaged(recipe):
        executable = prepare(recipe)
        if recipe.leading and is_broken(recipe.passes[0].schedule):
            executable._steps = []
        return executable

    monkeypatch.setattr(backend, "prepare", sabotaged)


def test_a_wrong_candidate_never_wins(fresh, later_is_faster, monkeypatch):
    default = plan_on(fresh)
    break_schedules(monkeypatch, fresh, lambda schedule: schedule != schedule_of(default))
    tuned = af.tune(default)
    assert (schedule_of(tuned), tuned.tuning.candidates) == (schedule_of(default), 1)


@pytest.mark.long
def test_a_wrong_default_saves_nothing(fresh, later_is_faster, monkeypatch):
    default = plan_on(fresh)
    break_schedules(monkeypatch, fresh, lambda schedule: schedule == schedule_of(default))
    with pytest.raises(af.DeviceError, match="wrong result"):
        af.tune(default)
    assert not cache.cache_path(fresh.hardware).exists()


def test_a_version_1_file_still_opens(example, tmp_path):
    (tmp_path / "tuning" / "v1-b43a0fd9bca93111.json").write_text(VERSION_1)
    assert cache.tuned_schedule(example, plan_on(example).problem) == SAVED


def test_saving_keeps_what_another_process_has_saved_since(example):
    columns = af.plan("max", SHAPE, "float32", 0, device=example).problem
    path = cache.cache_path(example.hardware)
    path.write_text(VERSION_1)
    cache.save_schedule(example, columns, SAVED)
    assert len(json.loads(path.read_text())["schedules"]) == 2


def test_a_write_that_stops_halfway_leaves_the_old_file(example, monkeypatch):
    path = cache.cache_path(example.hardware)
    path.write_text(VERSION_1)

    def fill_the_disk(file, data):
        file.write_text(data[: len(data) // 2].decode())
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.warns(RuntimeWarning, match="only for this process"):
        cache.save_schedule(example, plan_on(example).problem, SAVED._replace(threads=4))
    assert [each.read_text() for each in path.parent.iterdir()] == [VERSION_1]


def writing(text):
    return lambda path: path.write_text(text)


def changing(old, new):
    assert old in VERSION_1
    return writing(VERSION_1.replace(old, new))


BAD_FILES = {
    "empty": writing(""),
    "truncated": writing(VERSION_1[:200]),
    "binary": lambda path: path.write_bytes(b"\x80\x04\xff\x00"),
    "a list": writing("[1]"),
    "deeply nested": writing("[" * 100_000),
    "huge": writing(VERSION_1 + " " * cache.MAX_FILE_BYTES),
    "a folder": Path.mkdir,
    "a pipe": lambda path: os.mkfifo(path),
    "another device": changing("Example GPU", "Other GPU"),
    "another driver": changing('"1.0"', '"2.0"'),
    "a later version": changing('"version": 1', '"version": 2'),
    "an unknown field": changing('"lanes"', '"__class__"'),
    "infinite": changing("128", "1e999"),
    "negative": changing("128", "-128"),
    "shader text": changing("128", '"1) { } void main("'),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_ignored_with_one_warning(example, kind):
    BAD_FILES[kind](cache.cache_path(example.hardware))
    with pytest.warns(RuntimeWarning, match="ignoring the tuning cache") as warned:
        plan = plan_on(example)
        af.plan("min", SHAPE, "float32", device=example)
    assert len(warned) == 1
    assert "tuning found it" not in str(plan)


def test_a_schedule_that_the_planner_could_not_choose_is_not_used(example):
    changing("128", str(1 << 20))(cache.cache_path(example.hardware))
    assert schedule_of(plan_on(example)).workgroup_size <= example.limits.workgroup_size
