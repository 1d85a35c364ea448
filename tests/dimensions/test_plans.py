"""Plans with dimensions, as users make and call them."""

import copy
import itertools
import math
import pickle
from unittest import mock

import numpy as np
import pytest

import axisfold as af
from axisfold.extents.evaluation import evaluated
from axisfold.planning.recipe import RecipeBuilder
from axisfold.tensors import views
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.tensor import Tensor
from support.command import fails, succeeds

N, SEQ = af.Dim("n", max=5000), af.Dim("seq", max=2048)
BASELINE = {"profile": "webgpu-baseline"}


def values(*shape):
    return np.random.default_rng(0).integers(-40, 40, shape).astype(np.float32)


@pytest.mark.one_runtime
def test_any_extent_runs_with_no_new_planning(device):
    plan = af.plan("sum", (3, N), "float32", axis=1, device=device)
    with mock.patch.object(RecipeBuilder, "__init__", side_effect=AssertionError("it planned")):
        for n in (1, 7, 4096, 4999, 5000):
            x = values(3, n)
            assert isinstance(host := plan(x), np.ndarray)
            assert isinstance(resident := plan(af.asarray(x, device)), af.Array)
            assert host.tolist() == resident.numpy().tolist() == x.sum(1).tolist()
            assert plan(af.asarray(-x, device)).numpy().tolist() == (-x).sum(1).tolist()


@pytest.mark.one_runtime
def test_views_out_replay_and_timing_work_as_for_one_shape(device):
    plan, x = af.plan("max", (N, 3), "float32", axis=0, device=device), values(3, 41)
    assert plan(x.T).tolist() == x.max(1).tolist()
    assert plan(af.asarray(x, device).T).numpy().tolist() == x.max(1).tolist()
    whole, out = af.asarray(x.T.copy(), device), af.asarray(np.zeros(3, np.float32), device)
    with device.capture() as graph:
        assert plan(whole, out=out) is out
    whole[...] = -x.T
    graph.replay()
    assert out.numpy().tolist() == (-x).max(1).tolist()
    assert len(plan.time([whole], calls=1, repeats=2)) == 2


def test_k_may_be_a_dimension_and_a_row_must_have_that_many():
    plan = af.plan("top_k", (2, N), "float32", k=af.Dim("k", max=8), device="numpy")
    best, _ = plan(x := values(2, 30), k=3)
    assert best.tolist() == np.sort(x)[:, :-4:-1].tolist()
    with pytest.raises(af.UnsupportedError, match="n=2, k=3: k is more than the elements"):
        plan(x[:, :2], k=3)
    with pytest.raises(TypeError, match="pass k="):
        plan(x)


@pytest.mark.one_runtime
def test_channels_may_be_a_dimension_that_makes_whole_groups(device):
    channels = af.Dim("c", max=12)
    gain = af.Spec((channels,), "float32")
    plan = af.plan("group_norm", (2, channels, 5), "float32", groups=3, weight=gain, device=device)
    x, weight = values(2, 6, 5), values(6)
    grouped = x.reshape(2, 3, -1).astype(np.float64)
    centred = grouped - grouped.mean(-1, keepdims=True)
    expected = (centred / np.sqrt(grouped.var(-1, keepdims=True) + 1e-5)).reshape(x.shape)
    np.testing.assert_allclose(plan(x, weight=weight), expected * weight[:, None], atol=1e-4)
    with pytest.raises(af.UnsupportedError, match="c is no multiple of 3"):
        plan(values(2, 7, 5), weight=values(7))


def test_a_tile_of_several_short_rows_is_stored_row_by_row():
    shape = af.Dim("rows", max=1 << 22), af.Dim("n", max=4)
    for dtype in ("float16", "float32"):
        plan = af.fuse(lambda x: x - x.sum(1, keepdims=True)).plan(
            af.Spec(shape, dtype), **BASELINE
        )
        assert all("@compute" in each for each in plan.sources())


