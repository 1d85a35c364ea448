"""Large results with odd rows, which a workgroup stores through shared memory."""

from unittest import mock

import numpy as np
import pytest

import axisfold as af
from support.normalizing import FUNCTIONS, check_staged, staging_everything
from support.sweeps import sweep

ROWS = [(301, 13), (37, 191), (5, 7, 33), (1, 301), (700, 3)]


@sweep(5, slow=1, long=30, name=FUNCTIONS, x=ROWS, of=("float32", "float16", "bfloat16"))
def test_rows_that_are_held(device, name, x, of):
    check_staged(device, name, x, of=of)


@sweep(5, slow=1, long=30, shape=ROWS, of=("uint8", "int16", "float32"), groups=(3, 65535))
def test_a_map_stores_its_own_elements_and_no_others(device, shape, of, groups):
    x = np.random.default_rng(0).integers(0, 100, shape).astype(of)
    around = np.full(x.size + 6, 111, of)
    with staging_everything(device.restricted(groups_per_dimension=groups)) as staging:
        d, target = af.asarray(np.pad(x, 1), staging), af.asarray(around, staging)
        inner = d[(slice(1, -1),) * x.ndim]
        with mock.patch("axisfold.planning.maps.STAGED_COST", 0):
            found = inner + inner[..., :1]
            target[1:-5].reshape(shape)[...] = inner
    np.testing.assert_array_equal(found, x + x[..., :1])
    around[1:-5] = x.ravel()
    np.testing.assert_array_equal(target, around)


@pytest.mark.parametrize(("length", "stages"), [(499, True), (512, False)])
def test_only_odd_rows_are_staged(length, stages):
    (only,) = af.plan("softmax", (1 << 15, length), "bfloat16", profile="webgpu-baseline").passes[
        :1
    ]
    assert only.spec.walk.outputs[0].staged == stages
