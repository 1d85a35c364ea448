"""`wrap` of a bare `pyopencl.Buffer` or `Image`."""

import threading

import numpy as np
import pyopencl as cl
import pyopencl.tools
import pytest
from numpy.testing import assert_array_equal

import axisfold as af

pytestmark = pytest.mark.runtime("opencl")

X = np.arange(12, dtype=np.float32).reshape(3, 4)
TEXELS = X.reshape(1, 3, 4, 1)


@pytest.mark.parametrize("has_queue", [False, True])
def test_a_buffer_is_read_and_written_where_it_is(cl_owner, has_queue):
    options = {"queue": cl_owner.queue} if has_queue else {}
    source, target = cl_owner.buffer(X.tobytes()), cl_owner.buffer(b"\xa5" * 20)
    with pytest.raises(af.InvalidValueError, match=r"axisfold\.wrap"):
        af.sum(source)
    x = af.wrap(source, X.shape, X.dtype, **options)
    moved = x.device.counters.uploaded_bytes, x.device.counters.downloaded_bytes
    af.sum(x, 0, out=af.wrap(target, 4, X.dtype, **options))
    assert (x.device.counters.uploaded_bytes, x.device.counters.downloaded_bytes) == moved
    assert cl_owner.read(target) == X.sum(0).tobytes() + b"\xa5" * 4
    assert x.native is source


def test_work_on_a_queue_waits_for_what_is_ahead_of_it(cl_owner):
    buffer, gate = cl_owner.buffer(bytes(X.nbytes)), cl.UserEvent(cl_owner.queue.context)
    x = af.wrap(buffer, X.shape, X.dtype, queue=cl_owner.queue)
    source, total = cl_owner.buffer(X.tobytes()), af.sum(x, 0)
    threading.Timer(0.2, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    cl.enqueue_copy(cl_owner.queue, buffer, source, wait_for=[gate])
    assert_array_equal(af.sum(x, 0, out=total).numpy(), X.sum(0))


def test_a_pooled_buffer_and_a_native_result_can_be_wrapped(cl_owner):
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(cl_owner.queue))
    buffer = pool.allocate(X.nbytes)
    cl.enqueue_copy(cl_owner.queue, buffer, X)
    sums = af.wrap(buffer, X.shape, X.dtype).sum(0).native
    assert_array_equal(af.wrap(sums, 4, X.dtype).numpy(), X.sum(0))


def test_access_flags_are_respected(cl_owner):
    with pytest.raises(af.InvalidValueError, match="WRITE_ONLY"):
        af.wrap(cl_owner.texture(TEXELS, access="WRITE_ONLY"))
    for resource in (
        cl_owner.buffer(X.tobytes(), "READ_ONLY"),
        cl_owner.texture(TEXELS, access="READ_ONLY"),
    ):
        with pytest.raises(af.InvalidValueError, match="READ_ONLY"):
            af.wrap(resource, dtype="float32")[...] = 1


def test_a_queue_must_be_the_memorys_own(cl_owner):
    buffer, device = cl_owner.buffer(X.tobytes()), cl_owner.queue.device
    with pytest.raises(af.InvalidValueError, match="this memory's context"):
        af.wrap(buffer, dtype="float32", queue=cl.CommandQueue(cl.Context([device])))
    with pytest.raises(af.InvalidValueError, match="takes queue="):
        af.wrap(X, queue=cl_owner.queue)


def test_one_channel_of_halves_is_right_or_refused(cl_owner):
    image = cl_owner.texture(TEXELS.astype(np.float16))
    if cl_owner.is_pocl:
        with pytest.raises(af.UnsupportedError, match="PoCL reads wrong values"):
            af.wrap(image)
    else:
        assert_array_equal(af.wrap(image).numpy(), TEXELS[0])