FUNCTIONS = {
    "count": lambda x, gain: x.sum(0) / len(x.T) / x.shape[0] * gain,
    "root": lambda x, gain: x * (gain / np.sqrt(x.size)) + x.shape[0] ** -0.5,
    "integer": lambda x, gain: x.astype(np.int64) + (x.shape[0] // 2 - 3 * x.shape[0] ** 2),
    "differences": lambda x, gain: np.diff(x, axis=0).max(0) + x[-1] - x[0],
    "steps": lambda x, gain: x[::-2, 1:].T[None] * gain,
    "halves": lambda x, gain: x.reshape(x.shape[0], 2, -1).sum(1).reshape(-1),
    "broadcast": lambda x, gain: np.broadcast_to(x[:, :1], (2, *x.shape)).swapaxes(0, 2) + 1,
    "flat transpose": lambda x, gain: x.T.reshape(-1) * 2,
}


@pytest.mark.one_runtime
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_fused_function_may_use_its_extents(device, name):
    function, rows = FUNCTIONS[name], af.Dim("rows", min=2, max=9)
    plan = af.fuse(function).plan(af.Spec((rows, 4), "float32"), 1.5, device=device)
    for count, gain in ((2, 1.5), (3, -2.0), (3, 0.25)):
        x = values(count, 4)
        np.testing.assert_allclose(plan(x, gain), function(x, gain), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x if x.shape[0] == 1 else -x, "only at run time"),
        (lambda x: x if x.shape[0] > 4 else -x, "only at run time"),
        (lambda x: x if x.shape[0] - 1 else -x, "branch"),
        (lambda x: x / len(x), "n is known only at run time"),
        (lambda x: x / math.sqrt(x.shape[0]), "n is known only at run time"),
        (lambda x: x * np.log(x.shape[0]), "log of n"),
        (lambda x: x * np.where(x.shape[0] - 1, 1, 2), "only at run time"),
        (lambda x: x[1:], "may be empty"),
        (lambda x: x * (x.shape[0] in {1, 2}), "n is known only at run time"),
        (lambda x: x * {1: 0}.get(x.size, 2), "n is known only at run time"),
        (lambda x: np.squeeze(x[None]).sum(0), "squeeze drops the extent n"),
        (lambda x: np.broadcast_to(x, (SEQ, *x.shape)).sum(0), "seq is in no argument's shape"),
        (lambda x: x[:SEQ], "seq is in no argument's shape"),
        (lambda x: N * x, "take it from x.shape"),
        (lambda x: x[3], "only at run time"),
        (lambda x: x.reshape(2, -1), "for every extent"),
    ],
)
def test_a_trace_that_would_hold_for_only_some_extents_is_refused(function, cause):
    with pytest.raises(af.Error, match=cause):
        af.fuse(function).plan(af.Spec((N,), "float32"), **BASELINE)


def test_a_run_time_scalar_is_not_looked_up_by_its_identity():
    with pytest.raises(af.UnsupportedError, match="run-time value"):
        af.fuse(lambda x, gain: x * (gain in {1.5}))(values(3), 1.5, device="numpy")


def test_an_ordinary_call_or_view_takes_no_dimension():
    with pytest.raises(af.UnsupportedError, match="n is in no argument's shape"):
        af.fuse(lambda x: np.broadcast_to(x, (N, 3)).sum(0))(values(3), device="numpy")
    with pytest.raises(af.Error, match="cannot index"):
        af.asarray(values(3), "numpy")[:N]


@pytest.mark.one_runtime
def test_a_slice_may_end_at_an_extent_or_be_cut_short_by_one(device):
    def function(x, table):
        n = x.shape[0]
        ends = x[-2:] - x[np.int64(0) : np.int64(2)]
        return x + table[:n] * table[n - 1], ends, x[: np.minimum(n, 3)].sum(0)

    table = values(12, 2)
    plan = af.fuse(function).plan(af.Spec((af.Dim("n", max=3), 2), "float32"), table, device=device)
    for x in (values(1, 2), values(3, 2)):
        for found, expected in zip(plan(x, table), function(x, table), strict=True):
            assert found.tolist() == expected.tolist()


