"""A kernel that a bucket of shapes shares is right for each of them."""

import numpy as np
import pytest

import axisfold as af
from axisfold.planning.cost.sharing import shared_kernel
from axisfold.planning.posing import pose_problem
from axisfold.planning.space.buckets import bucket_of
from axisfold.planning.tasks import plan_recipe
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.views import indexed
from support.checks import check
from support.oracle import expect
from support.schedules import DEVICE_CLASSES, as_discrete, can_merge_in_one_pass
from support.sweeps import sweep

OPS = ("sum", "mean", "max", "argmin", "var")
DTYPES = ("float32", "uint8", "float16")
#: Top, left, height and width: rows within one tile, and both ends of the first two buckets.
REGIONS = [(0, 0, 2, 2), (1, 3, 2, 3), (5, 1, 37, 2), (0, 2, 90, 91), (3, 5, 361, 367)]


def planned_for(device, discrete):
    if discrete and can_merge_in_one_pass(device):
        return as_discrete(device).restricted(workgroup_size=256)
    return device


@sweep(3, op=OPS, of=DTYPES, channels=((), (3,), (4,)), axis=((0, 1), None), discrete=(0, 1))
def test_regions_of_an_image(device, op, of, channels, axis, discrete):
    image = np.random.default_rng(0).uniform(0, 250, (400, 401, *channels)).astype(of)
    resident = af.asarray(image, device=planned_for(device, discrete))
    options = {"dtype": "float32"} if op == "sum" and of == "float16" else {}
    for top, left, height, width in REGIONS:
        key = np.s_[top : top + height, left : left + width]
        result = getattr(af, op)(resident[key], axis, **options)
        expect(op, image[key], axis, **options).assert_matches(result.numpy())


@sweep(1, left=(0, 16, 3), of=("float32", "uint8"), discrete=(0, 1))
def test_large_regions_on_and_off_a_vector(device, left, of, discrete):
    rows = 3000 // np.dtype(of).itemsize
    image = np.random.default_rng(0).integers(0, 250, (rows, 1024, 3)).astype(of)
    region = af.asarray(image, device=planned_for(device, discrete))[:, left : left + 999]
    wanted = expect("mean", image[:, left : left + 999], (0, 1))
    wanted.assert_matches(af.mean(region, (0, 1)).numpy())


@sweep(2, of=("float32", "uint8"), discrete=(0, 1))
def test_a_region_under_a_mask_of_its_own_shape(device, of, discrete):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 100, (400, 401, 3)).astype(of)
    resident = af.asarray(image, device=planned_for(device, discrete))
    for top, left, height, width in REGIONS:
        key, mask = np.s_[top : top + height, left : left + width], rng.random((height, width, 1))
        total = af.sum(resident[key], (0, 1), where=mask < 0.7).numpy()
        np.testing.assert_array_equal(total, image[key].sum((0, 1), np.int64, where=mask < 0.7))


#: Each is the two ends of a bucket.
LENGTHS = [((5, 16), 220_001), ((65, 256), 16_200), ((16_385, 65_536), 67), ((350_001, 1 << 20), 3)]


@sweep(2, op=OPS, of=DTYPES, walk=LENGTHS, discrete=(0, 1))
def test_both_ends_of_a_bucket_of_lengths(device, op, of, walk, discrete):
    lengths, width = walk
    for length in lengths:
        check(planned_for(device, discrete), op, (length, width), 0, of=of, resident=True)


@pytest.mark.parametrize("limits", DEVICE_CLASSES.values(), ids=DEVICE_CLASSES)
def test_a_schedule_does_not_depend_on_what_was_planned_before(limits):
    def schedules(lengths):
        shared_kernel.cache_clear()
        sources = {n: Tensor.whole((n, 300), FLOAT32) for n in lengths}
        problems = {n: pose_problem(["mean"], each, 0, limits) for n, each in sources.items()}
        recipes = {n: plan_recipe(each, limits) for n, each in problems.items()}
        return {n: [(p.schedule, p.spec) for p in each.passes] for n, each in recipes.items()}

    lengths = [4100, 9000, 16_384, 30_001]
    assert schedules(lengths) == schedules(lengths[::-1])


def test_a_tall_strip_keeps_a_tile_that_fits_its_rows():
    strip, limits = (
        indexed(Tensor.whole((1_000_000, 100), FLOAT32), np.s_[:, :2]),
        DEVICE_CLASSES["cpu"],
    )
    recipe = plan_recipe(pose_problem(["sum"], strip, None, limits), limits)
    assert bucket_of(recipe.leading).varying == (1,)
    assert recipe.passes[0].schedule.tile[0] <= 2
