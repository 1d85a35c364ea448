"""A schedule that version 1 could save stays in use, whatever the planner would now choose."""

import json
from pathlib import Path

import numpy as np
import pytest

import axisfold as af
from axisfold.engine.devices.device import Hardware
from axisfold.engine.numpy.backend import NumpyBackend
from axisfold.engine.tuning import cache
from axisfold.planning.device.limits import Limits
from axisfold.planning.schedule.schedule import Schedule
from support.oracle import expect
from support.proxies import Spy, spied_on

#: Each was drawn from the 400 that the first release's tuning considered for that call.
SAVED = list(
    map(json.loads, (Path(__file__).parent / "data/schedules-v1.jsonl").read_text().splitlines())
)
ROOMY = {"binding_bytes": 1 << 31, "texture_2d": 32768, "texture_3d": 2048, "storage_buffers": 8}
SUBGROUPS = {"subgroup_arithmetic": True, "subgroup_shuffle": True, "subgroup_sizes": (32, 32)}
LIMITS = {
    "discrete": Limits(1024, shared_bytes=49152, device_class="discrete", **SUBGROUPS, **ROOMY),
    "cpu": Limits(4096, shared_bytes=1 << 19, device_class="cpu", **ROOMY),
    "mobile": Limits(64, device_class="mobile", **ROOMY),
}


@pytest.fixture
def device_with(monkeypatch, tmp_path):
    monkeypatch.setenv("AXISFOLD_CACHE_DIR", str(tmp_path))

    def make(limits, schedules):
        device = Hardware("vulkan:0", "Example GPU", "1.0", True, NumpyBackend).device(limits)
        header = {"format": "axisfold-tuning", "version": 1, "driver": "1.0"}
        document = header | {"device": "vulkan: Example GPU", "schedules": schedules}
        cache.cache_path(device.hardware).parent.mkdir()
        cache.cache_path(device.hardware).write_text(json.dumps(document))
        return device

    return make


@pytest.mark.parametrize("kind", LIMITS)
def test_each_is_still_used(device_with, kind):
    entries = [each for each in SAVED if each["device"] == kind]
    device = device_with(LIMITS[kind], {each["key"]: each["schedule"] for each in entries})
    for each in entries:
        tile, *rest = af.plan(**each["call"], device=device).passes[0].schedule[:6]
        assert [list(tile), *rest] == list(each["schedule"].values()), each["key"]


def test_a_mask_gets_a_key_of_its_own(device_with):
    entry = SAVED[0]
    device = device_with(LIMITS[entry["device"]], {entry["key"]: entry["schedule"]})
    mask = af.Spec(entry["call"]["shape"], "bool")
    assert "tuning found it" in str(af.plan(**entry["call"], device=device))
    assert "tuning found it" not in str(af.plan(**entry["call"], where=mask, device=device))


def test_one_whose_states_have_outgrown_shared_memory(device, monkeypatch, tmp_path):
    """With one word for each mean, its 64 threads of four outputs took exactly 1,024 bytes."""
    if device.limits.device_class == "cpu":
        pytest.skip("a CPU's threads share no outputs")
    monkeypatch.setenv("AXISFOLD_CACHE_DIR", str(tmp_path))
    small = spied_on(device, Spy()).restricted(shared_bytes=1024)
    x = np.random.default_rng(0).standard_normal((301, 32), np.float32)
    saved = Schedule((4, 1), workgroup_size=64, threads=16, unroll=2, splits=1, subgroups=False)
    cache.save_schedule(small, af.plan("mean", x.shape, x.dtype, 0, device=small).problem, saved)
    small.plans.clear()
    plan = af.plan("mean", x.shape, x.dtype, 0, device=small)
    assert (plan.passes[0].schedule, plan.passes[0].shared_bytes) == (saved, 1024)
    expect("mean", x, 0).assert_matches(plan(x))