def test_a_slice_has_numpys_elements_for_every_extent():
    ends, checked = (None, -7, -2, -1, 0, 1, 3, np.int64(2)), 0
    for least, *parts in itertools.product((1, 4), ends, ends, (None, -1, 2, -3)):
        whole = Tensor.whole((af.Dim("n", min=least, max=9),), FLOAT32)
        expected = {n: list(range(n)[slice(*parts)]) for n in range(least, 10)}
        if any(expected.values()) and not all(expected.values()):
            with pytest.raises(af.UnsupportedError, match="may be empty"):
                views.indexed(whole, slice(*parts), is_traced=True)
            continue
        view, checked = views.indexed(whole, slice(*parts), is_traced=True), checked + 1
        for n, own in expected.items():
            (length,), start = evaluated((view.shape, view.offset), {"n": n})
            assert [start + view.strides[0] * each for each in range(length)] == own, parts
    assert checked > 256


@pytest.mark.one_runtime
def test_a_variant_may_leave_a_dimension_only_one_extent(device):
    def function(x):
        return (x - x.sum(2, keepdims=True)).reshape(x.shape[2], -1) + 1

    shape = af.Dim("a", min=2, max=3), 2, af.Dim("b", max=2)
    plan = af.fuse(function).plan(af.Spec(shape, "float32"), device=device)
    assert plan(x := values(3, 2, 1)).tolist() == function(x).tolist()


def test_a_row_may_get_shorter_as_an_extent_grows():
    def function(x, table):
        return x + table[x.shape[0] :].sum()

    table = values(12)
    plan = af.fuse(function).plan(af.Spec((af.Dim("n", max=9),), "float32"), table, device="numpy")
    for x in (values(1), values(9)):
        assert plan(x, table).tolist() == function(x, table).tolist()


def test_a_functions_own_argument_is_not_taken_for_a_dimension_of_its_name():
    scaled, x = af.fuse(lambda x, n: x * n), values(3)
    plan = scaled.plan(af.Spec((N,), "float32"), np.int16(2), device="numpy")
    assert plan(x, n=np.int16(3)).tolist() == (x * 3).tolist()
    with pytest.raises(af.InvalidValueError, match="other arguments"):
        scaled.plan(af.Spec((N,), "float32"), 2, device="numpy")(x, n=3)
    with pytest.raises(TypeError, match="rename it"):
        af.plan("sum", (af.Dim("out", max=2) + 1,), "float32", device="numpy")(x)


def test_a_plan_for_a_profile_can_be_pickled_and_copied():
    plan = af.plan("sum", (af.Dim("n", max=40), 3), "float32", axis=0, **BASELINE)
    for twin in (pickle.loads(pickle.dumps(plan)), copy.deepcopy(plan)):
        with mock.patch.object(RecipeBuilder, "__init__", side_effect=AssertionError("it planned")):
            assert (str(twin), twin.sources()) == (str(plan), plan.sources())


@pytest.mark.parametrize(
    ("op", "shape", "options"),
    [
        ("softmax", (N, 0), {}),
        ("group_norm", (2, af.Dim("n", max=2)), {"groups": np.int64(2)}),
    ],
)
def test_unusual_extents_have_a_variant(op, shape, options):
    plan = af.plan(op, shape, "float32", device="numpy", **options)
    x = values(*evaluated(shape, {"n": 2}))
    assert plan(x, n=2).tolist() == getattr(af, op)(x, device="numpy", **options).tolist()


@pytest.mark.one_runtime
def test_many_short_rows_run_where_the_plan_is_for_long_ones(device):
    shape = af.Dim("rows", max=600), af.Dim("n", max=1 << 18, min=9, typical=1 << 18)
    small = device.restricted(binding_bytes=1 << 20)
    plan, x = af.plan("median", shape, "float32", axis=1, device=small), values(600, 9)
    assert plan(x).tolist() == np.median(x, 1).tolist()
    assert "scratch would not fit" in str(plan)


def test_a_trace_may_multiply_extents_whose_bounds_pass_64_bits():
    n = af.Dim("n", max=1 << 30)
    plan = af.fuse(lambda x: x / np.sqrt(x.size)).plan(
        af.Spec((n, n, n), "float32"), device="numpy"
    )
    assert plan(np.ones((4, 4, 4), np.float32))[0, 0, 0] == 0.125


