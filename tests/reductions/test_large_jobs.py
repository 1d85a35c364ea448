"""The schedules that only large jobs get: merging in one pass, unmasked trips, and odd sizes."""

import json

import numpy as np
import pytest

import axisfold as af
from support.checks import assert_same_bits, check
from support.drawing import draw_case
from support.names import TARGETS
from support.schedules import as_discrete, large_job
from support.sweeps import sweep

OPS = ("sum", "nanmax", "min", "argmax", "argmin", "var", "nanvar", "logsumexp", ("mean", "argmin"))
DTYPES = ("float32", "float16", "bfloat16", "int8", "uint8", "int16", "uint32", "int64")
ROWS = [((3, 20_011), 1), ((40_001,), 0), ((211, 5, 67), (0, 2))]
COLUMNS = [((3001, 21), 0), ((2, 1500, 77), 1)]
#: For the CPU drivers, where workgroups of 1,024 are slow.
SMALL_GROUPS = {"workgroup_size": 256}


@sweep(12, slow=2, kind=("merging", "merging several"), op=OPS, of=DTYPES, walk=ROWS + COLUMNS)
def test_splits_that_merge_in_their_own_pass(device, kind, op, of, walk):
    before = device.counters.dispatches
    check(device, op, *walk, of=of, values="special", schedule=kind, limits=SMALL_GROUPS)
    assert device.counters.dispatches == before + 1


@sweep(2, slow=1, op=("sum", "argmax"), walk=ROWS + COLUMNS)
def test_merging_in_a_grid_with_spare_workgroups(device, op, walk):
    limits = {"groups_per_dimension": 11, "workgroup_size": 64}
    check(device, op, *walk, schedule="merging folded", limits=limits)


@sweep(8, slow=2, op=OPS, of=DTYPES, walk=[ROWS[0], *COLUMNS], values=("ordinary", "ties"))
def test_full_trips_and_then_a_last_one(device, op, of, walk, values):
    check(device, op, *walk, of=of, values=values, schedule="trips", resident=True)


@sweep(3, slow=1, op=OPS, of=DTYPES, walk=COLUMNS)
def test_teams_that_are_no_power_of_two(device, op, of, walk):
    check(device, op, *walk, of=of, schedule="odd teams")


@sweep(4, slow=1, op=("max", "argmax", "var"), of=("float16", "uint8"), row=(9, 17, 31))
def test_short_rows_of_narrow_elements(device, op, of, row):
    check(device, op, (300, 7, row), (0, 2), of=of, schedule="any", seed=row)


@sweep(12, slow=1, seed=range(600))
def test_random_cases(device, seed):
    case = draw_case(f"large {seed}") | {"strategy": None}
    check(device, **case, schedule="any")


@sweep(3, slow=1, last=(False, True), of=("float16", "int8"), kind=("trips", "merging"))
def test_a_thread_finds_the_position_of_its_best_element(device, last, of, kind):
    x = np.zeros((300, 2, 64), of)
    x[[17, 17, 299], 0, [3, 60, 63]] = 1
    options = {"axis": (0, 2), "last": last, "schedule": kind}
    assert list(check(device, "argmax", x, **options)) == ([19199] * 2 if last else [1091, 0])


@sweep(2, slow=1, of=("float16", "bfloat16"))
def test_positions_across_the_levels_of_a_sum(device, of):
    check(device, ("argmax", "std"), (3, 70_001), 1, of=of, values="ties", schedule="levels")


@sweep(2, slow=1, count=(128, 129, 4000))
def test_variance_when_a_threads_pivot_is_an_outlier(device, count):
    """Equal offsets round the same way every time, which is the worst that can happen."""
    x = np.zeros((count, 1000), np.float32)
    x[0] = np.random.default_rng(0).uniform(1, 2, 1000)
    check(device, "var", x, 0, schedule="serial")


@sweep(3, slow=1, op=("sum", "var"), of=("int8", "uint8", "int16", "uint16"), extra=(0, 1))
def test_the_longest_sums_that_fit_in_a_word(device, op, of, extra):
    limits = np.iinfo(of)
    count = (1 << 31 - limits.bits) + extra
    x = np.full((2, count), limits.max, of)
    x[1, : count // (2 if op == "var" else 1)] = limits.min
    check(device, op, x, 1)


def test_the_workspace_is_empty_again_for_the_next_call(device):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 9001, 12), np.float32)
    with large_job(device, "merging several") as merging:
        first, second = (af.asarray(each, device=merging) for each in (x, y))
        with merging.batch():
            sums = [af.sum(each, axis) for each in (first, second) * 3 for axis in (0, None)]
    np.testing.assert_allclose(sums[2].numpy(), y.sum(0, np.float64), atol=1e-2)
    for earlier, later in zip(sums, sums[4:], strict=False):
        assert_same_bits(later.numpy(), earlier.numpy())
    backend = device.hardware.backend
    left = np.ones(1 << 20, np.uint8)
    with backend.lock:
        backend.runtime.read(backend.workspace(), left)
    assert not left.any()


@pytest.mark.runtime("webgpu")
@pytest.mark.parametrize("target", TARGETS)
def test_a_bundle_gets_a_second_pass_and_no_workspace(target, tmp_path):
    discrete = as_discrete(af.device("webgpu"))
    plan = af.plan("sum", (1 << 21,), "float32", device=discrete)
    assert (plan.strategy, len(plan.passes)) == ("split", 1)
    assert plan.scratch_bytes > 0
    (source,) = plan.sources(target)
    assert "Binding 2, workspace" in source

    manifest = plan.export(tmp_path, target).read_text()
    assert "workspace" not in manifest
    first, _ = json.loads(manifest)["dispatches"]
    if target != "opencl":  # which has no subgroups, and so is planned anew
        assert tuple(first["groups"]) == plan.passes[0].groups


@pytest.mark.runtime("webgpu")
def test_a_split_that_is_asked_for_has_two_passes():
    discrete = as_discrete(af.device("webgpu"))
    assert len(af.plan("sum", (1 << 21,), "float32", device=discrete, strategy="split").passes) == 2


@pytest.mark.long
@pytest.mark.parametrize("op", ["sum", "argmax", "var"])
@pytest.mark.parametrize("walk", [((600_001,), 0), ((9_000_001,), 0), ((70_001, 130), 0)])
def test_no_race_changes_a_bit_in_many_merges(device, op, walk):
    if device.limits.device_class != "discrete":
        pytest.skip("only a discrete GPU runs enough workgroups at once")
    shape, axis = walk
    values = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    wanted = [check(device, op, each, axis, resident=True) for each in values]
    inputs = [af.asarray(each, device=device) for each in values]
    plan = af.plan(op, shape, "float32", axis, device=device)
    assert (plan.strategy, len(plan.passes)) == ("split", 1)
    for _ in range(20):
        with device.batch():
            results = [plan(inputs[call % 2]) for call in range(101)]
        for call in range(0, 101, 3):
            assert_same_bits(results[call].numpy(), wanted[call % 2])
