"""The ways to call a count, and what it refuses."""

import dask
import dask.array as da
import numpy as np
import pytest

import axisfold as af
from axisfold.engine.run import streaming
from axisfold.planning.device.profiles import profile_limits
from counts.oracle import assert_bincount, assert_histogram
from support.machine import open_device
from support.names import PROFILES, TARGETS
from support.proxies import Spy, spied_on
from support.sweeps import sweep

RNG = np.random.default_rng(0)
X = RNG.standard_normal((6, 50), np.float32)
WEIGHTS = RNG.uniform(0.5, 2, X.shape).astype(np.float32)
MASK = RNG.random(X.shape) < 0.7
LABELS = RNG.integers(0, 9, X.shape, np.int32)
CHUNKS = ((0, 2, 4), (7, 0, 3, 5, 5, 5, 5, 5, 5, 5, 5))


def test_numpys_functions_run_on_the_device(any_device):
    x, labels = af.asarray(X, any_device), af.asarray(LABELS, any_device)
    found = np.histogram(x, 7, None, True, WEIGHTS)
    assert (type(found[0]), type(found[1])) == (af.Array, np.ndarray)
    assert_histogram(found, X, 7, weights=WEIGHTS, density=True)
    found = np.bincount(labels, minlength=12)
    assert isinstance(found, af.Array)
    assert_bincount(found, LABELS, minlength=12)


def test_a_mask_hides_elements_from_the_range_and_the_length():
    x, labels = np.where(MASK, X, np.nan), np.where(MASK, LABELS, -5)
    assert_histogram(af.histogram(x, where=MASK, device="numpy"), x, 10, where=MASK)
    assert_bincount(af.bincount(labels, where=MASK, device="numpy"), labels, where=MASK)
    assert af.histogram(x, 2, where=False, device="numpy")[1].tolist() == [0, 0.5, 1]
    assert af.bincount([], minlength=2, device="numpy").tolist() == [0, 0]
    assert af.bincount([True, True], device="numpy").tolist() == [0, 2]


def test_ranges_that_are_equal_but_of_other_types_have_plans_of_their_own():
    x = np.float32([0.7, 0.9])
    for limits in [(0.7, 1.0), (np.float64(0.7), np.float64(1))]:
        plan = af.plan("histogram", x.shape, x.dtype, bins=1, range=limits, device="numpy")
        assert plan(x).tolist() == np.histogram(x, 1, limits)[0].tolist()


@pytest.mark.parametrize(
    "edges",
    [
        np.int8([-128, 100, 127]),
        np.int64([-(2**63), 2**62, 2**63 - 1]),
        np.float16([-6e4, 1e4, 6e4]),
    ],
)
def test_a_density_has_bins_wider_than_its_edges_dtype_holds(edges):
    x = np.float64([edges[0], edges[0], edges[0], edges[1]])
    found, _ = af.histogram(x, edges, density=True, device="numpy")
    np.testing.assert_allclose(found * np.diff(edges.astype(float)), [0.75, 0.25], rtol=1e-15)


def test_a_capture_holds_its_edges_and_clears_its_bins(any_device):
    x, weights = af.asarray(X, any_device), af.asarray(WEIGHTS, any_device)
    edges = [-3, -0.25, 0.125, 3.5]
    with any_device.capture() as graph:
        uneven = af.histogram(x, edges, weights=weights, strategy="split")
        with pytest.raises(af.Error, match="capture"):
            af.histogram(x)
    any_device.plans.clear()
    af.histogram(x, [-2, -1, 0.5, 1], weights=weights, strategy="split")
    for data in (X + 1, -X):
        x[...] = data
        graph.replay()
        assert_histogram(uneven, data, edges, weights=WEIGHTS)


def test_out_is_filled_whatever_it_held(device):
    out = af.asarray(np.full(9, -1), device)
    assert af.bincount(af.asarray(LABELS, device), length=9, out=out, strategy="split") is out
    assert_bincount(out, LABELS)


@pytest.mark.runtime("opencl")
def test_pyopencl_arrays():
    import pyopencl as cl
    import pyopencl.array as cla

    hardware = open_device("opencl").hardware.backend.runtime.queue.device
    labels = cla.to_device(cl.CommandQueue(cl.Context([hardware])), LABELS)
    assert_bincount(af.bincount(labels).get(), LABELS)


@pytest.mark.runtime("webgpu")
def test_wrapped_memory():
    from interop.owners import Wgpu

    owner = Wgpu()
    x = af.wrap(owner.buffer(X[:3].tobytes()), (3, 50), "float32")
    assert_histogram(af.histogram(x, 5, axis=1), X[:3], 5, axis=1)
    owner.close()


@sweep(2, slow=1, long=4, axis=[None, 1], weighted=[False, True])
def test_a_memmap_streams_in_bounded_memory(device, tmp_path, monkeypatch, axis, weighted):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", 8192)
    monkeypatch.setattr(streaming, "SKIPPED_GAP_BYTES", 64)
    np.save(tmp_path / "x.npy", RNG.standard_normal((120, 256), np.float32))
    x, fresh = np.load(tmp_path / "x.npy", mmap_mode="r"), spied_on(device, Spy())
    options = {"axis": axis, "weights": abs(x) if weighted else None}
    before = fresh.counters.allocated_bytes
    assert_histogram(
        af.histogram(x, 20, (-2, 2), device=fresh, **options), x, 20, (-2, 2), **options
    )
    assert fresh.counters.allocated_bytes - before < x.nbytes / 2


