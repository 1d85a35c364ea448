"""Every function and option, with the rules for NaN, ties and empty inputs."""

import numpy as np
from numpy import inf, nan

from support.checks import check
from support.names import ARG_OPS, EXTREME_OPS, NAN_OPS, OPS, SPREAD_OPS, STRATEGIES, TOTAL_OPS
from support.sweeps import sweep

#: Rows, columns, and a kept axis between reduced ones.
WALKS = [((40, 331), 1), ((331, 40), 0), ((9, 30, 37), (0, 2))]


def special_pairs():
    """Every ordered pair of special values, at both ends of a row and side by side."""
    specials = [nan, -nan, inf, -inf, 0.0, -0.0, 1.0, -2.0]
    pairs = np.array([(a, b) for a in specials for b in specials], np.float32)
    return np.concatenate([pairs.repeat(20, axis=1), np.tile(pairs, 20)])


@sweep(len(OPS), slow=12, op=OPS, strategy=STRATEGIES, walk=WALKS)
def test_every_function(device, op, strategy, walk):
    for values in ("ordinary", "ties", "special"):
        check(device, op, *walk, strategy=strategy, values=values)


@sweep(7, op=[op for op in OPS if not op.startswith("nanarg")], strategy=STRATEGIES)
def test_pairs_of_special_values(device, op, strategy):
    check(device, op, special_pairs(), 1, strategy=strategy)


@sweep(2, op=("nanargmin", "nanargmax"), strategy=STRATEGIES, resident=(False, True))
def test_nanarg_refuses_an_all_nan_slice_and_takes_the_rest(device, op, strategy, resident):
    x = special_pairs()
    assert check(device, op, x, 1, strategy=strategy, resident=resident) is None
    check(device, op, x[~np.isnan(x).all(axis=1)], 1, strategy=strategy, resident=resident)


@sweep(4, op=ARG_OPS, last=(False, True), strategy=STRATEGIES, walk=WALKS)
def test_ties(device, op, last, strategy, walk):
    check(device, op, *walk, values="ties", last=last, strategy=strategy)


@sweep(2, op=("argmin", "argmax"), last=(False, True), strategy=STRATEGIES)
def test_the_two_zeros_tie(device, op, last, strategy):
    x = np.array([[0.0, -0.0] * 50, [-0.0, 0.0] * 50], np.float32)
    assert check(device, op, x, 1, last=last, strategy=strategy).tolist() == [99 * last] * 2


@sweep(3, op=("max", "argmin", "count_nonzero", "any"), of=("float32", "bfloat16", "float16"))
def test_subnormals_compare_as_themselves(device, op, of):
    bits = np.array([[0, 3, 1, 2], [2, 1, 0, 3], [0, 0, 0, 0]], f"u{np.dtype(of).itemsize}")
    check(device, op, bits.view(of), 1)


@sweep(6, ord=(1, 2, inf, -inf, 0.5, 3), strategy=STRATEGIES, of=("float32", "float16", "int16"))
def test_orders_of_the_norm(device, ord, strategy, of):
    check(device, "vector_norm", (40, 331), 1, of=of, ord=ord, strategy=strategy, values="special")


@sweep(4, op=SPREAD_OPS, option=("ddof", "correction"))
def test_degrees_of_freedom(device, op, option):
    for ddof in (1, 2.5, 5, 6):
        check(device, op, (40, 5), 1, values="special", **{option: ddof})


@sweep(4, op=EXTREME_OPS, of=("float32", "float16", "int8", "uint64"), strategy=STRATEGIES)
def test_initial(device, op, of, strategy):
    for initial in (0, 100):
        check(device, op, (40, 5), 1, of=of, values="special", initial=initial, strategy=strategy)


@sweep(3, op=EXTREME_OPS + TOTAL_OPS, initial=(nan, inf, -inf))
def test_special_initial(device, op, initial):
    check(device, op, (40, 5), 1, values="special", initial=initial)


@sweep(2, op=TOTAL_OPS, of=("float32", "float16", "int8", "uint64"), strategy=STRATEGIES)
def test_initial_of_a_sum_or_product_counts_once(device, op, of, strategy):
    """It is past the range of int8, since it has the result's dtype."""
    for shape in ((3, 1031), (3, 0)):
        check(device, op, shape, 1, of=of, initial=301, strategy=strategy)


@sweep(1, of=("int8", "int32", "int64", "uint64"), strategy=STRATEGIES)
def test_ptp_of_integers_wraps(device, of, strategy):
    check(device, "ptp", (40, 33), 1, of=of, values="special", strategy=strategy)


@sweep(7, op=OPS, of=("float32", "int16"), resident=(False, True))
def test_no_elements(device, op, of, resident):
    check(device, op, (3, 0, 2), 1, of=of, resident=resident)
    check(device, op, (0, 5), 1, of=of, resident=resident)


@sweep(1, op=EXTREME_OPS, of=("float32", "int64"))
def test_no_elements_but_an_initial(device, op, of):
    assert check(device, op, (3, 0), 1, of=of, initial=-7).tolist() == [-7] * 3


@sweep(4, op=OPS, of=("float32", "float64", "int8"))
def test_no_axes(device, op, of):
    check(device, op, (5, 7), (), of=of, values="special")


def test_float64_variance_of_one_element(device):
    """Its count is a constant in the kernel, and not every compiler folds float64."""
    check(device, "var", (5, 1), 1, of="float64")


@sweep(2, op=NAN_OPS, of=("int32", "bool"))
def test_nan_functions_take_types_without_nan(device, op, of):
    check(device, op, (40, 33), 1, of=of)


@sweep(
    3,
    names=[
        ("min", "max", "mean", "var"),
        ("argmax", "max", "argmin"),
        ("sum", "any", "count_nonzero", "std"),
        ("nanmin", "nanmax"),
        ("logsumexp", "vector_norm", "sum_of_squares", "all"),
        ("max", "max"),
        ("ptp", "nanprod", "min"),
        ("min", "max", "sum", "mean", "var", "argmin", "argmax", "any", "nansum"),
    ],
    strategy=STRATEGIES,
    of=("float32", "float16", "uint8"),
    walk=WALKS,
)
def test_stats(device, names, strategy, of, walk):
    check(device, names, *walk, of=of, strategy=strategy, values="special")


def test_stats_gives_each_option_to_the_functions_that_know_it(device):
    names = ("var", "vector_norm", "argmax", "sum")
    check(device, names, (9, 50), 1, values="ties", ddof=1, ord=1, last=True, keepdims=True)
