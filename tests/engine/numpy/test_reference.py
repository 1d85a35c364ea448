"""The NumPy reference against NumPy itself, and the checker that is built on it."""

import itertools
import warnings

import numpy as np
import pytest

from axisfold.engine.verify.checking import Checker
from axisfold.operations import blockwise
from axisfold.operations.definition import DEFINITIONS
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_problem
from axisfold.tensors.dtypes import DTYPES, as_dtype
from axisfold.tensors.quant import Quant
from axisfold.tensors.tensor import Tensor

pytestmark = pytest.mark.filterwarnings("error")

UNARY = [name for name in DEFINITIONS if name not in ("vecdot", "exact_mean", "pool_argmax")]
NOT_IN_NUMPY = {
    "log_sum": lambda x, axes: np.log(x.sum(axes)),
    "logsumexp": lambda x, axis: np.log(np.exp(x).sum(axis)),
    "sum_of_squares": lambda x, axis: np.square(x).sum(axis),
    "vector_norm": lambda x, axis: np.sqrt(np.square(x).sum(axis)),
}


def posed(name, values, axes, quant, options):
    source = Tensor.whole(values.shape, as_dtype(values.dtype), quant=quant)
    return pose_problem([name], source, axes, Limits(), **options)


def reduce(name, values, axes=(0,), quant=None, **options):
    return posed(name, values, axes, quant, options).evaluate([values])[0]


def checker(name, values, axes=(0,), quant=None, **options):
    return Checker(posed(name, values, axes, quant, options), values)


@pytest.mark.parametrize("name", UNARY)
def test_matches_numpy_across_block_seams(name, monkeypatch):
    monkeypatch.setattr(blockwise, "BLOCK_ELEMENTS", 8)
    values = np.random.default_rng(0).integers(-3, 4, (3, 5, 4)).astype(">f4").transpose(1, 2, 0)
    values[1, 2, 0] = np.nan
    subsets = [(0,), (1,), (2,)] if "arg" in name else [(), (0,), (2,), (0, 2), (0, 1, 2)]
    for axes in subsets:
        with warnings.catch_warnings(action="ignore"):
            oracle = NOT_IN_NUMPY.get(name) or getattr(np, name)
            expected = oracle(values.astype(np.float64), axes[0] if "arg" in name else axes)
        np.testing.assert_allclose(reduce(name, values, axes), expected, rtol=1e-6, atol=1e-12)


def test_checker_accepts_the_reference_for_every_reduction_dtype_and_rank():
    for name, dtype, shape in itertools.product(UNARY, DTYPES.values(), [(), (3, 2), (2, 0)]):
        if (name, dtype.name) == ("ptp", "bool"):
            continue
        values = np.ones(shape, dtype.numpy)
        axes = (0,) if shape else ()
        assert checker(name, values, axes).judge(reduce(name, values, axes)).correct


def test_indices():
    values = np.array([[0, 7, 1], [7, 2, 3]], np.float32)
    assert reduce("argmax", values, (0, 1)) == 1
    assert reduce("argmax", values, (0, 1), last=True) == 3
    assert reduce("nanargmin", np.full(3, np.nan)) == -1


def test_integers_stay_exact():
    assert reduce("sum", np.array([2**62, 1])) == 2**62 + 1
    assert reduce("mean", np.array([-(2**60) - 3, 0]), dtype="int64") == -(2**59) - 1
    assert reduce("mean", np.array([100, 100, 1], np.int8), dtype="int8") == -18
    assert reduce("sum", np.array([1.9, 1.9], np.float32), dtype="int32") == 2


def test_empty_input():
    empty = np.zeros(0, np.float32)
    assert reduce("logsumexp", empty) == -np.inf
    assert np.isnan(reduce("mean", empty))
    assert reduce("max", empty, initial=3) == 3


def test_quantized_results_round_away_from_zero_and_clamp():
    quant = Quant(0.1, 3)
    assert reduce("mean", np.array([2, 3], np.int8), quant=quant) == 2
    assert reduce("sum", np.full(128, 5, np.int8), quant=quant) == 127
    assert reduce("max", np.array([8], np.int8), quant=quant, dtype="float32") == 0.5


@pytest.mark.parametrize(
    ("name", "values", "right", "wrong"),
    [
        ("sum", np.float32([1e3, -1e3]), 0.019, 0.021),
        ("sum", np.float16([2048, 1]), 2050, 2052),
        ("sum", np.int64([2**62, 1]), 2**62 + 1, 2**62),
        ("max", np.float32([1, 2]), 2, 2.000001),
        ("max", np.float32([1, np.nan]), np.nan, 1),
        ("mean", np.float32([1, np.inf]), np.inf, np.nan),
        ("var", np.float32([1, 3]), 1.0009, 1.0011),
        ("logsumexp", np.float32([100]), 100.0009, 100.0011),
    ],
)
def test_checker_draws_the_line_at_the_promised_accuracy(name, values, right, wrong):
    judge = checker(name, values).judge
    assert judge(np.array(right, values.dtype)).correct
    assert not judge(np.array(wrong, values.dtype)).correct
    assert not judge(np.array([right], values.dtype)).correct


def test_checker_lets_only_a_quantized_tie_go_either_way():
    tie = checker("mean", np.int8([1, 2]), quant=Quant(0.5))
    assert [tie.judge(np.int8(step)).correct for step in range(4)] == [False, True, True, False]
    assert not checker("mean", np.int8([1, 2, 2]), quant=Quant(0.5)).judge(np.int8(1)).correct
