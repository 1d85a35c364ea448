"""The oracle rejects what it should, or the rest of the suite would prove nothing."""

import numpy as np
import pytest
from numpy import inf, nan

from support.oracle import expect
from support.packing import pack

f16, f32 = np.float16, np.float32


@pytest.mark.parametrize(
    ("op", "x", "right", "wrong"),
    [
        ("sum", f32([1, -1, 2]), f32(2.00003), f32(2.00005)),
        ("sum", f32([1, 1]), f32(2), np.float64(2)),
        ("sum", f32([1, 1]), f32(2), f32([2])),
        ("sum", f32([1, 1]), f32(2), f32(nan)),
        ("sum", f32([1, inf]), f32(inf), f32(3e38)),
        ("sum", f16([2048, 1, 0.5]), f16(2050), f16(2048)),
        ("sum", np.int64([2**62, 1]), np.int64(2**62 + 1), np.int64(2**62)),
        ("sum", np.float64([1, 1]), np.float64(2), np.float64(2 + 1e-11)),
        ("max", f32([1, nan]), f32(nan), f32(1)),
        ("max", f32([1, 0]), f32(1), f32(1.0000001)),
        ("argmax", f32([3, 3]), np.int64(0), np.int64(1)),
        ("prod", f32([1, 1]), f32(1 + 2**-22), f32(1 + 2**-21)),
        ("var", f32([9999, 10001]), f32(1.0009), f32(1.0011)),
        ("vector_norm", f32([3, 4]), f32(5.0004), f32(5.0006)),
        ("logsumexp", f32([100, -inf]), f32(100.0009), f32(100.0011)),
    ],
)
def test_the_line_between_right_and_wrong(op, x, right, wrong):
    expect(op, x).assert_matches(right)
    with pytest.raises(AssertionError):
        expect(op, x).assert_matches(wrong)


def test_a_quantized_result_may_be_a_step_off_only_at_a_tie():
    answer = expect("mean", np.int8([[1, 2, 1, 2], [1, 2, 2, 2]]), 1, quant=(0.5, 0))
    assert (answer.low.tolist(), answer.high.tolist()) == ([1, 2], [2, 2])


def test_padding_fills_the_components_past_the_packed_axis():
    texels = pack(np.arange(5).reshape(5, 1, 1), "executorch-channels", padding=-1)
    assert texels.tolist() == [[[[0, 1, 2, 3]]], [[[4, -1, -1, -1]]]]


T, F = True, False


@pytest.mark.parametrize(
    ("op", "x", "options", "right", "wrong"),
    [
        ("sum", f32([1, nan, 1e30, 2]), {"where": [T, F, F, T]}, f32(3.00002), f32(3.00004)),
        ("mean", f32([1, 9, 2]), {"where": [T, F, T]}, f32(1.5), f32(1)),
        ("mean", f32([1, 2]), {"where": F}, f32(nan), f32(0)),
        ("ptp", f32([1, 2]), {"where": F}, f32(nan), f32(-inf)),
        ("ptp", np.int8([-100, 100]), {}, np.int8(-56), np.int8(127)),
        ("nanprod", f32([2, nan]), {"initial": 3}, f32(6), f32(2)),
        ("sum", np.int8([1]), {"initial": 1000.9}, np.int64(1001), np.int64(1002)),
        ("sum", np.int8([5]), {"initial": 7, "quant": (2, 4)}, np.int8(8), np.int8(12)),
        ("average", f32([1, 3]), {"weights": f32([3, 1])}, f32(1.50002), f32(1.50004)),
        ("average", f32([1, 3]), {"weights": f32([1, -1])}, f32(nan), f32(-inf)),
        ("average", np.int8([1]), {"weights": f16([1])}, f32(1), f16(1)),
        ("vecdot", f32([1, -1]), {"other": f32([2, 1])}, f32(1.00002), f32(1.00004)),
        ("vecdot", np.int8([3]), {"other": f16([1])}, f16(3), f32(3)),
        ("vecdot", np.uint8([200]), {"other": np.int8([-2])}, np.int64(-400), np.int64(112)),
    ],
)
def test_the_line_with_masks_and_second_operands(op, x, options, right, wrong):
    expect(op, x, **options).assert_matches(right)
    with pytest.raises(AssertionError):
        expect(op, x, **options).assert_matches(wrong)


def test_operands_meet_as_in_numpy():
    x = np.random.default_rng(0).standard_normal((3, 4, 3, 5), f32)
    for axis, y in [(0, x[:, 0, 0]), (1, x[:, :, 0, :1]), (-2, x[0, 0])]:
        wanted = np.vecdot(x, y, axis=axis, keepdims=True)
        expect("vecdot", x, axis, other=y, keepdims=True).assert_matches(wanted)
    for axis, weights in [(0, x[:, 0, 0, 0]), ((2, 0), x[:, 0, :, 0]), ((3, 1), x[0, :, 0].T)]:
        wanted = np.average(x, axis, weights)
        expect("average", x, axis, weights=weights).assert_matches(wanted)
