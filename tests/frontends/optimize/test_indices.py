"""ArgMax and ArgMin in two stages."""

import numpy as np

from frontends.optimize.models import normal, one_node
from support.sweeps import sweep

KINDS = ("ArgMax", "ArgMin")


def hard_rows(length, dtype):
    """For ArgMax, with ties, infinities and NaNs in every kind of place."""
    rows = [normal(length) * 100, np.zeros(length)]
    for places in [(0,), (-1,), (0, -1), (1, length // 2), (length // 3, length // 3 + 1, -2)]:
        rows.append(np.zeros(length))
        rows[-1][list(places)] = 7
    rows.append(np.random.default_rng(1).integers(0, 50, length))
    if dtype != "int32":
        rows += [np.full(length, each) for each in (np.inf, -np.inf, np.nan)]
        for hidden in [
            slice(1),
            slice(1, length // 2),
            slice(length // 2, None),
            slice(1, None, 2),
        ]:
            for base in (rows[0], np.full(length, -np.inf)):
                rows.append(base.copy())
                rows[-1][hidden] = np.nan
    return np.array(rows).astype(dtype)


def in_order(rows, last):
    """As ONNX Runtime has it: the first element stands until one beats it, as no NaN does."""
    found = []
    for row in rows.astype(np.float64):
        ties = [0] if np.isnan(row[0]) else np.flatnonzero(row == np.nanmax(row))
        found.append(ties[-1 if last else 0])
    return np.array(found, np.int64)


@sweep(
    40,
    kind=KINDS,
    dtype=("float32", "float16", "int32"),
    length=(16384, 16411, 50257),
    last=(False, True),
    axis=(0, -1),
    keepdims=(False, True),
)
def test_ties_infinities_and_nans(rewrite, kind, dtype, length, last, axis, keepdims):
    rows = hard_rows(length, dtype)
    x = np.moveaxis(rows if kind == "ArgMax" else -rows, -1, axis).copy()
    option = f"select_last_index = {int(last)}"
    model = rewrite(one_node(kind, dtype, x.shape, (axis,), 13, keepdims, option), 13)
    assert model.actions[0].startswith("two stages")
    expected = np.expand_dims(in_order(rows, last), axis) if keepdims else in_order(rows, last)
    np.testing.assert_array_equal(model.run_original(x=x), expected, strict=True)
    np.testing.assert_array_equal(model.run(x=x), expected, strict=True)


@sweep(8, opset=(12, 18), last=(False, True))
def test_an_open_axis(rewrite, opset, last):
    option = f"select_last_index = {int(last)}"
    graph = one_node("ArgMax", "float32", ("rows", "length", "one"), (1,), attributes=option)
    model = rewrite(graph, opset, {"rows": 1, "length": 50257, "one": 1})
    assert model.actions
    for length in (6, 128, 1000):
        rows = hard_rows(length, "float32")
        found = model.run(falls_back=True, x=rows[..., None])
        np.testing.assert_array_equal(found[:, 0], in_order(rows, last))


def test_the_oldest_opsets(rewrite):
    graph, x = one_node("ArgMin", "float32", (50257,), (0,)), normal(50257)
    assert rewrite(graph, 11).run(x=x) == x.argmin()
    (change,) = rewrite(graph, 10).changes
    assert change.action is None and "opset 11" in change.reason


def test_an_index_that_float32_cannot_hold(rewrite, long):
    x = np.zeros((1 << 24) + 2 if long else 1 << 20, np.float32)
    x[-1] = 1
    assert rewrite(one_node("ArgMax", "float32", x.shape, (0,))).run(x=x) == x.size - 1
