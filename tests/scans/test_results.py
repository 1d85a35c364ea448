"""Against NumPy: dtypes, options, views, layouts, limits and schedules."""

import numpy as np
import pytest

import axisfold as af
from scans.checks import check_scan, draw_scan, expect_scan
from support.checks import assert_same_bits
from support.names import DTYPES, STRATEGIES
from support.schedules import as_discrete
from support.sweeps import sweep
from support.values import make_values

OPS = ("cumsum", "cumprod")


@sweep(3, slow=1, long=12, seed=range(10_000))
def test_a_random_case(device, seed):
    case = draw_scan(seed, device)
    if device.api == "opencl" and not device.is_gpu:  # PoCL takes long over a GPU's barriers.
        case.pop("schedule", None)
    check_scan(device, **case)


def test_random_cases_on_the_numpy_device():
    device = af.device("numpy")
    for seed in range(100):
        check_scan(device, **draw_scan(seed, device) | {"schedule": None, "limits": None})


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_numpy_device_carries_from_block_to_block(op, axis):
    check_scan(af.device("numpy"), op, (3, 140_000), axis, reverse=axis == 1, exclusive=True)


@pytest.mark.long
@sweep(1, long=4, op=OPS, of=DTYPES, axis=(0, 1))
def test_each_dtype(device, op, of, axis):
    if of == "float64" and not device.limits.float64:
        with pytest.raises(af.UnsupportedError, match="no float64"):
            check_scan(device, op, (37, 41), axis, of=of)
    else:
        check_scan(device, op, (37, 41), axis, of=of, kind="special")


@pytest.mark.long
@sweep(1, long=3, strategy=STRATEGIES, axis=(0, 1), reverse=(False, True))
def test_a_forced_strategy_is_the_one_that_runs(device, strategy, axis, reverse):
    if strategy == "subgroup" and not device.limits.subgroups:
        with pytest.raises(af.UnsupportedError, match="no subgroups"):
            check_scan(device, "cumsum", (3, 3), axis, strategy=strategy)
        return
    plan = af.plan("cumsum", (261, 523), "int32", axis, device=device, strategy=strategy)
    assert plan.strategy == strategy
    check_scan(device, "cumsum", (261, 523), axis, of="int32", strategy=strategy, reverse=reverse)


@pytest.mark.long
@sweep(1, long=2, axis=(None, 0, 1), view=(None, "transposed", "reversed"), reverse=(False, True))
def test_chunks_carry_on_from_one_another(device, axis, view, reverse):
    limits = {"binding_bytes": 4096}
    check_scan(device, "cumsum", (7, 2501), axis, view=view, limits=limits, reverse=reverse)


@pytest.mark.long
@sweep(1, long=2, layout=("image", "tflite-buffer", "executorch-height"), axis=(None, 0, 1, 2))
def test_a_packed_input_gives_a_packed_result(device, layout, axis):
    out_layout = "executorch-width" if axis is None else layout
    check_scan(device, "cumsum", (9, 14, 3), axis, layout=layout, out_layout=out_layout)


def test_bools_count_in_int64(any_device):
    assert_same_bits(af.cumsum(np.ones(300, bool), device=any_device), np.arange(1, 301))


def test_no_partial_product_leaves_the_range(any_device):
    exponents = np.repeat([-4, 2, 3, -3], [64, 128, 100, 100])
    with np.errstate(over="ignore"):
        exact = np.exp2(exponents.cumsum()).astype(np.float32)
    result = af.cumprod(np.exp2(exponents).astype(np.float32), device=any_device)
    is_subnormal = (exact > 0) & (exact < np.finfo(np.float32).smallest_normal)
    assert_same_bits(result[~is_subnormal], exact[~is_subnormal])
    assert (result[63], result[191], result[291], result[-1]) == (0, 1, np.inf, 1)


@pytest.mark.parametrize(
    ("limits", "strategy"),
    [({}, "serial"), pytest.param({"binding_bytes": 1024}, None, marks=pytest.mark.long)],
)
def test_a_long_chain_builds_up_no_error(device, limits, strategy):
    """Each trip and each chunk adds less than half a step of the float32 total."""
    x = np.full(400_000 if limits else 100_000, 2.0**-32 if limits else 2.0**-30, np.float32)
    x[0] = 1
    small = device.restricted(**limits)
    expect_scan("cumsum", x).assert_matches(af.cumsum(x, device=small, strategy=strategy))
    assert x.sum(dtype=float) > 1 + 5e-5 and x.cumsum()[-1] == 1


@pytest.mark.long
def test_an_infinity_stays_until_its_opposite_comes(any_device):
    x = np.ones(100_000, np.float32)
    x[[10, 90_000]] = np.inf, -np.inf
    result = af.cumsum(x, device=any_device, strategy="serial")
    assert result[9] == 10 and np.isposinf(result[10:90_000]).all()
    assert np.isnan(result[90_000:]).all()


@pytest.mark.long
def test_splits_repeat_their_bits(device):
    x = af.asarray(make_values("ordinary", ["sum"], (300_001,), None, "float32"), device)
    device = as_discrete(device) if device.api != "opencl" else device
    first, *rest = (af.cumsum(x, device=device, strategy="split").numpy() for _ in range(4))
    for each in rest:
        assert_same_bits(each, first)


@pytest.mark.long
@pytest.mark.parametrize("op", OPS)
def test_quantized_input_counts_its_zero_point_at_each_position(any_device, op):
    steps = np.random.default_rng(0).choice([-2, -1, 1, 2, 4], (5, 40))
    x = af.asarray((steps + 7).astype(np.int8), any_device, quant=af.Quant(0.5, 7))
    reals = getattr(af, op)(x, 1, dtype="float32", exclusive=True)
    expect_scan(op, np.float32(steps / 2), 1, exclusive=True).assert_matches(reals.numpy())
    stored = af.cumsum(x, 1, out_quant=af.Quant(0.25, -3)).numpy()
    assert_same_bits(stored, (2 * steps.cumsum(1) - 3).clip(-128, 127).astype(np.int8))
