"""Extents are arguments, so changing shapes reuse their programs."""

import numpy as np
import pytest

from axisfold.planning.posing import pose_problem
from axisfold.planning.tasks import plan_recipe
from axisfold.tensors.dtypes import FLOAT32, UINT8
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.views import indexed
from support.schedules import DEVICE_CLASSES
from support.sweeps import sweep

on_every_class = pytest.mark.parametrize("limits", DEVICE_CLASSES.values(), ids=DEVICE_CLASSES)

HEIGHT, WIDTH = 2160, 3840
OPS = (("sum",), ("mean",), ("min", "max"))


def programs(names, sources, axis, limits):
    problems = (pose_problem(names, source, axis, limits) for source in sources)
    return len({step.spec for each in problems for step in plan_recipe(each, limits).passes})


def regions(image, spacing, moves):
    for number, height in enumerate(spacing(2, HEIGHT - 61, 60).astype(int).tolist()):
        width = height * 16 // 9 + number % 3
        top, left = (number, 7 * number % 64) if moves else (0, 0)
        yield indexed(image, np.s_[top : top + height, left : left + width])


@sweep(4, long=6, kind=DEVICE_CLASSES)
def test_a_thousand_row_sums_need_few_programs(kind):
    limits = DEVICE_CLASSES[kind]
    shapes = [shape for n in range(1, 513) for shape in ((n, 384), (64, n))]
    assert programs(["sum"], (Tensor.whole(each, FLOAT32) for each in shapes), 1, limits) <= 30


@on_every_class
@sweep(
    4,
    channels=((), (3,), (4,)),
    dtype=(FLOAT32, UINT8),
    names=OPS,
    axis=((0, 1), None),
    spacing=(np.linspace, np.geomspace),
    moves=(False, True),
)
def test_growing_regions_of_an_image(limits, channels, dtype, names, axis, spacing, moves):
    image = Tensor.whole((HEIGHT, WIDTH, *channels), dtype)
    assert programs(names, regions(image, spacing, moves), axis, limits) <= 6


@on_every_class
@sweep(
    4,
    width=(3, 64, 257, 1000, 4099, 36_864),
    least_bytes=(1_100_000, 4_500_000, 30_000_000),
    growth=(1.1, 3, 40),
    unit=(1, 8),
)
def test_lengths_of_a_large_column_mean(limits, width, least_bytes, growth, unit):
    least = -(-least_bytes // (4 * width * unit))
    lengths = np.geomspace(least, least * growth + 39, 40).astype(int) * unit
    sources = (Tensor.whole((length, width), FLOAT32) for length in lengths.tolist())
    assert programs(["mean"], sources, 0, limits) <= 8