@pytest.mark.parametrize("axis", [None, 0, 1, ()])
@pytest.mark.parametrize("limits", [None, (-1, 2)])
def test_dask_histograms_are_lazy(axis, limits):
    reads = []
    x = da.from_array(X, CHUNKS).map_blocks(lambda block: reads.append(1) or block, meta=X[:0, :0])
    weights = WEIGHTS[0].astype(np.float16)[None]
    for options in ({}, {"weights": weights, "where": MASK}, {"density": True}):
        found = af.histogram(x, 5, limits, axis=axis, device="numpy", **options)
        assert isinstance(found[0], da.Array) and not reads
        counts, edges = dask.compute(*found, scheduler="synchronous")
        assert (counts.shape, counts.dtype) == (found[0].shape, found[0].dtype)
        assert_histogram((counts, edges), X, 5, limits, axis=axis, **options)
        reads.clear()


@sweep(1, slow=1, long=2, length=[None, 7])
def test_dask_bincount(device, length):
    labels = da.from_array(LABELS, (3, 50))
    found = af.bincount(labels, WEIGHTS, length=length, device=device)
    assert_bincount(found.compute(scheduler="synchronous"), LABELS, WEIGHTS, length=length)


@pytest.mark.parametrize("least", [7, 8], ids=["one is left", "none is"])
def test_dask_counts_what_a_filter_leaves(least):
    labels = da.arange(8, chunks=3)
    left, right = labels[labels >= least].compute_chunk_sizes(), np.arange(least, 8)
    assert_bincount(af.bincount(left, device="numpy").compute(), right)
    for axis in (None, ()):
        found = dask.compute(*af.histogram(left, 3, axis=axis, device="numpy"))
        assert_histogram(found, right, 3, axis=axis)


def test_dask_tells_edges_apart_and_finds_negative_labels():
    x = da.from_array(X, CHUNKS)
    lists = [-3, 0, 3], [-3, 1, 3]
    found = dask.compute(*(af.histogram(x, each, device="numpy")[0] for each in lists))
    assert [each.tolist() for each in found] == [np.histogram(X, e)[0].tolist() for e in lists]
    lazy = af.bincount(da.from_array(LABELS - 1, CHUNKS), device="numpy")
    with pytest.raises(ValueError, match="must not be negative"):
        lazy.compute()


@pytest.mark.parametrize("profile", PROFILES)
def test_plans_keep_to_a_profile(profile):
    shape, limits = (3, 1 << 26), profile_limits(profile)
    further = {"weights": af.Spec(shape, "float32"), "where": af.Spec(shape, "bool")}
    for bins in (100, 20_000):
        plan = af.plan(
            "histogram", shape, "int16", 1, bins=bins, range=(0, 9e3), profile=profile, **further
        )
        assert f"bins={bins}" in str(plan) and "the bins' totals" in str(plan)
        for each in plan.passes:
            assert each.shared_bytes <= limits.shared_bytes
            assert each.workgroup_size[0] <= limits.workgroup_size
            assert len(each.windows) <= limits.storage_buffers
            assert max(window.size for window in each.windows) <= limits.binding_bytes


@pytest.mark.parametrize("target", TARGETS)
def test_a_plan_has_a_source_in_every_language(target):
    plan = af.plan("bincount", (1 << 20,), "int64", length=100, profile="webgpu-baseline")
    assert "counts by bin" in plan.source(target, -1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: af.histogram(x, 0), "bins must be 1 or more"),
        (lambda x: af.histogram(x, 2.5), "bins must be an integer"),
        (lambda x: af.histogram(x, "auto"), "pass a number of bins"),
        (lambda x: af.histogram(x, (1 << 24) + 1, (0, 1)), "limit of 16777216 bins"),
        (lambda x: af.histogram(x, [0, 2, 1]), "2 is followed by 1"),
        (lambda x: af.histogram(x, [0, np.nan]), "increase monotonically"),
        (lambda x: af.histogram(x, [1]), "two or more numbers"),
        (lambda x: af.histogram(x, [[0, 1], [2, 3]]), "one dimension"),
        (lambda x: af.histogram(x, 4, (1, 0)), "max must be larger"),
        (lambda x: af.histogram(x, 4, (0, np.inf)), "not finite"),
        (lambda x: af.histogram(x, 4, (-1e300, 1e300)), "the range from"),
        (lambda x: af.histogram(x, 4, (0, 1, 2)), "range must be two numbers"),
        (lambda x: af.histogram(x, 4, ("a", "b")), "range must be two numbers"),
        (lambda x: af.histogram(x, 1000, (1e6, 1e6 + 1)), "Too many bins"),
        (lambda x: af.histogram(x, weights=np.ones(7)), "does not broadcast"),
        (lambda x: af.histogram(x, axis=2), "out of bounds"),
        (lambda x: af.histogram(x, strategy="subgroup"), "subgroup"),
        (lambda x: af.histogram([1, np.nan], device=x.device), "is not finite; pass range="),
        (lambda x: af.fuse(lambda a: af.histogram(a))(x), "histogram cannot be traced"),
        (lambda x: af.fuse(lambda a: af.bincount(a > 0))(x), "bincount cannot be traced"),
        (lambda x: af.bincount(x), "labels must be integers"),
        (lambda x: af.bincount([1, -2], device=x.device), "one is -2"),
        (lambda x: af.bincount([1 << 40], device=x.device), "a label of 1099511627776 is past"),
        (lambda x: af.bincount([1], minlength=-1), "minlength must be 0 or more"),
        (lambda x: af.bincount([1], None, 5, length=3, device=x.device), "length is only 3"),
        (lambda x: af.plan("histogram", (9,), "int8", device=x.device), "pass range="),
        (lambda x: af.plan("bincount", (9,), "int8", device=x.device), "pass length="),
        (
            lambda x: af.bincount(af.asarray(np.int8([1]), x.device, quant=af.Quant(1, 0))),
            "quantized",
        ),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(af.Error, match=message):
        call(af.asarray(X, "numpy"))
