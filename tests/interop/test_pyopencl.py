"""PyOpenCL arrays in, PyOpenCL arrays out."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
import pytest

import axisfold as af
from support.checks import assert_same_bits
from support.machine import open_device
from support.oracle import expect
from support.sweeps import sweep
from support.values import make_values

pytestmark = pytest.mark.runtime("opencl")

VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "offset": lambda x: x[20:, 3:],
    "reversed": lambda x: x[::-2, 1::3],
}
ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture(scope="module")
def queue():
    hardware = open_device("opencl").hardware.backend.runtime.queue.device
    return cl.CommandQueue(cl.Context([hardware]))


@sweep(4, view=VIEWS, dtype=("float32", "int8", "int16"), axis=(0, 1, None))
def test_strides_and_offsets_are_followed(queue, view, dtype, axis):
    x = make_values("ordinary", ("sum",), (33, 37), None, dtype)
    whole = cla.to_device(queue, x)
    result = af.sum(VIEWS[view](whole), axis=axis)
    assert isinstance(result, cla.Array) and result.queue == queue
    expect("sum", VIEWS[view](x), axis).assert_matches(result.get())
    assert_same_bits(whole.get(), x)


@sweep(1, view=VIEWS)
def test_further_operands_may_be_pyopencl_arrays_or_host_data(queue, view):
    x, y = (make_values("ordinary", ("sum",), (32, 37), None, of) for of in ("float32", "int16"))
    host = [VIEWS[view](each) for each in (x, y, y > 0)]
    theirs = [VIEWS[view](cla.to_device(queue, each)) for each in (x, y, y > 0)]
    for first, second, mask in (theirs, (host[0], theirs[1], host[2])):
        result = af.vecdot(first, second, where=mask)
        assert isinstance(result, cla.Array) and result.queue == queue
        expect("vecdot", host[0], -1, other=host[1], where=host[2]).assert_matches(result.get())


def test_operands_in_two_contexts_or_under_out_are_refused(queue):
    x, y = cla.to_device(queue, ROWS), cla.to_device(queue, ROWS)
    elsewhere = cla.to_device(cl.CommandQueue(cl.Context([queue.device])), ROWS)
    with pytest.raises(af.InvalidValueError, match=r"device|context|queue"):
        af.vecdot(x, elsewhere)
    with pytest.raises(af.InvalidValueError, match="overlap"):
        af.vecdot(x, y, 0, out=y[0])


def test_nothing_passes_through_the_host_and_nothing_is_compiled_twice(queue):
    x = cla.to_device(queue, ROWS)
    counters = af.wrap(x).device.counters
    af.max(x, 0)
    before = counters.uploaded_bytes, counters.downloaded_bytes, counters.compiles
    assert_same_bits(af.max(cla.to_device(queue, -ROWS), 0).get(), -ROWS[0])
    assert (counters.uploaded_bytes, counters.downloaded_bytes, counters.compiles) == before


def test_the_input_is_let_go_after_the_call(queue):
    x = cla.to_device(queue, ROWS)
    references = x.data.reference_count
    af.max(x, 0).get()
    queue.finish()
    assert x.data.reference_count == references


def test_a_pooled_array_gives_pooled_results(queue):
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    low, high = af.stats(cla.to_device(queue, ROWS, allocator=pool), ("min", "max"), 0)
    assert low.allocator is pool
    assert_same_bits(np.stack([low.get(), high.get()]), ROWS[[0, -1]])


def test_an_array_far_into_a_sub_buffer(queue):
    x = np.arange(4096, dtype=np.float32)
    part = cla.to_device(queue, x).data.get_sub_region(4096, 8192)
    array = cla.Array(queue, (3, 4), x.dtype, data=part, offset=2048)
    assert_same_bits(af.max(array, 0).get(), x[1536 + 8 : 1536 + 12])


def test_a_write_that_is_pending_on_another_queue_comes_first(queue):
    x, gate = cla.to_device(queue, np.zeros_like(ROWS)), cl.UserEvent(queue.context)
    af.max(x, 0).get()
    other = cl.CommandQueue(queue.context)
    x.add_event(write := cl.enqueue_copy(other, x.data, ROWS, wait_for=[gate], is_blocking=False))
    try:
        result = af.max(x, 0)
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert_same_bits(result.get(), ROWS[-1])
    write.wait()


def test_out_is_written_and_its_neighbours_are_not(queue):
    x, around = cla.to_device(queue, ROWS), cla.to_device(queue, np.full(9, -1, np.float32))
    out = around[1:5]
    assert af.max(x, 0, out=out) is out
    assert around.get().tolist() == [-1, 8, 9, 10, 11, -1, -1, -1, -1]
    for wrong, cause in [
        (around[:3], "shape"),
        (around[:8:2], "contiguous"),
        (x[0], "overlap"),
        (np.empty(4, np.float32), "must be a PyOpenCL array"),
    ]:
        with pytest.raises(af.InvalidValueError, match=cause):
            af.max(x, 0, out=wrong)


def test_empty_arrays(queue):
    x = cla.empty(queue, (0, 3), np.float32)
    assert af.sum(x, 0).get().tolist() == [0, 0, 0]
    assert af.sum(x, 1).shape == (0,)


def test_wrap_gives_an_array_for_plans_and_layouts(queue):
    x = cla.to_device(queue, ROWS)
    wrapped = af.wrap(x)
    result = af.plan("max", x.shape, x.dtype, 0, device=wrapped.device)(wrapped)
    assert wrapped.native is x
    assert_same_bits(cla.Array(queue, 4, x.dtype, data=result.native).get(), ROWS[-1])
    with pytest.raises(af.UnsupportedError, match="pad the buffer"):
        af.wrap(cla.to_device(queue, np.ones(7, np.uint8)))


def test_arrays_that_cannot_be_read_are_refused(queue):
    x = cla.to_device(queue, ROWS)
    write_only = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, 16)
    for array, cause in [
        (x.with_queue(None), "no queue"),
        (cla.empty(queue, 4, np.complex64), "complex64"),
        (cla.Array(queue, 4, x.dtype.newbyteorder(), data=x.data), "byte order"),
        (cla.Array(queue, 4, x.dtype, data=x.data, offset=2), "whole float32"),
        (cla.Array(queue, 13, x.dtype, data=x.data), "too small"),
        (cla.Array(queue, 4, x.dtype, data=write_only), "WRITE_ONLY"),
    ]:
        with pytest.raises(af.Error, match=cause):
            af.sum(array)
    with pytest.raises(af.InvalidValueError, match="not on numpy"):
        af.sum(x, device="numpy")


def test_a_queue_that_runs_out_of_order_is_refused(queue):
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if not queue.device.queue_properties & unordered:
        pytest.skip("this device has only in-order queues")
    x = cla.empty(cl.CommandQueue(queue.context, properties=unordered), 4, np.float32)
    with pytest.raises(af.UnsupportedError, match="in-order"):
        af.sum(x)
