"""Inputs on which a careless order of operations loses the promised accuracy."""

import numpy as np

import axisfold as af
from support.checks import assert_same_bits, check
from support.names import SPREAD_OPS, STRATEGIES
from support.sweeps import sweep


@sweep(
    3,
    op=("sum", "mean", "sum_of_squares", "vector_norm", "logsumexp"),
    strategy=(None, *STRATEGIES),
    walk=[((2, 500_000), 1), ((250_000, 4), 0), ((100_000, 3, 3), (0, 2))],
)
def test_long_chains_of_one_value(device, op, strategy, walk):
    check(device, op, np.full(walk[0], 0.1, np.float32), walk[1], strategy=strategy)


@sweep(2, strategy=(None, *STRATEGIES))
def test_small_values_after_a_large_one(device, strategy):
    x = np.full(500_000, 2.0**-24, np.float32)
    x[0] = 1
    check(device, "sum", x, strategy=strategy)


@sweep(3, op=SPREAD_OPS, strategy=STRATEGIES, walk=[((3, 50_001), 1), ((20_000, 12), 0)])
def test_variance_far_from_zero(device, op, strategy, walk):
    check(device, op, *walk, values="offset", strategy=strategy)


@sweep(3, op=("var", "nanvar"), strategy=STRATEGIES)
def test_variance_when_the_first_value_is_an_outlier(device, op, strategy):
    x = np.random.default_rng(0).normal(9000, 1, (3, 200_000)).astype(np.float32)
    x[:, 0] = [0, 1e6, np.nan]
    check(device, op, x, 1, strategy=strategy)


@sweep(2, strategy=STRATEGIES)
def test_variance_of_a_constant_is_zero(device, strategy):
    assert check(device, "var", np.full(5000, 1234.567, np.float32), strategy=strategy) == 0


@sweep(2, op=("var", "std"), offset=(2e-23, 1e-19), strategy=(None, "serial"))
def test_squares_that_underflow_give_no_negative_spread(device, op, offset, strategy):
    x = np.full((128, 8), offset, np.float32)
    x[0] = 0
    spread = getattr(af, op)(x, 0, device=device, strategy=strategy)
    assert not np.signbit(spread).any()
    assert (spread <= offset).all()


@sweep(2, strategy=STRATEGIES, of=("float32", "float64"))
def test_logsumexp_of_rising_and_falling_rows(device, strategy, of):
    slopes = np.array([[1e-4], [-1e-4], [0.01], [30], [-30], [1e30]])
    check(device, "logsumexp", (slopes * np.arange(50_000)).astype(of), 1, strategy=strategy)


@sweep(2, of=("float16", "bfloat16"), layout=("buffer", "tflite-texture2d"))
def test_sixteen_bit_results_round_to_nearest_even(device, of, layout):
    """Each value plus a quarter, a half and three quarters of a step. The sums are exact."""
    # float16's own subnormals and its overflow to infinity are among them.
    patterns = np.arange(0x7C00) if of == "float16" else np.arange(0x1000, 0x7F7F)
    values, above = (
        each.astype(np.uint16).view(of).astype(np.float64) for each in (patterns, patterns + 1)
    )
    steps = np.minimum(above - values, 32 if of == "float16" else np.inf)
    pairs = [np.stack([values, steps * quarters / 4], axis=-1) for quarters in (1, 2, 3)]
    x = np.resize(np.concatenate([*pairs, -pairs[1]]), (1, 400, 320, 2)).astype(np.float32)
    result = check(device, "sum", x, 3, dtype=of, layout=layout, keepdims=True)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(result, x.sum(axis=3, keepdims=True).astype(of))


@sweep(2, of=("float16", "bfloat16"))
def test_every_sixteen_bit_number_loads_and_stores_unchanged(device, of):
    x = np.arange(1 << 16, dtype=np.uint16).view(of)
    x = x[abs(x.astype(np.float32)) > 0]
    assert_same_bits(check(device, "max", x, ()), x)


def test_the_norm_of_large_integers_does_not_overflow(device):
    x = np.full(16, 2**63, np.uint64)
    np.testing.assert_allclose(af.vector_norm(x, device=device), 2.0**65, rtol=1e-4)
