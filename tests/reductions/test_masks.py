"""`where=`: what a mask leaves out has no effect, wherever the mask lies."""

import numpy as np
import pytest
from numpy import inf

import axisfold as af
from support.checks import assert_same_bits, check
from support.names import DTYPES, EXTREME_OPS, MASKED_OPS, QUANTIZED_DTYPES, STRATEGIES
from support.packing import LAYOUTS
from support.sweeps import sweep
from support.values import make_mask, make_values
from support.views import STRIDED_VIEWS

#: The shape, the axes and the mask's shape: whole, or broadcast along kept axes or reduced ones.
WALKS = [
    ((40, 331), 1, (40, 331)),
    ((331, 40), 0, (331, 40)),
    ((40, 332), 1, (332,)),
    ((3, 131, 24), 1, (3, 131, 1)),
    ((9, 30, 37), (0, 2), (30, 1)),
]


def check_masked(device, op, walk, mask=None, **settings):
    shape, axis, mask_shape = walk
    if op in EXTREME_OPS:
        settings["initial"] = 1
    where = {"data": mask_shape, "values": "slices", **(mask or {})}
    return check(device, op, shape, axis, where=where, **settings)


@sweep(4, slow=1, op=MASKED_OPS, strategy=STRATEGIES, walk=WALKS, of=("float32", "float16", "int8"))
def test_every_function(device, op, strategy, walk, of):
    for values in ("ordinary", "special"):
        assert check_masked(device, op, walk, of=of, values=values, strategy=strategy) is not None


@pytest.mark.parametrize("op", MASKED_OPS)
def test_every_function_and_dtype_on_the_numpy_device(op):
    for number, of in enumerate(DTYPES):
        check_masked(af.device("numpy"), op, WALKS[number % 5], of=of, values="special")


@sweep(2, slow=1, op=MASKED_OPS, of=("float32", "int16"))
def test_everything_masked_out(device, op, of):
    nothing = {"data": np.zeros((5, 70), bool)}
    assert check_masked(device, op, ((5, 70), 1, None), nothing, of=of) is not None


@sweep(1, order=(-inf, inf, 0.5, 1))
def test_a_norm_of_nothing(device, order):
    mask = np.array([[False], [True]])
    norms = check(device, "vector_norm", (2, 70), 1, where=mask, ord=order)
    assert norms[0] == (inf if order == -inf else 0)


@sweep(1, op=("var", "nanstd"), walk=WALKS[:2])
def test_degrees_of_freedom_count_what_is_left(device, op, walk):
    check_masked(device, op, walk, {"values": "rare"}, ddof=2)


@sweep(1, strategy=STRATEGIES)
def test_a_variance_far_from_zero_whose_first_elements_are_masked_out(device, strategy):
    """A pivot taken from one of those, or from a filler of zero, would lose every digit."""
    mask = np.arange(3001) > 1700
    check(device, "var", (3, 3001), 1, values="offset", where=mask, strategy=strategy)


@sweep(3, slow=1, view=STRIDED_VIEWS, mask_view=STRIDED_VIEWS, walk=WALKS)
def test_views_that_disagree(device, view, mask_view, walk):
    mask = {"view": mask_view, "resident": True}
    check_masked(device, "sum", walk, mask, of="int16", view=view, resident=True)


@sweep(
    4,
    slow=1,
    layout=("buffer", *LAYOUTS),
    mask_layout=("buffer", *LAYOUTS),
    mask_shape=((6, 9, 3), (6, 9, 1), (1, 9, 3)),
    axis=(0, 2, (0, 1), None),
)
def test_layouts_that_disagree(device, layout, mask_layout, mask_shape, axis):
    walk = (6, 9, 3), axis, mask_shape
    check_masked(device, "mean", walk, {"layout": mask_layout}, layout=layout)


@sweep(2, slow=1, op=("sum", "mean", "max", "prod"), of=QUANTIZED_DTYPES)
def test_the_zero_point_counts_only_for_what_is_left(device, op, of):
    check_masked(device, op, WALKS[0], {"values": "ordinary"}, of=of, quant=(1 / 32, 40))


@sweep(1, names=[("min", "max", "mean", "var"), ("sum", "ptp", "count_nonzero", "all")], walk=WALKS)
def test_stats(device, names, walk):
    check_masked(device, names, walk, **({"initial": 0} if "min" in names else {}))


def test_any_nonzero_byte_of_a_mask_is_true(device):
    mask = np.array([0, 2, 255, 1, 128, 0, 4, 0], np.uint8).view(bool)
    assert af.sum(np.float32(2) ** np.arange(8, dtype="f4"), where=mask, device=device) == 94


@sweep(1, strategy=STRATEGIES)
def test_what_is_masked_out_changes_no_bit(device, strategy):
    x, mask = (
        make_values("ordinary", ["sum"], (40, 331), 1, "float32"),
        make_mask("ordinary", (40, 331)),
    )
    first, second = (
        check(
            device, "sum", np.where(mask, x, np.float32(filler)), 1, where=mask, strategy=strategy
        )
        for filler in (1, np.nan)
    )
    assert_same_bits(first, second)
