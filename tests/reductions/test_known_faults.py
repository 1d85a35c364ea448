"""Inputs that other GPU runtimes have got wrong, each with its right value written out."""

import numpy as np
import pytest
from numpy import inf, nan

import axisfold as af
from support.checks import check
from support.names import PROFILES, STRATEGIES
from support.packing import LAYOUTS, holds
from support.sweeps import sweep


def floats(*values):
    return np.array(values, np.float32)


def iota(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def zeros_with(value, positions, length, dtype=np.float32):
    x = np.zeros(length, dtype)
    x[positions] = value
    return x


def channels(values, layout):
    """`values` along the axis that `layout` packs, and that axis."""
    axis = {"executorch-width": 2, "executorch-height": 1, "executorch-channels": 0}.get(layout, 2)
    return np.moveaxis(floats(*values).reshape(-1, 1, 1), 0, axis), axis


def sixteen_bit_accumulator(gives):
    x = np.full((1, 112, 112, 32), 8, np.float16)
    gives(8, "mean", x, (1, 2))
    gives(100352, "sum", x, (1, 2), dtype="float32")


def sixteen_bit_divisor(gives):
    gives(1, "mean", np.ones((1, 4, 256, 256), np.float16), (2, 3))


def sixteen_bit_square(gives):
    gives(np.float16(468.14), "var", zeros_with(600, 5, 768, np.float16))


def cancellation(gives):
    gives(0.078125, "var", 1450 + 0.25 * (iota(16) % 4), within=1e-3)


def long_chain(gives):
    gives(0.1, "mean", np.full((2048, 2048), 0.1, np.float32), within=1e-5)


def nan_propagates(gives):
    for op, value in (("max", nan), ("min", nan), ("argmax", 1), ("argmin", 1)):
        gives(value, op, floats(1, nan, 3, nan))
        gives(value, op, floats(1, -nan, 3, -nan))  # x86 makes NaNs with the sign bit set


def start_value_leaks(gives):
    gives(-inf, "max", floats(-inf, -inf))
    gives([0, 0, 0, 0], "argmax", np.full((4, 12), -inf, np.float32), -1)


def logsumexp_at_the_extremes(gives):
    gives(100.693147, "logsumexp", floats(100, 100), within=1e-5)
    gives(-199.306853, "logsumexp", floats(-200, -200), within=1e-5)
    gives(-inf, "logsumexp", floats(-inf, -inf))
    gives(inf, "logsumexp", floats(inf, 2, 3))


def ties(gives):
    gives(257, "argmax", zeros_with(1, [257, 512, 4096], 5000))
    gives(4096, "argmax", zeros_with(1, [257, 512, 4096], 5000), last=True)


def winner_on_a_seam(gives):
    for position in range(88):
        gives(position, "argmax", zeros_with(1, position, 88))


def kept_axis_between_reduced_ones(gives):
    gives([34911, 39285, 43659], "sum", iota(3, 2, 3, 3, 3, 3), (0, 1, 3, 4, 5))


def empty(gives):
    gives([0, 0, 0], "sum", iota(0, 3), 0)
    gives(np.zeros((1, 0)), "sum", iota(0, 0), 0, keepdims=True)


def no_axes_and_the_op_still_applies(gives):
    gives([1, 4, 9], "sum_of_squares", floats(1, -2, 3), ())


def integers_through_floats(gives):
    gives(16777219, "sum", np.array([16777217, 2], np.int32))
    gives(16777217, "max", np.array([16777217, 2], np.int32))


def thirty_two_bit_wrap(gives):
    gives(3221225472, "sum", np.full(3, 2**30, np.int32))


def quantized_saturation(gives):
    gives(127, "sum", np.full((1, 128), 2, np.int8), quant=(1, 0))


def idle_threads_at_a_barrier(gives):
    for rows in range(1, 6):
        gives([384] * rows, "sum", np.ones((rows, 384), np.float32), 1)


def over_65535_groups(gives):
    row_values = iota(70000) % 7
    gives(64 * row_values, "sum", row_values[:, None].repeat(64, axis=1), 1)


def small_workgroup_limit(gives):
    gives(1048576, "sum", np.ones(1048576, np.float32), limits={"workgroup_size": 32})


def masking_by_multiplying(gives):
    x, mask = floats(1, nan, inf, 2), np.array([True, False, False, True])
    for op, value in (("sum", 3), ("prod", 2), ("var", 0.25)):
        gives(value, op, x, where=mask)
    gives(5, "vecdot", x, other=x, where=mask)


def bool_weights_summed_as_bool(gives):
    gives(3.5, "average", floats(1, 2, 6), weights=np.array([True, False, True]))
    gives(300, "vecdot", np.ones(300, bool), other=np.ones(300, bool))


def narrow_weights_summed_in_their_dtype(gives):
    gives(2, "average", np.full(300, 2, np.uint8), weights=np.full(300, 200, np.uint8), within=1e-5)
    gives(300, "average", np.full(300, 300, np.float16), weights=np.full(300, 300, np.float16))


def infinity_in_a_texel(gives, layout):
    gives(5, "max", *channels([-inf, 5, 1, 2], layout))


def dirty_padding(gives, layout):
    gives(6, "sum", *channels([1, 2, 3], layout))
    gives(6, "prod", *channels([1, 2, 3], layout))


def padding_wins(gives, layout):
    values = [-5, -4, -2, -3, -9, -8, -7][: 3 if layout == "image" else 7]
    gives(2, "argmax", *channels(values, layout))


def packed_axis_among_two(gives, layout):
    if holds(layout, (1, 6, 3, 5), "float32"):
        gives([[39.5, 44.5, 49.5]], "mean", iota(1, 6, 3, 5), (1, 3), within=1e-5)
    else:
        gives([31.5, 35.5, 39.5], "mean", iota(6, 3, 4), (0, 2), within=1e-5)


def rank_changes(gives, layout):
    if holds(layout, (2, 3, 4, 5), "float32"):
        gives(iota(2, 3, 4, 5)[0, :, 0, :], "min", iota(2, 3, 4, 5), (0, 2))
    else:
        gives(iota(2, 3, 4)[0, :, 0], "min", iota(2, 3, 4), (0, 2))


def by_name(*rows):
    return {row.__name__: row for row in rows}


BUFFER_FAULTS = by_name(
    *(sixteen_bit_accumulator, sixteen_bit_divisor, sixteen_bit_square, cancellation, long_chain),
    *(nan_propagates, start_value_leaks, logsumexp_at_the_extremes, ties, winner_on_a_seam),
    *(kept_axis_between_reduced_ones, empty, no_axes_and_the_op_still_applies),
    *(integers_through_floats, thirty_two_bit_wrap, quantized_saturation),
    *(idle_threads_at_a_barrier, over_65535_groups, small_workgroup_limit),
)
OPERAND_FAULTS = by_name(
    masking_by_multiplying, bool_weights_summed_as_bool, narrow_weights_summed_in_their_dtype
)
PACKED_FAULTS = by_name(
    infinity_in_a_texel, dirty_padding, padding_wins, packed_axis_among_two, rank_changes
)


def checker(device, **fixed):
    def gives(value, op, x, axis=None, within=0, **settings):
        result = check(device, op, x, axis, **fixed, **settings)
        np.testing.assert_allclose(result.astype(np.float64), value, rtol=within)

    return gives


@sweep(19, slow=19, fault=BUFFER_FAULTS, strategy=(None, *STRATEGIES))
def test_in_a_buffer(device, fault, strategy):
    BUFFER_FAULTS[fault](checker(device, strategy=strategy))


@sweep(3, slow=3, fault=OPERAND_FAULTS, strategy=(None, *STRATEGIES))
def test_with_masks_and_weights(device, fault, strategy):
    OPERAND_FAULTS[fault](checker(device, strategy=strategy))


@sweep(9, slow=5, fault=PACKED_FAULTS, layout=LAYOUTS, strategy=(None, *STRATEGIES))
def test_in_a_packed_layout(device, fault, layout, strategy):
    PACKED_FAULTS[fault](checker(device, layout=layout, strategy=strategy), layout)


def assert_no_cliff(**where):
    """One more row must not change how the work is spread."""
    before, after = (
        af.plan("mean", (1, rows, 36864), "float32", 1, **where) for rows in (128, 129)
    )
    assert (after.strategy, len(after.passes)) == (before.strategy, len(before.passes))
    threads = [
        np.prod(plan.passes[0].groups + plan.passes[0].workgroup_size) for plan in (before, after)
    ]
    assert 0.5 <= threads[1] / threads[0] <= 2


def test_no_heuristic_cliff_on_a_device(device):
    assert_no_cliff(device=device)


@pytest.mark.parametrize("profile", PROFILES)
def test_no_heuristic_cliff_in_a_profile(profile):
    assert_no_cliff(profile=profile)
