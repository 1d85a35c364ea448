"""`average` and `vecdot`."""

import itertools

import numpy as np
import pytest

import axisfold as af
from support.checks import check
from support.names import DTYPES, INTEGERS, PAIRED_OPS, PROFILES, STRATEGIES
from support.packing import LAYOUTS
from support.sweeps import sweep

#: The shape, the axes and the second operand's shape.
WALKS = [
    ((40, 331), 1, (40, 331)),
    ((70, 384), 1, (384,)),
    ((331, 40), 0, (331,)),
    ((5, 31, 48), (1, 2), (31, 1)),
    ((9, 30, 37), (0, 2), (9, 1, 37)),
]
NARROW = ("float32", "float16", "bfloat16", "int8", "uint16", "bool")


def check_pair(device, op, walk, second=None, **settings):
    shape, axis, second_shape = walk
    settings[PAIRED_OPS[op]] = {"data": second_shape, **(second or {})}
    return check(device, op, shape, axis, **settings)


@sweep(4, slow=1, op=PAIRED_OPS, strategy=STRATEGIES, walk=WALKS, of=NARROW, second=NARROW)
def test_each_operand_has_its_own_dtype(device, op, strategy, walk, of, second):
    for values in ("ordinary", "special"):
        settings = {"of": of, "values": values, "strategy": strategy}
        assert check_pair(device, op, walk, {"of": second}, **settings) is not None


@pytest.mark.parametrize("op", PAIRED_OPS)
def test_every_pair_of_dtypes_on_the_numpy_device(op):
    for of, second in itertools.product(DTYPES, DTYPES):
        check_pair(af.device("numpy"), op, ((4, 9), 1, (9,)), {"of": second}, of=of)


@sweep(2, slow=1, of=INTEGERS, second=INTEGERS, walk=WALKS)
def test_products_of_integers_are_exact(device, of, second, walk):
    check_pair(device, "vecdot", walk, {"of": second, "values": "special"}, of=of, values="special")


@sweep(1, of=("int8", "uint8", "int16"), strategy=STRATEGIES)
def test_sums_of_narrow_products_carry_past_32_bits(device, of, strategy):
    extremes = np.array([[np.iinfo(of).min], [np.iinfo(of).max]], of).repeat(140_001, axis=1)
    check(device, "vecdot", extremes, 1, other=extremes, strategy=strategy)


@sweep(
    2,
    slow=1,
    conversion=[
        ("vecdot", "int8", "int16"),
        ("vecdot", "int16", "float32"),
        ("vecdot", "float16", "float32"),
        ("vecdot", "float32", "float64"),
        ("average", "uint8", "float16"),
        ("average", "float32", "bfloat16"),
        ("average", "float64", "float32"),
    ],
)
def test_dtype_option(device, conversion):
    op, of, dtype = conversion
    check_pair(device, op, WALKS[0], {"of": of}, of=of, dtype=dtype)


@sweep(2, slow=1, op=PAIRED_OPS, layout=LAYOUTS, second=("buffer", *LAYOUTS), axis=(0, 1, 2))
def test_layouts_that_disagree(device, op, layout, second, axis):
    check_pair(device, op, ((6, 9, 3), axis, (6, 9, 3)), {"layout": second}, layout=layout)


@sweep(2, slow=1, op=PAIRED_OPS, profile=PROFILES, strategy=(None, "split"), walk=WALKS)
def test_three_inputs_under_every_profile(device, op, profile, strategy, walk):
    mask = {"data": walk[0], "values": "slices"}
    check_pair(device, op, walk, where=mask, strategy=strategy, limits={"profile": profile})


@sweep(1, op=PAIRED_OPS)
def test_a_mask_hides_the_second_operand_too(device, op):
    x, second = np.float32([1, 5, 2, 7]), np.float32([1, np.nan, 3, np.inf])
    result = check(device, op, x, where=np.isfinite(second), **{PAIRED_OPS[op]: second})
    assert result == (7 if op == "vecdot" else 1.75)


def test_weights_that_sum_to_zero_give_nan(device):
    weights = np.float32([[0, 0, 0], [1, -2, 1], [-1, -1, 0]])
    result = check(device, "average", np.float32([[1, 2, 6]] * 3), 1, weights=weights)
    np.testing.assert_array_equal(result, [np.nan, np.nan, 1.5])


@sweep(1, op=PAIRED_OPS)
def test_long_chains_keep_their_accuracy(device, op):
    x = np.full((1024, 2048), 0.1, np.float32)
    check(device, op, x, None, **{PAIRED_OPS[op]: np.full((1024, 1), 0.3, np.float32)})


@sweep(1, op=PAIRED_OPS, resident=(False, True))
def test_no_elements(device, op, resident):
    for walk in (((3, 0), 1, (0,)), ((0, 5), 1, (5,))):
        assert check_pair(device, op, walk, resident=resident) is not None


@sweep(1, shapes=[((7, 1, 33), (5, 33)), ((33,), (4, 5, 33)), ((1, 33), (6, 33))])
def test_vecdot_broadcasts_both_ways(device, shapes):
    check(device, "vecdot", shapes[0], -1, other=shapes[1], resident=True)


def test_an_array_may_be_both_operands(device):
    d = af.asarray(np.float32([[1, 2], [3, 4]]), device=device)
    assert af.vecdot(d, d.T).numpy().tolist() == [7, 22]