def test_a_plan_states_its_largest_element_count_and_refuses_more():
    wide = af.Dim("wide", max=1 << 20)
    plan = af.plan("mean", (N, wide), "float16", axis=0, device="numpy", **BASELINE)
    assert plan.most_elements == 1 << 26
    assert [(each.name, each.max) for each in plan.dimensions] == [("n", 5000), ("wide", 1 << 20)]
    assert f"most elements in x: {1 << 26}" in str(plan)
    with pytest.raises(af.UnsupportedError, match=f"more than {1 << 26} elements"):
        plan(np.broadcast_to(np.float16(1), (65, 1 << 20)))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((1, 0, 0), "seq is 0, and this plan is for 1 to 2048"),
        ((1, 2049, 2049), "seq is 2049"),
        ((1, 3, 4), r"for shape \(1, 3, 3\), not \(1, 3, 4\)"),
        ((2, 3, 3), r"not \(2, 3, 3\)"),
        ((3, 3), r"shape \(1, seq, seq\), not \(3, 3\)"),
    ],
)
def test_a_call_with_another_shape_is_refused(shape, cause):
    plan = af.plan("max", (1, SEQ, SEQ), "uint8", axis=-1, device="numpy")
    with pytest.raises(ValueError, match=cause):
        plan(np.zeros(shape, np.uint8))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: af.Dim("n", max=0), "max of n"),
        (lambda: af.Dim("n", max=8, min=0), "min of n"),
        (lambda: af.Dim("n", max=8.0), "max of n"),
        (lambda: af.Dim("n", max=8, typical=9), "typical of n"),
        (lambda: af.Dim("a\nb", max=8), "printable"),
        (lambda: af.Dim("$0", max=8), "does not start"),
        (lambda: af.plan("sum", (N, af.Dim("n", max=3)), "int8", **BASELINE), "different bounds"),
        (lambda: af.plan("sum", (N - 1,), "int8", **BASELINE), "less than 1"),
        (lambda: af.plan("sum", (N,), "int8", where=af.Spec((SEQ,), "bool"), **BASELINE), "broad"),
        (lambda: af.plan("sum", (N, 1 << 30), "int8", **BASELINE), "no extents within the bounds"),
        (lambda: af.tune(af.plan("sum", (N,), "int8", **BASELINE)), "tuning"),
        (lambda: af.plan("sum", (3, 5001 - N), "int8", **BASELINE), "a Dim of its own"),
        (lambda: af.plan("top_k", (3, 9), "int8", k=SEQ - 1, **BASELINE), "less than 1"),
        (lambda: af.Dim("n", max=np.array([3, 4])), "max of n"),
        (lambda: N * np.arange(3), "no operand for an array"),
        (lambda: af.top_k(np.zeros(3), N), "k must be an integer"),
    ],
)
def test_a_bad_dimension_names_its_cause(make, cause):
    with pytest.raises(af.Error, match=cause):
        make()


def test_a_typical_extent_gets_the_kernel_of_that_shape():
    told = af.Dim("told", max=1 << 16, typical=768)
    exact, open_ = (af.plan("softmax", (512, n), "float32", **BASELINE) for n in (768, told))
    assert open_.passes[0].schedule == exact.passes[0].schedule


@pytest.mark.parametrize("shape", ["1x12xctxxctx", "1,12,ctx,ctx", "(1, 12, ctx, ctx)"])
def test_explain_takes_names_in_a_shape(shape):
    options = "--axis", "-1", "--dim", "ctx=1:4", "--profile", "mali"
    text = succeeds("explain", "max", "--shape", shape, *options)
    assert "(1, 12, ctx, ctx)" in text
    assert "dimensions: ctx from 1 to 4" in text


@pytest.mark.parametrize(
    ("shape", "dim", "cause"),
    [
        ("1xseq", "other=1:4", "in no shape"),
        ("seqxbatch", "seq=1:4", "--dim NAME=MIN:MAX"),
        ("3x4", "x=1:4", "in no shape"),
        ("3x4", "4=1:9", "4 is a number"),
        pytest.param("9" * 5000, "seq=" + "9" * 5000, "takes a name and a size", id="long"),
        ("seq", "seq=4:1", "max of seq"),
        ("seq", "seq=1-4", "such as seq=1:2048"),
    ],
)
def test_a_bad_dim_option_names_its_cause(shape, dim, cause):
    assert cause in fails("explain", "sum", "--shape", shape, "--dim", dim, "--profile", "mali")
