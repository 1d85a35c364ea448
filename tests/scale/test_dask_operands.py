"""Masks and second operands with Dask arrays, whose chunks need not agree."""

import dask
import dask.array as da
import numpy as np
import pytest

import axisfold as af
from support.names import EXTREME_OPS, MASKED_OPS, PAIRED_OPS
from support.oracle import expect
from support.sweeps import sweep
from support.values import make_mask, make_values, make_weights, poisoned

SHAPE = (7, 13, 10)
CHUNKS = ((0, 3, 4), (5, 0, 8), (6, 4))
X = make_values("ordinary", ["sum"], SHAPE, None, "float32")
MASK = make_mask("slices", SHAPE)
FORMS = {"numpy": lambda x: x, "dask": lambda x: da.from_array(x, 6)}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def check_lazy(device, op, x, axis, form, chunks=CHUNKS, **options):
    given = {
        name: FORMS[form](each) if isinstance(each, np.ndarray) else each
        for name, each in options.items()
    }
    inputs = [da.from_array(x, chunks) if chunks else x]
    if op == "vecdot":
        inputs.append(given.pop("other"))
    lazy = getattr(af, op)(*inputs, axis, device=device, **given)
    assert isinstance(lazy, da.Array)
    result = lazy.compute()
    assert (lazy.shape, lazy.dtype) == (result.shape, result.dtype)
    expect(op, x, axis, **options).assert_matches(result)


@pytest.mark.parametrize("op", MASKED_OPS)
def test_every_function_takes_a_mask(op):
    number = MASKED_OPS.index(op)
    axis, mask = (1, (0, 2), None)[number % 3], (MASK, MASK[1], MASK[:, :, :1], MASK)[number % 4]
    options = {"initial": 1} if op in EXTREME_OPS else {}
    for dtype, form in (("float32", "dask"), ("int16", "numpy")):
        x = poisoned(make_values("ordinary", [op], SHAPE, axis, dtype), mask, op)
        check_lazy("numpy", op, x, axis, form, where=mask, **options)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("op", PAIRED_OPS)
@pytest.mark.parametrize(
    ("axis", "shape"), [(1, SHAPE), (0, (7,)), (-1, (10,)), ((1, 2), (13, 1)), (None, (7, 1, 10))]
)
def test_second_operands(op, form, axis, shape):
    second = {PAIRED_OPS[op]: make_weights("ordinary", shape, "float16")}
    check_lazy("numpy", op, X, axis, form, keepdims=form == "dask", **second)


@sweep(1, op=PAIRED_OPS, form=FORMS)
def test_on_a_device(device, op, form):
    second = {PAIRED_OPS[op]: make_weights("ordinary", (12,), "float32")}
    check_lazy(device, op, X[:, :12, 0], 1, form, chunks=(7, 6), where=MASK[:, :12, 0], **second)


def test_a_dask_mask_makes_a_call_on_host_data_lazy():
    check_lazy("numpy", "mean", X, 1, "dask", chunks=None, where=MASK)


def test_vecdot_may_broadcast_the_dask_array():
    check_lazy("numpy", "vecdot", X[:1], -1, "numpy", chunks=4, other=X[:, :1])


@pytest.mark.parametrize("op", ["sum", "nansum", "prod", "nanprod"])
def test_initial_counts_once(op):
    x = make_values("ordinary", [op], SHAPE, 1, "float32")
    check_lazy("numpy", op, x, 1, "numpy", initial=3)


def test_other_operands_give_other_tasks():
    x = da.from_array(X, CHUNKS)
    first, again, second = (af.sum(x, where=mask, device="numpy") for mask in (MASK, MASK, ~MASK))
    assert first.name == again.name != second.name
    assert sum(dask.compute(first, second)) == pytest.approx(X.sum(), abs=1e-3)


def test_a_plan_stays_lazy():
    plan = af.plan("sum", SHAPE, "float32", 1, where=af.Spec(SHAPE, "bool"), device="numpy")
    lazy = plan(da.from_array(X, CHUNKS), where=da.from_array(MASK, 4))
    expect("sum", X, 1, where=MASK).assert_matches(lazy.compute())


ONES = da.ones((4, 6), chunks=2, dtype="float32")
REFUSALS = {
    r"\(4,\).*\(4, 6\)|\(4, 6\).*\(4,\)": lambda: af.sum(ONES, where=ONES[:, 0] > 0),
    "bool": lambda: af.sum(ONES, where=ONES),
    "initial": lambda: af.max(ONES, where=ONES > 0),
    "masked": lambda: af.average(ONES, weights=da.ma.masked_equal(ONES, 1)),
    "compute_chunk_sizes": lambda: af.average(ONES, weights=ONES[0][ONES[0] > 0]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_operands_raise_at_once(message):
    with pytest.raises(af.Error, match=message):
        REFUSALS[message]()
