"""Dask arrays, computed in this process."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest

import axisfold as af
from axisfold.engine.run.stages import stages_on
from axisfold.planning.posing import pose_problem
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.tensor import Tensor
from support.names import DTYPES, OPS
from support.oracle import expect
from support.processes import run_python
from support.sweeps import sweep
from support.values import make_values

SHAPE = (7, 13, 10)
#: Uneven, with empty chunks at the start, in the middle and at the end.
CHUNKS = ((0, 3, 4), (5, 0, 1, 7), (6, 4, 0))
AXES = (None, 0, 1, -1, (0, 2), ())
X = make_values("ordinary", ["sum"], SHAPE, None, "float32")


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def check_lazy(device, names, x, chunks, axis, **options):
    lazy = af.stats(da.from_array(x, chunks), names, axis, device=device, **options)
    for name, each, result in zip(names, lazy, dask.compute(*lazy), strict=True):
        assert isinstance(each, da.Array)
        assert (each.shape, each.dtype) == (result.shape, result.dtype)
        expect(name, x, axis, **options).assert_matches(result)


@sweep(2, op=OPS)
def test_every_function_on_a_device(device, op):
    axis = (None, 1)[OPS.index(op) % 2]
    x = make_values("special", [op], SHAPE, axis, "float32")
    check_lazy(device, [op], x, ((0, 7), (5, 0, 8), (10,)), axis)


@pytest.mark.parametrize("op", OPS)
def test_every_function_and_dtype_on_the_numpy_device(op):
    for number, dtype in enumerate(DTYPES):
        if (op, dtype) == ("ptp", "bool"):
            continue
        axis, kind = AXES[number % 5], ("special", "ordinary", "ties")[number % 3]
        x = make_values(kind, [op], SHAPE, axis, dtype)
        check_lazy("numpy", [op], x, ((0, 3, 4), (5, 0, 8), (6, 4)), axis)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", AXES, ids=str)
def test_any_axes_over_uneven_and_empty_chunks(axis, keepdims):
    check_lazy("numpy", ["argmin", "var"], X, CHUNKS, axis, keepdims=keepdims)


OPTIONS = {
    "var": {"ddof": 1},
    "nanstd": {"correction": 2},
    "max": {"initial": 90},
    "argmax": {"last": True},
    "vector_norm": {"ord": 3},
    "sum": {"dtype": "int8"},
    "mean": {"dtype": "int32"},
}


@pytest.mark.parametrize("op", OPTIONS)
def test_options_apply_once_to_the_whole(op):
    x = np.random.default_rng(0).integers(-100, 100, SHAPE, np.int16)
    check_lazy("numpy", [op], x, CHUNKS, 1, **OPTIONS[op])


@pytest.mark.long
@sweep(1, op=tuple(OPTIONS))
def test_options_on_a_device(device, op):
    x = np.random.default_rng(0).integers(-100, 100, (40, 6), np.int16)
    check_lazy(device, [op], x, (20, 6), 0, **OPTIONS[op])


@sweep(1, last=(False, True))
def test_ties_across_blocks_go_by_the_index_in_the_whole(device, last):
    x = np.zeros((6, 40), np.float32)
    x[0, 30] = x[5, 2] = 1  # The first and the last,
    x[1, 3] = x[4, 39] = 1  # though these are in the first and the last block.
    lazy = af.argmax(da.from_array(x, (2, 10)), last=last, device=device)
    assert lazy.compute() == (202 if last else 30)


@pytest.mark.parametrize("view", [np.asfortranarray, np.flip, lambda x: x.astype(">f4")])
def test_blocks_may_have_any_strides_and_byte_order(view):
    check_lazy("numpy", ["argmax", "sum"], view(X), CHUNKS, (0, 2))


@pytest.mark.long
@pytest.mark.parametrize("view", [np.asfortranarray, np.flip, lambda x: x.astype(">f4")])
def test_five_results_from_small_bindings(device, view):
    x = view(make_values("ties", ["argmax"], (40, 30, 50), None, "float32"))
    small = device.restricted(binding_bytes=8192)
    check_lazy(small, ["argmax", "var", "min", "any", "sum"], x, (4, 30, 20), (0, 2))


def test_partials_are_not_float16(device):
    x = np.repeat(np.float16([60000, -60000, 1]), 8)
    assert af.sum(da.from_array(x, 8), device=device).compute() == np.float16(8)


def test_long_sums_and_offset_variances_keep_their_accuracy_on_numpy():
    x = make_values("offset", ["var"], (600_000, 2), 0, "float32")
    check_lazy("numpy", ["sum", "var", "argmax"], x, (300_000, 2), 0)


def test_indices_pass_32_bits_and_states_pass_between_devices(device):
    """A few blocks of a tensor too large to compute."""
    whole = pose_problem(["argmax"], Tensor.whole((1 << 40,), FLOAT32), 0, device.limits)
    origins = (5, (1 << 39) + 7, (1 << 39) + 99)
    for maker, merger in ((device, af.device("numpy")), (af.device("numpy"), device)):
        blocks = zip(np.float32([[1, 2], [0, 3], [3, 3]]), origins, strict=True)
        states = [stages_on(maker, whole, None).of_block([x], x.shape, [at]) for x, at in blocks]
        assert stages_on(merger, whole, None).finished(np.stack(states))[0] == (1 << 39) + 8


def test_stats_reads_each_block_once_and_nothing_before_compute():
    reads = []

    def read(block):
        reads.append(block.shape)
        return block

    x = da.from_array(X, (1, 5, 5)).map_blocks(read, meta=X[:0, :0, :0])
    lazy = af.stats(x, ("min", "max", "mean"), device="numpy")
    assert not reads
    dask.compute(*lazy)
    assert len(reads) == x.npartitions


def test_states_merge_in_a_tree_on_the_device(device):
    x = da.from_array(np.arange(1600, dtype=np.float32), 16)
    lazy = af.max(x, device=device)
    merges = [key for key in lazy.__dask_graph__() if key[0].startswith("merge")]
    before = device.counters.dispatches
    assert lazy.compute() == 1599
    assert len(merges) == 13 + 2
    assert device.counters.dispatches - before >= 100 + len(merges) + 1


def test_results_are_dask_arrays_like_any_other():
    x = da.from_array(X, CHUNKS)
    centred = x - af.mean(x, 1, keepdims=True, device="numpy")
    total = af.sum(abs(centred), device="numpy")
    expect("sum", abs(centred.compute())).assert_matches(
        pickle.loads(pickle.dumps(total)).compute()
    )
    assert af.var(x, 0).name == af.var(x, 0).name != af.var(x, 0, ddof=1).name


def test_a_plan_stays_lazy():
    lazy = af.plan("sum", SHAPE, "float32", 1, device="numpy")(da.from_array(X, CHUNKS))
    expect("sum", X, 1).assert_matches(lazy.compute())


@pytest.mark.parametrize("op", ["sum", "prod", "mean", "logsumexp", "all"])
@pytest.mark.parametrize(("shape", "axis"), [((0, 6), 0), ((0, 6), 1), ((0, 6), None), ((), None)])
def test_empty_and_rank_0_arrays(op, shape, axis):
    check_lazy("numpy", [op], np.ones(shape, np.float32), 2, axis)


def test_only_a_slice_that_is_all_nan_in_every_block_has_no_index():
    x = np.float32([[np.nan, np.nan, 2, 1], [np.nan] * 4])
    assert af.nanargmin(da.from_array(x[0], 2), device="numpy").compute() == 3
    lazy = af.nanargmin(da.from_array(x, 2), 1, device="numpy")
    with pytest.raises(ValueError, match="All-NaN"):
        lazy.compute()


ONES = da.ones((4, 6), chunks=2, dtype="float32")
REFUSALS = {
    "out of (range|bounds)": lambda: af.sum(ONES, 2),
    "no option 'ddof'": lambda: af.sum(ONES, ddof=1),
    "unknown strategy": lambda: af.sum(ONES, strategy="fastest"),
    "unknown device": lambda: af.sum(ONES, device="cuda"),
    "no elements": lambda: af.max(ONES[:0]),
    "takes no out": lambda: af.sum(ONES, 0, out=np.empty(6, np.float32)),
    "out_layout": lambda: af.sum(ONES, 0, out_layout="executorch-width"),
    "out_quant": lambda: af.sum(ONES, out_quant=af.Quant(1.0, 0)),
    "complex64": lambda: af.sum(ONES.astype("complex64")),
    "masked": lambda: af.sum(da.ma.masked_equal(ONES, 1)),
    "compute_chunk_sizes": lambda: af.sum(ONES[0][ONES[0] > 0]),
    "no float64": lambda: af.sum(
        ONES.astype("float64"), device=af.device("numpy").restricted(float64=False)
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_arguments_raise_at_once(message):
    with pytest.raises(af.Error, match=message):
        REFUSALS[message]()


def test_a_block_that_is_not_as_declared_is_refused():
    lying = ONES.map_blocks(lambda block: block.astype(np.int32), dtype="float32")
    with pytest.raises(ValueError, match="declares float32"):
        af.sum(lying, device="numpy").compute()


def test_making_the_graph_loads_no_driver():
    code = """
import sys, dask.array, axisfold
axisfold.mean(dask.array.ones((8, 8), chunks=4), 0, device="vulkan")
print(sorted({"wgpu", "pyopencl", "vulkan", "moderngl"} & set(sys.modules)))
"""
    assert run_python("-c", code).strip() == "[]"
